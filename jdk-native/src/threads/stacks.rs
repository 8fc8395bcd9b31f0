//! The stacks of other threads, as Java objects.

use cortado_runtime::jdk::stack::StackTraceElement;
use cortado_runtime::jdk::threads::{JavaThread, ThreadLock, ThreadSnapshot};
use cortado_runtime::threads::inspect::{self, Locked};
use cortado_runtime::threads::object::Status;
use cortado_runtime::{Handle, Thread, Throws, options};

use crate::abi::{Unused, apply, export};

/// Null for a thread that is not alive, or is virtual and not mounted.
#[apply(export)]
fn JVM_GetStackTrace(t: &mut Thread, thread: &Handle) -> Throws<Option<Handle>> {
    inspect::trace(t, thread, options::get().most_trace_frames()).map(|trace| trace.elements(t)).transpose()
}

#[apply(export)]
fn JVM_DumpThreads(t: &mut Thread, _class: Unused, threads: &Handle) -> Throws<Handle> {
    let threads: Vec<_> = threads.get(t).references().flatten().map(|thread| thread.root(t)).collect();
    let traces: Vec<_> = match threads.as_slice() {
        [only] => vec![inspect::trace(t, only, usize::MAX)],
        _ => inspect::snapshots(t, Some(&threads), usize::MAX).into_iter().map(|it| Some(it?.activity.trace)).collect(),
    };
    let component = StackTraceElement::CLASS.load(t)?.array_class(t)?;
    t.build_array(component, traces, |t, trace| trace.map(|trace| trace.elements(t)).transpose())
}

/// Null for a thread that is not alive.
#[apply(export)]
fn JVM_CreateThreadSnapshot(t: &mut Thread, thread: &Handle) -> Throws<Option<Handle>> {
    let Some((status, activity, carrier)) = inspect::activity(t, thread) else { return Ok(None) };
    let (elements, lock_class) = (activity.trace.elements(t)?, ThreadLock::CLASS.initialized(t)?);
    StackTraceElement::of.call(t, &[(&elements).into()])?;
    let locks = t.build_array(lock_class, activity.locked, |t, Locked { object, depth, .. }| {
        let lock = t.new_instance(lock_class)?;
        lock.get(t).write(&ThreadLock::depth, depth.map_or(-1, |depth| depth as i32));
        lock.store(t, &ThreadLock::obj, Some(&object));
        Ok(Some(lock))
    })?;
    let snapshot = ThreadSnapshot::CLASS.allocate(t)?;
    snapshot.store(t, &ThreadSnapshot::stackTrace, Some(&elements));
    snapshot.store(t, &ThreadSnapshot::locks, Some(&locks));
    snapshot.store(t, &ThreadSnapshot::carrierThread, carrier.as_ref());
    snapshot.store(t, &ThreadSnapshot::blockerObject, activity.blocker.as_ref());
    let fields = snapshot.get(t);
    fields.write_ref(t, &ThreadSnapshot::name, thread.get(t).read_ref(&JavaThread::name));
    fields.write(&ThreadSnapshot::threadStatus, status as i32);
    // The ordinals of `BlockerLockType`.
    let blocker_type = match status {
        Status::Blocked => 1,
        Status::Waiting | Status::TimedWaiting => 2,
        _ => 0,
    };
    fields.write(&ThreadSnapshot::blockerTypeOrdinal, blocker_type);
    Ok(Some(snapshot))
}
