//! Collections, references and the size of the heap.

use cortado_runtime::gc::{self, Cause};
use cortado_runtime::{Ref, Thread, options};

use crate::abi::{NativeClass, Unused, apply, export, export_leaf, export_without_env, natives};

/// Weak maps and thread locals call these all the time, so they bypass JNI.
pub static NATIVES: &[NativeClass] = &[
    natives!("java/lang/ref/Reference" {
        "refersTo0"(this, object) => refers_to,
        "clear0"(this) => clear,
    }),
    natives!("java/lang/ref/PhantomReference" {
        "refersTo0"(this, object) => refers_to,
        "clear0"(this) => clear,
    }),
];

fn refers_to(_: &Thread, reference: Ref<'_>, object: Option<Ref<'_>>) -> bool {
    gc::referent_is(reference, object)
}

fn clear(_: &Thread, reference: Ref<'_>) {
    gc::clear_referent(reference);
}

#[apply(export_without_env)]
fn JVM_GC(t: &mut Thread) {
    if !options::get().disable_explicit_gc {
        gc::collect(t, Cause::Explicit);
    }
}

#[apply(export_leaf)]
fn JVM_MaxMemory() -> i64 {
    gc::heap().max_size().get() as i64
}

#[apply(export_without_env)]
fn JVM_TotalMemory(_t: &Thread) -> i64 {
    gc::heap().usage().committed.get() as i64
}

#[apply(export_without_env)]
fn JVM_FreeMemory(t: &Thread) -> i64 {
    let usage = gc::heap().usage();
    (usage.committed + t.mutator.unused()).saturating_sub(usage.used()).get() as i64
}

/// The milliseconds since every object was last looked at.
#[apply(export_leaf)]
fn JVM_MaxObjectInspectionAge() -> i64 {
    let statistics = gc::heap().statistics();
    let reports = [statistics.full.last, statistics.remarks.last].into_iter().flatten();
    let latest = reports.map(|report| report.start).max().unwrap_or_else(cortado_runtime::logging::start_time);
    latest.elapsed().as_millis() as i64
}

#[apply(export)]
fn JVM_WaitForReferencePendingList(t: &mut Thread) {
    gc::wait_for_pending(t);
}

#[apply(export)]
fn JVM_HasReferencePendingList(_t: &Thread) -> bool {
    gc::heap().has_pending_references()
}

#[apply(export)]
fn JVM_GetAndClearReferencePendingList(t: &Thread) -> Option<Ref<'_>> {
    gc::take_pending(t)
}

#[apply(export)]
fn JVM_ReferenceRefersTo(_t: &Thread, reference: Ref<'_>, object: Option<Ref<'_>>) -> bool {
    gc::referent_is(reference, object)
}

#[apply(export)]
fn JVM_PhantomReferenceRefersTo(_t: &Thread, reference: Ref<'_>, object: Option<Ref<'_>>) -> bool {
    gc::referent_is(reference, object)
}

#[apply(export)]
fn JVM_ReferenceClear(_t: &Thread, reference: Ref<'_>) {
    gc::clear_referent(reference);
}

/// Only a flight recorder would want to know.
#[apply(export_leaf)]
fn JVM_ReportFinalizationComplete(_env: Unused, _finalized: Unused) {}
