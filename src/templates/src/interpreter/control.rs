//! The instructions that the interpreter decodes in its own way: jumps, switches, `wide`, and linking.

use cortado_runtime::Class;

use super::*;
use crate::masm::{Input, member};
use crate::stubs::Stub;

impl Generator {
    /// The template of every instruction that is not linked yet.
    pub(super) fn link_and_run(&mut self) {
        self.call(Service::Link.address());
        self.masm.mov(S32, RBX, RAX);
        self.dispatch_again();
    }

    /// The same for a type test, which for null runs as `linked` without a look at its site.
    pub(super) fn link_test(&mut self, linked: Quick) {
        let linked = self.templates[Cached::Word as usize][usize::from(linked.byte())].expect("quick ones come first");
        self.begin(Cached::Word);
        self.masm.jump_if_zero(RAX, linked);
        self.link_and_run();
    }

    pub(super) fn jump(&mut self, opcode: Opcode) {
        self.flush();
        if opcode == Opcode::Ret {
            let local = self.local();
            self.masm.mov(S32, STREAM, local);
            self.masm.alu(Alu::Add, S32, STREAM, Mem::base(DATA, MethodData::STREAM_OFFSET));
            return self.dispatch();
        }
        let (m, length) = (self.masm(), opcode.length() as i32);
        if matches!(opcode, Opcode::Jsr | Opcode::JsrW) {
            m.lea(S32, RAX, Mem::base(STREAM, length));
            m.alu(Alu::Sub, S32, RAX, Mem::base(DATA, MethodData::STREAM_OFFSET));
            m.push(RAX);
        }
        match opcode {
            Opcode::Goto | Opcode::Jsr => m.movsx(S32, S16, RCX, Mem::base(STREAM, 1)),
            _ => read_word(m, RCX, Mem::base(STREAM, 1)),
        }
        self.jump_by(RCX);
    }

    fn jump_by(&mut self, distance: Reg) {
        self.masm.alu(Alu::Add, S32, STREAM, distance);
        self.masm.test(S32, distance, distance);
        self.masm.unless(Cond::Greater, |m| {
            m.unary(Unary::Dec, S32, Mem::base(DATA, MethodData::LOOP_TURNS_OFFSET));
            m.jcc(Cond::Sign, self.loop_turn);
        });
        self.dispatch();
    }

    pub(super) fn turn_loop(&mut self) {
        self.masm.bind(self.loop_turn);
        self.call(Service::TurnLoop.address());
        self.masm.test(S64, RAX, RAX);
        self.masm.unless(Cond::Equal, |m| {
            claim_whole_frame(m);
            m.jmp_indirect(RAX);
        });
        self.dispatch();
    }

    /// Pops the key, and leaves the address of the switch's words in `edx`.
    fn start_switch(&mut self) -> Reg {
        let key = self.pop(BasicType::Int);
        self.masm.lea(S32, RDX, Mem::base(STREAM, 4));
        self.masm.alu_imm(Alu::And, S32, RDX, -4);
        key
    }

    /// The words are the default, the lowest key, the highest key and the distances.
    pub(super) fn table_switch(&mut self) {
        let key = self.start_switch();
        let m = &mut self.masm;
        read_word(m, RCX, Mem::base(RDX, 4));
        read_word(m, RSI, Mem::base(RDX, 8));
        m.alu(Alu::Sub, S32, key, RCX);
        m.alu(Alu::Sub, S32, RSI, RCX);
        m.cmp(S32, key, RSI);
        m.lea(S32, RCX, Mem::indexed(RDX, key, 4, 12));
        m.cmov(Cond::Above, S32, RCX, RDX);
        read_word(m, RCX, Mem::base(RCX, 0));
        self.jump_by(RCX);
    }

    /// The words are the default, a count, and pairs of a key and a distance. The search halves them without branches.
    pub(super) fn lookup_switch(&mut self) {
        let key = self.start_switch();
        let (first, count, half, middle) = (RDI, RSI, R8, R9);
        let m = &mut self.masm;
        let (last, chosen) = (m.label(), m.label());
        read_word(m, count, Mem::base(RDX, 4));
        m.jump_if_zero(count, chosen);
        m.lea(S32, first, Mem::base(RDX, 8));
        let again = m.here();
        m.mov(S32, half, count);
        m.shift_imm(Shift::Shr, S32, half, 1);
        m.jcc_short(Cond::Equal, last);
        m.alu(Alu::Sub, S32, count, half);
        m.lea(S32, middle, Mem::indexed(first, half, 8, 0));
        read_word(m, RCX, Mem::base(middle, 0));
        m.cmp(S32, key, RCX);
        m.cmov(Cond::GreaterEqual, S32, first, middle);
        m.jmp(again);
        m.bind(last);
        read_word(m, RCX, Mem::base(first, 0));
        m.alu_imm(Alu::Add, S32, first, 4);
        m.cmp(S32, key, RCX);
        m.cmov(Cond::Equal, S32, RDX, first);
        m.bind(chosen);
        read_word(m, RCX, Mem::base(RDX, 0));
        self.jump_by(RCX);
    }

    /// So rare that it compares the opcode with each that it can widen.
    pub(super) fn wide(&mut self) {
        use Opcode::*;
        for opcode in [Iload, Aload, Istore, Astore, Iinc, Lload, Lstore, Fload, Fstore, Dload, Dstore, Ret] {
            let other = self.masm().label();
            self.masm.cmp_imm(S8, Mem::base(STREAM, 1), (opcode as i8).into());
            self.masm.jcc(Cond::NotEqual, other);
            self.encoding =
                Encoding { length: 2 * opcode.length() as i32, implicit_local: None, operand_at: 2, operand_size: S16 };
            if opcode == Ret {
                self.jump(opcode);
            } else {
                bytecodes::emit(self, opcode);
                self.advance();
            }
            self.masm.bind(other);
            self.start_shared(Cached::Nothing);
        }
        self.masm.ud2();
    }

    pub(super) fn unlock_and_return(&mut self) {
        self.masm().mov(S32, RSI, frame(layout::LOCK));
        self.call(Stub::Unlock.address());
        self.masm.movzx(S8, RBX, Mem::base(DATA, MethodData::RETURN_OPCODE_OFFSET));
        self.dispatch_again();
    }

    pub(super) fn primitive_array_class(&mut self) -> Input {
        self.read_operand(RBX);
        self.masm.mov_imm(R11, Class::primitive_table() as i64);
        self.masm.mov(S32, RBX, Mem::indexed(R11, RBX, size_of::<u32>() as u8, 0));
        member(RBX, Class::ARRAY_CLASS_OFFSET).into()
    }

    pub(super) fn new_multi_array(&mut self) {
        self.call(Service::NewMultiArray.address());
        self.masm.movzx(S8, RBX, Mem::base(STREAM, 3));
        self.masm.lea(S64, RSP, Mem::indexed(RSP, RBX, layout::SLOT_SIZE as u8, 0));
        self.push(BasicType::Reference, RAX);
    }
}

/// Reads a big-endian word.
fn read_word(m: &mut Masm, dst: Reg, src: Mem) {
    m.mov(S32, dst, src);
    m.bswap(S32, dst);
}
