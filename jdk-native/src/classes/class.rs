//! What `java.lang.Class` asks about a class itself.

use cortado_classfile::AttributeKind;
use cortado_runtime::jdk::{self, lang};
use cortado_runtime::{ClassRef, Handle, Ref, Thread, Throws, reflect};

use crate::abi::{apply, export};

#[apply(export)]
fn JVM_InitClassName(t: &mut Thread, class: ClassRef) -> Throws<Handle> {
    reflect::class_name(t, class)
}

#[apply(export)]
fn JVM_GetClassInterfaces(t: &mut Thread, class: ClassRef) -> Throws<Handle> {
    t.new_class_array(&class.interfaces().collect::<Vec<_>>())
}

#[apply(export)]
fn JVM_IsInterface(_: &Thread, class: ClassRef) -> bool {
    class.is_interface()
}

#[apply(export)]
fn JVM_IsArrayClass(_: &Thread, class: ClassRef) -> bool {
    class.is_array()
}

#[apply(export)]
fn JVM_IsPrimitiveClass(_: &Thread, class: ClassRef) -> bool {
    class.is_primitive()
}

#[apply(export)]
fn JVM_IsHiddenClass(_: &Thread, class: ClassRef) -> bool {
    class.is_hidden()
}

#[apply(export)]
fn JVM_IsRecord(_: &Thread, class: ClassRef) -> bool {
    class.is_record()
}

#[apply(export)]
fn JVM_GetClassModifiers(_: &Thread, class: ClassRef) -> u16 {
    class.modifiers().bits()
}

#[apply(export)]
fn JVM_GetClassAccessFlags(_: &Thread, class: ClassRef) -> u16 {
    class.flags.bits()
}

#[apply(export)]
fn JVM_GetClassFileVersion(_: &Thread, class: ClassRef) -> u32 {
    let version = class.element().file().map(|file| (file.minor_version(), file.major_version()));
    let (minor, major) = version.unwrap_or((0, jdk::class_file_version()));
    u32::from(minor) << u16::BITS | u32::from(major)
}

#[apply(export)]
fn JVM_GetClassSigners(t: &mut Thread, class: ClassRef) -> Throws<Option<Handle>> {
    let signers = class.mirror(t).read_ref(&lang::Class::signers).map(|signers| signers.root(t));
    signers.map(|signers| t.clone_object(&signers)).transpose()
}

#[apply(export)]
fn JVM_SetClassSigners<'t>(t: &'t Thread, class: ClassRef, signers: Option<Ref<'t>>) {
    if class.file().is_some() {
        class.mirror(t).write_ref(t, &lang::Class::signers, signers);
    }
}

#[apply(export)]
fn JVM_GetProtectionDomain(t: &Thread, class: ClassRef) -> Option<Ref<'_>> {
    class.mirror(t).read_ref(&lang::Class::protectionDomain)
}

#[apply(export)]
fn JVM_GetClassSignature(t: &mut Thread, class: ClassRef) -> Throws<Option<Handle>> {
    class.latest_file().map_or(Ok(None), |file| reflect::generic_signature(t, file.attributes()))
}

fn attribute(t: &mut Thread, class: ClassRef, kind: AttributeKind) -> Throws<Option<Handle>> {
    class.declaration().map_or(Ok(None), |declaration| reflect::attribute_bytes(t, declaration, kind))
}

#[apply(export)]
fn JVM_GetClassAnnotations(t: &mut Thread, class: ClassRef) -> Throws<Option<Handle>> {
    attribute(t, class, AttributeKind::RuntimeVisibleAnnotations)
}

#[apply(export)]
fn JVM_GetClassTypeAnnotations(t: &mut Thread, class: ClassRef) -> Throws<Option<Handle>> {
    attribute(t, class, AttributeKind::RuntimeVisibleTypeAnnotations)
}

#[apply(export)]
fn JVM_GetDeclaredClasses(t: &mut Thread, class: ClassRef) -> Throws<Handle> {
    let members = reflect::declared_classes(t, class)?;
    t.new_class_array(&members)
}

#[apply(export)]
fn JVM_GetDeclaringClass(t: &mut Thread, class: ClassRef) -> Throws<Option<ClassRef>> {
    reflect::declaring_class(t, class)
}

#[apply(export)]
fn JVM_GetSimpleBinaryName(t: &mut Thread, class: ClassRef) -> Throws<Option<Handle>> {
    t.intern_optional(class.as_inner_class().and_then(|row| row.simple_name))
}

#[apply(export)]
fn JVM_GetEnclosingMethodInfo(t: &mut Thread, class: ClassRef) -> Throws<Option<Handle>> {
    reflect::enclosing_method(t, class)
}

#[apply(export)]
fn JVM_GetNestHost(t: &mut Thread, class: ClassRef) -> Throws<ClassRef> {
    class.nest_host(t)
}

#[apply(export)]
fn JVM_GetNestMembers(t: &mut Thread, class: ClassRef) -> Throws<Handle> {
    let members = reflect::nest_members(t, class)?;
    t.new_class_array(&members)
}

#[apply(export)]
fn JVM_AreNestMates(t: &mut Thread, class: ClassRef, other: ClassRef) -> Throws<bool> {
    class.is_nestmate_of(t, other)
}

#[apply(export)]
fn JVM_GetPermittedSubclasses(t: &mut Thread, class: ClassRef) -> Throws<Option<Handle>> {
    reflect::permitted_subclasses(t, class)?.map(|subclasses| t.new_class_array(&subclasses)).transpose()
}
