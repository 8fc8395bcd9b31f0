//! Arithmetic on integers and floats.

use cortado_runtime::code::remainder;
use cortado_x64::{RAX, RCX, RDX};

use super::{Draft, Lowerer};
use crate::backend::lir::{Address, Base, Kind, Need, Output};
use crate::backend::registers::{Register, RegisterSet};
use crate::ir::{Binary, Op, Type, Unary, Value};

/// Defines a C function on the spot, and gives its address.
macro_rules! function {
    (|$($parameter:ident: $ty:ty),*| -> $result:ty { $body:expr }) => {{
        extern "C" fn function($($parameter: $ty),*) -> $result {
            $body
        }
        function as *const () as usize
    }};
}

/// The function that stands in for an operation which only newer processors have.
fn fallback(op: Op, operand: Type) -> Option<usize> {
    Some(match (op, operand) {
        (Op::Unary(Unary::Floor), Type::F64) => function!(|x: f64| -> f64 { x.floor() }),
        (Op::Unary(Unary::Ceil), Type::F64) => function!(|x: f64| -> f64 { x.ceil() }),
        (Op::Unary(Unary::Rint), Type::F64) => function!(|x: f64| -> f64 { x.round_ties_even() }),
        (Op::Unary(Unary::Floor), _) => function!(|x: f32| -> f32 { x.floor() }),
        (Op::Unary(Unary::Ceil), _) => function!(|x: f32| -> f32 { x.ceil() }),
        (Op::Unary(Unary::Rint), _) => function!(|x: f32| -> f32 { x.round_ties_even() }),
        (Op::Unary(Unary::LeadingZeros), Type::I64) => function!(|x: u64| -> u32 { x.leading_zeros() }),
        (Op::Unary(Unary::TrailingZeros), Type::I64) => function!(|x: u64| -> u32 { x.trailing_zeros() }),
        (Op::Unary(Unary::BitCount), Type::I64) => function!(|x: u64| -> u32 { x.count_ones() }),
        (Op::Unary(Unary::LeadingZeros), _) => function!(|x: u32| -> u32 { x.leading_zeros() }),
        (Op::Unary(Unary::TrailingZeros), _) => function!(|x: u32| -> u32 { x.trailing_zeros() }),
        (Op::Unary(Unary::BitCount), _) => function!(|x: u32| -> u32 { x.count_ones() }),
        (Op::Fma, Type::F64) => function!(|a: f64, b: f64, c: f64| -> f64 { a.mul_add(b, c) }),
        (Op::Fma, _) => function!(|a: f32, b: f32, c: f32| -> f32 { a.mul_add(b, c) }),
        _ => return None,
    })
}

