//! `-XX:StressSafepoints`: collections wherever another thread could cause one, which tests the reference maps.
//!
//! Every poll takes its slow path. Interpreted and baseline code does so at each call and loop turn, as its counters
//! are granted nothing. Optimized loops and returns from native code do so for a request that is never withdrawn.

use std::num::NonZeroU32;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use cortado_heap::Cause;
use cortado_platform::Bytes;

use super::Request;
use crate::{Thread, gc, options};

/// How many safepoints there are for each collection, if they are stressed.
#[inline]
pub(crate) fn period() -> Option<NonZeroU32> {
    options::get().stress_safepoints.and_then(NonZeroU32::new)
}

/// The thread is at a safepoint.
#[inline]
pub(crate) fn count_safepoint(t: &mut Thread) {
    static PASSED: AtomicU32 = AtomicU32::new(0);
    if let Some(period) = period() {
        t.control.requests.fetch_or(Request::STRESS.bits(), Relaxed);
        if PASSED.fetch_add(1, Relaxed).wrapping_add(1) % period == 0 {
            gc::collect(t, Cause::Allocation(Bytes::ZERO));
        }
    }
}
