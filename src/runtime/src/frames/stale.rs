//! Frames of baseline code that was discarded when the first agent came. It may have copies of small methods in it,
//! which a redefinition would miss, so its frames are handed to the interpreter.

use cortado_classfile::{MethodDescriptor, OpcodeFlags};

use super::{BytecodeFrame, Frame, frames, layout};
use crate::Thread;
use crate::code::{BlobKind, stubs};

impl Frame {
    fn stale_state(&self) -> Option<BytecodeFrame> {
        let BlobKind::Baseline(code) = &self.blob.kind else { return None };
        self.bytecode().filter(|_| !code.data.baseline().is_some_and(|current| std::ptr::eq(current, self.blob)))
    }

    /// For the newest frame, at the head of a loop: the code to go on in, if this is stale.
    pub(crate) fn leave_if_stale(&self) -> Option<u32> {
        // SAFETY: at the head of a loop, the frame is what the interpreter's would be.
        self.stale_state().map(|state| unsafe { state.write_header() }).map(|()| stubs().resume)
    }
}

/// Has each stale frame of a stopped thread leave its code when its call returns, or else at its next loop.
pub(crate) fn leave_stale_code(thread: &Thread) {
    let mut is_in_call = false;
    for frame in frames(thread) {
        if let Some(state) = frame.stale_state() {
            state.data.loop_turns.grant(0);
            let call = state.data.code().instruction_at(state.bci);
            if is_in_call && call.opcode.is(OpcodeFlags::INVOKES) {
                let result =
                    MethodDescriptor(state.data.method().pool().file.pool().descriptor(call.cp_index())).result();
                // SAFETY: during a call the frame is what the interpreter's would be, and its return address is below.
                unsafe {
                    state.write_header();
                    let return_address = frame.sp.offset(-layout::SLOT_SIZE as isize);
                    return_address.write(stubs().after_call[result.basic().slots()] as usize);
                }
            }
        }
        is_in_call = !matches!(frame.blob.kind, BlobKind::Stub(_) | BlobKind::Entry);
    }
}
