//! Comparisons, and the values that are chosen by them.

use cortado_x64::Cond as Flags;

use super::{Draft, Lowerer};
use crate::backend::lir::{Kind, Need, Output, Test};
use crate::ir::{Binary, Cond, Op, Type, Value};

impl Lowerer<'_> {
    /// Sets the flags for a guard or a branch, which nothing may be deferred past.
    pub(super) fn final_test(&mut self, value: Value, cond: Cond) -> Test {
        self.emit_pending_null_check();
        let (draft, test) = self.comparison(value, cond);
        self.emit_deferred_load();
        self.push(draft);
        test
    }

    pub(super) fn select(&mut self, value: Value, cond: Cond) {
        let node = &self.graph[value];
        let (compare, mut test) = self.comparison(value, cond);
        let (mut if_true, mut if_false) = (node.args[2], node.args[3]);
        let constants = (self.small_constant(if_true), self.small_constant(if_false));
        if constants == (Some(0), Some(1)) || test == Test::OrderedAndEqual && constants != (Some(1), Some(0)) {
            (if_true, if_false, test) = (if_false, if_true, test.negated());
        }
        let (draft, output) = match (self.small_constant(if_true), self.small_constant(if_false)) {
            (Some(1), Some(0)) => (Draft::new(Kind::SetIf(test), []), Output::Anywhere),
            _ => {
                let output = if matches!(test, Test::Is(_)) { Output::OverEither } else { Output::OverFirst };
                (self.draft(Kind::Select(test), &[if_false, if_true], Need::Register), output)
            }
        };
        self.push(compare);
        self.define(value, output, draft);
    }

    pub(super) fn is_subclass(&mut self, value: Value) {
        let draft = self.subclass_test(value);
        self.push(draft);
        self.define(value, Output::Anywhere, Draft::new(Kind::SetIf(Test::Is(Flags::Equal)), []));
    }

    /// The instruction that compares the first two operands of `user`, and how to read its flags.
    fn comparison(&mut self, user: Value, cond: Cond) -> (Draft, Test) {
        let args = &self.graph[user].args;
        let (left, right) = (args[0], args[1]);
        if self.graph[left].ty.is_float() {
            return self.float_comparison(cond, left, right);
        }
        let (flags, arithmetic) = match cond {
            Cond::Eq => (Flags::Equal, None),
            Cond::Ne => (Flags::NotEqual, None),
            Cond::Lt => (Flags::Less, None),
            Cond::Le => (Flags::LessEqual, None),
            Cond::Gt => (Flags::Greater, None),
            Cond::Ge => (Flags::GreaterEqual, None),
            Cond::Ult => (Flags::Below, None),
            Cond::Ule => (Flags::BelowEqual, None),
            Cond::Ugt => (Flags::Above, None),
            Cond::Uge => (Flags::AboveEqual, None),
            Cond::AddOverflows => (Flags::Overflow, Some(Binary::Add)),
            Cond::AddFits => (Flags::NoOverflow, Some(Binary::Add)),
            Cond::SubOverflows => (Flags::Overflow, Some(Binary::Sub)),
            Cond::SubFits => (Flags::NoOverflow, Some(Binary::Sub)),
            Cond::MulOverflows => (Flags::Overflow, Some(Binary::Mul)),
            Cond::MulFits => (Flags::NoOverflow, Some(Binary::Mul)),
        };
        if let Some(op) = arithmetic {
            let operands = [self.register(left), self.immediate_or(right, Need::RegisterOrMemory)];
            return (Draft::new(Kind::TryArithmetic(op), operands).with_temps(1), Test::Is(flags));
        }
        if !self.usage.is_folded(left) {
            return self.integer_comparison(flags, left, right);
        }
        let folded = &self.graph[left];
        if folded.op == Op::IsSubclass {
            let against_true = self.small_constant(right) == Some(1);
            return (self.subclass_test(left), Test::Is(if against_true { flags } else { flags.negated() }));
        }
        let operands = [self.register(folded.args[0]), self.immediate_or(folded.args[1], Need::Register)];
        (Draft::new(Kind::TestBits, operands), Test::Is(flags))
    }

    fn integer_comparison(&mut self, mut flags: Flags, mut left: Value, mut right: Value) -> (Draft, Test) {
        let is_better_right = self.is_absorbable(left) || self.graph[left].op.floats();
        if is_better_right && self.small_constant(right).is_none() {
            (left, right, flags) = (right, left, flags.swapped());
        }
        if let Some(draft) = self.narrow_comparison(flags, left, right) {
            return (draft, Test::Is(flags));
        }
        let mut draft = Draft::new(Kind::Compare, []);
        if self.small_constant(right).is_none() {
            draft.operands.push(self.register(left));
            self.add_source(&mut draft, right, Need::RegisterOrMemory);
        } else if self.is_absorbable(left) {
            draft.operands.push(self.operand(right, Need::Constant));
            self.add_source(&mut draft, left, Need::RegisterOrMemory);
        } else {
            draft.operands.extend([self.operand(left, Need::RegisterOrMemory), self.operand(right, Need::Constant)]);
        }
        (draft, Test::Is(flags))
    }

    /// NaN reads as both below and equal, so every ordering is tested as "above" or its negation.
    fn float_comparison(&mut self, cond: Cond, left: Value, right: Value) -> (Draft, Test) {
        let (test, left, right) = match cond {
            Cond::Eq => (Test::OrderedAndEqual, left, right),
            Cond::Ne => (Test::UnorderedOrUnequal, left, right),
            Cond::Gt => (Test::Is(Flags::Above), left, right),
            Cond::Ge => (Test::Is(Flags::AboveEqual), left, right),
            Cond::Lt => (Test::Is(Flags::Above), right, left),
            Cond::Le => (Test::Is(Flags::AboveEqual), right, left),
            Cond::Ult => (Test::Is(Flags::Below), left, right),
            Cond::Ule => (Test::Is(Flags::BelowEqual), left, right),
            Cond::Ugt => (Test::Is(Flags::Below), right, left),
            Cond::Uge => (Test::Is(Flags::BelowEqual), right, left),
            other => unreachable!("{other} does not apply to floats"),
        };
        debug_assert!(matches!(self.graph[left].ty, Type::F32 | Type::F64));
        let mut draft = Draft::new(Kind::Compare, [self.register(left)]);
        self.add_source(&mut draft, right, Need::RegisterOrMemory);
        (draft, test)
    }
}
