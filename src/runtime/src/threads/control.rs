//! A thread's state, and the requests that other threads make of it.
//!
//! A thread in `Java` may touch the heap, so whoever stops it waits until it leaves that state. A thread in any
//! other state counts as stopped, and looks for requests when it comes back:
//!
//! ```text
//!   thread:   state = Java;  fence;  if requests has STOP { state = Blocked; sleep; try again }
//!   stopper:  requests |= STOP;  fence;  wait until state is not Java
//! ```
//!
//! Each side writes before it reads, so at least one sees the other. Leaving `Blocked` pays for a real fence, next to
//! a system call anyway. Leaving `Native` does not: the stopper makes up for it with [`fence::heavy`].

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicU32, AtomicUsize};
use std::time::Duration;

use bitflags::bitflags;
use cortado_platform::clock::Deadline;
use cortado_platform::{Addr, fence, futex};

use crate::{Thread, Throws};

/// What a thread is doing, as far as the collector cares.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[repr(u32)]
pub enum State {
    /// Waiting inside the VM, or not yet started.
    Blocked = 0,
    /// Running Java code or the VM's own.
    Java = 1,
    /// Running foreign code.
    Native = 2,
}

bitflags! {
    #[derive(Clone, Copy, PartialEq, Eq, Debug)]
    pub(crate) struct Request: u32 {
        /// Stay out of `Java` until the stopper has finished.
        const STOP = 1;
        /// Stay out of `Java` for good: the VM has ended.
        const HALT = 1 << 1;
        /// `Thread.suspend`.
        const SUSPEND = 1 << 2;
        /// Throw the exception that another thread has left.
        const THROW = 1 << 3;
        /// Not a request: the thread sleeps on this word, and needs a wake when one is withdrawn.
        const SLEEPING = 1 << 4;
        /// Stay out of Java code: an agent has suspended the thread.
        const HOLD = 1 << 5;
        /// Makes polls take their slow path for good, but leaves the stack limit alone. See [`super::stress`].
        const STRESS = 1 << 7;
    }
}

impl Request {
    const SUSPENDED: Request = Request::SUSPEND.union(Request::HOLD);
    const PAUSED: Request = Request::STOP.union(Request::HALT).union(Request::SUSPENDED);
}

/// The part of a thread that other threads may use while it runs.
#[derive(Default)]
#[repr(C)]
pub(crate) struct Control {
    /// The highest address while there is a request, so that the check at method entry is a poll too.
    pub stack_limit: AtomicUsize,
    pub requests: AtomicU32,
    pub state: AtomicU32,
}

impl Control {
    pub fn state(&self) -> State {
        [State::Blocked, State::Java, State::Native][self.state.load(SeqCst) as usize]
    }

    #[inline]
    pub fn requests(&self) -> Request {
        Request::from_bits_retain(self.requests.load(SeqCst))
    }

    pub fn request(&self, request: Request) {
        self.requests.fetch_or(request.bits(), SeqCst);
        self.stack_limit.store(usize::MAX, SeqCst);
    }

    /// The thread puts its own stack limit back, at its next check.
    pub fn withdraw(&self, request: Request) {
        if self.requests.fetch_and(!(request | Request::SLEEPING).bits(), SeqCst) & Request::SLEEPING.bits() != 0 {
            futex::wake_one(&self.requests);
        }
    }

    /// Sets the stack limit, unless a request needs it to stay tripped.
    pub fn set_stack_limit(&self, limit: Addr) {
        self.stack_limit.store(limit.get(), SeqCst);
        if !self.requests().difference(Request::STRESS).is_empty() {
            self.stack_limit.store(usize::MAX, SeqCst);
        }
    }

    /// The stopper's side: waits until the thread is out of `Java`, and returns the state that it is in.
    pub fn await_stop(&self) -> State {
        const SPINS: u32 = 200;
        /// A thread that calls native code tells nobody, so the stopper must look again.
        const RECHECK: Duration = Duration::from_micros(200);
        for attempt in 0.. {
            match self.state() {
                State::Java if attempt < SPINS => std::hint::spin_loop(),
                State::Java => _ = futex::wait(&self.state, State::Java as u32, Deadline::after(RECHECK)),
                stopped => return stopped,
            }
        }
        unreachable!("a thread ignored a stop for days")
    }

    #[inline]
    pub fn block(&self) {
        self.state.store(State::Blocked as u32, SeqCst);
        if self.requests().contains(Request::STOP) {
            futex::wake_one(&self.state);
        }
    }

    #[inline]
    pub fn unblock(&self) {
        self.state.store(State::Java as u32, SeqCst);
        self.obey(Request::STOP | Request::HALT);
    }

    /// Sleeps outside `Java` for as long as one of `holding` is requested.
    #[inline]
    fn obey(&self, holding: Request) {
        if self.requests().intersects(holding) {
            self.sleep_while(holding);
        }
    }

