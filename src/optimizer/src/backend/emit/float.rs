//! Scalar floating point, in VEX encodings where the processor has them.

use cortado_x64::Size::{S8, S32};
use cortado_x64::VecOp::*;
use cortado_x64::Width::{W128, W256};
use cortado_x64::{self as x64, Cond, Mem, Operand, Reg, Size, VecOp, Xmm, XmmRm};

use super::moves::Storage;
use super::{Emitter, size_of_type};
use crate::backend::registers::SCRATCH;
use crate::ir::{Binary, Type, Unary};

/// The control byte of `round`, with the inexact exception suppressed.
const fn rounding(op: Unary) -> u8 {
    8 | match op {
        Unary::Floor => 1,
        Unary::Ceil => 2,
        _ => 0,
    }
}

fn pick(ty: Type, single: VecOp, double: VecOp) -> VecOp {
    if size_of_type(ty) == S32 { single } else { double }
}

impl Emitter<'_> {
    /// `dst = left op right`, whichever of them are the same register.
    pub(super) fn float_op(&mut self, op: VecOp, dst: Xmm, left: Xmm, mut right: XmmRm) {
        if self.options.avx2 {
            return self.m.avx(op, W128, dst, left, right);
        }
        if dst != left && right == Operand::Reg(dst) {
            self.copy_xmm(Type::F64, SCRATCH, dst);
            right = SCRATCH.into();
        }
        self.copy_xmm(Type::F64, dst, left);
        self.m.sse(op, dst, right);
    }

    /// An operation that reads only `src`, or a comparison.
    fn float_op_on(&mut self, op: VecOp, dst: Xmm, src: XmmRm) {
        if self.options.avx2 { self.m.avx_unary(op, W128, dst, src) } else { self.m.sse(op, dst, src) }
    }

    pub(super) fn copy_xmm(&mut self, ty: Type, dst: Xmm, src: Xmm) {
        match ty {
            _ if dst == src => {}
            Type::Vector => self.m.avx_unary(Movaps, W256, dst, src),
            _ => self.float_op_on(Movaps, dst, src.into()),
        }
    }

    pub(super) fn load_xmm(&mut self, ty: Type, dst: Xmm, src: Mem) {
        match ty {
            Type::Vector => self.m.avx_unary(Movdqu, W256, dst, src),
            _ => self.float_op_on(pick(ty, Movss, Movsd), dst, src.into()),
        }
    }

    pub(super) fn store_xmm(&mut self, ty: Type, dst: Mem, src: Xmm) {
        match ty {
            Type::Vector => self.m.avx_store(Movdqu, W256, dst, src),
            _ if self.options.avx2 => self.m.avx_store(pick(ty, Movss, Movsd), W128, dst, src),
            _ => self.m.sse_store(pick(ty, Movss, Movsd), dst, src),
        }
    }

    pub(super) fn move_to_xmm(&mut self, size: Size, dst: Xmm, src: Reg) {
        if self.options.avx2 { self.m.avx_mov_to_xmm(size, dst, src) } else { self.m.mov_to_xmm(size, dst, src) }
    }

    pub(super) fn move_from_xmm(&mut self, size: Size, dst: Reg, src: Xmm) {
        if self.options.avx2 { self.m.avx_mov_from_xmm(size, dst, src) } else { self.m.mov_from_xmm(size, dst, src) }
    }

    /// An operation whose operand or result is a float.
    pub(super) fn float_unary(&mut self, op: Unary) {
        let (ty, result) = (self.result_type(), self.result());
        if op == Unary::Bitcast {
            return self.copy(ty, Storage::Register(result), self.operand(0));
        }
        if result.is_general() {
            return self.truncate();
        }
        if self.is_in_memory(0) || self.operand_type(0).is_integer() {
            return self.convert_integer();
        }
        let (result, source) = (result.xmm(), self.xmm(0));
        let sign: u64 = if ty == Type::F32 { 1 << 31 } else { 1 << 63 };
        match op {
            Unary::Neg | Unary::Abs => {
                let (how, mask) = if op == Unary::Neg { (Xorps, sign) } else { (Andps, !sign) };
                let mask = self.constant(mask);
                self.float_op(how, result, source, mask.into());
            }
            Unary::Sqrt => self.float_op(pick(ty, Sqrtss, Sqrtsd), result, source, source.into()),
            Unary::Convert => self.float_op(pick(ty, Cvtsd2ss, Cvtss2sd), result, source, source.into()),
            Unary::Floor | Unary::Ceil | Unary::Rint => {
                self.m.avx_imm(pick(ty, Roundss, Roundsd), W128, result, source, source, rounding(op))
            }
            _ => unreachable!("{op} does not apply to floats"),
        }
    }

    fn convert_integer(&mut self) {
        let (op, result) = (pick(self.result_type(), Cvtsi2ss, Cvtsi2sd), self.result().xmm());
        let size = if self.is_in_memory(0) { S32 } else { size_of_type(self.operand_type(0)) };
        // The conversion keeps the rest of its register, and would wait for whatever wrote that last. The result's
        // own register must stay as it is while the access could still trap.
        self.float_op(Xorps, SCRATCH, SCRATCH, SCRATCH.into());
        let source = self.rm(0);
        if self.options.avx2 {
            self.m.avx_from_int(op, size, result, SCRATCH, source);
        } else {
            self.m.sse_from_int(op, size, SCRATCH, source);
            self.copy_xmm(Type::F64, result, SCRATCH);
        }
    }

    /// The processor gives `MIN` for all that is out of range, where Java saturates and has 0 for NaN.
    fn truncate(&mut self) {
        let (ty, size) = (self.operand_type(0), size_of_type(self.result_type()));
        let (result, source, done) = (self.result().reg(), self.xmm(0), self.m.label());
        let out_of_range = self.cold(move |emitter| {
            emitter.float_op(Xorps, SCRATCH, SCRATCH, SCRATCH.into());
            emitter.compare_floats(ty, source, SCRATCH.into());
            emitter.m.unless(Cond::BelowEqual, |m| m.unary(x64::Unary::Not, size, result));
            emitter.m.jcc(Cond::NoParity, done);
            emitter.m.zero(result);
            emitter.m.jmp(done);
        });
        if self.options.avx2 {
            self.m.avx_to_int(pick(ty, Cvttss2si, Cvttsd2si), W128, size, result, source);
        } else {
            self.m.sse_to_int(pick(ty, Cvttss2si, Cvttsd2si), size, result, source);
        }
        // Subtracting 1 overflows only from `MIN`.
        self.m.cmp_imm(size, result, 1);
        self.m.jcc(Cond::Overflow, out_of_range);
        self.m.bind(done);
    }

    pub(super) fn float_binary(&mut self, op: Binary) {
        let ty = self.operand_type(0);
        let how = match op {
            Binary::Add => pick(ty, Addss, Addsd),
            Binary::Sub => pick(ty, Subss, Subsd),
            Binary::Mul => pick(ty, Mulss, Mulsd),
            Binary::Div => pick(ty, Divss, Divsd),
            Binary::Min => return self.extreme(pick(ty, Minss, Minsd), Orps),
            Binary::Max => return self.extreme(pick(ty, Maxss, Maxsd), Andps),
            Binary::CompareLess | Binary::CompareGreater => return self.compare_three_ways(op),
            _ => unreachable!("{op} does not apply to floats"),
        };
        let (result, left) = (self.result().xmm(), self.xmm(0));
        if self.is_in_memory(1) && !self.options.avx2 {
            // The access must be the next instruction, and the result may not change before it could trap.
            self.copy_xmm(ty, SCRATCH, left);
            let right = self.xmm_rm(1);
            self.m.sse(how, SCRATCH, right);
            return self.copy_xmm(ty, result, SCRATCH);
        }
        let right = self.xmm_rm(1);
        self.float_op(how, result, left, right);
    }

    /// Java's `min` or `max`, which unlike the processor's give NaN for any NaN and put -0 below 0.
    fn extreme(&mut self, ordinary: VecOp, for_zeroes: VecOp) {
        let (ty, result, left, right) = (self.result_type(), self.result().xmm(), self.xmm(0), self.xmm(1));
        let done = self.m.label();
        let equal_or_nan = self.cold(move |emitter| {
            emitter.float_op(for_zeroes, result, left, right.into());
            emitter.m.jcc(Cond::NoParity, done);
            emitter.float_op(pick(ty, Addss, Addsd), result, left, right.into());
            emitter.m.jmp(done);
        });
        self.compare_floats(ty, left, right.into());
        self.m.jcc(Cond::Equal, equal_or_nan);
        self.float_op(ordinary, result, left, right.into());
        self.m.bind(done);
    }

    /// Computes `CompareLess`. Exchanging the operands and negating the result makes that `CompareGreater`.
    fn compare_three_ways(&mut self, op: Binary) {
        let (result, is_mirrored) = (self.result().reg(), op == Binary::CompareGreater);
        let (left, right) = (self.xmm(usize::from(is_mirrored)), self.xmm(usize::from(!is_mirrored)));
        self.compare_floats(self.operand_type(0), left, right.into());
        self.m.setcc(Cond::Above, result);
        self.m.movzx(S8, result, result);
        self.m.alu_imm(x64::Alu::Sbb, S32, result, 0);
        if is_mirrored {
            self.m.unary(x64::Unary::Neg, S32, result);
        }
    }

    fn compare_floats(&mut self, ty: Type, left: Xmm, right: XmmRm) {
        self.float_op_on(pick(ty, Ucomiss, Ucomisd), left, right);
    }

    pub(super) fn float_compare(&mut self) {
        let right = self.xmm_rm(1);
        self.compare_floats(self.operand_type(0), self.xmm(0), right);
    }

    /// The addend is the first operand.
    pub(super) fn fma(&mut self) {
        let (ty, result, left, right) = (self.result_type(), self.result().xmm(), self.xmm(1), self.xmm(2));
        self.copy_xmm(ty, result, self.xmm(0));
        self.m.avx(pick(ty, Fmadd231ss, Fmadd231sd), W128, result, left, right);
    }
}
