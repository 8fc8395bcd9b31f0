//! The file `/tmp/hsperfdata_USER/PID`, by which `jps` finds the VM and from which `jstat` reads.
//!
//! The VM's threads never write to it, so a slow disk cannot hold them up. It is a copy that is renewed on a timer.

mod format;
mod values;

use std::ffi::OsString;
use std::fs::{self, DirBuilder};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI64, AtomicU8};
use std::time::Duration;

use cortado_platform::clock::Deadline;
use cortado_platform::memory::PublishedFile;
use cortado_platform::{Owner, files, process};
use cortado_runtime::{log, options, threads};
use parking_lot::Mutex;

use crate::jvm::system::TEMPORARY_FOLDER;

pub const FOLDER_PREFIX: &str = "hsperfdata_";
pub const OWNER: Owner = Owner("perf data");
const PERIOD: Duration = Duration::from_millis(50);

/// A counter that Java code has made, and writes to.
pub struct LibraryCounter {
    pub name: String,
    pub variability: u8,
    pub value: Cells,
}

pub enum Cells {
    Number { cell: &'static AtomicI64, unit: u8 },
    Text(&'static [AtomicU8]),
}

/// In the order of their making. They last as long as the VM.
pub static LIBRARY_COUNTERS: Mutex<Vec<LibraryCounter>> = Mutex::new(Vec::new());

enum State {
    Unpublished,
    Published(PublishedFile),
    Withdrawn,
}

/// Never held while waiting for a pause to end, since a thread in `Java` takes it too.
static STATE: Mutex<State> = Mutex::new(State::Unpublished);

/// Creates or renews the file, and says when that is due again. The caller is outside `Java`.
pub fn publish() -> Deadline {
    if !options::get().use_perf_data {
        return Deadline::Never;
    }
    let mut contents = threads::between_pauses(values::of_the_vm);
    for LibraryCounter { name, variability, value } in LIBRARY_COUNTERS.lock().iter() {
        match value {
            Cells::Number { cell, unit } => contents.number(name, *unit, *variability, cell.load(Relaxed)),
            Cells::Text(cells) => {
                let text: Vec<_> = cells.iter().map(|cell| cell.load(Relaxed)).collect();
                contents.text(name, *variability, &text, text.len());
            }
        }
    }
    let mut state = STATE.lock();
    let mut new_in = None;
    if let State::Unpublished = *state {
        let file = folder().and_then(|folder| create(new_in.insert(folder)));
        let file = file.inspect_err(|error| log!(Info, "perf", "No counters are published: {error}"));
        *state = file.map_or(State::Withdrawn, State::Published);
    }
    let State::Published(file) = &*state else { return Deadline::Never };
    file.write(contents.finish());
    drop(state);
    if let Some(folder) = new_in {
        _ = remove_stale_files(&folder);
    }
    Deadline::after(PERIOD)
}

/// Deletes the file for good.
pub fn withdraw() {
    *STATE.lock() = State::Withdrawn;
}

/// Anybody may have made this name first, so it is used only if it is a folder that no other user can change.
fn folder() -> io::Result<PathBuf> {
    let mut name = OsString::from(FOLDER_PREFIX);
    name.push(process::user_name().ok_or_else(|| io::Error::other("the user has no name"))?);
    let folder = Path::new(TEMPORARY_FOLDER).join(name);
    let found = fs::symlink_metadata(&folder).or_else(|_| {
        let created = DirBuilder::new().mode(0o755).create(&folder);
        fs::symlink_metadata(&folder).map_err(|error| created.err().unwrap_or(error))
    })?;
    let is_ours = found.is_dir() && found.uid() == files::effective_user() && found.mode() & 0o022 == 0;
    if is_ours { Ok(folder) } else { Err(io::Error::other(format!("other users can change {}", folder.display()))) }
}

fn create(folder: &Path) -> io::Result<PublishedFile> {
    let path = folder.join(std::process::id().to_string());
    remove_unless_locked(&path);
    PublishedFile::create(OWNER, path, format::FILE_SIZE)
}

/// A VM that is killed leaves its file behind.
fn remove_stale_files(folder: &Path) -> io::Result<()> {
    for entry in fs::read_dir(folder)?.flatten() {
        if entry.file_name().to_str().and_then(|name| name.parse().ok()).is_some_and(|it| !process::exists(it)) {
            remove_unless_locked(&entry.path());
        }
    }
    Ok(())
}

/// A VM in another container may share the folder, and its process cannot be seen from here. It holds a lock.
fn remove_unless_locked(path: &Path) {
    if files::open_regular(path).is_ok_and(|(file, _)| file.try_lock().is_ok()) {
        _ = fs::remove_file(path);
    }
}
