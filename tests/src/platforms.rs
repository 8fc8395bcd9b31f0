//! The JDKs to test on, each linked with the `libjvm.so` that was built beside this program.

use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use cortado::{Jdk, Vm};

/// Names the JDKs to use, separated by colons, in place of all that are installed.
const CHOICE: &str = "CORTADO_TEST_JDKS";

/// Which VM runs a program.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Stock,
    Cortado,
}

/// A stock JDK and its linked twin.
pub struct Platform {
    pub jdk: Jdk,
    /// Holds the linked JDK, and the programs that were compiled for it.
    pub work: PathBuf,
}

impl Platform {
    pub fn home(&self, side: Side) -> PathBuf {
        match side {
            Side::Stock => self.jdk.home.clone(),
            Side::Cortado => self.work.join("jdk"),
        }
    }
}

/// Cargo's folder for the current profile, which has `cortado` and `libjvm.so`.
pub fn build_folder() -> PathBuf {
    let program = env::current_exe().expect("a process has a program");
    let folder = program.ancestors().skip(1).find(|folder| !folder.ends_with("deps"));
    folder.expect("a program is in a folder").to_owned()
}

/// One platform for each supported release that is installed, the oldest first.
pub fn platforms() -> Result<Vec<Platform>> {
    let library = build_folder().join("libjvm.so");
    ensure!(library.is_file(), "{} is not built: use the Makefile's targets", library.display());
    let mut jdks = match env::var_os(CHOICE) {
        Some(choice) => env::split_paths(&choice).map(|home| Jdk::at(&home)).collect::<Result<_>>().context(CHOICE)?,
        None => installed(),
    };
    ensure!(!jdks.is_empty(), "no JDK 17, 21 or 25 is installed");
    jdks.sort_by_key(|jdk| jdk.release);
    jdks.dedup_by_key(|jdk| jdk.release);
    let link = |jdk: Jdk| {
        let platform = Platform { work: build_folder().join(format!("work/{}", jdk.release)), jdk };
        cortado::link(&platform.jdk, &Vm::File(library.clone()), &platform.home(Side::Cortado))?;
        Ok(platform)
    };
    jdks.into_iter().map(link).collect()
}

fn installed() -> Vec<Jdk> {
    let entries = |folder: &Path| {
        let mut paths: Vec<_> = fs::read_dir(folder).into_iter().flatten().flatten().map(|e| e.path()).collect();
        paths.sort();
        paths
    };
    let packaged = entries(Path::new("/usr/lib/jvm"));
    // A conda environment keeps its JDK in lib/jvm.
    let unpacked = [PathBuf::from("/opt"), crate::tests_folder().join("../target/jdks")];
    let unpacked = unpacked.iter().flat_map(|folder| entries(folder)).flat_map(|home| [home.join("lib/jvm"), home]);
    let found = packaged.into_iter().chain(unpacked).map(|home| Jdk::at(&home));
    [Jdk::find(None)].into_iter().chain(found).flatten().filter(|jdk| jdk.home.join("bin/javac").exists()).collect()
}
