//! Reading the few locals that the class library keeps in frames for the VM to find.

use crate::frames::JavaFrame;
use crate::{Ref, Thread};

impl JavaFrame {
    /// The value of a local, in a frame of the calling thread.
    ///
    /// # Safety
    /// The frame is still active, and at its position the local holds a reference that will be used again.
    pub unsafe fn local_reference<'t>(&self, t: &'t Thread, local: usize) -> Option<Ref<'t>> {
        let frame = self.frame.bytecode().expect("a frame that keeps its locals");
        // SAFETY: the caller's promise.
        unsafe { Ref::from_bits(t, frame.slot(local).read()) }
    }
}
