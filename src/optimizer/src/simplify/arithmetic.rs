//! Folding of numeric operations: constants, identities and cheaper forms.

use super::ranges::{covering_mask, width};
use super::{Simplifier, Stage};
use crate::ir::{Binary, Cond, MemType, Op, Range, Type, Unary, Value};

pub(super) fn float_value(ty: Type, bits: i64) -> f64 {
    if ty == Type::F32 { f32::from_bits(bits as u32).into() } else { f64::from_bits(bits as u64) }
}

/// The bits of `value` as a `ty`. A NaN is left to the machine, which decides its payload.
fn float_bits(ty: Type, value: f64) -> Option<i64> {
    (!value.is_nan()).then(|| if ty == Type::F32 { (value as f32).to_bits().into() } else { value.to_bits() as i64 })
}

fn unsigned(ty: Type, bits: i64) -> u64 {
    if ty == Type::I32 { (bits as u32).into() } else { bits as u64 }
}

/// The bits of `op` on a constant of type `from`; the caller truncates them to `to`.
pub(super) fn evaluate_unary(op: Unary, from: Type, to: Type, a: i64) -> Option<i64> {
    if op == Unary::Bitcast {
        return Some(a);
    }
    if from.is_float() {
        let a = float_value(from, a);
        return match (op, to) {
            (Unary::Convert, Type::I32) => Some((a as i32).into()),
            (Unary::Convert, Type::I64) => Some(a as i64),
            (Unary::Convert, _) => float_bits(to, a),
            (Unary::Neg, _) => float_bits(to, -a),
            (Unary::Abs, _) => float_bits(to, a.abs()),
            (Unary::Sqrt, _) => float_bits(to, a.sqrt()),
            (Unary::Floor, _) => float_bits(to, a.floor()),
            (Unary::Ceil, _) => float_bits(to, a.ceil()),
            (Unary::Rint, _) => float_bits(to, a.round_ties_even()),
            _ => None,
        };
    }
    let padding = 64 - width(from);
    Some(match (op, to) {
        (Unary::Convert, Type::F32) => (a as f32).to_bits().into(),
        (Unary::Convert, Type::F64) => (a as f64).to_bits() as i64,
        (Unary::Convert, _) => a,
        (Unary::Neg, _) => a.wrapping_neg(),
        (Unary::Abs, _) => a.wrapping_abs(),
        (Unary::ZeroExtend, _) => unsigned(from, a) as i64,
        (Unary::ExtendI8, _) => (a as i8).into(),
        (Unary::ExtendI16, _) => (a as i16).into(),
        (Unary::ReverseBytes, _) => a.swap_bytes() >> padding,
        (Unary::LeadingZeros, _) => (unsigned(from, a).leading_zeros() - padding).into(),
        (Unary::TrailingZeros, _) => a.trailing_zeros().min(width(from)).into(),
        (Unary::BitCount, _) => unsigned(from, a).count_ones().into(),
        _ => return None,
    })
}

/// The bits of `op` on constants, of which the first has type `ty`; the caller truncates them.
pub(super) fn evaluate_binary(op: Binary, ty: Type, a: i64, b: i64) -> Option<i64> {
    if ty.is_float() {
        // A double is wide enough that rounding its result to a float rounds as float arithmetic would.
        let (a, b) = (float_value(ty, a), float_value(ty, b));
        return match op {
            Binary::Add => float_bits(ty, a + b),
            Binary::Sub => float_bits(ty, a - b),
            Binary::Mul => float_bits(ty, a * b),
            Binary::Div => float_bits(ty, a / b),
            Binary::Rem => float_bits(ty, a % b),
            Binary::CompareLess => Some(a.partial_cmp(&b).map_or(-1, |ordering| ordering as i64)),
            Binary::CompareGreater => Some(a.partial_cmp(&b).map_or(1, |ordering| ordering as i64)),
            _ => None,
        };
    }
    if op.is_division() && b == 0 {
        return None;
    }
    let (count, bits) = (b as u32 % width(ty), unsigned(ty, a));
    Some(match op {
        Binary::Add => a.wrapping_add(b),
        Binary::Sub => a.wrapping_sub(b),
        Binary::Mul => a.wrapping_mul(b),
        Binary::Div => a.wrapping_div(b),
        Binary::Rem => a.wrapping_rem(b),
        Binary::UnsignedDiv => (bits / unsigned(ty, b)) as i64,
        Binary::UnsignedRem => (bits % unsigned(ty, b)) as i64,
        Binary::MulHigh => ((i128::from(a) * i128::from(b)) >> 64) as i64,
        Binary::UnsignedMulHigh => ((u128::from(bits) * u128::from(b as u64)) >> 64) as i64,
        Binary::And => a & b,
        Binary::Or => a | b,
        Binary::Xor => a ^ b,
        Binary::Shl => a << count,
        Binary::Shr => a >> count,
        Binary::Ushr => (bits >> count) as i64,
        Binary::RotateLeft if ty == Type::I32 => (a as u32).rotate_left(count).into(),
        Binary::RotateLeft => a.rotate_left(count),
        Binary::Min => a.min(b),
        Binary::Max => a.max(b),
        Binary::CompareLess | Binary::CompareGreater => a.cmp(&b) as i64,
    })
}

