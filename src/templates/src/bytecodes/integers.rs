//! Arithmetic on `int` and `long`.

use cortado_classfile::BasicType::{self, Int, Long};
use cortado_x64::Size::*;
use cortado_x64::*;

use crate::masm::{Input, size_of_value};
use crate::stubs::Service;
use crate::tier::Tier;

pub fn binary(t: &mut impl Tier, op: Alu, held: BasicType) {
    let right = t.pop_input(held);
    let left = t.pop(held);
    t.masm().combine(op, size_of_value(held), left, right);
    t.push(held, left);
}

pub fn multiply(t: &mut impl Tier, held: BasicType) {
    let right = t.pop_input(held);
    let (left, size) = (t.pop(held), size_of_value(held));
    match right {
        Input::Reg(right) => t.masm().imul(size, left, right),
        Input::Mem(right) => t.masm().imul(size, left, right),
        Input::Imm(right) => t.masm().imul_imm(size, left, left, right),
    }
    t.push(held, left);
}

pub fn divide(t: &mut impl Tier, held: BasicType, wants_remainder: bool) {
    let (size, result) = (size_of_value(held), if wants_remainder { RDX } else { RAX });
    let is_harmless = t.peek_constant(held).is_some_and(|divisor| divisor != 0 && divisor != -1);
    t.pop_to(held, RCX);
    t.pop_to(held, RAX);
    t.claim(RDX);
    let done = t.masm().label();
    if !is_harmless {
        t.masm().test(size, RCX, RCX);
        t.throw_if(Cond::Equal, Service::ThrowDivision, &[]);
        // The processor traps on the least number over -1, where Java wraps around.
        let by_minus_one = t.masm().cold(move |m| {
            m.unary(Unary::Neg, size, RAX);
            m.zero(RDX);
            m.jmp(done);
        });
        t.masm().cmp_imm(size, RCX, -1);
        t.masm().jcc(Cond::Equal, by_minus_one);
    }
    let m = t.masm();
    m.sign_extend_rax(size);
    m.unary(Unary::Idiv, size, RCX);
    m.bind(done);
    t.push(held, result);
}

pub fn negate(t: &mut impl Tier, held: BasicType) {
    let value = t.pop(held);
    t.masm().unary(Unary::Neg, size_of_value(held), value);
    t.push(held, value);
}

pub fn shift(t: &mut impl Tier, op: Shift, held: BasicType) {
    let (size, count) = (size_of_value(held), t.peek_constant(Int));
    match count {
        Some(_) => t.shuffle(1, &[]),
        None => t.pop_to(Int, RCX),
    }
    let value = t.pop(held);
    match count {
        Some(count) => t.masm().shift_imm(op, size, value, count as u8 & (size.bytes() * 8 - 1)),
        None => t.masm().shift_cl(op, size, value),
    }
    t.push(held, value);
}

/// `i2l` and `l2i`.
pub fn resize(t: &mut impl Tier, from: BasicType, to: BasicType) {
    let value = t.pop(from);
    match to {
        Long => t.masm().movsx(S64, S32, value, value),
        _ => t.masm().mov(S32, value, value),
    }
    t.push(to, value);
}

pub fn narrow(t: &mut impl Tier, to: BasicType) {
    let value = t.pop(Int);
    t.masm().narrow(to, value);
    t.push(Int, value);
}

pub fn compare_longs(t: &mut impl Tier) {
    let right = t.pop_input(Long);
    let left = t.pop_input(Long);
    t.masm().compare(S64, left, right, R11);
    if let Some(cond) = t.fuse_branch(|_| true) {
        return t.branch(cond);
    }
    let result = t.temp();
    let m = t.masm();
    m.setcc(Cond::Greater, result);
    m.setcc(Cond::Less, R11);
    m.alu(Alu::Sub, S8, result, R11);
    m.movsx(S32, S8, result, result);
    t.push(Int, result);
}
