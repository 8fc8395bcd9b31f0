//! AVX2 vectors.

use cortado_x64::VecOp::{Extracti128, Pshufd};
use cortado_x64::Width::{W128, W256};
use cortado_x64::{VecOp, Xmm};

use super::moves::Storage;
use super::{Emitter, size_of_type};
use crate::backend::registers::{SCRATCH, SPARE};
use crate::ir::{MemType, Type, Vector};

/// The controls of `pshufd` that bring the upper half of 16 bytes, and then of 8, down to the lower.
const HALVINGS: [u8; 2] = [0b11_10, 0b01];

impl Emitter<'_> {
    pub(super) fn vector(&mut self, op: Vector) {
        let Some(how) = op.instruction() else { return self.m.vzeroupper() };
        if let Vector::Store(_) = op {
            return self.store_xmm(Type::Vector, self.address(), self.xmm(0));
        }
        if let Vector::Reduce(lane, _) = op {
            return self.reduce(lane, how, self.xmm(0));
        }
        let result = self.result();
        match op {
            Vector::Broadcast(_) => {
                self.copy(self.operand_type(0), Storage::Register(result), self.operand(0));
                self.m.avx_unary(how, W256, result.xmm(), result.xmm());
            }
            Vector::Binary(..) => {
                let (left, right) = (self.xmm(0), self.xmm(1));
                self.m.avx(how, W256, result.xmm(), left, right);
            }
            Vector::Fma(_) => {
                let (left, right) = (self.xmm(1), self.xmm(2));
                self.copy_xmm(Type::Vector, result.xmm(), self.xmm(0));
                self.m.avx(how, W256, result.xmm(), left, right);
            }
            _ => {
                let source = self.xmm_rm(0);
                self.m.avx_unary(how, W256, result.xmm(), source);
            }
        }
    }

    fn reduce(&mut self, lane: MemType, how: VecOp, vector: Xmm) {
        self.m.avx_unary_imm(Extracti128, W256, vector, SCRATCH, 1);
        self.m.avx(how, W128, SCRATCH, SCRATCH, vector);
        for &control in &HALVINGS[..if lane == MemType::I64 { 1 } else { 2 }] {
            self.m.avx_unary_imm(Pshufd, W128, SPARE, SCRATCH, control);
            self.m.avx(how, W128, SCRATCH, SCRATCH, SPARE);
        }
        self.move_from_xmm(size_of_type(self.result_type()), self.result().reg(), SCRATCH);
    }
}
