//! The natives of continuations, virtual threads and scoped values.

use cortado_runtime::continuations::{self, scoped_values};
use cortado_runtime::{Handle, Ref, Thread, Throws, monitors};

use crate::abi::{Unused, apply, export, export_leaf};

/// The library takes 0 for success, and any other number for the reason of a refusal.
pub fn yield_now(t: &mut Thread) -> Throws<i32> {
    Ok(continuations::yield_now(t)?.map_or_else(|pinned| pinned as i32, |()| 0))
}

pub fn pinned(t: &Thread, _scope: Unused) -> i32 {
    continuations::pinned(t).map_or(0, |pinned| pinned as i32)
}

#[apply(export_leaf)]
fn JVM_IsContinuationsSupported() -> bool {
    true
}

#[apply(export)]
fn JVM_FindScopedValueBindings<'t>(t: &'t Thread, _class: Unused) -> Option<Ref<'t>> {
    scoped_values::find_bindings(t)
}

#[apply(export)]
fn JVM_TakeVirtualThreadListToUnblock(t: &mut Thread, _class: Unused) -> Handle {
    monitors::take_threads_to_unblock(t)
}

// The JDK's libraries import the rest, though intrinsics and the rows in `NATIVES` take nearly all their calls. Those
// without a body report to JVMTI and the flight recorder, which have no listeners for virtual threads here.

#[apply(export)]
fn JVM_SetCurrentThread<'t>(t: &'t Thread, _carrier: Unused, thread: Ref<'t>) {
    t.set_current_object(thread);
}

#[apply(export)]
fn JVM_SetScopedValueCache<'t>(t: &'t Thread, _class: Unused, cache: Option<Ref<'t>>) {
    t.scoped_value_cache.set(cache);
}

#[apply(export)]
fn JVM_HoldsLock<'t>(t: &'t Thread, _class: Unused, object: Ref<'t>) -> bool {
    monitors::holds(t, object)
}

#[apply(export_leaf)]
fn JVM_EnsureMaterializedForStackWalk_func() {}

#[apply(export_leaf)]
fn JVM_RegisterContinuationMethods() {}

#[apply(export_leaf)]
fn JVM_VirtualThreadStart() {}

#[apply(export_leaf)]
fn JVM_VirtualThreadEnd() {}

#[apply(export_leaf)]
fn JVM_VirtualThreadMount() {}

#[apply(export_leaf)]
fn JVM_VirtualThreadUnmount() {}

#[apply(export_leaf)]
fn JVM_VirtualThreadHideFrames() {}

#[apply(export_leaf)]
fn JVM_VirtualThreadDisableSuspend() {}

#[apply(export_leaf)]
fn JVM_VirtualThreadPinnedEvent() {}
