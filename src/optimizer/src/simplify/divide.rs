//! Division by a constant, as shifts or as a multiplication by its reciprocal (Granlund and Montgomery).

use super::ranges::width;
use super::{Simplifier, Stage};
use crate::ir::{Binary, Op, Type, Value};

/// The multiplier `m` and the shift `s` for which `n * m >> (width + s)` rounds `n / divisor` down, for every signed
/// `n` of that width. The divisor is greater than 2 and no power of two, and `m` is below `2^width`.
fn reciprocal(divisor: u64, width: u32) -> (u64, u32) {
    let divisor = u128::from(divisor);
    (0..width)
        .map(|shift| (1u128 << (width + shift), shift))
        .map(|(scale, shift)| (scale / divisor + 1, scale, shift))
        .find(|&(multiplier, scale, shift)| multiplier * divisor - scale <= 2 << shift)
        .map(|(multiplier, _, shift)| (multiplier as u64, shift))
        .expect("a shift of one less than the divisor's bit length is always enough")
}

impl Simplifier<'_> {
    /// `op` is `Div` or `Rem`, and `divisor` is not -1, 0 or 1.
    pub(super) fn fold_division(&mut self, op: Binary, a: Value, divisor: i64) -> Option<Value> {
        let (ty, range, magnitude) = (self.graph[a].ty, self.range(a), divisor.unsigned_abs());
        if range.low.unsigned_abs().max(range.high.unsigned_abs()) < magnitude {
            return Some(if op == Binary::Rem { a } else { self.graph.constant(ty, 0) });
        }
        if range.is_non_negative() && divisor > 0 && magnitude.is_power_of_two() {
            return Some(match op {
                Binary::Rem => self.binary_const(Binary::And, a, divisor - 1),
                _ => self.binary_const(Binary::Shr, a, divisor.trailing_zeros().into()),
            });
        }
        if self.stage == Stage::Early || divisor == crate::ir::Range::full(ty).low {
            return None;
        }
        let operands = [a, self.graph.constant(ty, divisor)];
        let expected = self.range_of(Op::Binary(op), ty, &operands);
        let quotient = self.quotient(a, magnitude);
        let result = match op {
            Binary::Rem => {
                let multiple = self.binary_const(Binary::Mul, quotient, magnitude as i64);
                self.binary(Binary::Sub, a, multiple)
            }
            _ => self.binary_const(Binary::Mul, quotient, divisor.signum()),
        };
        self.assume_range(result, expected);
        Some(result)
    }

    fn quotient(&mut self, a: Value, divisor: u64) -> Value {
        let ty = self.graph[a].ty;
        let width = width(ty);
        let sign = self.binary_const(Binary::Shr, a, (width - 1).into());
        if divisor.is_power_of_two() {
            let bias = self.binary_const(Binary::Ushr, sign, (width - divisor.trailing_zeros()).into());
            let biased = self.binary(Binary::Add, a, bias);
            return self.binary_const(Binary::Shr, biased, divisor.trailing_zeros().into());
        }
        let (multiplier, shift) = reciprocal(divisor, width);
        let floor = if ty == Type::I32 {
            let wide = self.convert(Type::I64, a);
            let product = self.binary_const(Binary::Mul, wide, multiplier as i64);
            let floor = self.binary_const(Binary::Shr, product, (width + shift).into());
            self.convert(ty, floor)
        } else {
            let mut high = self.binary_const(Binary::MulHigh, a, multiplier as i64);
            if (multiplier as i64) < 0 {
                // The signed multiplication took the multiplier to be 2^64 less than it is.
                high = self.binary(Binary::Add, high, a);
            }
            self.binary_const(Binary::Shr, high, shift.into())
        };
        self.binary(Binary::Sub, floor, sign)
    }
}
