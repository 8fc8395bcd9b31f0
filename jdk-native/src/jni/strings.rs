//! Strings. Their characters are lent as a copy, except for UTF-16 in a critical section.

use std::ffi::{CStr, c_void};

use cortado_classfile::mutf8;
use cortado_runtime::jdk::{errors, lang};
use cortado_runtime::native::{Env, JObject};
use cortado_runtime::object::Chars;
use cortado_runtime::{Handle, Ref, Thread, Throws, gc};

use super::arrays::{pin, tell_if_copied};
use super::heap_copy;
use crate::abi::CArray;

pub fn new(t: &mut Thread, chars: CArray<'_, u16>, length: i32) -> Throws<Handle> {
    match usize::try_from(length) {
        Ok(length) => t.new_string_from_utf16(chars.as_slice(length)),
        Err(_) => Err(t.throw(&errors::NegativeArraySizeException, length)),
    }
}

#[inline]
pub fn new_utf(t: &mut Thread, text: Option<&CStr>) -> Throws<Option<Handle>> {
    text.map(|text| t.new_string_from_mutf8(text.to_bytes())).transpose()
}

#[inline]
pub fn length(_: &Thread, string: Ref<'_>) -> usize {
    string.chars().len()
}

pub fn full_utf_length(_: &Thread, string: Ref<'_>) -> usize {
    match string.chars() {
        Chars::Latin1(bytes) if mutf8::is_plain(bytes) => bytes.len(),
        chars => chars.units().map(mutf8::unit_length).sum(),
    }
}

/// A length that does not fit is cut to the longest that leaves room for a terminator.
pub fn utf_length(t: &Thread, string: Ref<'_>) -> usize {
    full_utf_length(t, string).min(i32::MAX as usize - 1)
}

/// False for a string from `AllocObject`, which gives a null pointer.
fn is_constructed(string: Ref<'_>) -> bool {
    string.read_ref(&lang::String::value).is_some()
}

pub fn copy_chars(t: &mut Thread, string: &Handle, is_copy: CArray<'_, bool>) -> Throws<*mut c_void> {
    if !is_constructed(string.get(t)) {
        return Ok(std::ptr::null_mut());
    }
    tell_if_copied(is_copy, true);
    let copy = heap_copy::make(bytemuck::cast_slice(&string.get(t).chars().to_utf16()), size_of::<u16>());
    heap_copy::or_throw(t, copy)
}

/// Libraries pass null here, and expect null back.
#[inline]
pub fn copy_utf(t: &mut Thread, string: Option<&Handle>, is_copy: CArray<'_, bool>) -> Throws<*mut c_void> {
    let Some(string) = string.filter(|string| is_constructed(string.get(t))) else { return Ok(std::ptr::null_mut()) };
    tell_if_copied(is_copy, true);
    let copy = heap_copy::make(&string.get(t).chars().to_mutf8(), 1);
    heap_copy::or_throw(t, copy)
}

pub unsafe extern "C" fn release_copy(_: Env, _string: JObject, copy: usize) {
    // SAFETY: JNI's callers give back what they were lent, once.
    unsafe { heap_copy::free(copy) }
}

/// The array that holds the string, if C can use it as it is.
fn lendable_array(string: Ref<'_>) -> Option<Ref<'_>> {
    string.read_ref(&lang::String::value).filter(|_| matches!(string.chars(), Chars::Utf16(_)))
}

pub fn lend_chars(t: &mut Thread, string: &Handle, is_copy: CArray<'_, bool>) -> Throws<*mut c_void> {
    match lendable_array(string.get(t)) {
        Some(array) => Ok(pin(t, array, is_copy)),
        None => copy_chars(t, string, is_copy),
    }
}

pub fn release_lent(_: &Thread, string: Ref<'_>, chars: usize) {
    match lendable_array(string) {
        Some(array) => gc::unpin(array),
        // SAFETY: JNI's callers give back what they were lent, once.
        None => unsafe { heap_copy::free(chars) },
    }
}

fn part<'t>(t: &'t mut Thread, string: &Handle, start: i32, length: i32) -> Throws<Chars<'t>> {
    let range = start as usize..(start as usize).wrapping_add(length as usize);
    if start | length < 0 || range.end > string.get(t).chars().len() {
        return Err(t.throw_plain(&errors::StringIndexOutOfBoundsException));
    }
    Ok(match string.get(t).chars() {
        Chars::Latin1(bytes) => Chars::Latin1(&bytes[range]),
        Chars::Utf16(units) => Chars::Utf16(&units[range]),
    })
}

pub fn region(t: &mut Thread, string: &Handle, start: i32, length: i32, to: CArray<'_, u16>) -> Throws<()> {
    to.write(0, &part(t, string, start, length)?.to_utf16());
    Ok(())
}

/// Libraries rely on a terminating zero, although the specification promises none.
pub fn utf_region(t: &mut Thread, string: &Handle, start: i32, length: i32, to: CArray<'_, u8>) -> Throws<()> {
    let bytes = part(t, string, start, length)?.to_mutf8();
    to.write(0, &bytes);
    if !to.is_null() {
        to.write(bytes.len(), &[0]);
    }
    Ok(())
}
