//! Finding and defining classes.

use std::ffi::CStr;

use cortado_classfile::BasicType;
use cortado_runtime::jdk::{errors, lang};
use cortado_runtime::loading::{Definition, Hidden};
use cortado_runtime::{Class, ClassRef, Handle, Loader, Text, Thread, Throws, linking};

use super::internal_name;
use crate::abi::{CArray, apply, export};

/// The flags of `Lookup.defineHiddenClass` and `defineClass`.
const NESTMATE: i32 = 1;
const HIDDEN: i32 = 2;
const STRONG: i32 = 4;
const VM_ANNOTATIONS: i32 = 8;

fn loader_of(t: &Thread, object: Option<&Handle>) -> &'static Loader {
    Loader::of(object.map(|object| object.get(t)))
}

fn initialized_if(t: &mut Thread, class: ClassRef, initialize: bool) -> Throws<ClassRef> {
    if initialize { class.initialize(t).map(|()| class) } else { Ok(class) }
}

#[apply(export)]
fn JVM_FindPrimitiveClass(t: &mut Thread, name: &CStr) -> Throws<ClassRef> {
    let is_named = |basic: &BasicType| !basic.is_reference() && basic.name().as_bytes() == name.to_bytes();
    let found = BasicType::ALL.into_iter().find(is_named).map(Class::primitive);
    found.ok_or_else(|| t.throw(&errors::ClassNotFoundException, Text(name.to_bytes())))
}

#[apply(export)]
fn JVM_FindClassFromBootLoader(t: &mut Thread, name: Option<&CStr>) -> Throws<Option<ClassRef>> {
    name.map_or(Ok(None), |name| Loader::boot().find(t, name.to_bytes()))
}

#[apply(export)]
fn JVM_FindClassFromCaller(
    t: &mut Thread,
    name: &CStr,
    initialize: bool,
    loader: Option<&Handle>,
    caller: Option<ClassRef>,
) -> Throws<ClassRef> {
    let (loader, name) = (loader_of(t, loader), name.to_bytes());
    let class = loader.find(t, name)?.ok_or_else(|| t.throw(&errors::ClassNotFoundException, Text(name)))?;
    loader.check_package_access(t, class, |t| caller?.protection_domain(t))?;
    initialized_if(t, class, initialize)
}

#[apply(export)]
fn JVM_FindClassFromClass(t: &mut Thread, name: &CStr, initialize: bool, from: Option<ClassRef>) -> Throws<ClassRef> {
    let class = linking::load_for_verifier(t, from, name.to_bytes())?;
    initialized_if(t, class, initialize)
}

#[apply(export)]
fn JVM_FindLoadedClass(t: &mut Thread, loader: Option<&Handle>, name: Option<&Handle>) -> Throws<Option<ClassRef>> {
    let Some(name) = name.map(|name| internal_name(name.get(t))) else { return Ok(None) };
    loader_of(t, loader).find_own(t, &name)
}

#[apply(export)]
fn JVM_DefineClassWithSource(
    t: &mut Thread,
    name: Option<&CStr>,
    loader: Option<&Handle>,
    bytes: CArray<'_, u8>,
    length: u32,
    protection_domain: Option<&Handle>,
    source: Option<&CStr>,
) -> Throws<Handle> {
    let (name, bytes) = (name.map(CStr::to_bytes), bytes.as_slice(length as usize).to_vec().into());
    let source = source.and_then(|source| source.to_str().ok());
    let definition = Definition { name, bytes, source, protection_domain, hidden: None };
    loader_of(t, loader).define(t, definition).map(|(_, mirror)| mirror)
}

#[apply(export)]
fn JVM_LookupDefineClass(
    t: &mut Thread,
    lookup: ClassRef,
    name: Option<&CStr>,
    bytes: CArray<'_, u8>,
    length: u32,
    protection_domain: Option<&Handle>,
    initialize: bool,
    flags: i32,
    class_data: Option<&Handle>,
) -> Throws<Handle> {
    let has = |flag| flags & flag != 0;
    let nest_host = has(NESTMATE).then(|| lookup.nest_host(t)).transpose()?;
    let hidden = Hidden { nest_host, is_strong: has(STRONG), has_vm_annotations: has(VM_ANNOTATIONS), class_data };
    let (name, bytes) = (name.map(CStr::to_bytes), bytes.as_slice(length as usize).to_vec().into());
    let (source, hidden) = (str::from_utf8(lookup.name()).ok(), has(HIDDEN).then_some(hidden));
    let (class, mirror) = lookup.loader().define(t, Definition { name, bytes, source, protection_domain, hidden })?;
    if !class.shares_package_with(lookup) {
        return Err(
            t.throw(&errors::IllegalArgumentException, "Lookup class and defined class are in different packages")
        );
    }
    class.link(t)?;
    initialized_if(t, class, initialize).map(|_| mirror)
}

#[apply(export)]
fn JVM_GetSystemPackage(t: &mut Thread, name: &Handle) -> Throws<Option<Handle>> {
    let location = Loader::boot().package(&name.get(t).to_mutf8()).and_then(|package| package.boot_location());
    location.map(|location| t.new_string(location)).transpose()
}

#[apply(export)]
fn JVM_GetSystemPackages(t: &mut Thread) -> Throws<Handle> {
    let mut packages = Loader::boot().packages();
    packages.retain(|package| !package.name.is_empty() && package.boot_location().is_some());
    t.build_array(lang::String::CLASS.get(), packages, |t, package| t.new_string_from_mutf8(package.name).map(Some))
}