impl Lowerer<'_> {
    /// Lowers `value` to a call if this processor lacks its instruction.
    fn falls_back(&mut self, value: Value) -> bool {
        let node = &self.graph[value];
        let function = fallback(node.op, self.graph[node.args[0]].ty).filter(|_| !self.options.avx2);
        function.map(|function| self.leaf_call(value, function)).is_some()
    }

    pub(super) fn unary(&mut self, value: Value, op: Unary) {
        if self.falls_back(value) {
            return;
        }
        let node = &self.graph[value];
        let output = match op {
            Unary::Abs if node.ty.is_integer() => Output::Apart,
            Unary::Neg | Unary::ReverseBytes if node.ty.is_integer() => Output::OverFirst,
            _ => Output::Anywhere,
        };
        let mut draft = Draft::new(Kind::Unary(op), []);
        if matches!(op, Unary::Convert | Unary::ZeroExtend) && self.graph[node.args[0]].ty == Type::I32 {
            self.add_source(&mut draft, node.args[0], Need::RegisterOrMemory);
        } else {
            draft.operands.push(self.register(node.args[0]));
        }
        self.define(value, output, draft);
    }

    pub(super) fn fma(&mut self, value: Value) {
        if !self.falls_back(value) {
            let args = &self.graph[value].args;
            let draft = self.draft(Kind::Fma, &[args[2], args[0], args[1]], Need::Register);
            self.define(value, Output::OverFirst, draft);
        }
    }

    pub(super) fn binary(&mut self, value: Value, op: Binary) {
        let node = &self.graph[value];
        let (mut left, mut right) = (node.args[0], node.args[1]);
        let is_better_right = self.is_absorbable(left) || self.graph[left].op.floats();
        if op.is_commutative() && is_better_right && self.small_constant(right).is_none() {
            (left, right) = (right, left);
        }
        if self.graph[left].ty.is_float() {
            return self.float_binary(value, op, left, right);
        }
        if op == Binary::And && self.load_without_sign(value, left, right) {
            return;
        }
        if op == Binary::Add && self.address_arithmetic(value) || self.update_in_place(value, op, left, right) {
            return;
        }
        let kind = Kind::Binary(op);
        match op {
            Binary::MulHigh | Binary::UnsignedMulHigh | Binary::Rem | Binary::UnsignedRem => self.wide(value, op, RDX),
            Binary::Div | Binary::UnsignedDiv => self.wide(value, op, RAX),
            Binary::Shl | Binary::Shr | Binary::Ushr | Binary::RotateLeft => self.shift(value, op),
            Binary::Min | Binary::Max => {
                let draft = self.draft(kind, &[left, right], Need::Register);
                self.define(value, Output::OverEither, draft);
            }
            Binary::CompareLess | Binary::CompareGreater => {
                let draft = self.draft(kind, &[left, right], Need::Register);
                self.define(value, Output::Anywhere, draft.with_temps(1));
            }
            Binary::Add | Binary::Sub | Binary::Mul | Binary::And | Binary::Or | Binary::Xor => {
                let mut draft = Draft::new(kind, [self.register(left)]);
                self.add_source_or_immediate(&mut draft, right);
                let output = match op {
                    _ if draft.address.is_some() => Output::OverFirst,
                    Binary::Mul | Binary::Sub if self.small_constant(right).is_some() => Output::Anywhere,
                    Binary::Sub => Output::OverFirst,
                    Binary::Add => Output::Anywhere,
                    _ => Output::OverEither,
                };
                self.flow(left, value);
                self.define(value, output, draft);
            }
        }
    }

    /// Notes that `to` is best computed in the register of `from`.
    fn flow(&mut self, from: Value, to: Value) {
        let (from, to) = (self.vreg(from), self.vreg(to));
        self.function.vregs[from].flows_into.get_or_insert(to);
    }

    fn float_binary(&mut self, value: Value, op: Binary, left: Value, right: Value) {
        match op {
            Binary::Rem if self.graph[value].ty == Type::F64 => {
                self.leaf_call(value, function!(|a: f64, b: f64| -> f64 { remainder::of_doubles(a, b) }))
            }
            Binary::Rem => self.leaf_call(value, function!(|a: f32, b: f32| -> f32 { remainder::of_floats(a, b) })),
            Binary::Add | Binary::Sub | Binary::Mul | Binary::Div => {
                let mut draft = Draft::new(Kind::Binary(op), [self.register(left)]);
                self.add_source(&mut draft, right, Need::RegisterOrMemory);
                self.flow(left, value);
                self.define(value, Output::Anywhere, draft);
            }
            _ => {
                let draft = self.draft(Kind::Binary(op), &[left, right], Need::Register);
                self.define(value, Output::Apart, draft);
            }
        }
    }

    /// An operation on `rdx:rax`, with its result in one of the two.
    fn wide(&mut self, value: Value, op: Binary, result: cortado_x64::Reg) {
        // A division may rely on the null check before it, for instance to rule out a divisor of zero.
        self.settle();
        let args = &self.graph[value].args;
        let draft = Draft::new(Kind::Binary(op), [self.operand(args[0], Need::Anywhere), self.register(args[1])]);
        self.define(value, Output::Fixed(Register::general(result)), draft.clobbering(RegisterSet::of(&[RAX, RDX])));
    }

    fn shift(&mut self, value: Value, op: Binary) {
        let args = &self.graph[value].args;
        let mut draft = Draft::new(Kind::Binary(op), [self.register(args[0])]);
        let output = if self.small_constant(args[1]).is_some() {
            draft.operands.push(self.operand(args[1], Need::Constant));
            Output::OverFirst
        } else if self.options.avx2 && op != Binary::RotateLeft {
            draft.operands.push(self.register(args[1]));
            Output::Anywhere
        } else {
            draft.operands.push(self.operand(args[1], Need::Anywhere));
            draft.clobbers = RegisterSet::of(&[RCX]);
            Output::OverFirst
        };
        self.define(value, output, draft);
    }

    /// Lowers a sum that has taken in a shift or another sum, if `value` is one.
    fn address_arithmetic(&mut self, value: Value) -> bool {
        let args = &self.graph[value].args;
        let Some(position) = args.iter().position(|&operand| self.usage.is_folded(operand)) else { return false };
        let (inner, other) = (&self.graph[args[position]], args[1 - position]);
        let offset = self.small_constant(other);
        let (base, index, shift) = match inner.op {
            Op::Binary(Binary::Shl) => {
                (offset.is_none().then_some(other), inner.args[0], self.small_constant(inner.args[1]).unwrap_or(0))
            }
            _ => (Some(inner.args[0]), inner.args[1], 0),
        };
        let mut draft = Draft::new(Kind::Lea, base.into_iter().chain([index]).map(|part| self.register(part)));
        draft.address = Some(Address {
            base: if base.is_some() { Base::Register } else { Base::None },
            first: 0,
            shift: Some(shift as u8),
            offset: offset.unwrap_or(0),
            on_fault: None,
        });
        self.define(value, Output::Anywhere, draft);
        true
    }
}
