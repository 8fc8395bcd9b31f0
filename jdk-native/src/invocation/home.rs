//! Finding the JDK that this library is to run. Nobody passes it in.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::{env, fs};

use cortado_platform::{Addr, Library, library};
use cortado_runtime::errln;
use cortado_runtime::jdk::Jdk;

const RELEASES: [u8; 3] = [17, 21, 25];

static VERSION: OnceLock<String> = OnceLock::new();

/// As in `17.0.9+9`.
pub fn full_version() -> &'static str {
    VERSION.get().expect("the JDK is chosen before boot")
}

/// Makes the JDK that this library lies in the JDK of the process. Failing that, it takes the launcher's (as under
/// `-XXaltjvm`), the one in `-Djava.home`, or the one in `JAVA_HOME`.
pub fn choose(arguments: &[String]) -> Result<(), String> {
    let above = |address: Addr, levels| Some(library::locate(address)?.path.ancestors().nth(levels)?.to_owned());
    let candidates: [&dyn Fn() -> Option<PathBuf>; 4] = [
        &|| above(Addr::of(&RELEASES), 3),
        &|| above(Library::process().symbol(c"JLI_Launch")?, 2),
        &|| arguments.iter().rev().find_map(|argument| argument.strip_prefix("-Djava.home=")).map(PathBuf::from),
        &|| env::var_os("JAVA_HOME").map(PathBuf::from),
    ];
    // The folder's path is resolved, but never the library's own: in a linked JDK that leads out of the folder.
    let home = candidates
        .iter()
        .find_map(|find| find().filter(|home| home.join("lib/libjava.so").exists())?.canonicalize().ok());
    let home = home.ok_or("Cortado cannot find its JDK: use a folder made by `cortado link`, or set JAVA_HOME")?;
    if let Some(linked) = home.parent().filter(|_| home.ends_with(".cortado-spare")) {
        return Err(how_to_refresh(linked));
    }
    let (release, version) = read_release(&home)?;
    if let Some(file) = missing_since_upgrade(&home) {
        let (file, home) = (file.display(), home.display());
        errln!("Cortado: the upgraded JDK has a new {file}. To refresh {home}, run `cortado link` on it again.");
    }
    VERSION.get_or_init(|| version);
    Jdk { home, release }.install();
    Ok(())
}

/// A launcher turns to the spare home of a linked folder when the stock JDK or Cortado has gone.
fn how_to_refresh(linked: &Path) -> String {
    let target = |entry| fs::read_link(linked.join(entry)).unwrap_or_default();
    let (release, folder) = (target("release"), linked.display());
    let (lost, file, option) = match release.exists() {
        true => ("Cortado", target("lib/server/libjvm.so"), ""),
        false => ("the JDK", release, " --jdk NEW_JDK"),
    };
    let (place, quoted) = (file.parent().unwrap_or(&file).display(), folder.to_string().replace('\'', r"'\''"));
    format!(
        "{folder} was linked to {lost} at {place}, which has gone.\nTo refresh it, run: cortado link{option} '{quoted}'"
    )
}

/// A library of the stock JDK that a linked folder has no link to.
fn missing_since_upgrade(home: &Path) -> Option<PathBuf> {
    let changed = |path: &Path| fs::metadata(path).ok().map(|file| (file.ctime(), file.ctime_nsec()));
    let linked = changed(&home.join(".cortado-link"))?;
    let stock = fs::read_link(home.join("lib/libjava.so")).ok()?.with_file_name("");
    let files = (changed(&stock)? > linked).then(|| fs::read_dir(stock).ok())??.flatten();
    files.map(|file| Path::new("lib").join(file.file_name())).find(|file| home.join(file).symlink_metadata().is_err())
}

fn read_release(home: &Path) -> Result<(u8, String), String> {
    let file = home.join("release");
    let facts = fs::read_to_string(&file).map_err(|error| format!("Cannot read {}: {error}", file.display()))?;
    let version = version_in(&facts).ok_or_else(|| format!("{} names no version", file.display()))?;
    let feature = version.split(|c: char| !c.is_ascii_digit()).next().and_then(|digits| digits.parse().ok());
    match feature.filter(|release| RELEASES.contains(release)) {
        Some(release) => Ok((release, version.to_owned())),
        None => {
            Err(format!("{} is JDK {version}, which is not supported: Cortado needs JDK 17, 21 or 25", home.display()))
        }
    }
}

/// An image made by `jlink` has only the short version.
fn version_in(facts: &str) -> Option<&str> {
    let value = |key| facts.lines().find_map(|line| line.strip_prefix(key)).map(|value| value.trim().trim_matches('"'));
    value("JAVA_RUNTIME_VERSION=").or_else(|| value("JAVA_VERSION="))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_full_version_is_preferred() {
        assert_eq!(version_in("JAVA_VERSION=\"25\"\nJAVA_RUNTIME_VERSION=\"25+36-LTS\"\n"), Some("25+36-LTS"));
        assert_eq!(version_in("JAVA_VERSION_DATE=\"2026\"\nJAVA_VERSION=\"17.0.9\"\n"), Some("17.0.9"));
        assert_eq!(version_in("MODULES=\"java.base\""), None);
    }
}
