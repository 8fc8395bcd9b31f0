//! `java.lang.reflect.Array`. A `jvalue` travels as its bits, with the `newarray` code of its type.

use cortado_classfile::BasicType;
use cortado_runtime::reflect::{array, boxed};
use cortado_runtime::{ClassRef, Handle, Thread, Throws, Value};

use crate::abi::{apply, export};

fn primitive(code: u8) -> BasicType {
    BasicType::from_newarray(code).expect("libjava names a primitive type")
}

#[apply(export)]
fn JVM_GetArrayLength(t: &mut Thread, array: &Handle) -> Throws<usize> {
    array::shape(t, array).map(|(_, length)| length)
}

#[apply(export)]
fn JVM_GetArrayElement(t: &mut Thread, array: &Handle, index: i32) -> Throws<Option<Handle>> {
    let (element, value) = array::get(t, array, index)?;
    boxed(t, element, value)
}

#[apply(export)]
fn JVM_GetPrimitiveArrayElement(t: &mut Thread, array: &Handle, index: i32, code: u8) -> Throws<u64> {
    array::get_primitive(t, array, index, primitive(code)).map(|value| value.as_arg().bits(t))
}

#[apply(export)]
fn JVM_SetArrayElement(t: &mut Thread, array: &Handle, index: i32, value: Option<&Handle>) -> Throws<()> {
    array::set(t, array, index, value)
}

#[apply(export)]
fn JVM_SetPrimitiveArrayElement(t: &mut Thread, array: &Handle, index: i32, bits: u64, code: u8) -> Throws<()> {
    let value = match primitive(code) {
        BasicType::Boolean | BasicType::Byte => Value::Int((bits as i8).into()),
        BasicType::Char => Value::Int((bits as u16).into()),
        BasicType::Short => Value::Int((bits as i16).into()),
        // SAFETY: the type is no reference.
        wider => unsafe { Value::from_bits(t, wider, bits) },
    };
    array::set_primitive(t, array, index, primitive(code), value)
}

#[apply(export)]
fn JVM_NewArray(t: &mut Thread, component: ClassRef, length: i32) -> Throws<Handle> {
    array::new(t, component, &[length])
}

#[apply(export)]
fn JVM_NewMultiArray(t: &mut Thread, component: ClassRef, lengths: &Handle) -> Throws<Handle> {
    let lengths = lengths.get(t).elements().to_vec();
    array::new(t, component, &lengths)
}
