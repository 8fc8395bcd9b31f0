//! The monitors of objects, and agents' own.

use std::ffi::CStr;
use std::time::Duration;

use cortado_runtime::debugging::{self, RawMonitor};
use cortado_runtime::native::JObject;
use cortado_runtime::threads::inspect::{self, Activity, Snapshot};
use cortado_runtime::threads::object::Status::{self as Doing, Blocked, TimedWaiting, Waiting};
use cortado_runtime::{Handle, Thread, jdk};

use super::call::{Out, ThreadOrSelf, local, locals, new_array};
use super::error::{Error, Status};

/// `jvmtiMonitorStackDepthInfo`.
#[repr(C)]
pub struct Owned(JObject, i32);

/// `jvmtiMonitorUsage`.
#[repr(C)]
pub struct Usage {
    owner: JObject,
    entries: i32,
    contender_count: i32,
    contenders: *mut JObject,
    waiter_count: i32,
    waiters: *mut JObject,
}

fn activity(t: &mut Thread, thread: &Handle) -> Result<(Doing, Activity), Error> {
    inspect::activity(t, thread).map(|(status, activity, _)| (status, activity)).ok_or(Error::THREAD_NOT_ALIVE)
}

/// Each monitor once, with the depth of the newest frame that has entered it, or -1 if JNI has.
fn owned_by(t: &mut Thread, thread: &Handle) -> Result<Vec<Owned>, Error> {
    // Only a snapshot has the monitors that no frame accounts for, and there is none of a virtual thread.
    let snapshot = inspect::snapshots(t, Some(std::slice::from_ref(thread)), usize::MAX).pop().flatten();
    let locked = snapshot.map_or_else(|| activity(t, thread).map(|it| it.1), |it| Ok(it.activity))?.locked;
    let trace = debugging::trace(t, thread, usize::MAX)?;
    let shown: Vec<_> = (0..).zip(trace).filter(|(_, frame)| frame.is_shown()).map(|(depth, _)| depth).collect();
    let mut seen = rustc_hash::FxHashSet::default();
    let held = locked.iter().filter(|it| it.is_held && seen.insert(it.object.get(t).raw()));
    let depth = |among_shown: Option<usize>| among_shown.and_then(|it| shown.get(it).copied()).unwrap_or(-1);
    Ok(held.map(|it| Owned(local(t, Some(it.object.get(t))), depth(it.depth))).collect())
}

pub fn owned(t: &mut Thread, ThreadOrSelf(thread): ThreadOrSelf, length: Out<i32>, out: Out<*mut JObject>) -> Status {
    out.set_array(&length, owned_by(t, &thread)?.into_iter().map(|it| it.0).collect())
}

pub fn owned_depths(
    t: &mut Thread,
    ThreadOrSelf(thread): ThreadOrSelf,
    length: Out<i32>,
    out: Out<*mut Owned>,
) -> Status {
    out.set_array(&length, owned_by(t, &thread)?)
}

/// Before 23, a thread in `Object.wait` counts as one that contends for the monitor.
fn contends(status: Doing) -> bool {
    status == Blocked || (waits(status) && jdk::release() < 23)
}

fn waits(status: Doing) -> bool {
    matches!(status, Waiting | TimedWaiting)
}

pub fn contended(t: &mut Thread, ThreadOrSelf(thread): ThreadOrSelf, out: Out<JObject>) -> Status {
    let (status, activity) = activity(t, &thread)?;
    out.set(local(t, activity.blocker.filter(|_| contends(status)).map(|it| it.get(t))))
}

pub fn usage(t: &mut Thread, object: Handle, out: Out<Usage>) -> Status {
    let all: Vec<_> = inspect::snapshots(t, None, usize::MAX).into_iter().flatten().collect();
    let is_it = |other: &Handle| other.get(t) == object.get(t);
    let entries = |it: &Snapshot| it.activity.locked.iter().filter(|lock| lock.is_held && is_it(&lock.object)).count();
    let queue = |is_in: fn(Doing) -> bool| {
        let members = all.iter().filter(|it| is_in(it.status) && it.activity.blocker.as_ref().is_some_and(is_it));
        locals(t, members.map(|it| &it.thread))
    };
    let (owner, contenders, waiters) = (all.iter().find(|it| entries(it) > 0), queue(contends), queue(waits));
    out.set(Usage {
        owner: local(t, owner.map(|it| it.thread.get(t))),
        entries: owner.map_or(0, entries) as i32,
        contender_count: contenders.len() as i32,
        contenders: new_array(contenders)?,
        waiter_count: waiters.len() as i32,
        waiters: new_array(waiters)?,
    })
}

pub fn create(_name: &CStr, out: Out<*mut RawMonitor>) -> Status {
    out.set(Box::into_raw(Box::default()))
}

pub fn destroy(address: usize) -> Status {
    let monitor = address as *mut RawMonitor;
    // SAFETY: the agent passes null or one that it has made, and does not use it again.
    unsafe {
        Error::NOT_MONITOR_OWNER.unless(monitor.as_ref().ok_or(Error::INVALID_MONITOR)?.is_unused())?;
        drop(Box::from_raw(monitor));
    }
    Ok(())
}

pub fn enter(monitor: &RawMonitor) -> Status {
    monitor.enter();
    Ok(())
}

pub fn exit(monitor: &RawMonitor) -> Status {
    Ok(monitor.exit()?)
}

pub fn wait(monitor: &RawMonitor, millis: i64) -> Status {
    Ok(monitor.wait((millis > 0).then(|| Duration::from_millis(millis as u64)))?)
}

pub fn notify<const COUNT: usize>(monitor: &RawMonitor) -> Status {
    Ok(monitor.notify(COUNT)?)
}
