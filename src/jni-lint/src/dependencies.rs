//! Follows a library's dependencies as the dynamic loader would.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::{Finding, Library};

const SYSTEM_FOLDERS: [&str; 6] =
    ["/lib/x86_64-linux-gnu", "/usr/lib/x86_64-linux-gnu", "/lib64", "/usr/lib64", "/lib", "/usr/lib"];

/// The JDK's libraries, which are in the process or on its search path by the time a JNI library loads.
const JDK_LIBRARIES: [&str; 9] = [
    "libjvm.so",
    "libjava.so",
    "libjli.so",
    "libjawt.so",
    "libawt.so",
    "libnet.so",
    "libnio.so",
    "libzip.so",
    "libjsig.so",
];

/// Reports the files and symbols that `library` needs and would not find. `peers` are loaded along with it.
pub(crate) fn check(library: &Library, peers: &[Library], findings: &mut Vec<Finding>) {
    let mut search =
        Search { folders: loader_folders(), peers, seen: BTreeSet::new(), defined: BTreeSet::new(), complete: true };
    search.follow(library, findings);
    if search.complete {
        let from_vm = |name: &str| name.starts_with("JNI_") || name.starts_with("JVM_") || name.starts_with("jio_");
        for name in library.imported.iter().filter(|name| !search.defined.contains(*name) && !from_vm(name)) {
            findings.push(Finding::warning(
                library.path.display(),
                format!("undefined symbol {name}: no dependency defines it"),
            ));
        }
    }
}

struct Search<'a> {
    folders: Vec<PathBuf>,
    peers: &'a [Library],
    seen: BTreeSet<String>,
    defined: BTreeSet<String>,
    /// Whether every dependency has been read, so that `defined` is all that there is.
    complete: bool,
}

impl Search<'_> {
    fn follow(&mut self, library: &Library, findings: &mut Vec<Finding>) {
        for name in &library.needed {
            if !self.seen.insert(name.clone()) {
                continue;
            }
            if JDK_LIBRARIES.contains(&name.as_str()) {
                self.complete = false;
            } else if let Some(found) = self.find(library, name) {
                self.follow(&found, findings);
                self.defined.extend(found.exported);
            } else if let Some(peer) = self.peers.iter().find(|peer| peer.soname.as_ref() == Some(name)) {
                self.defined.extend(peer.exported.iter().cloned());
                let advice = format!("its dependency {name} is on no search path, so it has to be loaded first");
                findings.push(Finding::warning(library.path.display(), advice));
            } else {
                self.complete = false;
                let cause = format!(
                    "missing dependency {name}: not found in its RUNPATH, LD_LIBRARY_PATH or the system's folders"
                );
                findings.push(Finding::error(library.path.display(), cause));
            }
        }
    }

    fn find(&self, library: &Library, name: &str) -> Option<Library> {
        if name.contains('/') {
            return Library::read(Path::new(name)).ok();
        }
        library.search_path.iter().chain(&self.folders).find_map(|folder| Library::read(&folder.join(name)).ok())
    }
}

fn loader_folders() -> Vec<PathBuf> {
    let mut folders: Vec<_> = std::env::var_os("LD_LIBRARY_PATH").iter().flat_map(std::env::split_paths).collect();
    read_configuration(Path::new("/etc/ld.so.conf"), &mut folders, &mut BTreeSet::new());
    folders.extend(SYSTEM_FOLDERS.map(PathBuf::from));
    folders
}

fn read_configuration(file: &Path, folders: &mut Vec<PathBuf>, seen: &mut BTreeSet<PathBuf>) {
    if !seen.insert(file.into()) {
        return;
    }
    for line in std::fs::read_to_string(file).unwrap_or_default().lines().map(str::trim) {
        if let Some(pattern) = line.strip_prefix("include ") {
            let pattern = Path::new("/etc").join(pattern.trim());
            for included in glob::glob(&pattern.to_string_lossy()).into_iter().flatten().flatten() {
                read_configuration(&included, folders, seen);
            }
        } else if line.starts_with('/') {
            folders.push(line.into());
        }
    }
}
