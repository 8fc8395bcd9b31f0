//! Arrays. `Get<Type>ArrayElements` copies, and a critical section pins.

use std::ffi::c_void;

use cortado_classfile::FieldType;
use cortado_heap::layout::ARRAY_ELEMENTS_OFFSET;
use cortado_runtime::jdk::errors;
use cortado_runtime::object::Primitive;
use cortado_runtime::{Class, ClassRef, Handle, Ref, Thread, Throws, gc};

use super::{ABORT, COMMIT, heap_copy};
use crate::abi::{CArray, Unused};

#[inline]
pub fn length(_: &Thread, array: Ref<'_>) -> usize {
    array.length()
}

pub fn new_primitive<T: Primitive>(t: &mut Thread, length: i32) -> Throws<Handle> {
    t.new_array(Class::primitive_array(T::TYPE), length)
}

pub fn new_of_objects(t: &mut Thread, length: i32, component: ClassRef, initial: Option<&Handle>) -> Throws<Handle> {
    // The specification does not ask for it, but HotSpot does it.
    if !component.element().is_primitive() {
        component.element().initialize(t)?;
    }
    let class = component.array_class(t)?;
    let array = t.new_array(class, length)?;
    if let Some(initial) = initial {
        (0..length as usize).for_each(|index| array.get(t).set_element(t, index, Some(initial.get(t))));
    }
    Ok(array)
}

fn checked_index(t: &mut Thread, array: &Handle, index: i32) -> Throws<usize> {
    let length = array.get(t).length();
    if index as usize >= length {
        return Err(t.throw_out_of_bounds(index, length));
    }
    Ok(index as usize)
}

#[inline]
pub fn element<'t>(t: &'t mut Thread, array: &Handle, index: i32) -> Throws<Option<Ref<'t>>> {
    let index = checked_index(t, array, index)?;
    Ok(array.get(t).element(index))
}

pub fn set_element(t: &mut Thread, array: &Handle, index: i32, value: Option<&Handle>) -> Throws<()> {
    let index = checked_index(t, array, index)?;
    let component = array.get(t).class().component().expect("it has a length");
    if let Some(class) = value.map(|value| value.get(t).class()).filter(|class| !class.is_subtype_of(component)) {
        let brackets = "[]".repeat(FieldType(component.name()).dimensions());
        let message =
            format_args!("type mismatch: can not store {class} to {}[{index}]{brackets}", component.element());
        return Err(t.throw(&errors::ArrayStoreException, message));
    }
    array.get(t).set_element(t, index, value.map(|value| value.get(t)));
    Ok(())
}

/// Where the elements of a primitive array are now, and how many bytes they take.
#[inline]
pub fn storage(array: Ref<'_>) -> *mut [u8] {
    let size = array.length() << array.raw().shape().element_shift();
    std::ptr::slice_from_raw_parts_mut(array.raw().field(ARRAY_ELEMENTS_OFFSET), size)
}

/// Answers the `isCopy` parameter.
#[inline]
pub fn tell_if_copied(is_copy: CArray<'_, bool>, answer: bool) {
    if !is_copy.is_null() {
        is_copy.write(0, &[answer]);
    }
}

pub fn copy_elements(t: &mut Thread, array: &Handle, is_copy: CArray<'_, bool>) -> Throws<*mut c_void> {
    tell_if_copied(is_copy, true);
    // SAFETY: the array cannot move during the copy.
    let copy = heap_copy::make(unsafe { &*storage(array.get(t)) }, 0);
    heap_copy::or_throw(t, copy)
}

pub fn release_elements(_: &Thread, array: Ref<'_>, copy: usize, mode: i32) {
    let elements = storage(array);
    // SAFETY: JNI's callers give back the copy that was made of this array.
    unsafe {
        if mode != ABORT && copy != 0 {
            elements.cast::<u8>().copy_from_nonoverlapping(copy as *const u8, elements.len());
        }
        if mode != COMMIT {
            heap_copy::free(copy);
        }
    }
}

#[inline]
fn checked_region(t: &mut Thread, array: &Handle, start: i32, length: i32) -> Throws<(usize, usize)> {
    let size = array.get(t).length();
    if start | length < 0 || start as usize + length as usize > size {
        return Err(refuse_region(t, start, length, size));
    }
    Ok((start as usize, length as usize))
}

#[cold]
fn refuse_region(t: &mut Thread, start: i32, length: i32, size: usize) -> cortado_runtime::Thrown {
    let message = match length {
        ..0 => format!("Length {length} is negative"),
        _ => format!("Array region {start}..{} out of bounds for length {size}", i64::from(start) + i64::from(length)),
    };
    t.throw(&errors::ArrayIndexOutOfBoundsException, message)
}

#[inline]
pub fn get_region<T: Primitive>(
    t: &mut Thread,
    array: &Handle,
    start: i32,
    length: i32,
    to: CArray<'_, T>,
) -> Throws<()> {
    let (start, length) = checked_region(t, array, start, length)?;
    to.write(0, &array.get(t).elements()[start..][..length]);
    Ok(())
}

#[inline]
pub fn set_region<T: Primitive>(
    t: &mut Thread,
    array: &Handle,
    start: i32,
    length: i32,
    from: CArray<'_, T>,
) -> Throws<()> {
    let (start, length) = checked_region(t, array, start, length)?;
    array.get(t).write_elements(start, from.as_slice(length));
    Ok(())
}

#[inline]
pub fn pin(_: &Thread, array: Ref<'_>, is_copy: CArray<'_, bool>) -> *mut c_void {
    tell_if_copied(is_copy, false);
    gc::pin(array);
    storage(array).cast()
}

#[inline]
pub fn unpin(_: &Thread, array: Ref<'_>, _elements: Unused, _mode: Unused) {
    gc::unpin(array);
}
