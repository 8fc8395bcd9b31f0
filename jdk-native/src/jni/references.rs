//! Local, global and weak global references.

use cortado_runtime::native::{JObject, ReferenceKind};
use cortado_runtime::{Ref, Thread};

use super::{ERROR, OK};

#[inline]
pub fn new_local<'t>(_: &'t Thread, object: Option<Ref<'t>>) -> Option<Ref<'t>> {
    object
}

#[inline]
pub fn new_global(t: &Thread, object: Option<Ref<'_>>) -> JObject {
    t.jni.globals.add(object.map(Ref::raw))
}

#[inline]
pub fn new_weak(t: &Thread, object: Option<Ref<'_>>) -> JObject {
    t.jni.weak_globals.add(object.map(Ref::raw))
}

#[inline]
pub fn delete_local(t: &Thread, reference: JObject) {
    if reference.kind() == ReferenceKind::Local && !reference.is_null() {
        // SAFETY: JNI's callers delete only live references.
        t.jni.locals.delete(unsafe { reference.slot() });
    }
}

#[inline]
pub fn delete_global(t: &Thread, reference: JObject) {
    // SAFETY: JNI's callers delete only live references.
    unsafe { t.jni.globals.delete(reference) }
}

#[inline]
pub fn delete_weak(t: &Thread, reference: JObject) {
    // SAFETY: JNI's callers delete only live references.
    unsafe { t.jni.weak_globals.delete(reference) }
}

#[inline]
pub fn is_same(_: &Thread, first: Option<Ref<'_>>, second: Option<Ref<'_>>) -> bool {
    first == second
}

/// A `jobjectRefType`.
pub fn kind(_: &Thread, reference: JObject) -> i32 {
    match reference.kind() {
        _ if reference.is_null() => 0,
        ReferenceKind::Local | ReferenceKind::Lent => 1,
        ReferenceKind::Global => 2,
        ReferenceKind::Weak => 3,
    }
}

/// Frames grow as needed, so there is nothing to reserve.
pub fn ensure_capacity(_: &Thread, capacity: i32) -> i32 {
    if capacity < 0 { ERROR } else { OK }
}

pub fn push_frame(t: &Thread, capacity: i32) -> i32 {
    let status = ensure_capacity(t, capacity);
    if status == OK {
        t.jni.locals.push_frame();
    }
    status
}

pub fn pop_frame<'t>(t: &'t Thread, result: Option<Ref<'t>>) -> Option<Ref<'t>> {
    t.jni.locals.pop_frame();
    result
}
