//! The functions that only optimized code calls. They follow the rules of `cortado_runtime::code::services`.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use cortado_runtime::code::services::{RawRef, returned};
use cortado_runtime::{ClassRef, Thread, gc};

pub extern "C" fn initialize(t: &mut Thread, class: ClassRef) {
    _ = class.initialize(t);
}

/// `multianewarray`, with the lengths in an `int[]`.
pub extern "C" fn new_multi_array(t: &mut Thread, class: ClassRef, lengths: RawRef) -> u64 {
    let lengths = lengths.get(t).map(|lengths| lengths.elements::<i32>().to_vec()).unwrap_or_default();
    let array = t.new_multi_array(class, &lengths);
    returned(t, array)
}

/// For testing: collects at one in every `period` calls.
pub extern "C" fn collect_periodically(t: &mut Thread, period: u32) {
    static CALLS: AtomicU32 = AtomicU32::new(0);
    if CALLS.fetch_add(1, Relaxed).is_multiple_of(period) {
        gc::collect(t, cortado_heap::Cause::Explicit);
    }
}
