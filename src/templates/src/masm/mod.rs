//! The macro assembler: the sequences by which all tiers reach objects, classes, locks and the runtime.
//!
//! A helper changes the flags, and no register but those that it is given or that its comment names.

mod debugging;
mod heap;
mod locks;
mod types;

use std::ops::{Deref, DerefMut};

use cortado_classfile::BasicType;
use cortado_runtime::code::{self, Blob, BlobKind, MethodCode};
use cortado_runtime::frames::layout::{self, REGISTER_ARGUMENTS};
use cortado_runtime::{Thread, fatal};
use cortado_x64::Size::*;
use cortado_x64::*;
use smallvec::SmallVec;

pub use heap::{element, field, length_of};

pub const THREAD: Reg = R15;
pub const HEAP: Reg = R14;
pub const METHOD: Reg = RBX;
pub const ARGUMENTS: [Reg; REGISTER_ARGUMENTS] = [RDI, RSI, RDX, RCX, R8, R9];
/// The arguments of a [`Service`](crate::stubs::Service), which follow the thread.
pub const SERVICE_ARGUMENTS: [Reg; 3] = [RSI, RDX, RCX];

/// A value that an instruction can read.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Input {
    Reg(Reg),
    /// Sign-extended, if it is used as 64 bits.
    Imm(i32),
    Mem(Mem),
}

impl From<Reg> for Input {
    fn from(reg: Reg) -> Input {
        Input::Reg(reg)
    }
}

impl From<Mem> for Input {
    fn from(mem: Mem) -> Input {
        Input::Mem(mem)
    }
}

impl From<Rm> for Input {
    fn from(operand: Rm) -> Input {
        match operand {
            Rm::Reg(reg) => Input::Reg(reg),
            Rm::Mem(mem) => Input::Mem(mem),
        }
    }
}

/// An address in low space.
impl From<u32> for Input {
    fn from(value: u32) -> Input {
        Input::Imm(value as i32)
    }
}

impl Input {
    fn uses(self, reg: Reg) -> bool {
        match self {
            Input::Reg(own) => own == reg,
            Input::Imm(_) => false,
            Input::Mem(mem) => mem.uses(reg),
        }
    }
}

/// The width of a value in a register.
pub fn size_of_value(held: BasicType) -> Size {
    if held.slots() == 2 { S64 } else { S32 }
}

/// A field of the thread.
pub const fn thread(offset: usize) -> Mem {
    Mem::base(THREAD, offset as i32)
}

/// A field of the structure that `base` points to.
pub const fn member(base: Reg, offset: usize) -> Mem {
    Mem::base(base, offset as i32)
}

/// A place in the frame.
pub const fn frame(offset: i32) -> Mem {
    Mem::base(RBP, offset)
}

/// Where a method's caller has left the argument slot with this number.
pub fn argument(slot: usize) -> Rm {
    match slot.checked_sub(ARGUMENTS.len()) {
        Some(beyond) => frame(layout::STACK_ARGUMENTS + beyond as i32 * layout::SLOT_SIZE).into(),
        None => ARGUMENTS[slot].into(),
    }
}

/// The same in a frame that starts by pushing the argument registers.
pub fn pushed_argument(slot: usize) -> Mem {
    match argument(slot) {
        Rm::Mem(place) => place,
        Rm::Reg(_) => frame(-(slot as i32 + 1) * layout::SLOT_SIZE),
    }
}

type ColdPath = Box<dyn FnOnce(&mut Masm)>;

#[derive(Default)]
pub struct Masm {
    asm: Assembler,
    cold_paths: Vec<(Label, ColdPath)>,
}

impl Deref for Masm {
    type Target = Assembler;

    fn deref(&self) -> &Assembler {
        &self.asm
    }
}

impl DerefMut for Masm {
    fn deref_mut(&mut self) -> &mut Assembler {
        &mut self.asm
    }
}

impl Masm {
    pub fn with_capacity(bytes: usize) -> Masm {
        Masm { asm: Assembler::with_capacity(bytes), cold_paths: Vec::new() }
    }

    /// The start of code that is emitted later, away from the common path.
    pub fn cold(&mut self, emit: impl FnOnce(&mut Masm) + 'static) -> Label {
        let start = self.label();
        self.cold_paths.push((start, Box::new(emit)));
        start
    }

    /// If `cond` holds, runs cold code and comes back.
    pub fn detour(&mut self, cond: Cond, emit: impl FnOnce(&mut Masm) + 'static) {
        let back = self.label();
        let start = self.cold(move |m| {
            emit(m);
            m.jmp(back);
        });
        self.jcc(cond, start);
        self.bind(back);
    }

