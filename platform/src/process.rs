//! This process as a whole.

use std::ffi::{CStr, OsStr, OsString};
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;

use procfs::process::Process;
use rustix::process::{Pid, Resource, Rlimit, getrlimit, setrlimit, test_kill_process};

use crate::Bytes;

/// Raises the soft limit on open files to the hard one.
pub fn raise_open_file_limit() {
    let maximum = getrlimit(Resource::Nofile).maximum;
    // The old limit is still a working one.
    let _ = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });
}

/// Whether this user may control the process: its own, or root.
pub fn trusts_user(user: u32) -> bool {
    user == 0 || user == crate::files::effective_user()
}

/// The name of the user whom new files belong to, if that user has one.
pub fn user_name() -> Option<OsString> {
    let (mut entry, mut found) = (MaybeUninit::uninit(), std::ptr::null_mut());
    let mut texts = vec![0; Bytes::kib(16).get()];
    // SAFETY: the C library fills in the entry and its texts, and says so by pointing `found` to it.
    unsafe {
        libc::getpwuid_r(libc::geteuid(), entry.as_mut_ptr(), texts.as_mut_ptr(), texts.len(), &mut found);
        Some(OsStr::from_bytes(CStr::from_ptr(found.as_ref()?.pw_name).to_bytes()).to_owned())
    }
}

/// Whether some process has this number, whoever it belongs to.
pub fn exists(process: u32) -> bool {
    let process = i32::try_from(process).ok().and_then(Pid::from_raw);
    process.is_some_and(|process| test_kill_process(process) != Err(rustix::io::Errno::SRCH))
}

/// The user at the other end of a local socket.
pub fn peer_user(socket: &std::os::unix::net::UnixStream) -> std::io::Result<u32> {
    Ok(rustix::net::sockopt::socket_peercred(socket)?.uid.as_raw())
}

/// The resident memory that the kernel cannot just drop, as it can the pages of files. `None` without `/proc`.
pub fn unreclaimable_size() -> Option<Bytes> {
    let status = Process::myself().ok()?.status().ok()?;
    // A container also pays for page tables, and for each thread's record and stack in the kernel.
    let in_kernel = status.vmpte? + 32 * status.threads;
    Some(Bytes::kib((status.rssanon? + status.rssshmem? + in_kernel) as usize))
}

/// How often the process has touched a page that was not mapped in.
#[derive(Clone, Copy, Debug)]
pub struct Faults {
    /// The kernel had the page at hand, or made a new one.
    pub minor: u64,
    /// The kernel had to read it from a disk.
    pub major: u64,
}

/// The page faults of all threads so far.
pub fn faults() -> Faults {
    // SAFETY: the record is plain numbers, and the call cannot fail for this process.
    let usage = unsafe {
        let mut usage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_SELF, &mut usage);
        usage
    };
    Faults { minor: usage.ru_minflt as u64, major: usage.ru_majflt as u64 }
}

/// Writes to standard error with no lock and no buffer, as a signal handler must.
pub fn write_error(mut text: &[u8]) {
    while !text.is_empty() {
        // SAFETY: the kernel only reads `text`.
        match unsafe { libc::write(libc::STDERR_FILENO, text.as_ptr().cast(), text.len()) } {
            written @ 1.. => text = &text[written as usize..],
            _ => return,
        }
    }
}

/// Writes out what C code has left in the buffers of its streams.
pub fn flush_c_streams() {
    // SAFETY: a null stream stands for all of them.
    unsafe { libc::fflush(std::ptr::null_mut()) };
}

/// Ends the process at once, without running the C library's exit handlers.
pub fn exit_immediately(status: i32) -> ! {
    // SAFETY: `_exit` has no preconditions.
    unsafe { libc::_exit(status) }
}

/// Has the kernel end the process after this many seconds, whatever its threads are waiting for by then.
pub fn end_within(seconds: u32) {
    // SAFETY: the default action is no handler, and `alarm` has no preconditions.
    unsafe {
        _ = crate::signal::Signal::ALRM.set_disposition(crate::signal::Disposition::Default);
        libc::alarm(seconds);
    }
    crate::signal::Signal::ALRM.unblock();
}

/// Has the C library load the locale that the environment names, so that `setlocale` finds it in memory.
pub fn preload_locale() {
    // SAFETY: the name is a C string. The result is kept for good, which keeps its files loaded.
    unsafe { libc::newlocale(libc::LC_ALL_MASK, c"".as_ptr(), std::ptr::null_mut()) };
}
