//! A file that other processes watch while this one changes it.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Release;

use rustix::mm::{self, MapFlags, ProtFlags};

use super::ledger::Owner;
use super::mapping::Mapping;
use crate::Bytes;
use crate::signal::catch_bus_error;

/// A new file that only this user can read. It is locked (`flock`) while this value lives, and then deleted.
///
/// It is mapped, so it takes no file descriptor that the program could count or close.
#[derive(Debug)]
pub struct PublishedFile {
    path: PathBuf,
    mapping: Mapping,
}

impl PublishedFile {
    /// Creates the file, which must not exist, with `size` zeros.
    pub fn create(owner: Owner, path: PathBuf, size: Bytes) -> io::Result<PublishedFile> {
        let mut file = File::options().read(true).write(true).create_new(true).mode(0o600).open(&path)?;
        let mut map = || {
            file.try_lock()?;
            // A full disk must show now, and not as a fault.
            file.write_all(&vec![0; size.get()])?;
            let access = ProtFlags::READ | ProtFlags::WRITE;
            // SAFETY: the kernel picks a free address, so the mapping is fresh.
            unsafe {
                let base = mm::mmap(std::ptr::null_mut(), size.get(), access, MapFlags::SHARED, &file, 0)?;
                io::Result::Ok(Mapping::adopt(owner, base, size))
            }
        };
        let mapping = map().inspect_err(|_| _ = fs::remove_file(&path))?;
        Ok(PublishedFile { path, mapping })
    }

    /// Overwrites the start of the file. A reader sees each word whole, and the first word last.
    pub fn write(&self, words: &[[u8; 8]]) {
        let start = self.mapping.part(self.mapping.base(), Bytes::new(size_of_val(words))).start;
        // SAFETY: the range is ours, aligned and writable, and is accessed in no other way.
        let cells = unsafe { std::slice::from_raw_parts(start.as_ptr::<AtomicU64>(), words.len()) };
        let store =
            || cells.iter().zip(words).rev().for_each(|(it, &word)| it.store(u64::from_ne_bytes(word), Release));
        // SAFETY: the stores own nothing. If somebody has truncated the file, there is nobody to tell.
        _ = unsafe { catch_bus_error(store) };
    }
}

impl Drop for PublishedFile {
    fn drop(&mut self) {
        _ = fs::remove_file(&self.path);
    }
}
