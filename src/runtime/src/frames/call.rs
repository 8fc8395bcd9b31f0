//! Calls from Rust to Java.

use crate::code::stubs;
use crate::{MethodRef, Thread, Throws};

type EntryStub = unsafe extern "C" fn(*mut Thread, MethodRef, *const u64, usize) -> u64;

/// Calls exactly this method, and returns its result register. Only a `long` or `double` fills the upper half.
///
/// # Safety
/// `slots` are arguments of the method's types, and their references are current.
#[inline]
pub unsafe fn call(t: &mut Thread, method: MethodRef, slots: &[u64]) -> Throws<u64> {
    // SAFETY: the stub was generated to this signature, and the caller vouches for the arguments.
    let result = unsafe {
        let enter = std::mem::transmute::<usize, EntryStub>(stubs().enter_java as usize);
        enter(t, method, slots.as_ptr(), slots.len())
    };
    t.check_exception().map(|()| result)
}
