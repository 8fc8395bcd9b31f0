//! The IDs of fields and methods, and what an agent can ask about them.

use cortado_classfile::{AccessFlags, AttributeKind, Attributes, Code, FieldInfo, LocalVariable};
use cortado_runtime::native::JObject;
use cortado_runtime::stack::Location;
use cortado_runtime::{ClassRef, FieldRef, MethodRef, Thread};

use super::call::{Out, local, new_text, offer_text};
use super::error::{Error, Status};
use crate::check::{self, Member};

type Text = Option<Out<*mut u8>>;

/// `jvmtiLineNumberEntry`.
#[repr(C)]
pub struct Line(i64, i32);

/// `jvmtiLocalVariableEntry`.
#[repr(C)]
pub struct Variable {
    start: i64,
    length: i32,
    name: *mut u8,
    descriptor: *mut u8,
    generic: *mut u8,
    slot: i32,
}

pub fn method_id(method: MethodRef) -> usize {
    check::id_of(Member::Method(method.id()))
}

pub fn field_id(field: FieldRef) -> usize {
    check::id_of(Member::Field(field))
}

/// A `jlocation`.
pub fn position(location: Location) -> i64 {
    if location.method.flags.is_native() { -1 } else { location.bci.0.into() }
}

fn is_synthetic(flags: AccessFlags, attributes: Attributes<'_>) -> bool {
    flags.contains(AccessFlags::SYNTHETIC) || attributes.find(AttributeKind::Synthetic).is_some()
}

fn info_of(field: FieldRef) -> Result<FieldInfo<'static>, Error> {
    field.latest().map(|it| it.0).ok_or(Error::INVALID_FIELDID)
}

pub fn field_name(_class: JObject, field: FieldRef, name: Text, descriptor: Text, generic: Text) -> Status {
    let info = info_of(field)?;
    offer_text(name, Some(info.name()))?;
    offer_text(descriptor, Some(info.descriptor()))?;
    offer_text(generic, info.attributes().signature())
}

pub fn field_class(t: &mut Thread, _: ClassRef, field: FieldRef, out: Out<JObject>) -> Status {
    out.set(local(t, Some(field.holder().mirror(t))))
}

pub fn field_modifiers(_class: JObject, field: FieldRef, out: Out<i32>) -> Status {
    out.set(field.flags.bits().into())
}

pub fn field_is_synthetic(_class: JObject, field: FieldRef, out: Out<bool>) -> Status {
    out.set(is_synthetic(field.flags, info_of(field)?.attributes()))
}

pub fn method_name(method: MethodRef, name: Text, descriptor: Text, generic: Text) -> Status {
    offer_text(name, Some(method.name()))?;
    offer_text(descriptor, Some(method.descriptor()))?;
    offer_text(generic, method.body().info().attributes().signature())
}

pub fn method_class(t: &mut Thread, method: MethodRef, out: Out<JObject>) -> Status {
    out.set(local(t, Some(method.holder().mirror(t))))
}

pub fn method_modifiers(method: MethodRef, out: Out<i32>) -> Status {
    out.set(method.flags.bits().into())
}

pub fn is_native(method: MethodRef, out: Out<bool>) -> Status {
    out.set(method.flags.is_native())
}

pub fn method_is_synthetic(method: MethodRef, out: Out<bool>) -> Status {
    out.set(is_synthetic(method.flags, method.info().attributes()))
}

pub fn is_obsolete(method: MethodRef, out: Out<bool>) -> Status {
    out.set(method.is_obsolete())
}

/// An abstract method has none.
fn code_of(method: MethodRef) -> Result<Option<Code<'static>>, Error> {
    Error::NATIVE_METHOD.unless(!method.flags.is_native()).map(|()| method.body().bytecode())
}

pub fn max_locals(method: MethodRef, out: Out<i32>) -> Status {
    out.set(code_of(method)?.map_or(0, |code| code.max_locals().into()))
}

pub fn argument_slots(method: MethodRef, out: Out<i32>) -> Status {
    code_of(method).and_then(|_| out.set(method.argument_slots.into()))
}

pub fn extent(method: MethodRef, first: Out<i64>, last: Out<i64>) -> Status {
    let length = code_of(method)?.map_or(0, |code| code.bytes().len() as i64);
    first.set(if length == 0 { -1 } else { 0 }).and(last.set(length - 1))
}

pub fn bytecodes(method: MethodRef, length: Out<i32>, out: Out<*mut u8>) -> Status {
    out.set_array(&length, code_of(method)?.map_or(Vec::new(), |code| code.bytes().to_vec()))
}

pub fn lines(method: MethodRef, length: Out<i32>, out: Out<*mut Line>) -> Status {
    let rows = code_of(method)?.into_iter().flat_map(Code::line_numbers);
    let lines: Vec<_> = rows.map(|row| Line(row.start.0.into(), row.line.into())).collect();
    Error::ABSENT_INFORMATION.unless(!lines.is_empty()).and_then(|()| out.set_array(&length, lines))
}

pub fn variables(method: MethodRef, length: Out<i32>, out: Out<*mut Variable>) -> Status {
    let code = code_of(method)?.ok_or(Error::ABSENT_INFORMATION)?;
    // Compilers leave out the table of a method that has no variables, so its class is asked.
    let has_table = |code: Code<'_>| code.attributes().find(AttributeKind::LocalVariableTable).is_some();
    Error::ABSENT_INFORMATION.unless(method.body().pool().file.methods().filter_map(|it| it.code()).any(has_table))?;
    let describe = |it: LocalVariable<'_>| {
        let generic = code.generic_variables().find(|other| (other.start, other.slot) == (it.start, it.slot));
        Ok(Variable {
            start: it.start.0.into(),
            length: (it.end.0 - it.start.0) as i32,
            name: new_text(it.name)?,
            descriptor: new_text(it.descriptor)?,
            generic: generic.map_or(Ok(std::ptr::null_mut()), |generic| new_text(generic.descriptor))?,
            slot: it.slot.into(),
        })
    };
    out.set_array(&length, code.local_variables().map(describe).collect::<Result<_, Error>>()?)
}
