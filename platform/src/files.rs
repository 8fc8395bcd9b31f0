//! What `std` lacks for judging whether a file can be trusted.

use std::fs::{File, Metadata};
use std::io;
use std::path::Path;

use rustix::fs::{Access, Mode, OFlags};

/// Opens a regular file for reading. A link or a pipe in its place is an error, and cannot make the caller wait.
pub fn open_regular(path: &Path) -> io::Result<(File, Metadata)> {
    let flags = OFlags::RDONLY | OFlags::CLOEXEC | OFlags::NOFOLLOW | OFlags::NONBLOCK;
    let file = File::from(rustix::fs::open(path, flags, Mode::empty())?);
    let status = file.metadata()?;
    if status.is_file() { Ok((file, status)) } else { Err(io::Error::other("it is not a regular file")) }
}

/// Fails unless files can be made in `folder`.
pub fn check_writable(folder: &Path) -> io::Result<()> {
    Ok(rustix::fs::access(folder, Access::WRITE_OK | Access::EXEC_OK)?)
}

/// The user whom new files belong to.
pub fn effective_user() -> u32 {
    rustix::process::geteuid().as_raw()
}
