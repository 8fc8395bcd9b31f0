//! AVX2 vectors.

use cortado_x64::Size::S32;
use cortado_x64::VecOp::{Extracti128, Movsd, Packuswb, Permq, Pshufd};
use cortado_x64::Width::{W128, W256};
use cortado_x64::{VecOp, Width, Xmm};

use super::moves::Storage;
use super::{Emitter, size_of_type};
use crate::backend::registers::{SCRATCH, SPARE};
use crate::ir::{Cond, MemType, Part, Vector};

/// The controls of `pshufd` that bring the upper half of 16 bytes, and then of 8, down to the lower.
const HALVINGS: [u8; 2] = [0b11_10, 0b01];
/// The control that brings the first and the third of four parts together.
const EVEN_PARTS: u8 = 0b10_00;

fn width(part: Part) -> Width {
    if part == Part::Whole { W256 } else { W128 }
}

/// The control of `cmpps` and `cmppd`.
fn float_predicate(cond: Cond) -> u8 {
    match cond {
        Cond::Eq => 0x00,
        Cond::Ne => 0x04,
        Cond::Lt => 0x11,
        Cond::Le => 0x12,
        Cond::Uge => 0x15,
        Cond::Ugt => 0x16,
        Cond::Ult => 0x19,
        Cond::Ule => 0x1a,
        Cond::Ge => 0x1d,
        Cond::Gt => 0x1e,
        _ => unreachable!("floats do not overflow"),
    }
}

impl Emitter<'_> {
    pub(super) fn vector(&mut self, op: Vector) {
        match (op, op.instruction()) {
            (Vector::Address(_), _) => {
                let (result, address) = (self.result().reg(), self.address());
                self.m.lea(S32, result, address);
            }
            (_, None) => self.m.vzeroupper(),
            (Vector::Store(part, _), Some(how)) => {
                let (address, vector) = (self.address(), self.xmm(0));
                self.m.avx_store(how, width(part), address, vector);
            }
            (Vector::StoreNarrowed(access), Some(pack)) => self.store_narrowed(access.ty, pack, self.xmm(0)),
            (Vector::Reduce(lane, part, _), Some(how)) => self.reduce(lane, part, how, self.xmm(0)),
            (_, Some(how)) => self.compute_lanes(op, how),
        }
    }

    fn compute_lanes(&mut self, op: Vector, how: VecOp) {
        let result = self.result().xmm();
        match op {
            Vector::Broadcast(_) => {
                self.copy(self.operand_type(0), Storage::Register(self.result()), self.operand(0));
                self.m.avx_unary(how, W256, result, result);
            }
            Vector::Compare(MemType::F32 | MemType::F64, cond) => {
                let (left, right) = (self.xmm(0), self.xmm(1));
                self.m.avx_imm(how, W256, result, left, right, float_predicate(cond));
            }
            Vector::Binary(..) | Vector::Compare(..) | Vector::MultiplyInts | Vector::MultiplyHalves => {
                let (left, right) = (self.xmm(0), self.xmm(1));
                self.m.avx(how, W256, result, left, right);
            }
            Vector::Blend => {
                let (mask, yes, no) = (self.xmm(0), self.xmm(1), self.xmm(2));
                self.m.avx_imm(how, W256, result, no, yes, mask.number() << 4);
            }
            Vector::Fma(_) => {
                let (left, right) = (self.xmm(1), self.xmm(2));
                self.copy_xmm(self.result_type(), result, self.xmm(0));
                self.m.avx(how, W256, result, left, right);
            }
            Vector::Convert(MemType::I64, _) => {
                let source = self.xmm(0);
                self.m.avx_unary_imm(how, W256, result, source, EVEN_PARTS);
                self.m.avx_unary_imm(Permq, W256, result, result, EVEN_PARTS);
            }
            _ => {
                let source = self.xmm_rm(0);
                self.m.avx_unary(
                    how,
                    if let Vector::Load(_, part, _) = op { width(part) } else { W256 },
                    result,
                    source,
                );
            }
        }
    }

    fn store_narrowed(&mut self, element: MemType, pack: VecOp, vector: Xmm) {
        let address = self.address();
        self.m.avx_unary_imm(Extracti128, W256, vector, SCRATCH, 1);
        self.m.avx(pack, W128, SCRATCH, vector, SCRATCH);
        if element.shift() == 0 {
            self.m.avx(Packuswb, W128, SCRATCH, SCRATCH, SCRATCH);
        }
        self.m.avx_store(if element.shift() == 0 { Movsd } else { VecOp::Movdqu }, W128, address, SCRATCH);
    }

    fn reduce(&mut self, lane: MemType, part: Part, how: VecOp, mut vector: Xmm) {
        if part == Part::Whole {
            self.m.avx_unary_imm(Extracti128, W256, vector, SCRATCH, 1);
            self.m.avx(how, W128, SCRATCH, SCRATCH, vector);
            vector = SCRATCH;
        }
        for &control in &HALVINGS[..if lane == MemType::I64 { 1 } else { 2 }] {
            self.m.avx_unary_imm(Pshufd, W128, SPARE, vector, control);
            self.m.avx(how, W128, SCRATCH, vector, SPARE);
            vector = SCRATCH;
        }
        self.move_from_xmm(size_of_type(self.result_type()), self.result().reg(), SCRATCH);
    }
}
