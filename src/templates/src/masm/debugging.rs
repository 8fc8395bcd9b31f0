//! The tests that code makes in a VM that can be debugged. In any other, these emit nothing of their own.

use cortado_runtime::debugging::{self, Attention, DebugState};

use super::*;
use crate::stubs::Stub;

impl Masm {
    /// Sets the flags to `NotEqual` if the thread has any of these to tell of.
    pub fn test_attention(&mut self, any_of: Attention) {
        self.test_imm(S8, thread(DebugState::ATTENTION_OFFSET), any_of.bits().into());
    }

    /// Enters the method in `ebx` by way of the interpreter, if the thread must stay there.
    pub(super) fn divert_if_traced(&mut self) {
        if debugging::is_debuggable() {
            self.test_attention(Attention::INTERPRETS);
            self.jcc_absolute(Cond::NotEqual, Stub::TracedCall.address());
        }
    }

    /// Calls the method in `ebx`, from code that a thread may run while a debugger follows it.
    pub fn call_method_unless_traced(&mut self) {
        match debugging::is_debuggable() {
            true => self.call_absolute(Stub::Dispatch.address()),
            false => self.call_method(),
        }
    }
}
