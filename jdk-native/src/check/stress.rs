//! Making life hard for a library on purpose. The JDK's own libraries are spared.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use cortado_heap::Cause;
use cortado_jni_lint::FAILED_ALLOCATION;
use cortado_platform::Bytes;
use cortado_runtime::jdk::errors;
use cortado_runtime::{Thread, errln, gc, options};

use super::site::Site;
use super::state;
use crate::jni::NO_MEMORY;
use crate::jni::row::{Row, Type};

/// Runs before a call. Returns the call's result if it is to fail instead.
pub fn disturb(t: &mut Thread, row: &Row, site: Site) -> Option<u64> {
    static ALLOCATIONS: AtomicU32 = AtomicU32::new(0);
    // An object that is pinned during a collection is promoted, and would move no more.
    if options::get().jni_move_objects && state::with(|state| state.criticals.is_empty()) {
        gc::collect(t, Cause::Allocation(Bytes::WORD));
    }
    let doomed = options::get().jni_fail_allocation.filter(|_| row.allocates)?;
    if ALLOCATIONS.fetch_add(1, Relaxed).wrapping_add(1) != doomed {
        return None;
    }
    let place = site.frames().first().map(|frame| format!(" at {frame}")).unwrap_or_default();
    errln!("{FAILED_ALLOCATION}{}{place}", site.function());
    t.exception.set(None);
    let _ = t.throw(&errors::OutOfMemoryError, format_args!("JNI allocation {doomed} fails on request"));
    Some(if row.result == Type::Status { NO_MEMORY as u64 } else { 0 })
}
