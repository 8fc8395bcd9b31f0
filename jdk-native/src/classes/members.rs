//! The members of a class, and calls through reflection.

use cortado_classfile::AttributeKind::RuntimeVisibleTypeAnnotations;
use cortado_runtime::{ClassRef, Handle, Thread, Throws, reflect};

use crate::abi::{apply, export};

#[apply(export)]
fn JVM_GetClassDeclaredFields(t: &mut Thread, class: ClassRef, public_only: bool) -> Throws<Handle> {
    reflect::declared_fields(t, class, public_only)
}

#[apply(export)]
fn JVM_GetClassDeclaredMethods(t: &mut Thread, class: ClassRef, public_only: bool) -> Throws<Handle> {
    reflect::declared_methods(t, class, false, public_only)
}

#[apply(export)]
fn JVM_GetClassDeclaredConstructors(t: &mut Thread, class: ClassRef, public_only: bool) -> Throws<Handle> {
    reflect::declared_methods(t, class, true, public_only)
}

#[apply(export)]
fn JVM_GetRecordComponents(t: &mut Thread, class: ClassRef) -> Throws<Option<Handle>> {
    reflect::record_components(t, class)
}

#[apply(export)]
fn JVM_GetMethodParameters(t: &mut Thread, executable: &Handle) -> Throws<Option<Handle>> {
    reflect::parameters(t, executable)
}

#[apply(export)]
fn JVM_GetFieldTypeAnnotations(t: &mut Thread, field: &Handle) -> Throws<Option<Handle>> {
    let latest = reflect::field_of(field.get(t)).and_then(|field| field.latest());
    latest.map_or(Ok(None), |(_, it)| reflect::attribute_bytes(t, it, RuntimeVisibleTypeAnnotations))
}

#[apply(export)]
fn JVM_GetMethodTypeAnnotations(t: &mut Thread, executable: &Handle) -> Throws<Option<Handle>> {
    let latest = reflect::method_of(executable.get(t)).map(|method| method.latest());
    latest.map_or(Ok(None), |(_, it)| reflect::attribute_bytes(t, it, RuntimeVisibleTypeAnnotations))
}

#[apply(export)]
fn JVM_InvokeMethod(
    t: &mut Thread,
    method: &Handle,
    receiver: Option<&Handle>,
    arguments: Option<&Handle>,
) -> Throws<Option<Handle>> {
    reflect::invoke(t, method, receiver, arguments)
}

#[apply(export)]
fn JVM_NewInstanceFromConstructor(t: &mut Thread, constructor: &Handle, arguments: Option<&Handle>) -> Throws<Handle> {
    reflect::new_instance(t, constructor, arguments)
}
