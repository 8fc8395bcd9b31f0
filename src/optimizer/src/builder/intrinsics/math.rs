//! Arithmetic that the machine has instructions for, boxing, and index checks.

use cortado_x64::Features;

use super::{Builder, Expand, Rows, Site};
use crate::ir::{Binary, Cond, Op, Reason, Type, Unary, Value};
use crate::vm::{class_id, value_type};

const MATH: &[(&str, Expand)] = &[
    ("sqrt", |b, site| unary(b, site, Unary::Sqrt)),
    ("abs", |b, site| unary(b, site, Unary::Abs)),
    ("floor", |b, site| unary(b, site, Unary::Floor)),
    ("ceil", |b, site| unary(b, site, Unary::Ceil)),
    ("rint", |b, site| unary(b, site, Unary::Rint)),
    ("min", |b, site| binary(b, site, Binary::Min)),
    ("max", |b, site| binary(b, site, Binary::Max)),
    ("multiplyHigh", |b, site| binary(b, site, Binary::MulHigh)),
    ("unsignedMultiplyHigh", |b, site| binary(b, site, Binary::UnsignedMulHigh)),
    ("fma", |b, site| Features::host().avx2.then(|| b.s.emit(Op::Fma, b.ty(site.args[0]), site.args, None))),
    ("addExact", |b, site| exact(b, Binary::Add, Cond::AddFits, site.args)),
    ("subtractExact", |b, site| exact(b, Binary::Sub, Cond::SubFits, site.args)),
    ("multiplyExact(II", |b, site| exact(b, Binary::Mul, Cond::MulFits, site.args)),
    ("multiplyExact(JJ", |b, site| exact(b, Binary::Mul, Cond::MulFits, site.args)),
];

const INTEGER: &[(&str, Expand)] = &[
    ("numberOfLeadingZeros", |b, site| unary(b, site, Unary::LeadingZeros)),
    ("numberOfTrailingZeros", |b, site| unary(b, site, Unary::TrailingZeros)),
    ("bitCount", |b, site| unary(b, site, Unary::BitCount)),
    ("reverseBytes", |b, site| unary(b, site, Unary::ReverseBytes)),
    ("rotateLeft", |b, site| binary(b, site, Binary::RotateLeft)),
    ("rotateRight", rotate_right),
    ("compare", |b, site| Some(b.s.emit(Op::Binary(Binary::CompareLess), Type::I32, site.args, None))),
    ("divideUnsigned", |b, site| divide(b, site, Binary::UnsignedDiv)),
    ("remainderUnsigned", |b, site| divide(b, site, Binary::UnsignedRem)),
    ("valueOf(I", boxed),
    ("valueOf(J", boxed),
];

const FLOATING: &[(&str, Expand)] = &[
    ("floatToRawIntBits", |b, site| unary(b, site, Unary::Bitcast)),
    ("intBitsToFloat", |b, site| unary(b, site, Unary::Bitcast)),
    ("doubleToRawLongBits", |b, site| unary(b, site, Unary::Bitcast)),
    ("longBitsToDouble", |b, site| unary(b, site, Unary::Bitcast)),
    ("valueOf(F", boxed),
    ("valueOf(D", boxed),
];

pub(super) const ROWS: &[Rows] = &[
    ("java/lang/Math", MATH),
    ("java/lang/StrictMath", MATH),
    ("java/lang/Integer", INTEGER),
    ("java/lang/Long", INTEGER),
    ("java/lang/Float", FLOATING),
    ("java/lang/Double", FLOATING),
    ("java/lang/Short", &[("valueOf(S", boxed), ("reverseBytes", |b, site| swap_low_bytes(b, site, Binary::Shr))]),
    ("java/lang/Character", &[("valueOf(C", boxed), ("reverseBytes", |b, site| swap_low_bytes(b, site, Binary::Ushr))]),
    ("jdk/internal/util/Preconditions", &[("checkIndex", check_index)]),
    ("java/lang/String", &[("checkIndex(II)V", |b, site| check_index(b, site).map(|_| Value::NONE))]),
];

fn unary(b: &mut Builder<'_>, site: &Site<'_>, op: Unary) -> Option<Value> {
    Some(b.s.unary(op, value_type(site.method.result_type), site.args[0]))
}

fn binary(b: &mut Builder<'_>, site: &Site<'_>, op: Binary) -> Option<Value> {
    Some(b.s.binary(op, site.args[0], site.args[1]))
}

fn swap_low_bytes(b: &mut Builder<'_>, site: &Site<'_>, extension: Binary) -> Option<Value> {
    let reversed = b.s.unary(Unary::ReverseBytes, Type::I32, site.args[0]);
    Some(b.s.binary_const(extension, reversed, u16::BITS.into()))
}

fn rotate_right(b: &mut Builder<'_>, site: &Site<'_>) -> Option<Value> {
    let count = b.s.unary(Unary::Neg, Type::I32, site.args[1]);
    Some(b.s.binary(Binary::RotateLeft, site.args[0], count))
}

fn exact(b: &mut Builder<'_>, op: Binary, fits: Cond, args: &[Value]) -> Option<Value> {
    b.speculating()?;
    b.guard(fits, args[0], args[1], Reason::Intrinsic);
    Some(b.s.binary(op, args[0], args[1]))
}

fn divide(b: &mut Builder<'_>, site: &Site<'_>, op: Binary) -> Option<Value> {
    b.speculating()?;
    b.guard_against(Cond::Ne, site.args[1], 0);
    binary(b, site, op)
}

fn boxed(b: &mut Builder<'_>, site: &Site<'_>) -> Option<Value> {
    let class = site.method.holder();
    b.vm.learn_box(class)?;
    let state = b.state_before();
    Some(b.s.emit(Op::Box(class_id(class)), Type::Ref, site.args, Some(state)))
}

fn check_index(b: &mut Builder<'_>, site: &Site<'_>) -> Option<Value> {
    let (index, length) = (site.args[0], site.args[1]);
    b.speculating()?;
    b.guard_against(Cond::Ge, length, 0);
    b.guard(Cond::Ult, index, length, Reason::Intrinsic);
    Some(index)
}
