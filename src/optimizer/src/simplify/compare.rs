//! Deciding conditions, and learning from those that were tested.

use std::ops::{BitAnd, BitOr};

use super::Simplifier;
use super::arithmetic::float_value;
use super::facts::Fact;
use crate::ir::{Binary, ClassId, Cond, ObjectStamp, Op, Range, Type, Unary, Value};

/// A condition after simplification.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Test {
    Known(bool),
    Open(Cond, Value, Value),
}

/// A set of the five ways in which two integers can compare: equal, or less or greater with and without sign.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Outcomes(u8);

impl Outcomes {
    pub const ALL: Outcomes = Outcomes(0b11111);
    const NONE: Outcomes = Outcomes(0);
    const EQUAL: Outcomes = Outcomes(0b00100);
    const LESS: Outcomes = Outcomes(0b00011);
    const GREATER: Outcomes = Outcomes(0b11000);
    const BELOW: Outcomes = Outcomes(0b01001);
    const ABOVE: Outcomes = Outcomes(0b10010);
    /// Those of two integers with the same sign.
    const SAME_SIGN: Outcomes = Outcomes(0b10101);

    /// Those for which `cond` holds, unless it is a test for overflow.
    fn of(cond: Cond) -> Option<Outcomes> {
        Some(match cond {
            Cond::Eq => Self::EQUAL,
            Cond::Ne => Self::LESS | Self::GREATER,
            Cond::Lt => Self::LESS,
            Cond::Le => Self::LESS | Self::EQUAL,
            Cond::Gt => Self::GREATER,
            Cond::Ge => Self::GREATER | Self::EQUAL,
            Cond::Ult => Self::BELOW,
            Cond::Ule => Self::BELOW | Self::EQUAL,
            Cond::Ugt => Self::ABOVE,
            Cond::Uge => Self::ABOVE | Self::EQUAL,
            _ => return None,
        })
    }

    fn between(a: Range, b: Range) -> Outcomes {
        let when = |possible: bool, outcomes| if possible { outcomes } else { Self::NONE };
        let signed = when(a.low < b.high, Self::LESS)
            | when(a.high > b.low, Self::GREATER)
            | when(a.low <= b.high && a.high >= b.low, Self::EQUAL);
        let unsigned = when(a.low < 0 && b.high >= 0, Self::LESS & Self::ABOVE)
            | when(a.high >= 0 && b.low < 0, Self::GREATER & Self::BELOW)
            | when(a.high >= 0 && b.high >= 0 || a.low < 0 && b.low < 0, Self::SAME_SIGN);
        signed & unsigned
    }

    /// The same outcomes with the operands exchanged.
    pub fn swapped(self) -> Outcomes {
        Outcomes(self.0.reverse_bits() >> 3)
    }

    fn implies(self, other: Outcomes) -> bool {
        self & other == self
    }
}

impl BitAnd for Outcomes {
    type Output = Outcomes;

    fn bitand(self, other: Outcomes) -> Outcomes {
        Outcomes(self.0 & other.0)
    }
}

impl BitOr for Outcomes {
    type Output = Outcomes;

    fn bitor(self, other: Outcomes) -> Outcomes {
        Outcomes(self.0 | other.0)
    }
}

/// Whether `cond` holds of two integers that compare as `ordering` with and without sign.
fn holds_for(cond: Cond, a: i64, b: i64) -> Option<bool> {
    Some(Outcomes::between(Range::point(a), Range::point(b)).implies(Outcomes::of(cond)?))
}

fn float_holds(cond: Cond, a: f64, b: f64) -> Option<bool> {
    match a.partial_cmp(&b) {
        Some(ordering) => holds_for(cond, ordering as i64 + 1, 1),
        None => Some(matches!(cond, Cond::Ne | Cond::Ult | Cond::Ule | Cond::Ugt | Cond::Uge)),
    }
}

