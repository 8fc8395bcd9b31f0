//! Fields, constants, new objects and type tests.

use cortado_classfile::BasicType::{self, *};
use cortado_runtime::code::{Link, TypeCell};
use cortado_x64::Size::*;
use cortado_x64::*;

use super::{not_in_memory, push_input};
use crate::masm::*;
use crate::stubs::{Service, Stub};
use crate::tier::{LinkInputs, Tier};

/// The field at `offset`. It may use `rbx`.
fn field_at(m: &mut Masm, object: Reg, offset: Input) -> Mem {
    if let Input::Imm(offset) = offset {
        return field(object, offset as usize);
    }
    m.load(S32, RBX, offset);
    m.alu(Alu::Add, S64, RBX, HEAP);
    Mem::indexed(RBX, object, 1 << cortado_heap::layout::REFERENCE_SHIFT, 0)
}

/// Loads the reference in the root cell whose address is `cell`.
pub fn load_cell(m: &mut Masm, dst: Reg, cell: Input) {
    let cell = match cell {
        Input::Imm(address) => Mem::absolute(address as u32),
        _ => Mem::base(m.in_register(S32, cell, dst), 0),
    };
    m.mov(S32, dst, cell);
}

pub fn get_field(t: &mut impl Tier, held: BasicType) {
    let object = t.pop(Reference);
    let offset = t.link().target;
    read_field(t, held, object, offset);
}

/// Pushes a field of an object that may be null, whose register it reuses.
pub fn read_field(t: &mut impl Tier, held: BasicType, object: Reg, offset: Input) {
    let field = field_at(t.masm(), object, offset);
    t.check_null_by_access(object, offset);
    t.masm().load_value(held, object, field);
    t.push(held.on_stack(), object);
}

pub fn get_static(t: &mut impl Tier, held: BasicType) {
    let (link, value) = (t.link(), t.temp());
    let m = t.masm();
    load_cell(m, value, link.detail);
    let field = field_at(m, value, link.target);
    m.load_value(held, value, field);
    t.push(held.on_stack(), value);
}

/// Pops a value as a field of this type takes it.
fn pop_for_store(t: &mut impl Tier, held: BasicType) -> Input {
    if held != Boolean || matches!(t.peek_constant(Int), Some(0 | 1)) {
        return t.pop_input(held.on_stack());
    }
    let value = t.pop(Int);
    t.masm().narrow(Boolean, value);
    value.into()
}

pub fn put_field(t: &mut impl Tier, held: BasicType) {
    let value = pop_for_store(t, held);
    let object = t.pop_shared(Reference);
    let (value, link) = (not_in_memory(t, held, value), t.link());
    let field = field_at(t.masm(), object, link.target);
    match held {
        Reference => t.check_null(object),
        _ => t.check_null_by_access(object, link.target),
    }
    write_field(t.masm(), held, (object, field), value, link);
}

pub fn put_static(t: &mut impl Tier, held: BasicType) {
    let value = pop_for_store(t, held);
    let mirror = t.temp();
    let (value, link) = (not_in_memory(t, held, value), t.link());
    let m = t.masm();
    let cell = match link.detail {
        Input::Imm(detail) => Input::from(detail as u32 & !Link::VOLATILE),
        detail => {
            m.load(S32, mirror, detail);
            m.alu_imm(Alu::And, S32, mirror, !Link::VOLATILE as i32);
            mirror.into()
        }
    };
    load_cell(m, mirror, cell);
    let field = field_at(m, mirror, link.target);
    write_field(m, held, (mirror, field), value, link);
}

fn write_field(m: &mut Masm, held: BasicType, (object, field): (Reg, Mem), value: Input, link: LinkInputs) {
    match (held, link.target) {
        (Reference, Input::Imm(offset)) => m.store_reference_field(object, offset as usize, value, RBX),
        (Reference, _) => m.store_reference(field, value, RBX),
        _ => m.store_value(held, field, value),
    }
    match link.detail {
        Input::Mem(detail) => {
            m.test_imm(S8, detail, Link::VOLATILE as i32);
            m.detour(Cond::NotEqual, |m| m.store_load_fence());
        }
        Input::Imm(detail) if detail as u32 & Link::VOLATILE == 0 => {}
        _ => m.store_load_fence(),
    }
}

