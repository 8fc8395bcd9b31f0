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

use rustix::mm::{self, Advice};
use rustix::process::{self as os, DumpableBehavior, Pid, WaitOptions};

use crate::memory::{MappingRecord, Owner, ledger};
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
///
/// # Safety
/// `work` does not use the mappings of the owners that are `left_out`. The copy lacks them, and so neither takes time
/// to copy their page tables nor keeps their memory.
pub unsafe fn run(caller: Caller, left_out: &[Owner], limit: Duration, work: impl FnOnce()) -> io::Result<()> {
    if os::getpid().is_init() {
        return Err(io::Error::other("a container ends with its first process"));
    }
    let (mut reader, mut writer) = io::pipe()?;
    let left_out: Vec<_> = ledger().into_iter().filter(|mapping| left_out.contains(&mapping.owner)).collect();
    advise(&left_out, Advice::LinuxDontFork);
    let Some(child) = fork().transpose() else {
        let is_worker = caller == Caller::Exits || matches!(fork(), Ok(None));
        if is_worker && let_go(writer.as_raw_fd()).and_then(|()| writer.write_all(&[1])).is_ok() {
            step_back(limit);
            work();
        }
        exit_immediately(0);
    };
    advise(&left_out, Advice::LinuxDoFork);
    let child = child?;
    drop(writer);
    let outcome = reader.read_exact(&mut [0]);
    if caller == Caller::LivesOn || outcome.is_err() {
        // A host that reaps all its children may have been faster.
        let _ = os::waitpid(Some(child), WaitOptions::empty());
    }
    outcome
}

fn advise(mappings: &[MappingRecord], advice: Advice) {
    for mapping in mappings {
        // SAFETY: this advice changes nothing in the calling process. If it fails, the copy is only larger.
        let _ = unsafe { mm::madvise(mapping.base.as_ptr(), mapping.reserved.get(), advice) };
    }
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
fn let_go(kept: RawFd) -> io::Result<()> {
    os::setsid()?;
    os::chdir("/")?;
    for files in [0..kept, kept + 1..RawFd::MAX].into_iter().filter(|files| !files.is_empty()) {
        // SAFETY: the process has one thread, which uses none of these files again.
        if unsafe { libc::syscall(libc::SYS_close_range, files.start, files.end - 1, 0) } != 0 {
            return Err(io::Error::last_os_error());
        }
    }
    Ok(())
}

/// Makes this a process that yields to others, and that any signal, a fault or the `limit` ends without a trace.
fn step_back(limit: Duration) {
    // Both are courtesies.
    let _ = (os::nice(NICENESS), os::set_dumpable_behavior(DumpableBehavior::NotDumpable));
    crate::thread::set_name("cortado cache");
    let mut none = MaybeUninit::uninit();
    // SAFETY: the process has one thread, which needs no handler.
    unsafe {
        for signal in (1..libc::SIGRTMIN()).filter(|&signal| signal != libc::SIGXFSZ) {
            libc::signal(signal, libc::SIG_DFL);
        }
        libc::sigemptyset(none.as_mut_ptr());
        libc::sigprocmask(libc::SIG_SETMASK, none.as_ptr(), std::ptr::null_mut());
        libc::alarm(limit.as_secs() as u32);
    }
}
