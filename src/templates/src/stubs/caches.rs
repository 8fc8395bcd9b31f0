//! What happens when an inline cache misses. A cache is a [`TypeCell`], so filling it is also profiling.

use cortado_runtime::code::{Dispatch, Link, TypeCell};
use cortado_x64::Size::*;
use cortado_x64::*;

use super::Service;
use super::objects::call_leaf_quietly;
use crate::masm::*;

const CELL: Reg = R10;
const CLASS: Reg = R11;
const ANSWER: Reg = RBX;
const SITE: Reg = R12;

pub fn select(m: &mut Masm) {
    select_in_line(m);
    m.ret();
}

fn select_in_line(m: &mut Masm) {
    let done = m.label();
    let unknown = m.cold(move |m| {
        ask_for_method(m, Service::Select);
        m.jmp(done);
    });
    let method = m.look_up(CLASS, ANSWER, [RAX, R13], unknown);
    m.mov(S32, ANSWER, method);
    m.bind(done);
}

/// Has `service` turn the class in `r11d` and the key in `ebx` into a method, in the middle of a call.
pub fn ask_for_method(m: &mut Masm, service: Service) {
    m.enter_frame();
    m.preserving(&[RDI, RSI, RDX, RCX, R8, R9, CELL, CLASS], |m| {
        m.mov(S32, RSI, CLASS);
        m.mov(S32, RDX, METHOD);
        m.call_absolute(service.address());
        m.mov(S32, METHOD, RAX);
    });
    m.pop(RBP);
}

/// Returns if a row after the first has the class. Otherwise loads the site and its target.
fn try_other_rows(m: &mut Masm) {
    let (row, absent) = (SITE, m.label());
    m.mov(S32, row, CELL);
    let next = m.here();
    m.mov(S32, row, Mem::base(row, TypeCell::NEXT_OFFSET));
    m.jump_if_zero(row, absent);
    m.cmp(S32, CLASS, Mem::base(row, TypeCell::CLASS_OFFSET));
    m.jcc(Cond::NotEqual, next);
    m.mov(S32, ANSWER, Mem::base(row, TypeCell::ANSWER_OFFSET));
    m.mov(S32, CELL, row);
    m.ret();
    m.bind(absent);
    m.mov(S32, SITE, Mem::base(CELL, TypeCell::SITE_OFFSET));
    m.mov(S32, ANSWER, Mem::base(SITE, Link::TARGET_OFFSET));
}

/// Gives the class a row if there is room for one, and returns.
fn remember_answer(m: &mut Masm) {
    let (taken, full) = (m.label(), m.label());
    m.cmp_imm(S32, Mem::base(CELL, TypeCell::ROOM_OFFSET), 0);
    m.jcc(Cond::Equal, full);
    m.preserving(&[RAX], |m| {
        m.zero(RAX);
        m.lock_cmpxchg(S32, Mem::base(CELL, TypeCell::ANSWER_OFFSET), ANSWER);
    });
    m.jcc_short(Cond::NotEqual, taken);
    m.store(S32, Mem::base(CELL, TypeCell::CLASS_OFFSET), CLASS);
    m.ret();

    m.bind(taken);
    m.preserving(&[RAX], |m| {
        call_leaf_quietly(m, TypeCell::add_row as *const (), |m| {
            m.load_all([(RDI, CELL.into()), (RSI, CLASS.into()), (RDX, ANSWER.into())]);
        });
        m.mov(S32, SITE, RAX);
    });
    m.jump_if_zero(SITE, full);
    m.mov(S32, CELL, SITE);
    m.ret();

    m.bind(full);
    m.alu_imm(Alu::Add, S32, CELL, TypeCell::OTHERS_ROW_OFFSET);
    m.ret();
}

pub fn call_miss(m: &mut Masm) {
    let (answered, not_virtual) = (m.label(), m.label());
    try_other_rows(m);
    m.cmp_imm(S8, Mem::base(SITE, Link::DISPATCH_OFFSET), Dispatch::Virtual as i32);
    m.jcc(Cond::NotEqual, not_virtual);
    m.mov(S32, ANSWER, Mem::indexed(CLASS, ANSWER, 1, 0));
    m.bind(answered);
    remember_answer(m);

    m.bind(not_virtual);
    m.cmp_imm(S8, Mem::base(SITE, Link::DISPATCH_OFFSET), Dispatch::Interface as i32);
    m.jcc(Cond::NotEqual, answered);
    select_in_line(m);
    m.jmp(answered);
}

pub fn test_miss(m: &mut Masm) {
    try_other_rows(m);
    m.test_subtype_of_any(CLASS, ANSWER, R13);
    m.mov_imm(ANSWER, TypeCell::IS_SUBTYPE.into());
    m.mov_imm(R13, TypeCell::IS_NO_SUBTYPE.into());
    m.cmov(Cond::NotEqual, S32, ANSWER, R13);
    remember_answer(m);
}

pub fn cast_miss(m: &mut Masm) {
    let fails = m.cold(|m| {
        m.mov(S32, RSI, CLASS);
        m.mov(S32, RDX, ANSWER);
        m.jmp_absolute(Service::ThrowCast.address());
    });
    try_other_rows(m);
    m.test_subtype_of_any(CLASS, ANSWER, R13);
    m.jcc(Cond::NotEqual, fails);
    m.mov_imm(ANSWER, TypeCell::IS_SUBTYPE.into());
    remember_answer(m);
}
