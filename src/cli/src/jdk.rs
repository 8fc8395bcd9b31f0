//! Finding a stock JDK.

use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};

use crate::link::Record;

/// The feature releases whose class library Cortado can run.
pub const RELEASES: [u32; 3] = [17, 21, 25];

/// A stock JDK of a supported release.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Jdk {
    /// With no symbolic link in it.
    pub home: PathBuf,
    pub release: u32,
}

impl Jdk {
    /// The JDK that the user has named by its folder or its launcher, else that of `JAVA_HOME`, else the one whose `java` is on `PATH`.
    pub fn find(named: Option<PathBuf>) -> Result<Self> {
        if let Some(home) = named {
            return if home.is_file() { Self::of_launcher(&home) } else { Self::at(&home) };
        }
        if let Some(home) = env::var_os("JAVA_HOME").filter(|home| !home.is_empty()) {
            return Self::at(Path::new(&home)).context("JAVA_HOME");
        }
        let path = env::var_os("PATH").unwrap_or_default();
        match env::split_paths(&path).map(|folder| folder.join("java")).find(|launcher| launcher.exists()) {
            Some(launcher) => Self::of_launcher(&launcher).context("the java on PATH"),
            None => bail!("no JDK found: give --jdk, set JAVA_HOME, or put java on PATH"),
        }
    }

    /// The JDK whose `bin/java` this is.
    pub fn of_launcher(launcher: &Path) -> Result<Self> {
        let file = launcher.canonicalize().with_context(|| format!("cannot find {}", launcher.display()))?;
        Self::at(file.ancestors().take(3).last().unwrap_or(&file))
    }

    /// The JDK in this folder. A linked folder stands for the stock JDK behind it.
    pub fn at(folder: &Path) -> Result<Self> {
        let not_a_jdk = || format!("{} is not a JDK", folder.display());
        let home = match Record::read(folder) {
            Some(Record { stock, .. }) if !stock.join("release").exists() => bail!(
                "{} was linked to the JDK at {}, which has gone: name another with --jdk",
                folder.display(),
                stock.display()
            ),
            Some(record) => record.stock,
            None => folder.to_owned(),
        };
        let home = home.canonicalize().with_context(not_a_jdk)?;
        let facts = fs::read_to_string(home.join("release")).ok();
        let release = facts.as_deref().and_then(feature_release);
        let release = release.context("it has no release file that names a version").with_context(not_a_jdk)?;
        ensure!(
            RELEASES.contains(&release),
            "{} is JDK {release}, which is not supported: Cortado needs JDK 17, 21 or 25",
            folder.display()
        );
        for needed in ["bin/java", "lib/modules"] {
            ensure!(home.join(needed).is_file(), "{}: it has no {needed}", not_a_jdk());
        }
        Ok(Self { home, release })
    }
}

/// 17 from `JAVA_VERSION="17.0.9"`, and 8 from `"1.8.0_392"`.
fn feature_release(facts: &str) -> Option<u32> {
    let version = facts.lines().find_map(|line| line.strip_prefix("JAVA_VERSION="))?.trim_matches('"');
    version.strip_prefix("1.").unwrap_or(version).split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_feature_release_is_read_from_each_form_of_version() {
        for (version, release) in [("17.0.9", Some(17)), ("25", Some(25)), ("21-ea", Some(21)), ("1.8.0_3", Some(8))] {
            assert_eq!(feature_release(&format!("JAVA_VERSION_DATE=\"2\"\nJAVA_VERSION=\"{version}\"\n")), release);
        }
        assert_eq!(feature_release("JAVA_VERSION=\"\""), None);
    }
}