    /// Unless `cond` holds, runs a few instructions in line.
    pub fn unless(&mut self, cond: Cond, emit: impl FnOnce(&mut Masm)) {
        let skip = self.label();
        self.jcc_short(cond, skip);
        emit(self);
        self.bind(skip);
    }

    pub fn emit_cold_paths(&mut self) {
        while !self.cold_paths.is_empty() {
            for (start, emit) in std::mem::take(&mut self.cold_paths) {
                self.bind(start);
                emit(self);
            }
        }
    }

    /// Publishes the code. `None` if the code cache is full.
    pub fn install(&mut self, kind: BlobKind) -> Option<&'static Blob> {
        self.emit_cold_paths();
        code::install(self.offset(), kind, |address| self.asm.place(address))
    }

    /// Publishes code that the VM cannot do without, and returns its address.
    pub fn install_essential(&mut self, kind: BlobKind) -> u32 {
        let full = || fatal(format_args!("the code cache is full; raise -XX:ReservedCodeCacheSize"));
        self.install(kind).unwrap_or_else(full).start
    }

    /// Leaves the flags alone. 32 bits are zero-extended, but a register that is already `dst` stays as it is.
    pub fn load(&mut self, size: Size, dst: Reg, src: impl Into<Input>) {
        match src.into() {
            Input::Reg(reg) if reg == dst => {}
            Input::Reg(reg) => self.mov(size, dst, reg),
            Input::Mem(mem) => self.mov(size, dst, mem),
            Input::Imm(value) => self.mov_imm(dst, if size == S64 { value.into() } else { (value as u32).into() }),
        }
    }

    /// The register that holds `src`: its own, or else `temp`.
    pub fn in_register(&mut self, size: Size, src: Input, temp: Reg) -> Reg {
        let Input::Reg(reg) = src else {
            self.load(size, temp, src);
            return temp;
        };
        reg
    }

    /// `dst = dst op src`
    pub fn combine(&mut self, op: Alu, size: Size, dst: Reg, src: impl Into<Input>) {
        match src.into() {
            Input::Reg(reg) => self.alu(op, size, dst, reg),
            Input::Mem(mem) => self.alu(op, size, dst, mem),
            Input::Imm(0) if op == Alu::Cmp => self.test(size, dst, dst),
            Input::Imm(value) => self.alu_imm(op, size, dst, value),
        }
    }

    /// Sets the flags for `left - right`.
    pub fn compare(&mut self, size: Size, left: impl Into<Input>, right: impl Into<Input>, temp: Reg) {
        match (left.into(), right.into()) {
            (Input::Mem(left), Input::Imm(right)) => self.cmp_imm(size, left, right),
            (Input::Mem(left), Input::Reg(right)) => self.alu_to(Alu::Cmp, size, left, right),
            (left, right) => {
                let left = self.in_register(size, left, temp);
                self.combine(Alu::Cmp, size, left, right);
            }
        }
    }

    pub fn jump_if_zero(&mut self, value: Reg, target: Label) {
        self.test(S32, value, value);
        self.jcc(Cond::Equal, target);
    }

    /// Loads all registers as if at once. Registers are copied whole, and other inputs as 32 bits.
    pub fn load_all(&mut self, moves: impl IntoIterator<Item = (Reg, Input)>) {
        let mut pending: SmallVec<[_; 8]> = moves.into_iter().filter(|&(dst, src)| src != dst.into()).collect();
        let mut parked = SmallVec::<[Reg; 4]>::new();
        while !pending.is_empty() {
            let is_read = |reg| pending.iter().any(|&(dst, src)| dst != reg && src.uses(reg));
            let free = pending.iter().position(|&(dst, _)| !is_read(dst));
            let (dst, src) = pending.remove(free.unwrap_or(0));
            let size = if matches!(src, Input::Reg(_)) { S64 } else { S32 };
            if free.is_some() {
                self.load(size, dst, src);
            } else {
                // A cycle: the new value waits on the stack while the old one is still needed.
                self.push(dst);
                self.load(size, dst, src);
                self.xchg_with_top(dst);
                parked.push(dst);
            }
        }
        parked.into_iter().rev().for_each(|reg| self.pop(reg));
    }

    /// Unlike `xchg`, takes no lock.
    fn xchg_with_top(&mut self, reg: Reg) {
        self.push(reg);
        self.mov(S64, reg, Mem::base(RSP, 8));
        self.pop(Mem::base(RSP, 0));
    }

    /// Makes an `int` of the low bits that a `held` has.
    pub fn narrow(&mut self, held: BasicType, reg: Reg) {
        match held {
            BasicType::Boolean => self.alu_imm(Alu::And, S32, reg, 1),
            BasicType::Byte | BasicType::Char | BasicType::Short => self.load_value(held, reg, reg),
            _ => {}
        }
    }

    /// Reads a field or an element.
    pub fn load_value(&mut self, held: BasicType, dst: Reg, src: impl Into<Rm>) {
        match held {
            BasicType::Boolean | BasicType::Byte => self.movsx(S32, S8, dst, src),
            BasicType::Short => self.movsx(S32, S16, dst, src),
            BasicType::Char => self.movzx(S16, dst, src),
            _ => self.mov(size_of_value(held), dst, src),
        }
    }

    /// Writes a field or an element, with one instruction and no barrier. `src` is not memory.
    pub fn store_value(&mut self, held: BasicType, dst: Mem, src: impl Into<Input>) {
        let size = [S8, S16, S32, S64][held.size().ilog2() as usize];
        match src.into() {
            Input::Reg(reg) => self.store(size, dst, reg),
            Input::Imm(value) => self.store_imm(size, dst, value),
            Input::Mem(_) => panic!("no instruction moves from memory to memory"),
        }
    }

    pub fn enter_frame(&mut self) {
        self.push(RBP);
        self.mov(S64, RBP, RSP);
    }

    /// Sets the flags so that `Below` means that the stack is full or the thread must poll.
    pub fn compare_stack_limit(&mut self, lowest: Reg) {
        self.cmp(S64, lowest, thread(Thread::STACK_LIMIT_OFFSET));
    }

    /// Calls the method in `ebx`.
    pub fn call_method(&mut self) {
        self.call_indirect(Mem::base(METHOD, MethodCode::ENTRY_OFFSET));
    }

    /// Enters the method in `ebx` on behalf of the caller.
    pub fn jump_to_method(&mut self) {
        self.divert_if_traced();
        self.jmp_indirect(Mem::base(METHOD, MethodCode::ENTRY_OFFSET));
    }

    /// Lowers the stack pointer to where a call needs it.
    pub fn align_stack(&mut self) {
        self.alu_imm(Alu::And, S64, RSP, -(layout::STACK_ALIGNMENT as i32));
    }

    /// Calls a C function through `rax`, with the stack as it is.
    pub fn call_function(&mut self, function: *const ()) {
        self.mov_imm(RAX, function as i64);
        self.call_indirect(RAX);
    }

    /// Calls a C function that reaches no safepoint, whatever the stack's alignment. It changes what C may change.
    pub fn call_leaf(&mut self, function: *const ()) {
        self.enter_frame();
        self.align_stack();
        self.call_function(function);
        self.leave();
    }

    /// Runs `emit` with `saved` on the stack, and restores them. The flags are those that it leaves.
    pub fn preserving(&mut self, saved: &[Reg], emit: impl FnOnce(&mut Masm)) {
        saved.iter().for_each(|&reg| self.push(reg));
        emit(self);
        saved.iter().rev().for_each(|&reg| self.pop(reg));
    }
}