impl Simplifier<'_> {
    /// Decides `a cond b` here, or finds its simplest form.
    pub fn test(&mut self, cond: Cond, a: Value, b: Value) -> Test {
        if self.graph[a].op.floats()
            && !self.graph[b].op.floats()
            && let Some(swapped) = cond.swap()
        {
            return self.test(swapped, b, a);
        }
        let ty = self.graph[a].ty;
        let known = if ty.is_float() {
            let constant = |value| self.graph.as_constant(value).map(|bits| float_value(ty, bits));
            constant(a).zip(constant(b)).and_then(|(a, b)| float_holds(cond, a, b))
        } else if let Some(wanted) = Outcomes::of(cond) {
            let possible = if ty == Type::Ref { self.reference_outcomes(a, b) } else { self.integer_outcomes(a, b) };
            (possible.implies(wanted) || possible & wanted == Outcomes::NONE).then(|| possible.implies(wanted))
        } else {
            self.overflow_known(cond, a, b)
        };
        known.map(Test::Known).or_else(|| self.look_through(cond, a, b)).unwrap_or(Test::Open(cond, a, b))
    }

    fn overflow_known(&self, cond: Cond, a: Value, b: Value) -> Option<bool> {
        let op = match cond {
            Cond::AddFits | Cond::AddOverflows => Binary::Add,
            Cond::SubFits | Cond::SubOverflows => Binary::Sub,
            _ => Binary::Mul,
        };
        self.exact_range(op, a, b).map(|_| matches!(cond, Cond::AddFits | Cond::SubFits | Cond::MulFits))
    }

    fn reference_outcomes(&self, a: Value, b: Value) -> Outcomes {
        match self.are_same_object(a, b) {
            Some(true) => Outcomes::EQUAL,
            Some(false) => Outcomes::LESS | Outcomes::GREATER,
            None => self.facts.relation(a, b),
        }
    }

    fn integer_outcomes(&self, a: Value, b: Value) -> Outcomes {
        if a == b {
            return Outcomes::EQUAL;
        }
        let possible = Outcomes::between(self.range(a), self.range(b)) & self.facts.relation(a, b);
        if self.graph[b].op.floats() {
            return possible;
        }
        possible & self.derived_outcomes(a, b) & self.derived_outcomes(b, a).swapped()
    }

    /// How `a` compares with `b` because of the way it was computed: the shapes of common array indexes.
    fn derived_outcomes(&self, a: Value, b: Value) -> Outcomes {
        let (Op::Binary(op), &[x, y]) = (self.graph[a].op, &self.graph[a].args[..]) else {
            return Outcomes::ALL;
        };
        let against = |x| if x == b { Outcomes::EQUAL } else { self.facts.relation(x, b) };
        let at_most = Outcomes::LESS | Outcomes::EQUAL;
        let at_least = Outcomes::GREATER | Outcomes::EQUAL;
        // What follows for `a` from being no greater than `x`.
        let capped_by = |x: Value| {
            let is_b_minus = self.as_binary_const(x, Binary::Add).is_some_and(|(base, offset)| {
                base == b && offset < 0 && self.exact_range(Binary::Add, b, self.graph[x].args[1]).is_some()
            });
            match against(x) {
                known if is_b_minus || known.implies(Outcomes::LESS) => Outcomes::LESS,
                known if known.implies(at_most) => at_most,
                _ => Outcomes::ALL,
            }
        };
        let masked_by = |mask| if self.current_range(mask).is_non_negative() { capped_by(mask) } else { Outcomes::ALL };
        match op {
            Binary::Add if self.exact_range(op, x, y).is_some() => match self.range(y) {
                step if step.high < 0 && against(x).implies(at_most) => Outcomes::LESS,
                step if step.low > 0 && against(x).implies(at_least) => Outcomes::GREATER,
                step if step.high <= 1 && against(x).implies(Outcomes::LESS) => at_most,
                _ => Outcomes::ALL,
            },
            Binary::And => masked_by(x) & masked_by(y),
            Binary::Min => capped_by(x) & capped_by(y),
            Binary::Shr | Binary::Ushr => masked_by(x),
            Binary::Rem if y == b && self.range(b).is_non_negative() => Outcomes::LESS,
            _ => Outcomes::ALL,
        }
    }

    /// Tests the operands of an operand, where that is the same.
    fn look_through(&mut self, cond: Cond, a: Value, b: Value) -> Option<Test> {
        let node = &self.graph[a];
        match (node.op, &node.args[..], self.graph.as_constant(b)) {
            (Op::Binary(op @ (Binary::CompareLess | Binary::CompareGreater)), &[x, y], Some(0))
                if matches!(cond, Cond::Eq | Cond::Ne | Cond::Lt | Cond::Le | Cond::Gt | Cond::Ge) =>
            {
                let cond = match (cond, op) {
                    _ if !self.graph[x].ty.is_float() => cond,
                    (Cond::Lt, Binary::CompareLess) => Cond::Ult,
                    (Cond::Le, Binary::CompareLess) => Cond::Ule,
                    (Cond::Gt, Binary::CompareGreater) => Cond::Ugt,
                    (Cond::Ge, Binary::CompareGreater) => Cond::Uge,
                    _ => cond,
                };
                Some(self.test(cond, x, y))
            }
            (Op::Select(inner), &[x, y, if_true, if_false], Some(bits)) if node.ty.is_integer() => {
                let holds = |arm| holds_for(cond, self.graph.as_constant(arm)?, bits);
                Some(match (holds(if_true)?, holds(if_false)?) {
                    (true, false) => self.test(inner, x, y),
                    (false, true) => self.test(inner.negate(self.graph[x].ty), x, y),
                    (both, _) => Test::Known(both),
                })
            }
            (Op::MirrorOf, &[class], None) => {
                let is_mirror = matches!(self.graph[b].op, Op::MirrorOf | Op::Object(_));
                let other = is_mirror.then(|| self.fold_class_of_mirror(b)).flatten()?;
                Some(self.test(cond, class, other))
            }
            (Op::Unary(Unary::Convert), &[x], bits) if node.ty == Type::I64 && self.graph[x].ty == Type::I32 => {
                Outcomes::of(cond)?;
                let y = match bits {
                    Some(bits) => self.graph.int(i32::try_from(bits).ok()?),
                    None => self.operand_of(b, node.op).filter(|&y| self.graph[y].ty == Type::I32)?,
                };
                Some(self.test(cond, x, y))
            }
            (Op::Binary(Binary::And), &[_, mask], Some(bits))
                if mask == b && bits.count_ones() == 1 && matches!(cond, Cond::Eq | Cond::Ne) =>
            {
                let (ty, negated) = (node.ty, cond.negate(node.ty));
                let zero = self.graph.constant(ty, 0);
                Some(self.test(negated, a, zero))
            }
            // Whether it is zero does not depend on the sign, which is what makes such a remainder dear.
            (Op::Binary(Binary::Rem), &[x, divisor], Some(0))
                if node.ty.is_integer() && matches!(cond, Cond::Eq | Cond::Ne) && self.block.is_some() =>
            {
                let divisor = self.graph.as_constant(divisor).filter(|&it| it > 0 && it.count_ones() == 1)?;
                let low_bits = self.binary_const(Binary::And, x, divisor - 1);
                Some(self.test(cond, low_bits, b))
            }
            (Op::IsSubclass, _, Some(1)) if matches!(cond, Cond::Eq | Cond::Ne) => {
                Some(Test::Open(cond.negate(Type::I32), a, self.graph.int(0)))
            }
            _ => None,
        }
    }

    pub(super) fn fold_select(&mut self, cond: Cond, a: Value, b: Value, yes: Value, no: Value) -> Option<Value> {
        match self.test(cond, a, b) {
            _ if yes == no => Some(yes),
            Test::Known(holds) => Some(if holds { yes } else { no }),
            Test::Open(simpler, x, y) if (simpler, x, y) != (cond, a, b) => Some(self.select(simpler, x, y, yes, no)),
            Test::Open(..) if !self.graph[a].ty.is_integer() => None,
            Test::Open(Cond::Lt | Cond::Le, ..) if (yes, no) == (a, b) => Some(self.binary(Binary::Min, a, b)),
            Test::Open(Cond::Gt | Cond::Ge, ..) if (yes, no) == (b, a) => Some(self.binary(Binary::Min, a, b)),
            Test::Open(Cond::Lt | Cond::Le, ..) if (yes, no) == (b, a) => Some(self.binary(Binary::Max, a, b)),
            Test::Open(Cond::Gt | Cond::Ge, ..) if (yes, no) == (a, b) => Some(self.binary(Binary::Max, a, b)),
            Test::Open(..) => {
                let constants = [b, yes, no].map(|value| self.graph.as_constant(value));
                let is_flag = self.graph[a].ty == self.graph[yes].ty && self.range(a).is_within(Range::BOOLEAN);
                match (cond, constants) {
                    (Cond::Ne, [Some(0), Some(1), Some(0)]) | (Cond::Eq, [Some(0), Some(0), Some(1)]) if is_flag => {
                        Some(a)
                    }
                    _ => None,
                }
            }
        }
    }

    /// Records that `a cond b` holds from here on.
    pub fn assume(&mut self, cond: Cond, a: Value, b: Value) {
        let ty = self.graph[a].ty;
        let Some(outcomes) = Outcomes::of(cond).filter(|_| !ty.is_float() && self.block.is_some()) else {
            return;
        };
        if ty == Type::Ref {
            match cond {
                Cond::Ne if self.is_null(b) => return self.assume_object(a, ObjectStamp::NON_NULL),
                Cond::Eq if !self.is_null(b) => self.assume_object(a, self.stamp(b)),
                _ => {}
            }
            return self.facts.record_relation(a, b, outcomes);
        }
        let outcomes = outcomes & Outcomes::between(self.range(a), self.range(b));
        self.narrow(a, outcomes, self.range(b));
        self.narrow(b, outcomes.swapped(), self.range(a));
        let Some(bits) = self.graph.as_constant(b) else {
            return self.facts.record_relation(a, b, outcomes);
        };
        if self.range(a).contains(bits) && cond != Cond::Eq || self.range(a).low < 0 && bits >= 0 {
            self.facts.record_relation(a, b, outcomes);
        }
        let class_test = match (self.graph[a].op, &self.graph[a].args[..], cond) {
            (Op::ClassOf, &[object], Cond::Eq) => Some((object, ObjectStamp::exactly(ClassId(bits as u32)))),
            (Op::IsSubclass, &[class, of], Cond::Ne) if bits == 0 => {
                self.operand_of(class, Op::ClassOf).zip(self.as_class(of).map(ObjectStamp::of))
            }
            _ => None,
        };
        if let Some((object, stamp)) = class_test {
            self.assume_object(object, stamp);
        }
    }

    /// Narrows the range of `value`, given how it compares with something in `other`.
    fn narrow(&mut self, value: Value, outcomes: Outcomes, other: Range) {
        let mut range = self.range(value);
        let strict = i64::from(outcomes & Outcomes::EQUAL == Outcomes::NONE);
        if outcomes & Outcomes::GREATER == Outcomes::NONE {
            range.high = range.high.min(other.high.saturating_sub(strict));
        }
        if outcomes & Outcomes::LESS == Outcomes::NONE {
            range.low = range.low.max(other.low.saturating_add(strict));
        }
        if outcomes & Outcomes::ABOVE == Outcomes::NONE && other.is_non_negative() {
            range = Range::new(range.low.max(0), range.high.min(other.high - strict));
        }
        if let Some(excluded) = other.as_point().filter(|_| range.low < range.high) {
            range.low += strict * i64::from(range.low == excluded);
            range.high -= strict * i64::from(range.high == excluded);
        }
        self.assume_range(value, range);
    }

    /// Records that `value` is within `range` from here on.
    pub fn assume_range(&mut self, value: Value, range: Range) {
        let known = self.range(value);
        let narrowed = known.intersect(range);
        if narrowed != known && self.block.is_some() {
            self.facts.record(value, Fact::Range(narrowed));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_allow_every_outcome_that_their_members_have() {
        let bounds = [i64::MIN, -2, -1, 0, 1, 2, i64::MAX];
        let ranges = || bounds.iter().flat_map(|&low| bounds.map(|high| Range::new(low, high)));
        for (a, b) in ranges().flat_map(|a| ranges().map(move |b| (a, b))) {
            for x in bounds.into_iter().filter(|&x| a.contains(x)) {
                for y in bounds.into_iter().filter(|&y| b.contains(y)) {
                    let outcome = Outcomes::between(Range::point(x), Range::point(y));
                    assert_eq!(outcome.implies(Outcomes::LESS), x < y);
                    assert_eq!(outcome.implies(Outcomes::BELOW), (x as u64) < y as u64);
                    assert!(outcome.implies(Outcomes::between(a, b)));
                    assert!(outcome.swapped().implies(Outcomes::between(b, a)));
                }
            }
        }
    }
}
