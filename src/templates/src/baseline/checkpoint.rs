//! In a VM that can be debugged, baseline code hands its frame to the interpreter when a debugger needs that.
//! A debugger acts only on a thread that stands still, so it is enough to look after each place where it can.

use cortado_runtime::code::stubs;
use cortado_runtime::debugging::{Attention, Marks, is_debuggable};

use super::*;

impl Compiler {
    /// Whether the instruction that was just emitted may call, allocate or wait.
    pub(super) fn may_have_paused(&self) -> bool {
        use Opcode::*;
        let opcode = self.instruction.opcode;
        opcode.is(OpcodeFlags::INVOKES)
            || matches!(opcode, New | Newarray | Anewarray | Multianewarray | Monitorenter)
            || (has_site(opcode) && self.link.is_none())
    }

    /// Comes before the current instruction.
    pub(super) fn checkpoint(&mut self) {
        if !is_debuggable() {
            return;
        }
        self.flush();
        let (data, place) = (self.data.address(), self.data.stream_at(self.instruction.bci));
        let top = -(layout::size_with(self.data.max_locals() + self.operands.depth()) as i32);
        let m = &mut self.masm;
        let interpret = m.cold(move |m| {
            m.store_imm(S32, frame(layout::METHOD_DATA), data as i32);
            m.store_imm(S32, frame(layout::STREAM), place as i32);
            m.store_imm(S32, frame(layout::OPERAND_TOP), top);
            m.jmp_absolute(stubs().resume);
        });
        m.test_attention(Attention::INTERPRETS);
        m.jcc(Cond::NotEqual, interpret);
        m.cmp_imm(S8, Mem::absolute(data).offset(Marks::ANY_OFFSET), 0);
        m.jcc(Cond::NotEqual, interpret);
    }
}