#[cfg(test)]
mod tests {
    use cortado_platform::{Bytes, CodeMapping, Owner};

    use super::*;

    #[test]
    fn simultaneous_loads_survive_cycles_and_shared_sources() {
        const REGISTERS: [Reg; 6] = [RAX, RSI, RDX, RCX, R8, R9];
        let code = CodeMapping::new(Owner("test"), Bytes::PAGE).unwrap();
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let sources = REGISTERS.map(|_| random.usize(..REGISTERS.len()));
            let homes = || REGISTERS.into_iter().zip((0..).map(|number| member(RDI, number * size_of::<u64>())));
            let mut m = Masm::default();
            homes().for_each(|(reg, home)| m.mov(S64, reg, home));
            m.load_all(REGISTERS.into_iter().zip(sources.map(|source| REGISTERS[source].into())));
            homes().for_each(|(reg, home)| m.store(S64, home, reg));
            m.ret();

            let before = REGISTERS.map(|_| random.u64(..));
            let mut after = before;
            // SAFETY: the last round's code has returned, and this one is a C function that writes only the array.
            unsafe {
                code.write(code.base(), m.place(code.base().get() as u32));
                std::mem::transmute::<usize, extern "C" fn(&mut [u64; 6])>(code.base().get())(&mut after);
            }
            assert_eq!(after, sources.map(|source| before[source]), "{sources:?}");
        }
    }
}
