//! The spare home inside a linked folder, which lets a launcher say that the JDK or Cortado has gone.
//!
//! Otherwise it would stop at a broken link, before any code of ours runs. It has two second choices, which a sound
//! folder never gets to:
//!
//! ```text
//!             first choice                          second choice
//! libjli.so   in bin/: a link to the stock JDK's    in lib/: a link to a copy in the spare home
//! its home    this folder, if lib/libjava.so is     the folder in which its libjli.so really lies
//!             there
//! ```
//!
//! The spare home has only what the launcher checks before it loads the VM, and a copy of the VM. That recognizes the
//! place by its name, and tells the user what to do.

use std::io;
use std::path::{Path, PathBuf};

use crate::link::{Plan, Source, VM};
use crate::{Jdk, Vm};

const HOME: &str = ".cortado-spare";
/// Parents come first.
pub(crate) const FOLDERS: [&str; 3] = [HOME, ".cortado-spare/lib", ".cortado-spare/lib/server"];
const LIBJLI: &str = "lib/libjli.so";
const LIBJAVA: &str = "lib/libjava.so";

pub(crate) fn add(plan: &mut Plan, jdk: &Jdk, vm: &Vm) -> io::Result<()> {
    let (home, libjli, libjava) = (Path::new(HOME), jdk.home.join(LIBJLI), jdk.home.join(LIBJAVA));
    if !libjli.is_file() {
        return Ok(());
    }
    // Cortado's absence must lead to the second choices too, so the links to the first go by way of its folder.
    let (library, detour) = match vm {
        Vm::File(file) => (Source::Copy(file.clone()), there_and_back(&file.canonicalize()?.with_file_name(""))),
        Vm::Embedded { bytes, .. } => (Source::Bytes(bytes), PathBuf::from("/")),
    };
    let first_choice = |file: &Path| Source::Link(detour.iter().chain(file.iter().skip(1)).collect());
    plan.extend([
        ("bin/libjli.so".into(), first_choice(&libjli)),
        (LIBJAVA.into(), first_choice(&libjava)),
        (LIBJLI.into(), Source::Link(Path::new("..").join(HOME).join(LIBJLI))),
        (home.join(LIBJLI), Source::Copy(libjli)),
        (home.join(LIBJAVA), Source::Bytes(b"")),
        (home.join("lib/jvm.cfg"), Source::Bytes(b"-server KNOWN\n-client IGNORE\n")),
        (home.join(VM), library),
    ]);
    Ok(())
}

/// A path that leads to the root for as long as `folder` exists, such as `/opt/cortado/../..`.
fn there_and_back(folder: &Path) -> PathBuf {
    folder.iter().chain(folder.iter().skip(1).map(|_| "..".as_ref())).collect()
}
