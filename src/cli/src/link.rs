//! Making a folder that looks like the stock JDK and holds Cortado as its VM.
//!
//! ```text
//! bin/*                  copies: a launcher finds its JDK through /proc/self/exe, which sees through links
//! lib/server/libjvm.so   a link to Cortado, or a copy if it is built into the command
//! everything else        a link to the stock JDK's entry
//! .cortado-link          the record: proof that we made this folder, and what we put in it
//! .cortado-spare         what it takes to say that the JDK or Cortado has gone: see `spare.rs`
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

use crate::{Jdk, Vm, spare};

const RECORD: &str = ".cortado-link";
pub(crate) const VM: &str = "lib/server/libjvm.so";
/// The folders of the JDK that are not links. Parents come first.
const REAL_FOLDERS: [&str; 3] = ["bin", "lib", "lib/server"];

/// What an entry of a linked folder is made from.
pub(crate) enum Source {
    Link(PathBuf),
    Copy(PathBuf),
    Bytes(&'static [u8]),
}

pub(crate) type Plan = BTreeMap<PathBuf, Source>;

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
    let mut plan = plan(jdk, vm)?;
    spare::add(&mut plan, jdk, vm)?;
    make(jdk, vm, folder, &plan)
}

/// The same without a spare, for a folder that is checked with [`is_current`] before each use.
pub(crate) fn link_bare(jdk: &Jdk, vm: &Vm, folder: &Path) -> Result<()> {
    make(jdk, vm, folder, &plan(jdk, vm)?)
}

fn make(jdk: &Jdk, vm: &Vm, folder: &Path, plan: &Plan) -> Result<()> {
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
    let earlier = earlier.map(|record| record.entries).unwrap_or_default();
    fill(jdk, vm, &place, plan, earlier).with_context(cannot_link)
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

fn fill(jdk: &Jdk, vm: &Vm, folder: &Path, plan: &Plan, earlier: Vec<PathBuf>) -> io::Result<()> {
    let real_folders = || REAL_FOLDERS.into_iter().chain(spare::FOLDERS);
    let is_ours = |entry: &Path| {
        entry.file_name().is_some()
            && entry.parent().is_some_and(|parent| parent == "" || real_folders().any(|real| parent == real))
    };
    let stale: Vec<_> = earlier.into_iter().filter(|entry| is_ours(entry) && !plan.contains_key(entry)).collect();
    let entries = plan.keys().chain(&stale).cloned().collect();
    let mut record = Record { stock: jdk.home.clone(), stamp: String::new(), entries };
    record.write(folder)?;

    for real in real_folders().filter(|real| record.entries.iter().any(|entry| entry.starts_with(real))) {
        let real = folder.join(real);
        // Writing through a link could change the stock JDK.
        if real.is_symlink() {
            fs::remove_file(&real)?;
        }
        fs::create_dir_all(real)?;
    }
    for (entry, source) in plan {
        replace(&folder.join(entry), |new| match source {
            Source::Link(file) => symlink(file, new),
            Source::Copy(file) => fs::copy(file, new).map(drop),
            Source::Bytes(bytes) => fs::write(new, bytes),
        })?;
    }
    for entry in stale {
        // The user may have removed it already.
        _ = fs::remove_file(folder.join(entry));
    }

    record.entries.truncate(plan.len());
    record.stamp = stamp(jdk, vm);
    record.write(folder)
}

fn plan(jdk: &Jdk, vm: &Vm) -> Result<Plan> {
    let mut plan = Plan::new();
    for parent in [""].into_iter().chain(REAL_FOLDERS).filter(|parent| jdk.home.join(parent).is_dir()) {
        let stock = jdk.home.join(parent);
        for found in fs::read_dir(&stock).with_context(|| format!("cannot read {}", stock.display()))? {
            let found = found?;
            let (entry, file) = (Path::new(parent).join(found.file_name()), found.path());
            let is_hotspot_archive = entry.extension().is_some_and(|extension| extension == "jsa");
            if !is_hotspot_archive && !REAL_FOLDERS.iter().any(|real| entry == Path::new(real)) {
                let is_launcher = parent == "bin" && file.is_file();
                plan.insert(entry, if is_launcher { Source::Copy(file) } else { Source::Link(file) });
            }
        }
    }
    let library = match vm {
        Vm::File(file) => Source::Link(file.canonicalize()?),
        Vm::Embedded { bytes, .. } => Source::Bytes(bytes),
    };
    plan.insert(VM.into(), library);
    Ok(plan)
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
