//! Calls from Rust to Java.

use cortado_platform::{Addr, Bytes};

use crate::code::{generator, stubs};
use crate::{MethodRef, Thread, Throws};

type EntryStub = unsafe extern "C" fn(*mut Thread, MethodRef, *const u64, usize) -> u64;

/// Calls exactly this method, and returns its result register. Only a `long` or `double` fills the upper half.
///
/// # Safety
/// `slots` are arguments of the method's types, and their references are current.
#[inline]
pub unsafe fn call(t: &mut Thread, method: MethodRef, slots: &[u64]) -> Throws<u64> {
    // Native methods do not check, and may call each other without end.
    t.check_stack()?;
    // SAFETY: the stub was generated to this signature, and the caller vouches for the arguments.
    let result = unsafe {
        let enter = std::mem::transmute::<usize, EntryStub>(stubs().enter_java as usize);
        enter(t, method, slots.as_ptr(), slots.len())
    };
    t.check_exception().map(|()| result)
}

type ResumeStub<F> =
    unsafe extern "C" fn(*mut Thread, *mut Option<F>, Bytes, extern "C" fn(&mut Thread, &mut Option<F>, Addr));

/// Makes an entry frame and `size` bytes of room below it, has `fill` put frames there, and returns from the newest.
/// It returns 0, or throws what `fill` has thrown.
///
/// # Safety
/// `fill` writes whole frames, the newest an exit frame at the address that it is given, and leaves the
/// [`Link`](super::Link) of the oldest as it finds it.
#[inline]
pub unsafe fn resume<F: FnOnce(&mut Thread, Addr) -> Throws<()>>(t: &mut Thread, size: Bytes, fill: F) -> Throws<()> {
    extern "C" fn run<F: FnOnce(&mut Thread, Addr) -> Throws<()>>(t: &mut Thread, fill: &mut Option<F>, start: Addr) {
        // The stub looks for a pending exception.
        let _ = fill.take().map(|fill| fill(t, start));
    }

    // SAFETY: the stub was generated to this signature, and the caller vouches for the frames.
    unsafe {
        let enter = std::mem::transmute::<usize, ResumeStub<F>>(generator().resume_frames() as usize);
        enter(t, &mut Some(fill), size, run::<F>);
    }
    t.check_exception()
}
