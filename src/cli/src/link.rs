//! Making a folder that looks like the stock JDK and holds Cortado as its VM.
//!
//! ```text
//! bin/*                  copies: a launcher finds its JDK through /proc/self/exe, which sees through links
//! lib/server/libjvm.so   a link to Cortado, or a copy if it is built into the command
//! everything else        a link to the stock JDK's entry
//! .cortado-link          the record: proof that we made this folder, and what we put in it
//! ```
//!
//! Each entry is replaced by a rename, so programs that run from the folder never see one missing. Linking again
//! removes only what the record lists.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::{Jdk, Vm};

const RECORD: &str = ".cortado-link";
const VM: &str = "lib/server/libjvm.so";
/// Parents come first.
const REAL_FOLDERS: [&str; 3] = ["bin", "lib", "lib/server"];

/// What a linked folder says about itself, as fields that end in a zero byte.
pub(crate) struct Record {
    pub stock: PathBuf,
    /// The [`stamp`] of a finished link; empty while it is being made.
    stamp: String,
    entries: Vec<PathBuf>,
}

impl Record {
    pub fn read(folder: &Path) -> Option<Self> {
        let bytes = fs::read(folder.join(RECORD)).ok()?;
        let mut fields = bytes.strip_suffix(&[0])?.split(|&byte| byte == 0).map(OsStr::from_bytes);
        let (stock, stamp) = (fields.next()?.into(), fields.next()?.to_str()?.to_owned());
        Some(Self { stock, stamp, entries: fields.map(PathBuf::from).collect() })
    }

    fn write(&self, folder: &Path) -> io::Result<()> {
        let head = [self.stock.as_os_str(), self.stamp.as_ref()];
        let fields = head.into_iter().chain(self.entries.iter().map(|entry| entry.as_os_str()));
        let bytes: Vec<u8> = fields.flat_map(|field| field.as_bytes().iter().copied().chain([0])).collect();
        replace(&folder.join(RECORD), |new| fs::write(new, bytes))
    }
}

/// Makes `folder` a JDK that has the classes and tools of `jdk`, and `vm` as its VM.
pub fn link(jdk: &Jdk, vm: &Vm, folder: &Path) -> Result<()> {
    let cannot_link = || format!("cannot link {}", folder.display());
    let place = resolve(folder).with_context(cannot_link)?;
    ensure!(!place.starts_with(&jdk.home), "{}: it is inside the stock JDK", cannot_link());
    fs::create_dir_all(&place).with_context(cannot_link)?;
    // Two first runs of `cortado java` may meet here.
    let lock = File::open(&place).with_context(cannot_link)?;
    lock.lock().with_context(cannot_link)?;
    let earlier = Record::read(&place);
    let is_empty = fs::read_dir(&place).with_context(cannot_link)?.next().is_none();
    ensure!(earlier.is_some() || is_empty, "{}: it is not empty, and cortado did not make it", cannot_link());
    fill(jdk, vm, &place, earlier.map(|record| record.entries).unwrap_or_default()).with_context(cannot_link)
}

/// Whether `folder` is a finished link of this JDK, as it is now, with this VM.
pub(crate) fn is_current(jdk: &Jdk, vm: &Vm, folder: &Path) -> bool {
    Record::read(folder).is_some_and(|record| record.stamp == stamp(jdk, vm))
        && ["bin/java", VM].iter().all(|entry| folder.join(entry).exists())
}

/// Changes when the stock JDK or Cortado is updated, which makes the copies stale.
fn stamp(jdk: &Jdk, vm: &Vm) -> String {
    let identity = |path: &Path| fs::metadata(path).map(|file| (file.ino(), file.mtime(), file.ctime())).ok();
    digest((&jdk.home, vm.origin(), identity(&jdk.home.join("bin/java")), identity(vm.origin())))
}

pub(crate) fn digest(value: impl Hash) -> String {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    format!("{:016x}", hasher.finish())
}

fn fill(jdk: &Jdk, vm: &Vm, folder: &Path, earlier: Vec<PathBuf>) -> io::Result<()> {
    let sources = plan(jdk, vm)?;
    let is_ours = |entry: &Path| {
        entry.file_name().is_some()
            && entry.parent().is_some_and(|parent| parent == "" || REAL_FOLDERS.iter().any(|real| parent == *real))
    };
    let stale: Vec<_> = earlier.into_iter().filter(|entry| is_ours(entry) && !sources.contains_key(entry)).collect();
    let entries = sources.keys().chain(&stale).cloned().collect();
    let mut record = Record { stock: jdk.home.clone(), stamp: String::new(), entries };
    record.write(folder)?;

    for real in REAL_FOLDERS.map(|real| folder.join(real)) {
        // Writing through a link could change the stock JDK.
        if real.is_symlink() {
            fs::remove_file(&real)?;
        }
        fs::create_dir_all(real)?;
    }
    for (entry, source) in &sources {
        let is_launcher = entry.starts_with("bin") && source.is_file();
        replace(&folder.join(entry), |new| match vm {
            Vm::Embedded { bytes, .. } if entry == Path::new(VM) => fs::write(new, bytes),
            _ if is_launcher => fs::copy(source, new).map(drop),
            _ => symlink(source, new),
        })?;
    }
    for entry in stale {
        // The user may have removed it already.
        _ = fs::remove_file(folder.join(entry));
    }

    record.entries.truncate(sources.len());
    record.stamp = stamp(jdk, vm);
    record.write(folder)
}

/// Each entry of the linked folder, with the file that it stands for.
fn plan(jdk: &Jdk, vm: &Vm) -> io::Result<BTreeMap<PathBuf, PathBuf>> {
    let mut sources = BTreeMap::new();
    for parent in [""].into_iter().chain(REAL_FOLDERS).filter(|parent| jdk.home.join(parent).is_dir()) {
        for found in fs::read_dir(jdk.home.join(parent))? {
            let entry = Path::new(parent).join(found?.file_name());
            let is_hotspot_archive = entry.extension().is_some_and(|extension| extension == "jsa");
            if !is_hotspot_archive && !REAL_FOLDERS.iter().any(|real| entry == Path::new(real)) {
                sources.insert(entry.clone(), jdk.home.join(entry));
            }
        }
    }
    sources.insert(VM.into(), vm.origin().canonicalize()?);
    Ok(sources)
}

/// Puts what `make` creates at `path` in one step.
fn replace(path: &Path, make: impl FnOnce(&Path) -> io::Result<()>) -> io::Result<()> {
    let new = path.with_file_name(".cortado-new");
    // An interrupted run may have left one.
    _ = fs::remove_file(&new);
    make(&new)?;
    fs::rename(new, path)
}

/// The absolute form of a path that need not exist, with no links and no `..`.
fn resolve(path: &Path) -> io::Result<PathBuf> {
    let mut resolved = PathBuf::new();
    for component in std::path::absolute(path)?.components() {
        if component == Component::ParentDir {
            resolved.pop();
        } else {
            resolved.push(component);
            resolved = resolved.canonicalize().unwrap_or(resolved);
        }
    }
    Ok(resolved)
}
