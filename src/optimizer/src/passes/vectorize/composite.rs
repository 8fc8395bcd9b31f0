//! Operations for which AVX2 has no instruction with Java's meaning.

use super::rewrite::Rewrite;
use crate::ir::{Binary, Block, Cond, MemType, Type, Value, Vector};

#[derive(Clone, Copy)]
pub(super) enum Composite {
    MultiplyLongs,
    /// `Min` or `Max` of floats.
    Extremum(MemType, Binary),
    /// A cast from floats of this type.
    ToInt(MemType),
}

impl Composite {
    pub fn expand(self, rewrite: &mut Rewrite<'_>, block: Block, operands: &[Value]) -> Value {
        use Binary::*;
        use MemType::{F32, I32, I64};
        let constant = match self {
            Composite::MultiplyLongs => rewrite.constant_lanes(Type::I64, u32::BITS.into()),
            Composite::ToInt(F32) => rewrite.constant_lanes(Type::F32, (i32::MAX as f32).to_bits().into()),
            Composite::ToInt(_) => rewrite.constant_lanes(Type::F64, f64::from(i32::MAX).to_bits() as i64),
            Composite::Extremum(..) => Value::NONE,
        };
        let mut emit = |vector, args: &[Value]| rewrite.emit(block, vector, args);
        match (self, operands) {
            (Composite::MultiplyLongs, &[a, b]) => {
                let [high_a, high_b] = [a, b].map(|it| emit(Vector::Binary(I64, Ushr), &[it, constant]));
                let [low, first, second] =
                    [[a, b], [high_a, b], [a, high_b]].map(|it| emit(Vector::MultiplyHalves, &it));
                let middle = emit(Vector::Binary(I64, Add), &[first, second]);
                let middle = emit(Vector::Binary(I64, Shl), &[middle, constant]);
                emit(Vector::Binary(I64, Add), &[low, middle])
            }
            // NaN wins, and -0.0 is less than 0.0.
            (Composite::Extremum(lane, op), &[a, b]) => {
                let (wins, merge) = if op == Max { (Cond::Gt, And) } else { (Cond::Lt, Or) };
                let [wins, ties, is_nan] = [(wins, b), (Cond::Eq, b), (Cond::Ne, a)]
                    .map(|(cond, it)| emit(Vector::Compare(lane, cond), &[a, it]));
                let (takes_a, merged) =
                    (emit(Vector::Binary(lane, Or), &[wins, is_nan]), emit(Vector::Binary(lane, merge), &[a, b]));
                let chosen = emit(Vector::Blend, &[takes_a, a, b]);
                emit(Vector::Blend, &[ties, merged, chosen])
            }
            // NaN gives 0, and what is too large gives the greatest `int`.
            (Composite::ToInt(from), &[a]) => {
                let is_number = emit(Vector::Compare(from, Cond::Eq), &[a, a]);
                let number = emit(Vector::Binary(from, And), &[a, is_number]);
                let is_large = emit(Vector::Compare(from, Cond::Ge), &[a, constant]);
                if from == F32 {
                    let truncated = emit(Vector::Truncate(from), &[number]);
                    return emit(Vector::Binary(I32, Xor), &[truncated, is_large]);
                }
                let clamped = emit(Vector::Blend, &[is_large, constant, number]);
                emit(Vector::Truncate(from), &[clamped])
            }
            _ => unreachable!("the plan has counted the operands"),
        }
    }
}
