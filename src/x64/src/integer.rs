//! Instructions on general registers.

use crate::Size::{S8, S16, S32, S64};
use crate::encode::{Immediate, Map, Opcode, Prefix};
use crate::{Assembler, Cond, Mem, Operand, RAX, RSP, Reg, Rm, Size};

/// Two-operand arithmetic, in hardware order.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Alu {
    Add,
    Or,
    Adc,
    Sbb,
    And,
    Sub,
    Xor,
    Cmp,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Shift {
    Rol = 0,
    Ror = 1,
    Shl = 4,
    Shr = 5,
    Sar = 7,
}

/// One-operand arithmetic. Multiplication and division work on `rdx:rax`.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Unary {
    Inc,
    Dec,
    Not,
    Neg,
    Mul,
    Imul,
    Div,
    Idiv,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum BitCount {
    Bsf,
    Bsr,
    Tzcnt,
    Lzcnt,
    Popcnt,
}

/// Copies a bit to the carry flag, and then leaves, sets, resets or complements it.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum BitTest {
    Bt = 4,
    Bts,
    Btr,
    Btc,
}

/// Three-operand instructions of BMI1 and BMI2.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Bmi {
    /// `dst = rm & !reg`
    Andn,
    /// `dst = rm << reg`
    Shlx,
    /// `dst = rm >> reg`, unsigned
    Shrx,
    /// `dst = rm >> reg`, signed
    Sarx,
    /// `dst` = the lowest `reg` bits of `rm`
    Bzhi,
    /// `dst` = the low bits of `reg`, spread over the mask `rm`
    Pdep,
    /// `dst` = the bits of `reg` under the mask `rm`
    Pext,
    /// `dst:reg = rdx * rm`, unsigned
    Mulx,
}

