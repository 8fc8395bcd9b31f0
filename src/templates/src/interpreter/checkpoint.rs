//! What comes before each instruction in a VM that can be debugged.

use cortado_runtime::debugging::{Attention, Marks};

use super::*;
use crate::stubs::Stub;

fn is_return(byte: u8) -> bool {
    Opcode::from_byte(byte).is_some_and(|opcode| opcode.is(cortado_classfile::OpcodeFlags::RETURNS))
        || matches!(
            Quick::from_byte(byte),
            Some(Quick::NarrowReturn(_) | Quick::UnlockAndReturn | Quick::RegisterAndReturn)
        )
}

impl Generator {
    /// The contents of the dispatch tables.
    pub(super) fn checkpoints(&mut self) -> [[Label; OPCODES]; 3] {
        Cached::ALL.map(|cached| {
            let at_return = self.checkpoint(cached, Attention::EACH_INSTRUCTION | Attention::RETURNS);
            let elsewhere = self.checkpoint(cached, Attention::EACH_INSTRUCTION);
            std::array::from_fn(|opcode| if is_return(opcode as u8) { at_return } else { elsewhere })
        })
    }

    /// Calls the runtime if the instruction has a mark, or the thread wants such attention.
    fn checkpoint(&mut self, cached: Cached, attention: Attention) -> Label {
        self.start_shared(cached);
        let m = &mut self.masm;
        let (start, stop) = (m.here(), m.label());
        m.test_attention(attention);
        m.jcc(Cond::NotEqual, stop);
        m.cmp_imm(S8, Mem::base(DATA, Marks::ANY_OFFSET), 0);
        m.unless(Cond::Equal, |m| {
            m.mov(S32, R11, Mem::base(DATA, Marks::DISTANCE_OFFSET));
            m.alu(Alu::Add, S32, R11, STREAM);
            m.cmp_imm(S8, Mem::base(R11, 0), 0);
            m.jcc(Cond::NotEqual, stop);
        });
        self.dispatch_again();

        self.masm.bind(stop);
        self.flush();
        let m = &mut self.masm;
        save(m, RSP, R11);
        // The runtime may put operands back.
        claim_whole_frame(m);
        m.call_absolute(Stub::BeforeInstruction.address());
        m.int3();
        start
    }

    /// Takes a frame up again from its header, past the checkpoint.
    pub(super) fn run_instruction(&mut self) -> Label {
        let start = self.masm.here();
        self.start_shared(Cached::Nothing);
        self.come_back(Cached::Nothing);
        self.masm.movzx(S8, RBX, Mem::base(STREAM, 0));
        self.dispatch_again();
        start
    }
}
