//! Integer arithmetic and comparisons. A 32-bit value is always zero-extended in its register.

use cortado_templates::masm::Input;
use cortado_x64::Size::{S8, S16, S32, S64};
use cortado_x64::{self as x64, Alu, BitCount, Bmi, Cond, Mem, RAX, RCX, RDX, Reg, Shift, Size};

use super::{Emitter, size_of_type};
use crate::backend::lower::alu;
use crate::ir::{Binary, Type, Unary};

impl Emitter<'_> {
    fn size(&self, position: usize) -> Size {
        size_of_type(self.operand_type(position))
    }

    /// Clears the upper half of an `int` that comes from other code.
    pub(super) fn normalize_result(&mut self) {
        if self.result_type() == Type::I32 {
            let result = self.result().reg();
            self.m.mov(S32, result, result);
        }
    }

    pub(super) fn lea(&mut self) {
        let (size, result, address) = (size_of_type(self.result_type()), self.result().reg(), self.address());
        self.m.lea(size, result, address);
    }

    pub(super) fn integer_unary(&mut self, op: Unary) {
        let (size, result, source) = (size_of_type(self.result_type()), self.result().reg(), self.rm(0));
        match op {
            Unary::Convert if size == S64 => self.m.movsx(S64, S32, result, source),
            Unary::Convert | Unary::ZeroExtend => self.m.mov(S32, result, source),
            Unary::ExtendI8 => self.m.movsx(size, S8, result, source),
            Unary::ExtendI16 => self.m.movsx(size, S16, result, source),
            Unary::LeadingZeros => self.count_bits(BitCount::Lzcnt),
            Unary::TrailingZeros => self.count_bits(BitCount::Tzcnt),
            Unary::BitCount => self.count_bits(BitCount::Popcnt),
            Unary::Neg | Unary::Abs => {
                self.fetch(result, 0);
                self.m.unary(x64::Unary::Neg, size, result);
                if op == Unary::Abs {
                    self.m.cmov(Cond::Sign, size, result, source);
                }
            }
            Unary::ReverseBytes => {
                self.fetch(result, 0);
                self.m.bswap(size, result);
            }
            Unary::Bitcast => self.fetch(result, 0),
            Unary::Sqrt | Unary::Floor | Unary::Ceil | Unary::Rint => unreachable!("{op} does not apply to integers"),
        }
    }

    fn count_bits(&mut self, how: BitCount) {
        let (size, result, source) = (self.size(0), self.result().reg(), self.reg(0));
        self.m.bit_count(how, size, result, source);
    }

    pub(super) fn integer_binary(&mut self, op: Binary) {
        let (size, result) = (self.size(0), self.result().reg());
        match op {
            Binary::Div | Binary::Rem | Binary::UnsignedDiv | Binary::UnsignedRem => self.divide(op, size),
            Binary::MulHigh | Binary::UnsignedMulHigh => {
                let (how, factor) =
                    (if op == Binary::MulHigh { x64::Unary::Imul } else { x64::Unary::Mul }, self.reg(1));
                self.fetch(RAX, 0);
                self.m.unary(how, size, factor);
            }
            Binary::Shl => self.shift(Shift::Shl, Some(Bmi::Shlx)),
            Binary::Shr => self.shift(Shift::Sar, Some(Bmi::Sarx)),
            Binary::Ushr => self.shift(Shift::Shr, Some(Bmi::Shrx)),
            Binary::RotateLeft => self.shift(Shift::Rol, None),
            Binary::Min | Binary::Max => {
                let (kept, other) = if self.reg(1) == result { (1, self.reg(0)) } else { (0, self.reg(1)) };
                self.fetch(result, kept);
                self.m.cmp(size, result, other);
                self.m.cmov(if op == Binary::Min { Cond::Greater } else { Cond::Less }, size, result, other);
            }
            Binary::CompareLess | Binary::CompareGreater => {
                let (left, right, temp) = (self.reg(0), self.reg(1), self.temp());
                self.m.cmp(size, left, right);
                self.m.setcc(Cond::Greater, result);
                self.m.setcc(Cond::Less, temp);
                self.m.alu(Alu::Sub, S8, result, temp);
                self.m.movsx(S32, S8, result, result);
            }
            _ if self.is_in_memory(1) => {
                self.fetch(result, 0);
                let source = self.input(1);
                self.operate(op, size, result, source);
            }
            _ => {
                let (left, right) = (self.reg(0), self.input(1));
                self.three_address(op, size, result, left, right);
            }
        }
    }

    /// `result = left op right`, where the result may be the right operand only if `op` is commutative.
    fn three_address(&mut self, op: Binary, size: Size, result: Reg, left: Reg, right: Input) {
        match (op, right) {
            (Binary::Mul, Input::Imm(factor @ (3 | 5 | 9))) => {
                self.m.lea(size, result, Mem::indexed(left, left, factor as u8 - 1, 0))
            }
            (Binary::Mul, Input::Imm(factor)) => self.m.imul_imm(size, result, left, factor),
            (Binary::And, Input::Imm(0xff)) => self.m.movzx(S8, result, left),
            (Binary::And, Input::Imm(0xffff)) => self.m.movzx(S16, result, left),
            _ if result == left => self.operate(op, size, result, right),
            (_, Input::Reg(right)) if right == result => self.operate(op, size, result, left.into()),
            (Binary::Add, Input::Reg(right)) => self.m.lea(size, result, Mem::indexed(left, right, 1, 0)),
            (Binary::Add, Input::Imm(offset)) => self.m.lea(size, result, Mem::base(left, offset)),
            _ => {
                self.m.mov(size, result, left);
                self.operate(op, size, result, right);
            }
        }
    }

    /// `result = result op source`
    fn operate(&mut self, op: Binary, size: Size, result: Reg, source: Input) {
        match (alu(op), source) {
            (Some(Alu::Xor), Input::Imm(-1)) => self.m.unary(x64::Unary::Not, size, result),
            (Some(op), _) => self.m.combine(op, size, result, source),
            (None, Input::Reg(factor)) => self.m.imul(size, result, factor),
            (None, Input::Mem(factor)) => self.m.imul(size, result, factor),
            (None, Input::Imm(factor)) => self.m.imul_imm(size, result, result, factor),
        }
    }

    fn divide(&mut self, op: Binary, size: Size) {
        let (divisor, done) = (self.reg(1), self.m.label());
        self.fetch(RAX, 0);
        if matches!(op, Binary::UnsignedDiv | Binary::UnsignedRem) {
            self.m.zero(RDX);
            return self.m.unary(x64::Unary::Div, size, divisor);
        }
        // The processor traps on `MIN / -1`, where Java wraps.
        let by_minus_one = self.m.cold(move |m| {
            m.unary(x64::Unary::Neg, size, RAX);
            m.zero(RDX);
            m.jmp(done);
        });
        self.m.cmp_imm(size, divisor, -1);
        self.m.jcc(Cond::Equal, by_minus_one);
        self.m.sign_extend_rax(size);
        self.m.unary(x64::Unary::Idiv, size, divisor);
        self.m.bind(done);
    }

    fn shift(&mut self, op: Shift, without_flags: Option<Bmi>) {
        let (size, result, value) = (self.size(0), self.result().reg(), self.reg(0));
        let bits = size.bytes() * 8;
        match (self.input(1), without_flags.filter(|_| self.options.avx2)) {
            (Input::Imm(count), _) => match count as u8 & (bits - 1) {
                count if op == Shift::Rol && self.options.avx2 => {
                    self.m.rorx(size, result, value, (bits - count) % bits)
                }
                1 if op == Shift::Shl => self.m.lea(size, result, Mem::indexed(value, value, 1, 0)),
                count => {
                    self.fetch(result, 0);
                    self.m.shift_imm(op, size, result, count);
                }
            },
            (Input::Reg(count), Some(op)) => self.m.bmi(op, size, result, value, count),
            _ => {
                self.fetch(RCX, 1);
                self.fetch(result, 0);
                self.m.shift_cl(op, size, result);
            }
        }
    }

    pub(super) fn integer_compare(&mut self) {
        let size = self.size(0);
        match (self.input(0), self.input(1)) {
            (Input::Reg(left), right) => self.m.combine(Alu::Cmp, size, left, right),
            (Input::Imm(value), Input::Mem(mem)) => self.m.cmp_imm(size, mem, value),
            (_, Input::Imm(value)) => {
                let left = self.rm(0);
                self.m.cmp_imm(size, left, value);
            }
            other => unreachable!("no instruction compares {other:?}"),
        }
    }

    pub(super) fn compare_byte(&mut self) {
        let (Input::Imm(constant), byte) = (self.input(0), self.access()) else { unreachable!("it is a constant") };
        self.m.cmp_imm(S8, byte, constant);
    }

    pub(super) fn test_bits(&mut self) {
        let (size, left) = (self.size(0), self.reg(0));
        if let Input::Imm(mask) = self.input(1) {
            return self.m.test_imm(if u8::try_from(mask).is_ok() { S8 } else { size }, left, mask);
        }
        let right = self.reg(1);
        self.m.test(size, left, right);
    }

    pub(super) fn try_arithmetic(&mut self, op: Binary) {
        let (size, temp, right) = (self.size(0), self.temp(), self.input(1));
        self.fetch(temp, 0);
        self.operate(op, size, temp, right);
    }
}
