//! Frames.

/// # Safety
/// The slots fit the method.
pub unsafe fn call(_: &mut crate::Thread, _: crate::MethodRef, _: &[u64]) -> crate::Throws<u64> {
    unimplemented!()
}
