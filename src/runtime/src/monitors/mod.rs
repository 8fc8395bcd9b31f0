//! `synchronized`, `wait` and `notify`.
//!
//! The two lock bits of an object's header say where to look for its owner:
//!
//! ```text
//!            enter                  contention, wait, a full lock stack, unmounting
//!   Free <----------> Thin ---------------------------------------------------------> Monitor
//!    ^       exit     on the owner's lock stack                                       in the side table
//!    `------------------------------- idle at a collection -----------------------------'
//! ```
//!
//! A contender inflates a thin lock without knowing who holds it. The monitor then has an anonymous owner, until the
//! thread that finds the object on its own lock stack claims it.

mod lock_stack;
mod monitor;
mod queues;
mod recent;
mod spinning;
mod table;
mod unmounted;

use std::time::Duration;

use cortado_heap::{LockState, ObjRef};
use cortado_platform::clock::Deadline;
pub use lock_stack::LockStack;
pub(crate) use lock_stack::Locks;
use monitor::Monitor;
pub(crate) use monitor::Owner;
pub(crate) use queues::Ticket;
pub use recent::RecentMonitors;
use rustc_hash::FxHashMap;
pub use table::{deflate_idle, for_each_root};
pub use unmounted::take_threads_to_unblock;
pub(crate) use unmounted::{Claim, Holdings, exchange_holdings, holds_more_than};

use crate::debugging::{self, Event};
use crate::jdk::errors;
use crate::threads::object::Status;
use crate::{Handle, Ref, Thread, Throws, threads};

/// Locks `object` if that needs no waiting.
#[inline]
pub fn try_enter(t: &Thread, object: Ref<'_>) -> bool {
    let stack = &t.locks.stack;
    loop {
        match object.raw().lock_state() {
            LockState::Free if stack.is_full() => _ = table::inflate(t, object),
            LockState::Free if object.raw().change_lock_state(LockState::Free, LockState::Thin).is_ok() => {
                stack.push(object);
                return true;
            }
            LockState::Free => {}
            LockState::Thin => return stack.reenter(object),
            LockState::Monitor => return table::find(t, object).is_some_and(|monitor| monitor.try_enter(t)),
        }
    }
}

/// Tries to lock `object` for as long as a short critical section takes.
#[inline]
pub(crate) fn spin_to_enter(t: &Thread, object: Ref<'_>) -> bool {
    try_enter(t, object) || t.locks.backoff.spin_until(|| try_enter(t, object))
}

/// Locks `object`. The thread blocks for as long as it must, even if it is virtual.
pub fn enter(t: &mut Thread, object: &Handle) {
    if !spin_to_enter(t, object.get(t)) {
        enter_blocking(t, object);
    }
}

pub(crate) fn enter_blocking(t: &mut Thread, object: &Handle) {
    block_on(t, object, |t, monitor| monitor.enter_blocking(t, Ticket::next()));
}

/// Runs `wait` while thread dumps show that the thread is held up by the monitor of `object`.
fn block_on<R>(t: &mut Thread, object: &Handle, wait: impl FnOnce(&mut Thread, &Monitor) -> R) -> R {
    let monitor = table::inflate(t, object.get(t));
    t.locks.blocker.set(Some(object.get(t)));
    let result = wait(t, &monitor);
    t.locks.blocker.set(None);
    result
}

/// Unlocks `object`. Returns false if the thread does not hold it.
#[inline]
pub fn try_exit(t: &Thread, object: Ref<'_>) -> bool {
    let stack = &t.locks.stack;
    match stack.recursions(object) {
        Some(1..) => return stack.leave_nested(object),
        Some(0) if object.raw().change_lock_state(LockState::Thin, LockState::Free).is_ok() => {
            stack.remove(object);
            return true;
        }
        _ => {}
    }
    owned_monitor(t, object).map(|monitor| monitor.exit(t)).is_some()
}

/// Unlocks `object`, unless generated code has done so and has left only the waking. See [`RecentMonitors`].
pub(crate) fn finish_exit(t: &Thread, object: Ref<'_>) {
    if !try_exit(t, object) {
        table::find(t, object).inspect(|monitor| monitor.after_release(t));
    }
}

/// Unlocks `object`, or throws `IllegalMonitorStateException`.
pub fn exit(t: &mut Thread, object: &Handle) -> Throws<()> {
    if try_exit(t, object.get(t)) { Ok(()) } else { not_owner(t) }
}

