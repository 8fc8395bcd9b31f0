//! Sleeping and parking, and the ways in which one thread disturbs another.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU64, fence};
use std::time::Duration;

use cortado_platform::clock::{self, Deadline};

use super::object::{self, Status};
use super::{Port, Request, handshake};
use crate::jdk::errors;
use crate::jdk::threads::JavaThread;
use crate::{Handle, Ref, Thread, Throws};

/// How often and how long a thread has waited in one way. Only that thread writes it.
#[derive(Default)]
pub struct Tally {
    count: AtomicU64,
    finished_nanos: AtomicU64,
    /// When the present wait began, or 0.
    since_nanos: AtomicU64,
}

impl Tally {
    pub fn count(&self) -> u64 {
        self.count.load(Relaxed)
    }

    /// The total time, with the present wait.
    pub fn time(&self) -> Duration {
        let since = self.since_nanos.load(Relaxed);
        let present = if since == 0 { 0 } else { now_nanos() - since };
        Duration::from_nanos(self.finished_nanos.load(Relaxed) + present)
    }

    fn begin(&self) {
        self.count.store(self.count() + 1, Relaxed);
        self.since_nanos.store(now_nanos(), Relaxed);
    }

    fn end(&self) {
        let total = self.time();
        self.since_nanos.store(0, Relaxed);
        self.finished_nanos.store(total.as_nanos() as u64, Relaxed);
    }
}

fn now_nanos() -> u64 {
    clock::monotonic().as_nanos() as u64
}

impl Thread {
    /// Runs `wait` while the thread shows `status`.
    pub(crate) fn with_status<R>(&mut self, status: Status, wait: impl FnOnce(&mut Thread) -> R) -> R {
        let tally: fn(&Thread) -> &Tally =
            if status == Status::Blocked { |t| &t.life.blocked } else { |t| &t.life.waited };
        tally(self).begin();
        self.show_status(status);
        let result = wait(self);
        self.hold_if_asked();
        self.show_status(Status::Runnable);
        tally(self).end();
        result
    }

    fn show_status(&self, status: Status) {
        if let Some(thread) = self.carrier_object() {
            object::set_status(thread, status);
        }
    }

    /// A virtual thread's interrupt is set on its carrier too.
    pub(crate) fn is_interrupted(&self) -> bool {
        self.carrier_object().is_some_and(|thread| thread.read(&JavaThread::interrupted))
    }
}

/// Clears the platform thread's interrupt status, and returns what it was.
pub(crate) fn take_interrupt(t: &Thread) -> bool {
    let interrupted = t.is_interrupted();
    if let Some(thread) = t.carrier_object().filter(|_| interrupted) {
        thread.write(&JavaThread::interrupted, false);
        fence(SeqCst);
    }
    interrupted
}

/// Ends a wait with `InterruptedException` if there was an interrupt, or with the exception of a `Thread.stop`.
pub(crate) fn throw_if_interrupted(t: &mut Thread, message: Option<&str>) -> Throws<()> {
    if !take_interrupt(t) {
        return Ok(());
    }
    super::poll(t)?;
    Err(match message {
        Some(message) => t.throw(&errors::InterruptedException, message),
        None => t.throw_plain(&errors::InterruptedException),
    })
}

/// `Thread.sleep`.
pub fn sleep(t: &mut Thread, time: Duration) -> Throws<()> {
    if time.is_zero() {
        t.blocking(std::thread::yield_now);
    } else {
        let (deadline, port) = (Deadline::after(time), t.life.port);
        t.with_status(Status::Sleeping, |t| while !t.is_interrupted() && t.blocking(|| port.bell.take(deadline)) {});
    }
    // An interpreted loop that only sleeps takes long to reach a poll, and may have been suspended meanwhile.
    t.pause_if_asked();
    throw_if_interrupted(t, Some("sleep interrupted"))
}

/// `Unsafe.park`. `time` is in milliseconds since the epoch if `absolute`, else in nanoseconds with 0 for no limit.
pub fn park(t: &mut Thread, absolute: bool, time: i64) {
    let port = t.life.port;
    if port.permit.try_take() || t.is_interrupted() || time < 0 {
        return;
    }
    let (status, deadline) = match (absolute, time as u64) {
        (false, 0) => (Status::Parked, Deadline::Never),
        (false, nanos) => (Status::TimedParked, Deadline::after(Duration::from_nanos(nanos))),
        (true, millis) => (Status::TimedParked, Deadline::Wall(Duration::from_millis(millis))),
    };
    t.with_status(status, |t| t.blocking(|| port.permit.take(deadline)));
}

/// `Unsafe.unpark`. `thread` is a `java.lang.Thread`.
pub fn unpark(thread: Ref<'_>) {
    if let Some(port) = Port::of(thread) {
        port.permit.give();
    }
}

/// Wakes a thread whose `interrupted` field the library has set.
pub fn interrupt(thread: Ref<'_>) {
    if let Some(port) = Port::of(thread) {
        port.permit.give();
        port.bell.give();
    }
}

impl Thread {
    /// Makes this thread, which is the caller or is stopped, throw `exception` at its next poll.
    pub(crate) fn throw_at_next_poll(&self, exception: Ref<'_>) {
        self.life.async_exception.set(Some(exception));
        self.control.request(Request::THROW);
    }
}

/// `Thread.stop`, which only 17 has.
pub fn throw_in(t: &mut Thread, thread: &Handle, exception: &Handle) -> Throws<()> {
    if t.carrier_object() == Some(thread.get(t)) {
        return Err(t.throw_object(exception));
    }
    let deliver = |t: &Thread, target: &Thread| {
        target.throw_at_next_poll(exception.get(t));
        thread.get(t).write(&JavaThread::interrupted, true);
        interrupt(thread.get(t));
    };
    if handshake(t, thread, deliver).is_none() {
        thread.get(t).write(&JavaThread::stillborn, true);
    }
    Ok(())
}

/// `Thread.suspend`, which only 17 has.
pub fn suspend(t: &mut Thread, thread: &Handle) {
    handshake(t, thread, |_, target| target.control.request(Request::SUSPEND));
    t.pause_if_asked();
}

/// `Thread.resume`, which only 17 has.
pub fn resume(t: &mut Thread, thread: &Handle) {
    handshake(t, thread, |_, target| target.control.withdraw(Request::SUSPEND));
}
