//! The functions that only optimized code calls. They follow the rules of `cortado_runtime::code::services`.

use cortado_runtime::code::services::{RawRef, returned};
use cortado_runtime::{ClassRef, Thread};

pub extern "C" fn initialize(t: &mut Thread, class: ClassRef) {
    _ = class.initialize(t);
}

/// `multianewarray`, with the lengths in an `int[]`.
pub extern "C" fn new_multi_array(t: &mut Thread, class: ClassRef, lengths: RawRef) -> u64 {
    let lengths = lengths.get(t).map(|lengths| lengths.elements::<i32>().to_vec()).unwrap_or_default();
    let array = t.new_multi_array(class, &lengths);
    returned(t, array)
}
