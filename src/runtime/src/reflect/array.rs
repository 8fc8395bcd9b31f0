//! `java.lang.reflect.Array`.

use cortado_classfile::descriptor::MAX_DIMENSIONS;
use cortado_classfile::{BasicType, FieldType};

use super::{unbox, widen};
use crate::jdk::errors;
use crate::{ClassRef, Handle, Ref, Thread, Thrown, Throws, Value};

fn mismatch(t: &mut Thread) -> Thrown {
    t.throw(&errors::IllegalArgumentException, "argument type mismatch")
}

/// The component type and the length.
pub fn shape(t: &mut Thread, array: &Handle) -> Throws<(ClassRef, usize)> {
    match array.get(t).class().component() {
        Some(component) => Ok((component, array.get(t).length())),
        None => Err(t.throw(&errors::IllegalArgumentException, "Argument is not an array")),
    }
}

fn position(t: &mut Thread, index: i32, length: usize) -> Throws<usize> {
    let position = usize::try_from(index).ok().filter(|&position| position < length);
    position.ok_or_else(|| t.throw_plain(&errors::ArrayIndexOutOfBoundsException))
}

fn require_primitives(t: &mut Thread, array: &Handle) -> Throws<()> {
    match shape(t, array)?.0.is_primitive() {
        true => Ok(()),
        false => Err(t.throw(&errors::IllegalArgumentException, "Argument is not an array of primitive type")),
    }
}

/// An element and its type.
pub fn get(t: &mut Thread, array: &Handle, index: i32) -> Throws<(BasicType, Value)> {
    let (component, length) = shape(t, array)?;
    let (at, array) = (position(t, index, length)?, array.get(t));
    let value = match component.basic_type() {
        BasicType::Boolean | BasicType::Byte => Value::Int(array.elements::<i8>()[at].into()),
        BasicType::Char => Value::Int(array.elements::<u16>()[at].into()),
        BasicType::Short => Value::Int(array.elements::<i16>()[at].into()),
        BasicType::Int => Value::Int(array.elements()[at]),
        BasicType::Long => Value::Long(array.elements()[at]),
        BasicType::Float => Value::Float(array.elements()[at]),
        BasicType::Double => Value::Double(array.elements()[at]),
        BasicType::Reference | BasicType::Void => Value::Ref(array.element(at).map(|element| element.root(t))),
    };
    Ok((component.basic_type(), value))
}

/// An element, widened to `wanted`.
pub fn get_primitive(t: &mut Thread, array: &Handle, index: i32, wanted: BasicType) -> Throws<Value> {
    require_primitives(t, array)?;
    let (found, value) = get(t, array, index)?;
    widen(found, value, wanted).ok_or_else(|| mismatch(t))
}

pub fn set(t: &mut Thread, array: &Handle, index: i32, value: Option<&Handle>) -> Throws<()> {
    let (component, length) = shape(t, array)?;
    if component.is_primitive() {
        let value = value.ok_or_else(|| t.throw_plain(&errors::IllegalArgumentException))?;
        // An object that is no box has no conversion, but the index is checked first.
        let (given, value) = unbox(value.get(t)).unwrap_or((BasicType::Void, Value::Void));
        return set_primitive(t, array, index, given, value);
    }
    let at = position(t, index, length)?;
    if value.is_some_and(|value| !value.get(t).is_instance_of(component)) {
        return Err(t.throw(&errors::IllegalArgumentException, "array element type mismatch"));
    }
    array.get(t).set_element(t, at, value.map(|value| value.get(t)));
    Ok(())
}

pub fn set_primitive(t: &mut Thread, array: &Handle, index: i32, given: BasicType, value: Value) -> Throws<()> {
    require_primitives(t, array)?;
    let (component, length) = shape(t, array)?;
    let at = position(t, index, length)?;
    let value = widen(given, value, component.basic_type()).ok_or_else(|| mismatch(t))?;
    write_bits(array.get(t), at, component.basic_type(), value.as_arg().bits(t));
    Ok(())
}

fn write_bits(array: Ref<'_>, at: usize, element: BasicType, bits: u64) {
    match element.size() {
        1 => array.write_elements(at, &[bits as i8]),
        2 => array.write_elements(at, &[bits as i16]),
        4 => array.write_elements(at, &[bits as i32]),
        _ => array.write_elements(at, &[bits as i64]),
    }
}

/// An array with one dimension more than `component` for each of the `lengths`.
pub fn new(t: &mut Thread, component: ClassRef, lengths: &[i32]) -> Throws<Handle> {
    if !(1..=MAX_DIMENSIONS).contains(&lengths.len()) {
        return Err(t.throw(&errors::IllegalArgumentException, "Wrong number of dimensions"));
    }
    if let Some(negative) = lengths.iter().find(|&&length| length < 0) {
        return Err(t.throw(&errors::NegativeArraySizeException, negative));
    }
    let dimensions = FieldType(component.name()).dimensions() + lengths.len();
    if component.basic_type() == BasicType::Void || dimensions > MAX_DIMENSIONS {
        return Err(t.throw_plain(&errors::IllegalArgumentException));
    }
    let class = lengths.iter().try_fold(component, |class, _| class.array_class(t))?;
    t.new_multi_array(class, lengths)
}
