//! Work that goes on after this process has ended, in a copy of it that nobody waits for.
//!
//! ```text
//! caller:  fork;  wait for a byte on a pipe
//! copy:    leave the session;  close every other file;  write the byte;  work;  exit
//! ```
//!
//! So by the time the caller goes on, the copy holds none of its pipes, ports or file locks.

use std::io::{self, Read, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, RawFd};
use std::time::Duration;

use rustix::process::{self as os, DumpableBehavior, Pid, WaitOptions};

use crate::process::exit_immediately;

const NICENESS: i32 = 10;

/// What becomes of the calling process.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Caller {
    /// It is about to end.
    Exits,
    /// It must not be left with a child that it knows nothing of.
    LivesOn,
}

/// Starts `work` in a copy of this process. If this fails, `work` has not run.
///
/// The copy has only the calling thread, so a lock that another one held is never released. It is therefore killed
/// when it has run for `limit`.
pub fn run(caller: Caller, limit: Duration, work: impl FnOnce()) -> io::Result<()> {
    if os::getpid().is_init() {
        return Err(io::Error::other("a container ends with its first process"));
    }
    let (mut reader, mut writer) = io::pipe()?;
    let Some(child) = fork()? else {
        let is_worker = caller == Caller::Exits || matches!(fork(), Ok(None));
        if is_worker && let_go(writer.as_raw_fd(), limit).and_then(|()| writer.write_all(&[1])).is_ok() {
            work();
        }
        exit_immediately(0);
    };
    drop(writer);
    let outcome = reader.read_exact(&mut [0]);
    if caller == Caller::LivesOn || outcome.is_err() {
        // A host that reaps all its children may have been faster.
        let _ = os::waitpid(Some(child), WaitOptions::empty());
    }
    outcome
}

/// `None` in the child.
fn fork() -> io::Result<Option<Pid>> {
    // SAFETY: the child gets its own copy of all private memory, and the C library keeps `malloc` usable in it.
    match unsafe { libc::fork() } {
        ..0 => Err(io::Error::last_os_error()),
        child => Ok(Pid::from_raw(child)),
    }
}

/// Gives up all that ties this process to its parent's surroundings, but for the file `kept`.
fn let_go(kept: RawFd, limit: Duration) -> io::Result<()> {
    os::setsid()?;
    os::chdir("/")?;
    os::set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
    // Both are courtesies.
    let _ = os::nice(NICENESS);
    crate::thread::set_name("cortado cache");

    let mut none = MaybeUninit::uninit();
    // SAFETY: the process has one thread, which needs no handler and uses none of these files again.
    unsafe {
        for signal in (1..libc::SIGRTMIN()).filter(|&signal| signal != libc::SIGXFSZ) {
            libc::signal(signal, libc::SIG_DFL);
        }
        libc::sigemptyset(none.as_mut_ptr());
        libc::sigprocmask(libc::SIG_SETMASK, none.as_ptr(), std::ptr::null_mut());
        libc::alarm(limit.as_secs() as u32);
        for files in [0..kept, kept + 1..RawFd::MAX].into_iter().filter(|files| !files.is_empty()) {
            if libc::syscall(libc::SYS_close_range, files.start, files.end - 1, 0) != 0 {
                return Err(io::Error::last_os_error());
            }
        }
    }
    Ok(())
}
