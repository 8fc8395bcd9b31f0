//! Operating-system threads.

use std::ffi::{CString, c_void};
use std::io;
use std::mem::MaybeUninit;
use std::time::Duration;

use crate::stack::{GUARD_SIZE, StackBounds};
use crate::{Bytes, Owner, memory};

/// Starts a detached thread with a stack of `stack_size` above a guard.
///
/// Unlike `std::thread::spawn`, this maps nothing besides the stack.
pub fn spawn<F: FnOnce() + Send + 'static>(stack_size: Bytes, body: F) -> io::Result<()> {
    extern "C" fn start<F: FnOnce()>(body: *mut c_void) -> *mut c_void {
        if memory::can_name()
            && let Ok(stack) = StackBounds::current()
        {
            memory::name(stack.low..stack.high, Owner("thread stack"));
            memory::name(stack.low - stack.guard..stack.low, Owner("guard"));
        }
        // SAFETY: `spawn` leaked this box for us alone.
        unsafe { Box::from_raw(body.cast::<F>())() };
        std::ptr::null_mut()
    }

    let stack_size = stack_size.get().max(libc::PTHREAD_STACK_MIN).checked_next_multiple_of(Bytes::PAGE.get());
    let stack_size = stack_size.ok_or(io::ErrorKind::OutOfMemory)?;
    let body = Box::into_raw(Box::new(body));
    let (mut attributes, mut thread) = (MaybeUninit::uninit(), 0);
    let attributes = attributes.as_mut_ptr();
    // SAFETY: the attributes are initialized before use, and the box goes to the new thread or else is freed here.
    unsafe {
        libc::pthread_attr_init(attributes);
        libc::pthread_attr_setdetachstate(attributes, libc::PTHREAD_CREATE_DETACHED);
        libc::pthread_attr_setguardsize(attributes, GUARD_SIZE.get());
        libc::pthread_attr_setstacksize(attributes, stack_size);
        let error = libc::pthread_create(&mut thread, attributes, start::<F>, body.cast());
        libc::pthread_attr_destroy(attributes);
        if error != 0 {
            drop(Box::from_raw(body));
            return Err(io::Error::from_raw_os_error(error));
        }
    }
    Ok(())
}

/// Names the calling thread for `top` and debuggers. The kernel keeps the first 15 bytes.
pub fn set_name(name: &str) {
    if let Ok(name) = CString::new(name) {
        // A name is a convenience only.
        let _ = rustix::thread::set_name(&name);
    }
}

/// The kernel's number for a thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct OsThreadId(pub i32);

/// Which processor time to count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CpuTime {
    /// In user mode, sampled at the scheduler's tick.
    User = 1,
    /// In user and kernel mode, exactly.
    Total = 2,
}

impl OsThreadId {
    /// The calling thread.
    pub fn current() -> OsThreadId {
        OsThreadId(rustix::thread::gettid().as_raw_nonzero().get())
    }

    /// The thread that the process began with.
    pub fn first() -> OsThreadId {
        OsThreadId(std::process::id() as i32)
    }

    /// Whether this is the thread that the process began with.
    pub fn is_first(self) -> bool {
        self == OsThreadId::first()
    }

    /// The kernel's name for a thread of this process, or `None` if it has ended.
    pub fn name(self) -> Option<String> {
        let name = std::fs::read(format!("/proc/self/task/{}/comm", self.0)).ok()?;
        Some(String::from_utf8_lossy(name.trim_ascii_end()).into_owned())
    }

    /// The processor time that the thread has used, or `None` if it has ended.
    pub fn cpu_time(self, kind: CpuTime) -> Option<Duration> {
        const PER_THREAD: libc::clockid_t = 4;
        // The kernel's encoding of CPU clocks. Unlike `pthread_getcpuclockid` it is safe for a thread that has ended.
        let clock = (!self.0 << 3) | PER_THREAD | kind as libc::clockid_t;
        let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: the kernel writes only `time`.
        let found = unsafe { libc::clock_gettime(clock, &mut time) } == 0;
        found.then(|| Duration::new(time.tv_sec as u64, time.tv_nsec as u32))
    }
}