    #[cold]
    fn sleep_while(&self, holding: Request) {
        while self.requests().intersects(holding) {
            self.block();
            loop {
                let mark = |bits| (bits & holding.bits() != 0).then_some(bits | Request::SLEEPING.bits());
                let Ok(bits) = self.requests.fetch_update(SeqCst, Acquire, mark) else { break };
                futex::wait(&self.requests, bits | Request::SLEEPING.bits(), Deadline::Never);
            }
            self.state.store(State::Java as u32, SeqCst);
        }
    }
}

impl Thread {
    /// What the thread is doing. Only for the thread itself or one that is stopped does the answer stay true.
    pub fn state(&self) -> State {
        self.control.state()
    }

    /// Lets a waiting collection or handshake take place. Long loops in the VM call this.
    #[inline]
    pub fn safepoint(&mut self) {
        self.control.obey(Request::STOP | Request::HALT);
    }

    /// The same, and waits for as long as the thread is suspended. The caller holds no lock of the VM's.
    #[inline]
    pub fn hold_if_asked(&mut self) {
        self.control.obey(Request::PAUSED);
    }

    pub(crate) fn is_held(&self) -> bool {
        self.control.requests().intersects(Request::SUSPENDED)
    }

    /// Leaves `Java` to run foreign code. Until [`Thread::leave_native`], the heap and handles are out of bounds.
    #[inline(always)]
    pub fn enter_native(&mut self) {
        self.control.state.store(State::Native as u32, Release);
    }

    /// Comes back from foreign code.
    #[inline(always)]
    pub fn leave_native(&mut self) {
        if !self.try_leave_native() {
            self.hold_if_asked();
        }
    }

    /// Comes back from foreign code if that needs no waiting. If it does, [`Thread::leave_native`] must follow.
    #[inline(always)]
    pub fn try_leave_native(&mut self) -> bool {
        self.control.state.store(State::Java as u32, Relaxed);
        fence::light();
        !self.control.requests().intersects(Request::PAUSED)
    }

    /// Runs foreign code, which may block or call back through JNI, while collections go on.
    #[inline]
    pub fn in_native<R>(&mut self, work: impl FnOnce() -> R) -> R {
        self.enter_native();
        let result = work();
        self.leave_native();
        result
    }

    /// Runs `wait`, which may block, while collections go on without this thread. It must not make or drop a handle.
    #[inline]
    pub fn blocking<R>(&mut self, wait: impl FnOnce() -> R) -> R {
        self.control.block();
        let result = wait();
        self.control.unblock();
        result
    }

    /// Whether [`poll`] has an exception to throw, so that an optimized frame must be deoptimized first.
    pub fn has_async_exception(&self) -> bool {
        self.control.requests().contains(Request::THROW)
    }

    /// The part of [`poll`] that never throws.
    pub fn pause_if_asked(&mut self) {
        self.hold_if_asked();
        self.control.set_stack_limit(self.stack.limit());
    }
}

/// The slow path of a poll in Java code: serves all requests.
pub fn poll(t: &mut Thread) -> Throws<()> {
    super::stress::count_safepoint(t);
    t.pause_if_asked();
    if t.has_async_exception() {
        t.control.withdraw(Request::THROW);
        if let Some(exception) = t.life.async_exception.take(t).map(|exception| exception.root(t)) {
            return Err(t.throw_object(&exception));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::AtomicBool;

    use super::*;

    /// One thread keeps crossing into and out of native code while another keeps stopping it.
    #[test]
    fn stopped_thread_does_no_work() {
        let (control, work, done) = (Control::default(), AtomicU32::new(0), AtomicBool::new(false));
        std::thread::scope(|scope| {
            scope.spawn(|| {
                control.unblock();
                while !done.load(Relaxed) {
                    work.fetch_add(1, Relaxed);
                    control.state.store(State::Native as u32, Release);
                    control.state.store(State::Java as u32, Relaxed);
                    fence::light();
                    control.obey(Request::STOP);
                }
                control.block();
            });
            let undisturbed = (0..300).all(|_| {
                control.request(Request::STOP);
                fence::heavy();
                control.await_stop();
                let before = work.load(Relaxed);
                (0..100).for_each(|_| std::hint::spin_loop());
                let after = work.load(Relaxed);
                control.withdraw(Request::STOP);
                before == after
            });
            done.store(true, Relaxed);
            assert!(undisturbed);
        });
    }

    #[test]
    fn request_keeps_the_stack_limit_tripped() {
        let (control, limit) = (Control::default(), Addr::new(4096));
        control.request(Request::THROW);
        control.set_stack_limit(limit);
        assert_eq!(control.stack_limit.load(Relaxed), usize::MAX);
        control.withdraw(Request::THROW);
        control.set_stack_limit(limit);
        assert_eq!(control.stack_limit.load(Relaxed), limit.get());
    }
}
