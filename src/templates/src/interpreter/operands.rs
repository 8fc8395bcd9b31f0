//! The interpreter as a [`Tier`].
//!
//! A template's first request shows what it wants in `rax`. At that moment the ways in from the other states are
//! generated, as a few pushes or pops ahead of it.

use cortado_runtime::ClassRef;
use cortado_runtime::Method;
use cortado_runtime::code::{Dispatch, Link, Site};

use super::*;
use crate::masm::{ARGUMENTS, Input, SERVICE_ARGUMENTS, member, size_of_value};
use crate::tier::LinkInputs;

const REGISTERS: [Reg; 5] = [RAX, RCX, RDX, RSI, RDI];
const SITE_NUMBER: Reg = R10;
const TEMPLATE_ALIGNMENT: u32 = 16;

impl Generator {
    /// Starts the template's code, unless it has begun.
    pub(super) fn begin(&mut self, wanted: Cached) {
        if self.cached.is_some() {
            return;
        }
        self.cached = Some(wanted);
        self.masm.align(TEMPLATE_ALIGNMENT);
        match wanted {
            Cached::Nothing => {
                self.enter_here(Cached::Pair);
                self.masm.push(RAX);
                self.enter_here(Cached::Word);
                self.masm.push(RAX);
            }
            // Verified code never finds a word where it wants a pair, or the other way round.
            Cached::Word | Cached::Pair => {
                self.enter_here(Cached::Nothing);
                self.pop_from_frame(wanted, RAX);
            }
        }
        self.enter_here(wanted);
    }

    fn enter_here(&mut self, cached: Cached) {
        self.templates[cached as usize][usize::from(self.opcode)] = Some(self.masm.here());
    }

    fn pop_from_frame(&mut self, width: Cached, reg: Reg) {
        (0..width as usize).for_each(|_| self.masm.pop(reg));
    }

    /// Pops into `wanted`, or else into any register.
    fn pop_register(&mut self, held: BasicType, wanted: Option<Reg>) -> Reg {
        self.begin(Cached::of(held));
        let was_cached = self.cached.replace(Cached::Nothing) != Some(Cached::Nothing);
        let reg = wanted.unwrap_or_else(|| if was_cached { RAX } else { self.temp() });
        self.claim(reg);
        match was_cached {
            true => self.masm.load(S64, reg, RAX),
            false => self.pop_from_frame(Cached::of(held), reg),
        }
        reg
    }

    /// Reads the instruction's first operand, which is unsigned.
    pub(super) fn read_operand(&mut self, dst: Reg) {
        let Encoding { operand_at, operand_size, .. } = self.encoding;
        self.masm().movzx(operand_size, dst, Mem::base(STREAM, operand_at));
    }

    /// The instruction's local variable. It may use `rbx`.
    pub(super) fn local(&mut self) -> Mem {
        if let Some(local) = self.encoding.implicit_local {
            return frame(layout::slot(local.into()));
        }
        self.read_operand(RBX);
        self.masm.unary(Unary::Neg, S64, RBX);
        frame(layout::slot(0)).with_index(RBX, layout::SLOT_SIZE as u8)
    }

    /// Pushes the arguments that have no register, from the `ebx` slots on top of the stack.
    fn pass_stack_arguments(&mut self) {
        self.masm.cmp_imm(S32, RBX, ARGUMENTS.len() as i32);
        let passed = self.masm.label();
        let many = self.masm.cold(move |m| {
            m.mov(S64, R11, RSP);
            m.align_stack();
            m.test_imm(S8, RBX, 1);
            m.unless(Cond::Equal, |m| m.push(RAX));
            let again = m.here();
            m.push(Mem::base(R11, 0));
            m.alu_imm(Alu::Add, S64, R11, layout::SLOT_SIZE);
            m.unary(Unary::Dec, S32, RBX);
            m.cmp_imm(S32, RBX, ARGUMENTS.len() as i32);
            m.jcc(Cond::Above, again);
            m.jmp(passed);
        });
        self.masm.jcc(Cond::Above, many);
        self.masm.align_stack();
        self.masm.bind(passed);
    }
}

impl Tier for Generator {
    fn masm(&mut self) -> &mut Masm {
        self.begin(Cached::Nothing);
        &mut self.masm
    }

    fn pop_input(&mut self, held: BasicType) -> Input {
        self.pop(held).into()
    }

    fn pop_shared(&mut self, held: BasicType) -> Reg {
        self.pop(held)
    }

    fn pop(&mut self, held: BasicType) -> Reg {
        self.pop_register(held, None)
    }

    fn pop_to(&mut self, held: BasicType, reg: Reg) {
        self.pop_register(held, Some(reg));
    }

    fn claim(&mut self, reg: Reg) {
        self.taken |= 1 << reg.number();
    }

    fn temp(&mut self) -> Reg {
        self.flush();
        let reg = REGISTERS.into_iter().find(|reg| self.taken & 1 << reg.number() == 0).expect("a free register");
        self.claim(reg);
        reg
    }

    fn pop_float(&mut self, held: BasicType) -> Xmm {
        let (bits, xmm) = (self.pop(held), self.float_temp());
        self.masm.mov_to_xmm(size_of_value(held), xmm, bits);
        self.taken &= !(1 << bits.number());
        xmm
    }

    fn float_temp(&mut self) -> Xmm {
        self.floats_taken += 1;
        Xmm::new(self.floats_taken - 1)
    }

    fn peek_constant(&self, _: BasicType) -> Option<i64> {
        None
    }

    fn push(&mut self, held: BasicType, reg: Reg) {
        self.flush();
        self.masm.load(S64, RAX, reg);
        self.cached = Some(Cached::of(held));
    }

