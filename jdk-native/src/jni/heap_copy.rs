//! Copies of Java data that native code gives back by their address alone.

use std::ffi::c_void;

use cortado_platform::allocator;
use cortado_runtime::jdk::errors;
use cortado_runtime::{Thread, Throws};

/// A copy of `bytes` in the C heap with `zeros` zero bytes after it, or null if there is no memory.
#[inline]
pub fn make(bytes: &[u8], zeros: usize) -> *mut c_void {
    // SAFETY: the block has room for what is written. Asking for a byte more keeps an empty copy from being null.
    unsafe {
        let copy = allocator::malloc(bytes.len() + zeros.max(1));
        if !copy.is_null() {
            copy.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
            copy.add(bytes.len()).write_bytes(0, zeros);
        }
        copy.cast()
    }
}

#[inline]
pub fn or_throw(t: &mut Thread, copy: *mut c_void) -> Throws<*mut c_void> {
    if copy.is_null() { Err(t.throw(&errors::OutOfMemoryError, "C heap space")) } else { Ok(copy) }
}

/// # Safety
/// `copy` is null, or came from [`make`] and is not used again.
#[inline]
pub unsafe fn free(copy: usize) {
    // SAFETY: the caller's promise.
    unsafe { allocator::free(copy as *mut u8) }
}
