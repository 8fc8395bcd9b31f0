//! Whether an object has the type that a descriptor names. Nothing is loaded to find out.

use std::sync::atomic::Ordering::Relaxed;

use cortado_classfile::FieldType;
use cortado_runtime::{ClassRef, Loader, Ref};

use super::fault::{Checked, Fault, Kind};
use super::ids::Expected;

/// A class that `loader` has not been asked for yet can only be compared by name.
pub fn conforms(class: ClassRef, wanted: FieldType<'_>, loader: &Loader) -> bool {
    if let Some(component) = wanted.component() {
        return class.component().is_some_and(|actual| conforms(actual, component, loader));
    }
    let Some(name) = wanted.class_name() else { return class.basic_type() == wanted.basic() };
    match loader.find_loaded(name) {
        Some(wanted) => class.is_subtype_of(wanted),
        None => class.supertypes().any(|supertype| supertype.name() == name),
    }
}

#[inline]
pub fn expect(object: Ref<'_>, expected: &Expected, holder: ClassRef) -> Checked<()> {
    let class = object.class();
    if expected.accepted.load(Relaxed) != class.address() {
        if !conforms(class, expected.descriptor, holder.loader()) {
            return Err(mismatch(object, expected.descriptor.java_name()));
        }
        expected.accepted.store(class.address(), Relaxed);
    }
    Ok(())
}

#[cold]
pub fn mismatch(object: Ref<'_>, expected: impl std::fmt::Display) -> Box<Fault> {
    let actual = object.class().type_name();
    Kind::WrongType.fault(format_args!("has the wrong type: expected {expected}, but it is an instance of {actual}"))
}

/// Only the low byte of a `jboolean` counts.
#[inline]
pub fn expect_boolean(word: u64) -> Checked<()> {
    match word as u8 {
        0 | 1 => Ok(()),
        value => {
            Err(Kind::BadBoolean.fault(format_args!("is {value}, but a jboolean is JNI_FALSE (0) or JNI_TRUE (1)")))
        }
    }
}
