//! Calls from Java to C.

use std::collections::HashMap;
use std::sync::LazyLock;

use cortado_runtime::{Handle, Thread, Throws};
use cortado_templates::foreign::{self, Downcall, Registers};
use parking_lot::Mutex;

use super::{arguments_of, generated, results_of};
use crate::abi::Unused;

static STUBS: LazyLock<Mutex<HashMap<Downcall, u32>>> = LazyLock::new(Mutex::default);

/// The arguments themselves say whether there are buffers for the result and for `errno`.
#[expect(clippy::too_many_arguments, reason = "the JDK's signature")]
pub fn stub(
    t: &mut Thread,
    method_type: &Handle,
    _abi: Unused,
    arguments: &Handle,
    results: &Handle,
    _has_result_buffer: Unused,
    _captured_state: Unused,
    leaves_java: bool,
) -> Throws<u64> {
    let arguments = arguments_of(method_type.get(t), arguments.get(t));
    let shape = Downcall { arguments, results: results_of(results.get(t)), leaves_java };
    let mut stubs = STUBS.lock();
    let stub = stubs.get(&shape).copied().or_else(|| shape.generate().inspect(|&stub| _ = stubs.insert(shape, stub)));
    drop(stubs);
    generated(t, stub)
}

pub fn buffered_stub(t: &mut Thread) -> Throws<u64> {
    generated(t, foreign::buffered_downcall_stub())
}

pub fn call_buffered(t: &mut Thread, stub: usize, buffer: usize) {
    // SAFETY: the class library passes what `buffered_stub` gave it, and a buffer that it has filled for one call.
    t.in_native(|| unsafe {
        std::mem::transmute::<usize, unsafe extern "C" fn(*mut Registers)>(stub)(buffer as *mut Registers)
    });
}
