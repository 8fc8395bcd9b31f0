//! Arithmetic on `float` and `double`, in SSE2.

use cortado_classfile::BasicType::{self, Double, Int};
use cortado_runtime::code::remainder;
use cortado_x64::Size::*;
use cortado_x64::*;

use crate::masm::size_of_value;
use crate::tier::Tier;

/// The one of a single-precision and a double-precision thing that fits.
fn pick<T: Copy>(held: BasicType, both: [T; 2]) -> T {
    both[usize::from(held == Double)]
}

const COMPARE: [VecOp; 2] = [VecOp::Ucomiss, VecOp::Ucomisd];

pub fn binary(t: &mut impl Tier, ops: [VecOp; 2], held: BasicType) {
    let right = t.pop_float(held);
    let left = t.pop_float(held);
    t.masm().sse(pick(held, ops), left, right);
    t.push_float(held, left);
}

pub fn remainder(t: &mut impl Tier, held: BasicType) {
    t.pop_to(held, RSI);
    t.pop_to(held, RDI);
    t.flush();
    t.masm().call_leaf(pick(held, [remainder::of_float_bits as *const (), remainder::of_double_bits as *const ()]));
    t.push(held, RAX);
}

pub fn negate(t: &mut impl Tier, held: BasicType) {
    let (value, size) = (t.pop(held), size_of_value(held));
    t.masm().bit_test_imm(BitTest::Btc, size, value, size.bytes() * 8 - 1);
    t.push(held, value);
}

pub fn from_integer(t: &mut impl Tier, from: BasicType, to: BasicType) {
    let (value, result) = (t.pop_shared(from), t.float_temp());
    let m = t.masm();
    m.sse(VecOp::Xorps, result, result);
    m.sse_from_int(pick(to, [VecOp::Cvtsi2ss, VecOp::Cvtsi2sd]), size_of_value(from), result, value);
    t.push_float(to, result);
}

pub fn to_integer(t: &mut impl Tier, from: BasicType, to: BasicType) {
    let (value, result, size) = (t.pop_float(from), t.temp(), size_of_value(to));
    let m = t.masm();
    m.sse_to_int(pick(from, [VecOp::Cvttss2si, VecOp::Cvttsd2si]), size, result, value);
    // The processor answers the least integer to all that does not fit, and only that overflows here.
    m.cmp_imm(size, result, 1);
    m.detour(Cond::Overflow, move |m| {
        m.mov_from_xmm(size_of_value(from), R11, value);
        m.test(size_of_value(from), R11, R11);
        m.unless(Cond::Sign, |m| m.unary(Unary::Not, size, result));
        m.sse(pick(from, COMPARE), value, value);
        m.unless(Cond::NoParity, |m| m.zero(result));
    });
    t.push(to, result);
}

/// `f2d` and `d2f`.
pub fn resize(t: &mut impl Tier, from: BasicType, to: BasicType) {
    let value = t.pop_float(from);
    t.masm().sse(pick(from, [VecOp::Cvtss2sd, VecOp::Cvtsd2ss]), value, value);
    t.push_float(to, value);
}

/// A comparison with NaN sets the flags as for "below", so the form that wants "greater" compares the other way round.
pub fn compare(t: &mut impl Tier, held: BasicType, nan_is_greater: bool) {
    let right = t.pop_float(held);
    let left = t.pop_float(held);
    let (first, second) = if nan_is_greater { (right, left) } else { (left, right) };
    t.masm().sse(pick(held, COMPARE), first, second);
    if let Some(cond) = t.fuse_branch(|cond| !matches!(cond, Cond::Equal | Cond::NotEqual)) {
        let unsigned = match cond {
            Cond::Less => Cond::Below,
            Cond::LessEqual => Cond::BelowEqual,
            Cond::Greater => Cond::Above,
            _ => Cond::AboveEqual,
        };
        return t.branch(if nan_is_greater { unsigned.swapped() } else { unsigned });
    }
    let result = t.temp();
    let m = t.masm();
    m.mov_imm(result, 0);
    m.setcc(Cond::Above, result);
    m.alu_imm(Alu::Sbb, S32, result, 0);
    if nan_is_greater {
        m.unary(Unary::Neg, S32, result);
    }
    t.push(Int, result);
}