    fn push_float(&mut self, held: BasicType, xmm: Xmm) {
        self.masm.mov_from_xmm(size_of_value(held), RAX, xmm);
        self.push(held, RAX);
    }

    fn push_constant(&mut self, held: BasicType, bits: i64) {
        self.flush();
        self.masm.mov_imm(RAX, if held.slots() == 2 { bits } else { (bits as u32).into() });
        self.push(held, RAX);
    }

    fn shuffle(&mut self, count: usize, order: &[usize]) {
        // Only a single slot is sure not to be half of a pair.
        if count > 1 {
            self.begin(Cached::Nothing);
        }
        let from_top: Vec<_> = (0..count).map(|_| self.pop(BasicType::Int)).collect();
        match order {
            [0, 0] => {
                self.masm.push(from_top[0]);
                self.push(BasicType::Int, from_top[0]);
            }
            _ => order.iter().for_each(|&position| self.masm.push(from_top[count - 1 - position])),
        }
    }

    fn flush(&mut self) {
        self.begin(Cached::Nothing);
        let cached = self.cached.replace(Cached::Nothing).expect("the template has begun");
        (0..cached as usize).for_each(|_| self.masm.push(RAX));
    }

    fn load_local(&mut self, held: BasicType) {
        self.flush();
        let local = self.local();
        self.masm.mov(size_of_value(held), RAX, local);
        self.push(held, RAX);
    }

    fn local_for_store(&mut self) -> Mem {
        self.local()
    }

    fn immediate(&mut self) -> Input {
        // It ends the instruction, and is as wide as the first operand.
        let size = self.encoding.operand_size;
        let value = Mem::base(STREAM, self.encoding.length - i32::from(size.bytes()));
        self.masm().movsx(S32, size, R11, value);
        R11.into()
    }

    fn link(&mut self) -> LinkInputs {
        if !std::mem::replace(&mut self.has_site_number, true) {
            self.read_operand(SITE_NUMBER);
        }
        let site = Mem::indexed(DATA, SITE_NUMBER, size_of::<Site>() as u8, MethodData::SITES_OFFSET);
        LinkInputs { target: site.offset(Link::TARGET_OFFSET).into(), detail: site.offset(Link::DETAIL_OFFSET).into() }
    }

    fn known_class(&self) -> Option<ClassRef> {
        None
    }

    fn type_cell(&self) -> Option<u32> {
        None
    }

    fn branch(&mut self, cond: Cond) {
        let not_taken = self.masm.label();
        self.masm.jcc_short(cond.negated(), not_taken);
        self.jump(Opcode::Goto);
        self.masm.bind(not_taken);
    }

    fn fuse_branch(&mut self, _: impl Fn(Cond) -> bool) -> Option<Cond> {
        None
    }

    fn check_null(&mut self, object: Reg) {
        self.masm.jump_if_zero(object, self.null_pointer);
    }

    fn check_null_by_access(&mut self, object: Reg, _: Input) {
        self.check_null(object);
    }

    fn throw_if(&mut self, cond: Cond, service: Service, arguments: &[Input]) {
        let moves: Vec<_> = SERVICE_ARGUMENTS.into_iter().zip(arguments.iter().copied()).collect();
        let throw = self.masm.cold(move |m| {
            m.load_all(moves);
            save(m, RSP, R11);
            m.call_absolute(service.address());
        });
        self.masm.jcc(cond, throw);
    }

    fn call_checker(&mut self, address: u32) {
        save(&mut self.masm, RSP, R10);
        self.masm.call_absolute(address);
    }

    fn call(&mut self, address: u32) {
        self.flush();
        save(&mut self.masm, RSP, R11);
        self.masm.call_absolute(address);
        reload(&mut self.masm);
        (self.taken, self.has_site_number) = (0, false);
    }

    fn pass_arguments(&mut self, dispatch: Option<Dispatch>) {
        self.flush();
        let LinkInputs { target, detail: Input::Mem(detail) } = self.link() else { unreachable!("a site is memory") };
        let m = &mut self.masm;
        if dispatch == Some(Dispatch::Appendix) {
            bytecodes::objects::load_cell(m, RAX, detail.into());
            m.push(RAX);
            m.load(S32, RBX, target);
            m.movzx(S8, RBX, member(RBX, std::mem::offset_of!(Method, argument_slots)));
        } else {
            m.movzx(S8, RBX, detail);
        }
        // Loading all registers is cheaper than finding out how many are needed.
        m.lea(S64, R11, Mem::indexed(RSP, RBX, layout::SLOT_SIZE as u8, 0));
        for (number, reg) in (1..).zip(ARGUMENTS) {
            m.mov(S64, reg, Mem::base(R11, -number * layout::SLOT_SIZE));
        }
        save(m, R11, R11);
        if dispatch == Some(Dispatch::Static) {
            m.mov(S32, RAX, Mem::base(RSP, 0));
        }
        self.pass_stack_arguments();
    }

    fn call_selector(&mut self, address: u32) {
        self.masm.call_absolute(address);
    }

    fn call_method(&mut self, result: BasicType) {
        self.masm.call_method_unless_traced();
        self.come_back(Cached::of(result));
        if let Some(Quick::Invoke(Dispatch::Interface | Dispatch::Appendix, _)) = Quick::from_byte(self.opcode) {
            // Most of these are followed by the two `nop`s that were their own last bytes.
            self.masm.cmp_imm(S16, Mem::base(STREAM, self.encoding.length), 0);
            self.masm.unless(Cond::NotEqual, |m| m.alu_imm(Alu::Add, S32, STREAM, 2));
        }
    }
}
