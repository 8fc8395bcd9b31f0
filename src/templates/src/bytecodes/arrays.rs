//! Making arrays, and reaching their elements.

use cortado_classfile::BasicType::{self, *};
use cortado_classfile::Opcode;
use cortado_heap::layout::{ARRAY_LENGTH_OFFSET, CLASS_OFFSET};
use cortado_runtime::Class;
use cortado_x64::Size::*;
use cortado_x64::*;

use super::not_in_memory;
use crate::masm::*;
use crate::stubs::{Service, Stub};
use crate::tier::Tier;

/// Holds the full address of the array.
const ARRAY: Reg = RBX;

fn element_type(opcode: Opcode) -> BasicType {
    opcode.array_element().expect("an access to an array")
}

/// Pops an index and an array, and checks them.
fn checked_element(t: &mut impl Tier, held: BasicType) -> Mem {
    let index = t.pop_shared(Int);
    let array = t.pop_shared(Reference);
    let length = member(ARRAY, ARRAY_LENGTH_OFFSET);
    t.masm().lea(S64, ARRAY, field(array, 0));
    t.check_null_by_access(array, Input::Imm(ARRAY_LENGTH_OFFSET as i32));
    t.masm().cmp(S32, index, length);
    t.throw_if(Cond::AboveEqual, Service::ThrowIndex, &[array.into(), index.into()]);
    element(ARRAY, index, held)
}

pub fn load(t: &mut impl Tier, opcode: Opcode) {
    let held = element_type(opcode);
    let (element, result) = (checked_element(t, held), t.temp());
    t.masm().load_value(held, result, element);
    t.push(held.on_stack(), result);
}

pub fn store(t: &mut impl Tier, opcode: Opcode) {
    let held = element_type(opcode);
    let value = match held {
        Reference if t.peek_constant(held).is_none() => return store_object(t),
        _ => t.pop_input(held.on_stack()),
    };
    let element = checked_element(t, held);
    let mut value = not_in_memory(t, held, value);
    let m = t.masm();
    if held == Byte && !matches!(value, Input::Imm(0 | 1)) {
        // The instruction also serves arrays of `boolean`, which keep only the lowest bit.
        m.load(S32, R11, value);
        m.mov(S32, R10, member(ARRAY, CLASS_OFFSET));
        m.mov(S32, R10, member(R10, Class::COMPONENT_OFFSET));
        m.cmp_imm(S8, member(R10, Class::BASIC_TYPE_OFFSET), Boolean as i32);
        m.detour(Cond::Equal, |m| m.narrow(Boolean, R11));
        value = R11.into();
    }
    match held {
        Reference => m.store_reference(element, value, R11),
        _ => m.store_value(held, element, value),
    }
}

fn store_object(t: &mut impl Tier) {
    let value = t.pop_shared(Reference);
    let (element, slot) = (checked_element(t, Reference), t.temp());
    let m = t.masm();
    let fits = m.label();
    m.lea(S64, slot, element);
    m.test(S32, value, value);
    m.jcc_short(Cond::Equal, fits);
    m.mov(S32, RBX, member(ARRAY, CLASS_OFFSET));
    m.mov(S32, RBX, member(RBX, Class::COMPONENT_OFFSET));
    m.load_class(R11, value);
    m.cmp(S32, R11, RBX);
    m.jcc_short(Cond::Equal, fits);
    t.call_checker(Stub::CheckStore.address());
    let m = t.masm();
    m.bind(fits);
    m.store_reference(Mem::base(slot, 0), value.into(), slot);
}

pub fn length(t: &mut impl Tier) {
    let array = t.pop(Reference);
    t.check_null_by_access(array, Input::Imm(ARRAY_LENGTH_OFFSET as i32));
    t.masm().mov(S32, array, length_of(array));
    t.push(Int, array);
}

/// `newarray` and `anewarray`, with the class that `class` finds.
pub fn new_array_of<T: Tier>(t: &mut T, class: impl FnOnce(&mut T) -> Input) {
    t.pop_to(Int, RDX);
    t.flush();
    let class = class(t);
    t.masm().load(S32, RSI, class);
    t.call(Stub::NewArray.address());
    t.push(Reference, RAX);
}