macro_rules! without_operands {
    ($($(#[$doc:meta])* $name:ident $bytes:expr;)*) => {
        impl Assembler {
            $($(#[$doc])* pub fn $name(&mut self) {
                self.data(&$bytes);
            })*
        }
    };
}

without_operands! {
    ret [0xc3];
    leave [0xc9];
    int3 [0xcc];
    ud2 [0x0f, 0x0b];
    pause [0xf3, 0x90];
    mfence [0x0f, 0xae, 0xf0];
    vzeroupper [0xc5, 0xf8, 0x77];
    /// Makes the next instruction atomic.
    lock [0xf0];
}

/// The shortest immediate for an operation on `size`, and whether it is a byte whose sign is to be extended.
fn shortest(size: Size, value: i32) -> (Immediate, bool) {
    let short = size != S8 && i8::try_from(value).is_ok();
    (Immediate::sized(if short { S8 } else { size }, value), short)
}

impl Assembler {
    #[inline]
    fn binary(&mut self, opcode: Opcode, size: Size, reg: Reg, rm: Rm) {
        self.legacy(opcode.sized(size), reg.number(), rm, Immediate::NONE);
    }

    /// Copies a register or loads from memory. 32 bits clear the upper half; fewer leave the rest as it was.
    #[inline]
    pub fn mov(&mut self, size: Size, dst: Reg, src: impl Into<Rm>) {
        self.binary(Opcode::primary(0x8b), size, dst, src.into());
    }

    #[inline]
    pub fn store(&mut self, size: Size, dst: Mem, src: Reg) {
        self.binary(Opcode::primary(0x89), size, src, dst.into());
    }

    /// Stores a constant; for 64 bits its sign is extended.
    pub fn store_imm(&mut self, size: Size, dst: Mem, value: i32) {
        self.extended(Opcode::primary(0xc7).sized(size), 0, dst.into(), Immediate::sized(size, value));
    }

    /// Sets all 64 bits of `dst`, and leaves the flags alone. Pass a 32-bit value as `u32` to zero-extend it.
    pub fn mov_imm(&mut self, dst: Reg, value: i64) {
        if let Ok(value) = u32::try_from(value) {
            self.plain(Opcode::primary(0xb8), dst, Immediate::sized(S32, value as i32));
        } else if let Ok(value) = i32::try_from(value) {
            self.extended(Opcode::primary(0xc7).sized(S64), 0, dst.into(), Immediate::sized(S64, value));
        } else {
            self.plain(Opcode::primary(0xb8).sized(S64), dst, Immediate::quad(value));
        }
    }

    /// Clears `dst` and changes the flags.
    pub fn zero(&mut self, dst: Reg) {
        self.alu(Alu::Xor, S32, dst, dst);
    }

    /// Reads `from` bits and zero-extends them to 64.
    pub fn movzx(&mut self, from: Size, dst: Reg, src: impl Into<Rm>) {
        match from {
            S8 => self.binary(Opcode { byte_rm: true, ..Opcode::escaped(0xb6) }, S32, dst, src.into()),
            S16 => self.binary(Opcode::escaped(0xb7), S32, dst, src.into()),
            S32 | S64 => self.mov(from, dst, src),
        }
    }

    /// Reads `from` bits and sign-extends them to `to` bits.
    pub fn movsx(&mut self, to: Size, from: Size, dst: Reg, src: impl Into<Rm>) {
        match from {
            _ if from >= to => self.mov(to, dst, src),
            S8 => self.binary(Opcode { byte_rm: true, ..Opcode::escaped(0xbe) }, to, dst, src.into()),
            S16 => self.binary(Opcode::escaped(0xbf), to, dst, src.into()),
            S32 | S64 => self.binary(Opcode::primary(0x63), to, dst, src.into()),
        }
    }

    #[inline]
    pub fn lea(&mut self, size: Size, dst: Reg, address: Mem) {
        self.binary(Opcode::primary(0x8d), size, dst, address.into());
    }

    /// `dst = dst op src`
    #[inline]
    pub fn alu(&mut self, op: Alu, size: Size, dst: Reg, src: impl Into<Rm>) {
        self.binary(Opcode::primary((op as u8) << 3 | 3), size, dst, src.into());
    }

    /// `[dst] = [dst] op src`
    #[inline]
    pub fn alu_to(&mut self, op: Alu, size: Size, dst: Mem, src: Reg) {
        self.binary(Opcode::primary((op as u8) << 3 | 1), size, src, dst.into());
    }

    /// `dst = dst op value`
    pub fn alu_imm(&mut self, op: Alu, size: Size, dst: impl Into<Rm>, value: i32) {
        let (immediate, short) = shortest(size, value);
        let opcode = Opcode::primary(if short { 0x83 } else { 0x81 });
        self.extended(opcode.sized(size), op as u8, dst.into(), immediate);
    }

    #[inline]
    pub fn cmp(&mut self, size: Size, left: Reg, right: impl Into<Rm>) {
        self.alu(Alu::Cmp, size, left, right);
    }

    #[inline]
    pub fn cmp_imm(&mut self, size: Size, left: impl Into<Rm>, right: i32) {
        self.alu_imm(Alu::Cmp, size, left, right);
    }

    #[inline]
    pub fn test(&mut self, size: Size, left: impl Into<Rm>, right: Reg) {
        self.binary(Opcode::primary(0x85), size, right, left.into());
    }

    pub fn test_imm(&mut self, size: Size, left: impl Into<Rm>, mask: i32) {
        self.extended(Opcode::primary(0xf7).sized(size), 0, left.into(), Immediate::sized(size, mask));
    }

    pub fn unary(&mut self, op: Unary, size: Size, operand: impl Into<Rm>) {
        let opcode = Opcode::primary(if matches!(op, Unary::Inc | Unary::Dec) { 0xff } else { 0xf7 });
        self.extended(opcode.sized(size), op as u8, operand.into(), Immediate::NONE);
    }

    /// `dst = dst * src`
    pub fn imul(&mut self, size: Size, dst: Reg, src: impl Into<Rm>) {
        self.binary(Opcode::escaped(0xaf), size, dst, src.into());
    }

    /// `dst = src * value`
    pub fn imul_imm(&mut self, size: Size, dst: Reg, src: impl Into<Rm>, value: i32) {
        let (immediate, short) = shortest(size, value);
        let opcode = Opcode::primary(if short { 0x6b } else { 0x69 });
        self.legacy(opcode.sized(size), dst.number(), src.into(), immediate);
    }

    /// Fills `rdx` with the sign of `rax`: `cdq` or `cqo`.
    pub fn sign_extend_rax(&mut self, size: Size) {
        self.plain(Opcode::primary(0x99).sized(size), RAX, Immediate::NONE);
    }

    /// Shifts by `cl`.
    pub fn shift_cl(&mut self, op: Shift, size: Size, dst: impl Into<Rm>) {
        self.extended(Opcode::primary(0xd3).sized(size), op as u8, dst.into(), Immediate::NONE);
    }

    pub fn shift_imm(&mut self, op: Shift, size: Size, dst: impl Into<Rm>, count: u8) {
        let (byte, immediate) = if count == 1 { (0xd1, Immediate::NONE) } else { (0xc1, Immediate::byte(count)) };
        self.extended(Opcode::primary(byte).sized(size), op as u8, dst.into(), immediate);
    }

    /// `dst = src` rotated right, without touching the flags (BMI2).
    pub fn rorx(&mut self, size: Size, dst: Reg, src: impl Into<Rm>, count: u8) {
        let opcode = Opcode::new(Prefix::PF2, Map::M3A, 0xf0).sized(size);
        self.vex(opcode, false, [dst.number(), 0], src.into(), Immediate::byte(count));
    }

    /// See [`Bmi`] for the part that each operand plays.
    pub fn bmi(&mut self, op: Bmi, size: Size, dst: Reg, rm: impl Into<Rm>, reg: Reg) {
        let (prefix, byte) = match op {
            Bmi::Andn => (Prefix::None, 0xf2),
            Bmi::Shlx => (Prefix::P66, 0xf7),
            Bmi::Shrx => (Prefix::PF2, 0xf7),
            Bmi::Sarx => (Prefix::PF3, 0xf7),
            Bmi::Bzhi => (Prefix::None, 0xf5),
            Bmi::Pdep => (Prefix::PF2, 0xf5),
            Bmi::Pext => (Prefix::PF3, 0xf5),
            Bmi::Mulx => (Prefix::PF2, 0xf6),
        };
        let opcode = Opcode::new(prefix, Map::M38, byte).sized(size);
        self.vex(opcode, false, [dst.number(), reg.number()], rm.into(), Immediate::NONE);
    }

    /// For 32 and 64 bits.
    pub fn bit_count(&mut self, op: BitCount, size: Size, dst: Reg, src: impl Into<Rm>) {
        let (prefix, byte) = match op {
            BitCount::Bsf => (Prefix::None, 0xbc),
            BitCount::Bsr => (Prefix::None, 0xbd),
            BitCount::Tzcnt => (Prefix::PF3, 0xbc),
            BitCount::Lzcnt => (Prefix::PF3, 0xbd),
            BitCount::Popcnt => (Prefix::PF3, 0xb8),
        };
        self.binary(Opcode::new(prefix, Map::M0F, byte), size, dst, src.into());
    }

    pub fn bit_test_imm(&mut self, op: BitTest, size: Size, bits: impl Into<Rm>, index: u8) {
        self.extended(Opcode::escaped(0xba).sized(size), op as u8, bits.into(), Immediate::byte(index));
    }

    pub fn bswap(&mut self, size: Size, reg: Reg) {
        self.plain(Opcode::escaped(0xc8).sized(size), reg, Immediate::NONE);
    }

    pub fn cmov(&mut self, cond: Cond, size: Size, dst: Reg, src: impl Into<Rm>) {
        self.binary(Opcode::escaped(0x40 | cond as u8), size, dst, src.into());
    }

    /// Sets the low byte of `dst` to 0 or 1.
    pub fn setcc(&mut self, cond: Cond, dst: impl Into<Rm>) {
        self.extended(Opcode { byte_rm: true, ..Opcode::escaped(0x90 | cond as u8) }, 0, dst.into(), Immediate::NONE);
    }

    /// Atomic when `other` is memory, even without a `lock`.
    pub fn xchg(&mut self, size: Size, other: impl Into<Rm>, reg: Reg) {
        self.binary(Opcode::primary(0x87), size, reg, other.into());
    }

    /// Atomically adds `reg` to `[dst]`, and leaves the old value in `reg`.
    pub fn lock_xadd(&mut self, size: Size, dst: Mem, reg: Reg) {
        self.lock();
        self.binary(Opcode::escaped(0xc1), size, reg, dst.into());
    }

    /// Atomically stores `new` if `[dst]` equals `rax`. Leaves the old value in `rax`; `Equal` means success.
    pub fn lock_cmpxchg(&mut self, size: Size, dst: Mem, new: Reg) {
        self.lock();
        self.cmpxchg(size, dst, new);
    }

    /// The same, but atomic only with respect to interrupts.
    pub fn cmpxchg(&mut self, size: Size, dst: Mem, new: Reg) {
        self.binary(Opcode::escaped(0xb1), size, new, dst.into());
    }

    /// Orders earlier stores before later loads, faster than `mfence`. Changes the flags.
    pub fn store_load_fence(&mut self) {
        // Well below the stack pointer, so that it does not wait for a recent spill.
        self.lock();
        self.alu_imm(Alu::Add, S32, Mem::base(RSP, -64), 0);
    }

    pub fn push(&mut self, src: impl Into<Rm>) {
        match src.into() {
            Operand::Reg(reg) => self.plain(Opcode::primary(0x50), reg, Immediate::NONE),
            memory => self.extended(Opcode::primary(0xff), 6, memory, Immediate::NONE),
        }
    }

    /// Pushes `value`, sign-extended to 64 bits.
    pub fn push_imm(&mut self, value: i32) {
        let (immediate, short) = shortest(S32, value);
        self.plain(Opcode::primary(if short { 0x6a } else { 0x68 }), RAX, immediate);
    }

    pub fn pop(&mut self, dst: impl Into<Rm>) {
        match dst.into() {
            Operand::Reg(reg) => self.plain(Opcode::primary(0x58), reg, Immediate::NONE),
            memory => self.extended(Opcode::primary(0x8f), 0, memory, Immediate::NONE),
        }
    }

    /// Copies `rcx` elements from `[rsi]` to `[rdi]`.
    pub fn rep_movs(&mut self, size: Size) {
        self.data(&[0xf3]);
        self.plain(Opcode::primary(0xa5).sized(size), RAX, Immediate::NONE);
    }

    /// Fetches the cache line at `address` for writing. Never faults.
    pub fn prefetchw(&mut self, address: Mem) {
        self.extended(Opcode::escaped(0x0d), 1, address.into(), Immediate::NONE);
    }
}