/// `Thread.holdsLock`.
pub fn holds(t: &Thread, object: Ref<'_>) -> bool {
    t.locks.stack.recursions(object).is_some() || owned_monitor(t, object).is_some()
}

fn owned_monitor<'t>(t: &'t Thread, object: Ref<'_>) -> Option<&'t Monitor> {
    table::find(t, object).filter(|monitor| monitor.is_owned_by(t))
}

fn not_owner<T>(t: &mut Thread) -> Throws<T> {
    Err(t.throw(&errors::IllegalMonitorStateException, "current thread is not owner"))
}

/// Checks what `Object.wait` must before it lets go of the lock.
pub(crate) fn check_wait(t: &mut Thread, object: &Handle, millis: i64) -> Throws<()> {
    if millis < 0 {
        return Err(t.throw(&errors::IllegalArgumentException, "timeout value is negative"));
    }
    if !holds(t, object.get(t)) {
        return not_owner(t);
    }
    threads::throw_if_interrupted(t, None)
}

/// `Object.wait` after [`check_wait`], with 0 for no time limit. The thread blocks, even if it is virtual.
pub(crate) fn wait_blocking(t: &mut Thread, object: &Handle, millis: i64) -> Throws<()> {
    let (status, deadline) = match millis {
        0 => (Status::Waiting, Deadline::Never),
        _ => (Status::TimedWaiting, Deadline::after(Duration::from_millis(millis as u64))),
    };
    let notified = block_on(t, object, |t, monitor| monitor.wait_blocking(t, status, deadline));
    debugging::post_monitor(t, Event::MonitorWaited, object, (!notified && !t.is_interrupted()).into());
    // A thread that was both notified and interrupted returns normally, so that the notification is not lost.
    if notified { Ok(()) } else { threads::throw_if_interrupted(t, None) }
}

/// `Object.notify`.
pub fn notify(t: &mut Thread, object: &Handle) -> Throws<()> {
    notify_up_to(t, object, 1)
}

/// `Object.notifyAll`.
pub fn notify_all(t: &mut Thread, object: &Handle) -> Throws<()> {
    notify_up_to(t, object, usize::MAX)
}

fn notify_up_to(t: &mut Thread, object: &Handle, count: usize) -> Throws<()> {
    match owned_monitor(t, object.get(t)) {
        Some(monitor) => monitor.notify(t, count),
        // Nobody waits for a thin lock.
        None if t.locks.stack.recursions(object.get(t)).is_some() => {}
        None => return not_owner(t),
    }
    Ok(())
}

/// Unlocks whatever a departing thread still holds, as it may after JNI's `MonitorEnter`.
pub(crate) fn release_all(t: &Thread) {
    if !t.locks.holds_any() {
        return;
    }
    let mut held: Vec<_> = t.locks.stack.objects(t).collect();
    table::for_each(|monitor| held.extend(monitor.is_owned_by(t).then(|| monitor.object(t))));
    for object in held {
        while try_exit(t, object) {}
    }
}

/// The platform thread that holds each locked object, itself or through the virtual thread that it carries.
pub(crate) fn holders<'w>(world: &threads::World<'w>) -> FxHashMap<ObjRef, &'w Thread> {
    let (mut holders, mut by_owner) = (FxHashMap::default(), FxHashMap::default());
    for thread in world.threads() {
        holders.extend(thread.locks.stack.objects(thread).map(|object| (object.raw(), thread)));
        by_owner.extend([thread.locks.owner.get(), Owner::platform(thread.life.port)].map(|owner| (owner, thread)));
    }
    table::for_each(|monitor| {
        let holder = monitor.owner().and_then(|owner| by_owner.get(&owner));
        holders.extend(holder.map(|&holder| (monitor.raw_object(), holder)));
    });
    holders
}

/// The object that `thread`, which is stopped, is blocked on or waits on.
pub(crate) fn blocker<'t>(t: &'t Thread, thread: &Thread) -> Option<Ref<'t>> {
    thread.locks.blocker.get(t)
}

/// Runs `action` as a `synchronized` block would.
pub fn synchronized<T>(t: &mut Thread, object: &Handle, action: impl FnOnce(&mut Thread) -> Throws<T>) -> Throws<T> {
    enter(t, object);
    let outcome = action(t);
    exit(t, object).and(outcome)
}
