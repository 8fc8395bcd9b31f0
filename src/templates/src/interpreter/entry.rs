//! Entering an interpreted method.

use std::mem::offset_of;

use cortado_classfile::AccessFlags;
use cortado_runtime::code::{Link, MethodCode, Site};
use cortado_runtime::{Class, Method};

use super::*;
use crate::baseline::getter_access;
use crate::masm::{ARGUMENTS, METHOD, field, member};
use crate::stubs::Stub;

/// The most slots that the arguments of a method can take.
const MOST_ARGUMENTS: usize = u8::MAX as usize;

#[derive(Clone, Copy)]
pub struct Entries<T> {
    /// For small frames without a lock, by the number of argument slots.
    plain: [T; ARGUMENTS.len() + 1],
    general: T,
    getter: T,
}

impl Entries<Label> {
    pub fn map(self, address: impl Fn(Label) -> u32) -> Entries<u32> {
        Entries { plain: self.plain.map(&address), general: address(self.general), getter: address(self.getter) }
    }
}

impl Entries<u32> {
    pub fn of(&self, data: &MethodData) -> u32 {
        let method = data.method();
        let is_plain = !method.flags.is_synchronized() && data.frame_size() <= layout::UNCHECKED_FRAME_SIZE;
        if is_plain && getter_access(data).is_some() {
            return self.getter;
        }
        self.plain.get(usize::from(method.argument_slots)).filter(|_| is_plain).copied().unwrap_or(self.general)
    }
}

impl Generator {
    pub(super) fn entries(&mut self) -> Entries<Label> {
        let plain = std::array::from_fn(|slots| self.plain_entry(slots));
        Entries { plain, general: self.general_entry(), getter: self.getter_entry(plain[1]) }
    }

    /// Returns a field of 32 bits without a frame, once the access is linked and until the method is due for compiling.
    fn getter_entry(&mut self, otherwise: Label) -> Label {
        let m = &mut self.masm;
        m.align(32);
        let start = m.here();
        m.mov(S32, DATA, Mem::base(METHOD, MethodCode::DATA_OFFSET));
        // The stream follows the method's one site.
        let access = Mem::base(DATA, MethodData::SITES_OFFSET + size_of::<Site>() as i32 + 1);
        m.cmp_imm(S8, access, (Quick::GetField(BasicType::Int).byte() as i8).into());
        m.jcc(Cond::NotEqual, otherwise);
        m.unary(Unary::Dec, S32, Mem::base(DATA, MethodData::CALLS_OFFSET));
        m.jcc(Cond::Sign, otherwise);
        m.mov(S32, RAX, Mem::base(DATA, MethodData::SITES_OFFSET + Link::TARGET_OFFSET));
        m.lea(S64, RDI, field(RDI, 0));
        m.mov(S32, RAX, Mem::indexed(RDI, RAX, 1, 0));
        m.ret();
        start
    }

    fn start_frame(&mut self, register_arguments: usize) -> Label {
        self.start_shared(Cached::Nothing);
        let m = &mut self.masm;
        m.align(32);
        let start = m.here();
        m.mov(S32, DATA, Mem::base(METHOD, MethodCode::DATA_OFFSET));
        m.enter_frame();
        m.mov(S32, STREAM, Mem::base(DATA, MethodData::STREAM_OFFSET));
        m.store(S32, frame(layout::METHOD_DATA), DATA);
        // These lie within the red zone.
        for (number, &reg) in ARGUMENTS[..register_arguments].iter().enumerate() {
            m.store(S64, frame(layout::slot(number)), reg);
        }
        start
    }

    /// Checks that the stack reaches down to `lowest`, and counts the call.
    fn check_and_count(&mut self, lowest: Reg) {
        let m = &mut self.masm;
        let back = m.label();
        let slow = m.cold(move |m| {
            m.mov(S32, R11, Mem::base(DATA, MethodData::LOCALS_SIZE_OFFSET));
            m.unary(Unary::Neg, S32, R11);
            m.store(S32, frame(layout::OPERAND_TOP), R11);
            m.store(S32, frame(layout::STREAM), STREAM);
            m.call_absolute(Stub::EnterMethod.address());
            reload(m);
            m.jmp(back);
        });
        m.compare_stack_limit(lowest);
        m.jcc(Cond::Below, slow);
        m.unary(Unary::Dec, S32, Mem::base(DATA, MethodData::CALLS_OFFSET));
        m.jcc(Cond::Sign, slow);
        m.bind(back);
    }

    /// Sets `dst` to the frame pointer less a size that the method's data holds.
    fn below_frame(&mut self, dst: Reg, size: i32) {
        self.masm.mov(S32, RAX, Mem::base(DATA, size));
        self.masm.unary(Unary::Neg, S64, RAX);
        self.masm.lea(S64, dst, Mem::indexed(RBP, RAX, 1, 0));
    }

    fn plain_entry(&mut self, slots: usize) -> Label {
        let start = self.start_frame(slots);
        self.masm.mov(S32, RAX, Mem::base(DATA, MethodData::LOCALS_SIZE_OFFSET));
        self.masm.alu(Alu::Sub, S64, RSP, RAX);
        self.check_and_count(RSP);
        self.dispatch();
        start
    }

    /// Until the stack is checked, the frame has room only for the arguments.
    fn general_entry(&mut self) -> Label {
        let start = self.start_frame(ARGUMENTS.len());
        let flags = member(METHOD, offset_of!(Method, flags));
        let has = |m: &mut Masm, flag: AccessFlags| m.test_imm(S16, flags, flag.bits().into());
        let m = &mut self.masm;
        m.alu_imm(Alu::Sub, S64, RSP, layout::size_with(MOST_ARGUMENTS) as i32);
        m.movzx(S8, RCX, member(METHOD, offset_of!(Method, argument_slots)));
        m.alu_imm(Alu::Sub, S32, RCX, ARGUMENTS.len() as i32);
        m.unless(Cond::LessEqual, |m| {
            m.lea(S64, RSI, frame(layout::STACK_ARGUMENTS));
            m.lea(S64, RDX, frame(layout::slot(ARGUMENTS.len())));
            let again = m.here();
            m.mov(S64, RAX, Mem::base(RSI, 0));
            m.store(S64, Mem::base(RDX, 0), RAX);
            m.alu_imm(Alu::Add, S64, RSI, layout::SLOT_SIZE);
            m.alu_imm(Alu::Sub, S64, RDX, layout::SLOT_SIZE);
            m.unary(Unary::Dec, S32, RCX);
            m.jcc(Cond::NotEqual, again);
        });
        has(m, AccessFlags::STATIC);
        m.unless(Cond::Equal, |m| {
            m.mov(S32, RDI, member(METHOD, Method::HOLDER_OFFSET));
            m.mov(S32, RDI, member(RDI, Class::MIRROR_OFFSET));
        });
        m.store(S32, frame(layout::LOCK), RDI);

        self.below_frame(R10, MethodData::FRAME_SIZE_OFFSET);
        self.check_and_count(R10);
        self.below_frame(RSP, MethodData::LOCALS_SIZE_OFFSET);
        let unlocked = self.masm.label();
        self.masm.mov(S32, METHOD, Mem::base(DATA, MethodData::METHOD_OFFSET));
        has(&mut self.masm, AccessFlags::SYNCHRONIZED);
        self.masm.jcc_short(Cond::Equal, unlocked);
        self.masm.mov(S32, RSI, frame(layout::LOCK));
        self.call(Stub::Lock.address());
        self.masm.bind(unlocked);
        self.dispatch();
        start
    }
}