pub fn constant(t: &mut impl Tier, held: BasicType) {
    let link = t.link();
    match (link.target, link.detail) {
        (cell, _) if held == Reference => {
            let value = t.temp();
            load_cell(t.masm(), value, cell);
            t.push(held, value);
        }
        (Input::Imm(low), Input::Imm(high)) => {
            t.push_constant(held.on_stack(), i64::from(high) << 32 | i64::from(low as u32))
        }
        (bits, _) => push_input(t, held.on_stack(), bits),
    }
}

pub fn new_instance(t: &mut impl Tier) {
    t.flush();
    let link = t.link();
    t.masm().load_all([(RSI, link.target), (RDX, link.detail)]);
    t.call(Stub::NewInstance.address());
    t.push(Reference, RAX);
}

/// Looks the class in `r11d` up in an inline cache, and counts it. With `wants_answer` that is left in `ebx`.
pub fn consult_cache<T: Tier>(t: &mut T, cell: u32, wants_answer: bool, call_miss: impl FnOnce(&mut T)) {
    let m = t.masm();
    let hit = m.label();
    m.load(S32, R10, cell);
    m.cmp(S32, R11, Mem::base(R10, TypeCell::CLASS_OFFSET));
    if wants_answer {
        m.mov(S32, RBX, Mem::base(R10, TypeCell::ANSWER_OFFSET));
    }
    m.jcc_short(Cond::Equal, hit);
    call_miss(t);
    let m = t.masm();
    m.bind(hit);
    m.unary(Unary::Inc, S32, Mem::base(R10, TypeCell::COUNT_OFFSET));
}

/// Goes to `done` if the object is null, and otherwise loads its class into `r11d`.
fn class_unless_null(t: &mut impl Tier, object: Reg, done: Label) {
    let cell = t.type_cell();
    let m = t.masm();
    let null = cell.map_or(done, |cell| {
        m.cold(move |m| {
            m.unary(Unary::Inc, S32, Mem::absolute(cell).offset(TypeCell::NULLS_OFFSET));
            m.jmp(done);
        })
    });
    m.jump_if_zero(object, null);
    m.load_class(R11, object);
}

/// The cache to use for a test. One against a class without subtypes learns nothing from it.
fn cell_for_test(t: &impl Tier) -> Option<u32> {
    t.type_cell().filter(|_| t.known_class().is_none_or(|class| !class.is_leaf()))
}

/// Sets the flags to `Equal` if the class in `r11d` is a subtype of the linked one, which it returns.
fn test_class(t: &mut impl Tier) -> Input {
    if let Some(class) = t.known_class() {
        t.masm().test_subtype(R11, class, R10);
        return class.address().into();
    }
    let wanted = t.link().target;
    t.masm().load(S32, RBX, wanted);
    t.masm().test_subtype_of_any(R11, RBX, R10);
    RBX.into()
}

pub fn check_cast(t: &mut impl Tier) {
    let object = t.pop_shared(Reference);
    let done = t.masm().label();
    class_unless_null(t, object, done);
    if let Some(cell) = cell_for_test(t) {
        consult_cache(t, cell, false, |t| t.call_checker(Stub::CastMiss.address()));
    } else {
        let wanted = test_class(t);
        t.throw_if(Cond::NotEqual, Service::ThrowCast, &[R11.into(), wanted]);
    }
    t.masm().bind(done);
    t.push(Reference, object);
}

pub fn instance_of(t: &mut impl Tier) {
    // Null is also the answer for null.
    let value = t.pop(Reference);
    let done = t.masm().label();
    class_unless_null(t, value, done);
    if let Some(cell) = cell_for_test(t) {
        consult_cache(t, cell, true, |t| t.masm().call_absolute(Stub::TestMiss.address()));
        t.masm().mov(S32, value, RBX);
        t.masm().alu_imm(Alu::And, S32, value, TypeCell::IS_SUBTYPE as i32);
    } else {
        test_class(t);
        t.masm().mov_imm(value, 0);
        t.masm().setcc(Cond::Equal, value);
    }
    t.masm().bind(done);
    t.push(Int, value);
}
