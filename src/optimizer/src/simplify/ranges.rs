//! The ranges of integer operations, from those of their operands.

use super::Simplifier;
use super::facts::Fact;
use crate::ir::{Binary, MemType, Op, Range, Type, Unary, Value};

pub(super) fn width(ty: Type) -> u32 {
    if ty == Type::I32 { 32 } else { 64 }
}

/// The least number of the form 2^n - 1 that is at least `value`, which is not negative.
pub(super) fn covering_mask(value: i64) -> i64 {
    u64::MAX.checked_shr(value.leading_zeros()).unwrap_or(0) as i64
}

impl Simplifier<'_> {
    /// The bounds of an integer here.
    #[inline]
    pub fn range(&self, value: Value) -> Range {
        match (self.facts.about(value), self.graph[value].op) {
            (Fact::Range(range), _) => range,
            (_, Op::Const(bits)) => Range::point(bits),
            _ => Range::full(self.graph[value].ty),
        }
    }

    /// The same, but counting what has been learned of its operands since it was computed.
    pub(super) fn current_range(&self, value: Value) -> Range {
        let node = &self.graph[value];
        match node.op {
            Op::Binary(_) => self.range(value).intersect(self.range_of(node.op, node.ty, &node.args)),
            _ => self.range(value),
        }
    }

    /// The range of a sum, difference or product, if it cannot overflow.
    pub(super) fn exact_range(&self, op: Binary, a: Value, b: Value) -> Option<Range> {
        let wide = |value| (i128::from(self.range(value).low), i128::from(self.range(value).high));
        let ((a_low, a_high), (b_low, b_high)) = (wide(a), wide(b));
        let (low, high) = match op {
            Binary::Add => (a_low + b_low, a_high + b_high),
            Binary::Sub => (a_low - b_high, a_high - b_low),
            _ => {
                let corners = [a_low * b_low, a_low * b_high, a_high * b_low, a_high * b_high];
                (corners.into_iter().min()?, corners.into_iter().max()?)
            }
        };
        Range::fitting(self.graph[a].ty, low, high)
    }

    pub(super) fn range_of(&self, op: Op, ty: Type, args: &[Value]) -> Range {
        let range = match (op, args) {
            (Op::Binary(Binary::CompareLess | Binary::CompareGreater), _) => Some(Range::new(-1, 1)),
            (Op::Binary(op), &[a, b]) => self.binary_range(op, ty, a, b),
            (Op::Unary(op), &[a]) if self.graph[a].ty.is_integer() => self.unary_range(op, ty, a),
            (Op::Select(_), &[.., if_true, if_false]) => Some(self.range(if_true).union(self.range(if_false))),
            (Op::Load(access), _) => Some(Range::stored(access.ty)),
            (Op::ArrayLength, _) => Some(Range::LENGTH),
            (Op::IsSubclass | Op::Atomic(crate::ir::Atomic::CompareAndSet, _), _) => Some(Range::BOOLEAN),
            _ => None,
        };
        range.unwrap_or(Range::full(ty))
    }

    fn unary_range(&self, op: Unary, ty: Type, operand: Value) -> Option<Range> {
        let a = self.range(operand);
        let (low, high) = (i128::from(a.low), i128::from(a.high));
        match op {
            Unary::Neg => Range::fitting(ty, -high, -low),
            Unary::Abs => Range::fitting(ty, 0, low.abs().max(high.abs())),
            Unary::Convert => Range::fitting(ty, low, high),
            Unary::ZeroExtend => Some(if a.is_non_negative() { a } else { Range::new(0, u32::MAX.into()) }),
            Unary::ExtendI8 => Some(Range::stored(MemType::I8)),
            Unary::ExtendI16 => Some(Range::stored(MemType::I16)),
            Unary::LeadingZeros | Unary::TrailingZeros | Unary::BitCount => {
                Some(Range::new(0, width(self.graph[operand].ty).into()))
            }
            _ => None,
        }
    }

    fn binary_range(&self, op: Binary, ty: Type, left: Value, right: Value) -> Option<Range> {
        let (a, b) = (self.range(left), self.range(right));
        let count = b.as_point().map(|count| count as u32 % width(ty));
        match op {
            Binary::Add | Binary::Sub | Binary::Mul => self.exact_range(op, left, right),
            Binary::And => {
                let masks = [a, b].into_iter().filter(|range| range.is_non_negative());
                masks.map(|range| range.high).min().map(|high| Range::new(0, high))
            }
            Binary::Or | Binary::Xor if a.is_non_negative() && b.is_non_negative() => {
                Some(Range::new(0, covering_mask(a.high | b.high)))
            }
            Binary::Shl => Range::fitting(ty, i128::from(a.low) << count?, i128::from(a.high) << count?),
            Binary::Ushr if !a.is_non_negative() => {
                count.filter(|&count| count > 0).map(|count| Range::new(0, Range::full(ty).high >> (count - 1)))
            }
            Binary::Shr | Binary::Ushr => Some(match count {
                Some(count) => Range::new(a.low >> count, a.high >> count),
                None => a.union(Range::point(0)),
            }),
            Binary::Div if b.low > 0 => {
                Some(Range::new((a.low / b.low).min(a.low / b.high), (a.high / b.low).max(a.high / b.high)))
            }
            Binary::Rem => {
                let largest = (b.low.unsigned_abs().max(b.high.unsigned_abs()).max(1) - 1) as i64;
                Some(Range::new(a.low.clamp(-largest, 0), a.high.clamp(0, largest)))
            }
            Binary::Min => Some(Range::new(a.low.min(b.low), a.high.min(b.high))),
            Binary::Max => Some(Range::new(a.low.max(b.low), a.high.max(b.high))),
            _ => None,
        }
    }
}
