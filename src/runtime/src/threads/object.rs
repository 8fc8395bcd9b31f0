//! The fields of a `java.lang.Thread`, wherever the release keeps them.

use std::sync::atomic::AtomicI32;
use std::sync::atomic::Ordering::SeqCst;

use crate::Ref;
use crate::jdk::JdkField;
use crate::jdk::threads::{FieldHolder, JavaThread, VirtualThread};
use crate::object::{JavaType, Object};

/// The values of `threadStatus`, which are made of JVMTI's state bits.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[repr(i32)]
pub enum Status {
    New = 0,
    Terminated = 0x2,
    Runnable = 0x5,
    Sleeping = 0xe1,
    Waiting = 0x191,
    TimedWaiting = 0x1a1,
    Parked = 0x291,
    TimedParked = 0x2a1,
    Blocked = 0x401,
}

/// A field that is in the thread itself on 17, and in its `holder` later.
struct Moved<T: 'static>(&'static JdkField<T>, &'static JdkField<T>);

static STATUS: Moved<i32> = Moved(&JavaThread::threadStatus, &FieldHolder::threadStatus);
static DAEMON: Moved<bool> = Moved(&JavaThread::daemon, &FieldHolder::daemon);
static PRIORITY: Moved<i32> = Moved(&JavaThread::priority, &FieldHolder::priority);
static STACK_SIZE: Moved<i64> = Moved(&JavaThread::stackSize, &FieldHolder::stackSize);
static GROUP: Moved<Object> = Moved(&JavaThread::group, &FieldHolder::group);

impl<T: JavaType> Moved<T> {
    /// A virtual thread has no holder, nor has one whose constructor has not got that far.
    #[inline]
    fn locate<'t>(&self, thread: Ref<'t>) -> Option<(Ref<'t>, &'static JdkField<T>)> {
        if self.0.exists() { Some((thread, self.0)) } else { Some((thread.read_ref(&JavaThread::holder)?, self.1)) }
    }
}

/// The status of a platform thread.
pub fn status(thread: Ref<'_>) -> Status {
    use Status::*;
    let bits = STATUS.locate(thread).map(|(object, field)| object.read(field));
    let started = [Terminated, Runnable, Sleeping, Waiting, TimedWaiting, Parked, TimedParked, Blocked];
    started.into_iter().find(|&status| Some(status as i32) == bits).unwrap_or(New)
}

#[inline]
pub(crate) fn set_status(thread: Ref<'_>, status: Status) {
    if let Some((object, field)) = STATUS.locate(thread) {
        object.write(field, status as i32);
    }
}

pub fn is_daemon(thread: Ref<'_>) -> bool {
    DAEMON.locate(thread).is_none_or(|(object, field)| object.read(field))
}

pub fn set_daemon(thread: Ref<'_>, daemon: bool) {
    if let Some((object, field)) = DAEMON.locate(thread) {
        object.write(field, daemon);
    }
}

pub(super) const NORMAL_PRIORITY: i32 = 5;

pub fn priority(thread: Ref<'_>) -> i32 {
    PRIORITY.locate(thread).map_or(NORMAL_PRIORITY, |(object, field)| object.read(field))
}

/// Records a priority. Linux would honour it only for a privileged process, so it has no effect on scheduling.
pub fn set_priority(thread: Ref<'_>, priority: i32) {
    if let Some((object, field)) = PRIORITY.locate(thread) {
        object.write(field, priority);
    }
}

/// The stack size that the constructor was given, if any.
pub(super) fn stack_size(thread: Ref<'_>) -> Option<usize> {
    STACK_SIZE.locate(thread).and_then(|(object, field)| object.read(field).try_into().ok()).filter(|&size| size > 0)
}

pub fn group(thread: Ref<'_>) -> Option<Ref<'_>> {
    GROUP.locate(thread).and_then(|(object, field)| object.read_ref(field))
}

pub fn name(thread: Ref<'_>) -> String {
    thread.read_ref(&JavaThread::name).map(Ref::to_text).unwrap_or_default()
}

/// `Thread.threadId()`.
pub fn id(thread: Ref<'_>) -> i64 {
    thread.read(&JavaThread::tid)
}

/// The values of `VirtualThread.state` that the VM reads or writes, as they are from JDK 24 on.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[repr(i32)]
pub(crate) enum VirtualState {
    Running = 2,
    Parked = 4,
    TimedParked = 7,
    Blocking = 12,
    Blocked = 13,
    Waiting = 15,
    Wait = 16,
    TimedWaiting = 17,
    TimedWait = 18,
    Terminated = 99,
}

pub fn is_virtual(thread: Ref<'_>) -> bool {
    JavaThread::holder.exists()
        && thread.read_ref(&JavaThread::holder).is_none()
        && VirtualThread::CLASS.is(thread.class())
}

pub(crate) fn virtual_state(thread: Ref<'_>) -> Option<i32> {
    is_virtual(thread).then(|| thread.read(&VirtualThread::state))
}

/// The status of a virtual thread that is not mounted, unless it has terminated.
pub(crate) fn unmounted_status(thread: Ref<'_>) -> Option<Status> {
    /// Set while another thread reads its stack.
    const SUSPENDED: i32 = 1 << 8;
    let state = virtual_state(thread).map(|it| it & !SUSPENDED).filter(|&it| it != VirtualState::Terminated as i32)?;
    let statuses = [
        (VirtualState::Parked, Status::Parked),
        (VirtualState::TimedParked, Status::TimedParked),
        (VirtualState::Blocking, Status::Blocked),
        (VirtualState::Blocked, Status::Blocked),
        (VirtualState::Wait, Status::Waiting),
        (VirtualState::TimedWait, Status::TimedWaiting),
    ];
    Some(statuses.into_iter().find(|&(known, _)| known as i32 == state).map_or(Status::Runnable, |(_, status)| status))
}

/// Tells the library that a virtual thread in `Object.wait` is now blocked on the monitor.
pub(crate) fn mark_notified(thread: Ref<'_>) {
    // If the thread is still unmounting, its carrier sees this flag after it has set the state.
    thread.write(&VirtualThread::notified, true);
    // SAFETY: the field is an `int`, and the object does not move while it is borrowed.
    let state = unsafe { AtomicI32::from_ptr(thread.raw().field(VirtualThread::state.offset())) };
    for waiting in [VirtualState::Wait, VirtualState::TimedWait] {
        let _ = state.compare_exchange(waiting as i32, VirtualState::Blocked as i32, SeqCst, SeqCst);
    }
}
