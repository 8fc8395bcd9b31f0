//! Objects, monitors and direct buffers.

use cortado_runtime::jdk::errors;
use cortado_runtime::jdk::native::{Buffer, DirectBuffer, DirectByteBuffer};
use cortado_runtime::{ClassRef, Handle, Ref, Thread, Throws, monitors, threads};

use super::OK;
use super::exceptions::{preserving_call, status};
use crate::abi::CArray;
use crate::invocation::{JAVA_VM, JavaVm};

pub fn version(_: &Thread) -> Option<i32> {
    super::versions().last()
}

pub fn java_vm(_: &Thread, result: CArray<'_, &'static JavaVm>) -> i32 {
    result.write(0, &[&JAVA_VM]);
    OK
}

/// An instance on which no constructor has run.
#[inline]
pub fn allocate(t: &mut Thread, class: ClassRef) -> Throws<Handle> {
    // Arrays, primitives and interfaces are all abstract.
    if class.flags.is_abstract() {
        return Err(t.throw(&errors::InstantiationException, class));
    }
    if cortado_runtime::jdk::lang::Class::CLASS.is(class) {
        return Err(t.throw(&errors::IllegalAccessException, class));
    }
    class.initialize(t)?;
    t.new_instance(class)
}

pub fn class(_: &Thread, object: Ref<'_>) -> ClassRef {
    object.class()
}

pub fn is_instance(_: &Thread, object: Option<Ref<'_>>, class: ClassRef) -> bool {
    object.is_none_or(|object| object.is_instance_of(class))
}

pub fn is_virtual_thread(_: &Thread, object: Option<Ref<'_>>) -> bool {
    object.is_some_and(threads::object::is_virtual)
}

pub fn monitor_enter(t: &mut Thread, object: Option<&Handle>) -> i32 {
    let object = object.ok_or_else(|| t.throw_plain(&errors::NullPointerException));
    status(object.map(|object| monitors::enter(t, object)))
}

pub fn monitor_exit(t: &mut Thread, object: Option<&Handle>) -> i32 {
    status(preserving_call(t, |t| match object {
        Some(object) => monitors::exit(t, object),
        None => Err(t.throw_plain(&errors::NullPointerException)),
    }))
}

pub fn new_direct_buffer(t: &mut Thread, address: i64, capacity: i64) -> Throws<Handle> {
    match DirectByteBuffer::with_long_capacity.exists() {
        true => DirectByteBuffer::with_long_capacity.construct(t, &[address.into(), capacity.into()]),
        false => DirectByteBuffer::with_int_capacity.construct(t, &[address.into(), (capacity as i32).into()]),
    }
}

fn direct(buffer: Option<Ref<'_>>) -> Option<Ref<'_>> {
    buffer.filter(|buffer| DirectBuffer::CLASS.includes(buffer.class()))
}

pub fn direct_buffer_address(_: &Thread, buffer: Option<Ref<'_>>) -> Option<i64> {
    direct(buffer).map(|buffer| buffer.read(&Buffer::address))
}

pub fn direct_buffer_capacity(_: &Thread, buffer: Option<Ref<'_>>) -> i64 {
    direct(buffer).map_or(-1, |buffer| buffer.read(&Buffer::capacity).into())
}
