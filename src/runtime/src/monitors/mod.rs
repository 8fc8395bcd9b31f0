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
mod table;

use std::sync::Arc;
use std::time::Duration;

use cortado_heap::LockState;
use cortado_platform::clock::Deadline;
pub use lock_stack::LockStack;
pub(crate) use lock_stack::Locks;
pub(crate) use monitor::Owner;
use monitor::{Monitor, spin_until};
pub use table::{deflate_idle, for_each_root};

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
fn spin_to_enter(t: &Thread, object: Ref<'_>) -> bool {
    try_enter(t, object) || spin_until(|| try_enter(t, object))
}

/// Locks `object`. The thread blocks for as long as it must, even if it is virtual.
pub fn enter(t: &mut Thread, object: &Handle) {
    if !spin_to_enter(t, object.get(t)) {
        let monitor = table::inflate(t, object.get(t));
        if !monitor.try_enter(t) {
            block_on(t, &monitor, |t| t.with_status(Status::Blocked, |t| monitor.enter_blocking(t, None)));
        }
    }
}

/// Runs `wait` while thread dumps show that the thread is held up by `monitor`.
fn block_on<R>(t: &mut Thread, monitor: &Arc<Monitor>, wait: impl FnOnce(&mut Thread) -> R) -> R {
    t.locks.blocker.set(Some(monitor.object(t)));
    let result = wait(t);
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

/// Checks what `Object.wait` must before it lets go of the lock, and returns the monitor.
fn prepare_wait(t: &mut Thread, object: &Handle, millis: i64) -> Throws<Arc<Monitor>> {
    if millis < 0 {
        return Err(t.throw(&errors::IllegalArgumentException, "timeout value is negative"));
    }
    if !holds(t, object.get(t)) {
        return not_owner(t);
    }
    threads::throw_if_interrupted(t, None)?;
    Ok(table::inflate(t, object.get(t)))
}

/// `Object.wait`, with 0 for no time limit. The thread blocks, even if it is virtual.
pub fn wait(t: &mut Thread, object: &Handle, millis: i64) -> Throws<()> {
    let monitor = prepare_wait(t, object, millis)?;
    let (status, deadline) = match millis {
        0 => (Status::Waiting, Deadline::Never),
        _ => (Status::TimedWaiting, Deadline::after(Duration::from_millis(millis as u64))),
    };
    let notified = block_on(t, &monitor, |t| t.with_status(status, |t| monitor.wait_blocking(t, deadline)));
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
    if t.locks.holds_any() {
        for object in held_by(t, t) {
            while try_exit(t, object) {}
        }
    }
}

/// The objects that `holder`, which is `t` or is stopped, has locked.
pub fn held_by<'t>(t: &'t Thread, holder: &Thread) -> Vec<Ref<'t>> {
    let mut held: Vec<_> = holder.locks.stack.objects(t).collect();
    if holder.locks.inflated.get() != 0 {
        let owner = holder.locks.owner.get();
        table::for_each(|monitor| held.extend((monitor.owner() == Some(owner)).then(|| monitor.object(t))));
    }
    held
}

/// The platform thread that holds `object`, itself or through the virtual thread that it carries.
pub fn holder<'w>(world: &threads::World<'w>, object: Ref<'_>) -> Option<&'w Thread> {
    let owner = table::look_up(object).and_then(|monitor| monitor.owner());
    world.threads().find(|it| Some(it.locks.owner.get()) == owner || it.locks.stack.recursions(object).is_some())
}

/// The object that `thread`, which is stopped, is blocked on or waits on.
pub fn blocker<'t>(t: &'t Thread, thread: &Thread) -> Option<Ref<'t>> {
    thread.locks.blocker.get(t)
}

/// Runs `action` as a `synchronized` block would.
pub fn synchronized<T>(t: &mut Thread, object: &Handle, action: impl FnOnce(&mut Thread) -> Throws<T>) -> Throws<T> {
    enter(t, object);
    let outcome = action(t);
    exit(t, object).and(outcome)
}