impl Simplifier<'_> {
    /// The bits of a number that can have only one value here.
    pub fn known_bits(&self, value: Value) -> Option<i64> {
        match self.graph[value].ty.is_integer() {
            true => self.range(value).as_point(),
            false => self.graph.as_constant(value),
        }
    }

    pub(super) fn fold_unary(&mut self, op: Unary, ty: Type, a: Value) -> Option<Value> {
        let from = self.graph[a].ty;
        if let Some(bits) = self.known_bits(a).and_then(|bits| evaluate_unary(op, from, ty, bits)) {
            return Some(self.graph.constant(ty, bits));
        }
        let inner = match self.graph[a].op {
            Op::Unary(inner) => Some((inner, self.graph[a].args[0])).filter(|&(_, x)| self.graph[x].ty == ty),
            _ => None,
        };
        let is_within = |range| from.is_integer() && self.range(a).is_within(range);
        match (op, inner) {
            (Unary::Convert, _) if from == ty => Some(a),
            (Unary::Neg | Unary::Bitcast | Unary::ReverseBytes, Some((inner, x))) if inner == op => Some(x),
            (Unary::Convert, Some((Unary::Convert | Unary::ZeroExtend, x))) if (from, ty) == (Type::I64, Type::I32) => {
                Some(x)
            }
            (Unary::Convert, Some((Unary::Convert, x))) if (from, ty) == (Type::I32, Type::I64) => {
                self.range(x).is_within(Range::full(Type::I32)).then_some(x)
            }
            (Unary::Abs, _) if is_within(Range::new(0, i64::MAX)) => Some(a),
            (Unary::ExtendI8, _) if is_within(Range::stored(MemType::I8)) => Some(a),
            (Unary::ExtendI16, _) if is_within(Range::stored(MemType::I16)) => Some(a),
            _ => None,
        }
    }

    pub(super) fn fold_binary(&mut self, op: Binary, ty: Type, a: Value, b: Value) -> Option<Value> {
        let (operands, left, right) = (self.graph[a].ty, self.known_bits(a), self.known_bits(b));
        if let Some(bits) = left.zip(right).and_then(|(a, b)| evaluate_binary(op, operands, a, b)) {
            return Some(self.graph.constant(ty, bits));
        }
        if operands.is_float() {
            return self.fold_float(op, a, float_value(operands, right?));
        }
        if let Some(bits) = right {
            let folded = self.fold_with_constant(op, a, bits);
            let is_literal = self.graph.as_constant(b).is_some();
            return folded.or_else(|| (!is_literal && ty == operands).then(|| self.binary_const(op, a, bits)));
        }
        if op.is_commutative() && (left.is_some() || a > b) {
            return Some(self.binary(op, b, a));
        }
        match op {
            Binary::Sub | Binary::Xor | Binary::CompareLess if a == b => Some(self.graph.constant(ty, 0)),
            Binary::And | Binary::Or if a == b => Some(a),
            Binary::Sub if left == Some(0) => Some(self.unary(Unary::Neg, ty, b)),
            Binary::Sub => match self.as_binary(a, Binary::Add)? {
                (x, y) if x == b => Some(y),
                (x, y) => (y == b).then_some(x),
            },
            Binary::Add => [(a, b), (b, a)]
                .into_iter()
                .find_map(|(a, b)| self.fold_sum(a, b).or_else(|| self.fold_running_hash(a, b))),
            Binary::Or => self.fold_rotation(a, b).or_else(|| self.fold_rotation(b, a)),
            Binary::Min | Binary::Max => self.fold_extremum(op, a, b),
            _ if op.takes_count() => {
                let (count, mask) = self.as_binary_const(b, Binary::And)?;
                let used = i64::from(width(ty) - 1);
                (mask & used == used).then(|| self.binary(op, a, count))
            }
            _ => None,
        }
    }

    fn fold_float(&mut self, op: Binary, a: Value, constant: f64) -> Option<Value> {
        let ty = self.graph[a].ty;
        let is_power_of_two = constant.to_bits() << 12 == 0 && (1e-30..1e30).contains(&constant.abs());
        match op {
            Binary::Div if is_power_of_two => Some(self.binary_const(Binary::Mul, a, float_bits(ty, 1.0 / constant)?)),
            Binary::Mul if constant == 2.0 => Some(self.binary(Binary::Add, a, a)),
            _ => None,
        }
    }

    fn fold_sum(&mut self, a: Value, b: Value) -> Option<Value> {
        if let Some((x, y)) = self.as_binary(a, Binary::Sub) {
            return (y == b).then_some(x);
        }
        // With the constant outermost, the copies of an unrolled body share one sum.
        let is_local = self.stage == Stage::Late && Some(self.graph[a].block) == self.block;
        let (x, constant) = self.as_binary_const(a, Binary::Add).filter(|_| is_local)?;
        let sum = self.numbered(Op::Binary(Binary::Add), self.graph[a].ty, &[x.min(b), x.max(b)])?;
        Some(self.binary_const(Binary::Add, sum, constant))
    }

    /// `31 * hash + next` as `(hash << 5) + (next - hash)`, which the next step waits half as long for.
    fn fold_running_hash(&mut self, product: Value, next: Value) -> Option<Value> {
        /// Smaller factors take a single `lea`, or are those of indexes.
        const LEAST_FACTOR: i64 = 15;
        let (hash, factor) = self.as_binary_const(product, Binary::Mul).filter(|_| self.stage == Stage::Late)?;
        let is_running = matches!(self.graph[hash].op, Op::Param | Op::Binary(Binary::Add));
        let factor = Some(factor).filter(|&factor| is_running && factor >= LEAST_FACTOR)? as u64;
        let near = [(factor + 1, Binary::Sub), (factor - 1, Binary::Add)];
        let (power, correction) = near.into_iter().find(|(power, _)| power.is_power_of_two())?;
        let shifted = self.binary_const(Binary::Shl, hash, power.ilog2().into());
        let corrected = self.binary(correction, next, hash);
        Some(self.binary(Binary::Add, shifted, corrected))
    }

    fn fold_extremum(&mut self, op: Binary, a: Value, b: Value) -> Option<Value> {
        let (lesser, greater) = [(a, b), (b, a)]
            .into_iter()
            .find(|&(lesser, greater)| self.test(Cond::Le, lesser, greater) == super::Test::Known(true))?;
        Some(if op == Binary::Min { lesser } else { greater })
    }

    /// `x << n | x >>> -n`
    fn fold_rotation(&mut self, left: Value, right: Value) -> Option<Value> {
        let (x, count) = self.as_binary_const(left, Binary::Shl)?;
        let rest = i64::from(width(self.graph[x].ty)) - count;
        (self.as_binary_const(right, Binary::Ushr)? == (x, rest))
            .then(|| self.binary_const(Binary::RotateLeft, x, count))
    }

    fn fold_with_constant(&mut self, op: Binary, a: Value, bits: i64) -> Option<Value> {
        let (ty, range) = (self.graph[a].ty, self.range(a));
        let count = i64::from(bits as u32 % width(ty));
        match (op, bits) {
            (Binary::Add | Binary::Sub | Binary::Or | Binary::Xor, 0) | (Binary::Mul | Binary::Div, 1) => Some(a),
            (Binary::And, -1) => Some(a),
            (Binary::And | Binary::Mul, 0) | (Binary::Rem, 1 | -1) => Some(self.graph.constant(ty, 0)),
            (Binary::Mul | Binary::Div, -1) => Some(self.unary(Unary::Neg, ty, a)),
            (Binary::Sub, _) => Some(self.binary_const(Binary::Add, a, bits.wrapping_neg())),
            (Binary::Mul, 2..) if bits.count_ones() == 1 => {
                Some(self.binary_const(Binary::Shl, a, bits.trailing_zeros().into()))
            }
            (Binary::And, _) if range.is_non_negative() && covering_mask(range.high) & !bits == 0 => Some(a),
            (Binary::And, _) if range.is_non_negative() && covering_mask(range.high) & bits == 0 => {
                Some(self.graph.constant(ty, 0))
            }
            (Binary::And, 0xffff_ffff) => {
                let narrow =
                    self.operand_of(a, Op::Unary(Unary::Convert)).filter(|&x| self.graph[x].ty == Type::I32)?;
                Some(self.unary(Unary::ZeroExtend, ty, narrow))
            }
            (Binary::Add | Binary::Mul | Binary::And | Binary::Or | Binary::Xor, _) => {
                let (x, inner) = self.as_binary_const(a, op)?;
                Some(self.binary_const(op, x, evaluate_binary(op, ty, inner, bits)?))
            }
            _ if op.takes_count() && count == 0 => Some(a),
            _ if op.takes_count() && count != bits => Some(self.binary_const(op, a, count)),
            _ if op.is_shift() => {
                let operands = [a, self.graph.int(count as i32)];
                if let Some(bits) = self.range_of(Op::Binary(op), ty, &operands).as_point() {
                    return Some(self.graph.constant(ty, bits));
                }
                let (x, inner) = self.as_binary_const(a, op)?;
                (inner + count < width(ty).into()).then(|| self.binary_const(op, x, inner + count))
            }
            (Binary::Min | Binary::Max, _) => {
                let constant = self.graph.constant(ty, bits);
                self.fold_extremum(op, a, constant)
            }
            (Binary::Div | Binary::Rem, _) if bits != 0 => self.fold_division(op, a, bits),
            _ => None,
        }
    }
}
