//! Classes and their members.

use std::ffi::{CStr, c_char};

use cortado_platform::Addr;
use cortado_runtime::jdk::native::NativeLibraries;
use cortado_runtime::jdk::{errors, lang};
use cortado_runtime::loading::Definition;
use cortado_runtime::{
    ClassRef, FieldRef, Handle, Loader, MethodRef, Ref, Signature, Text, Thread, Throws, boot, frames, linking, log,
    reflect,
};

use super::exceptions::status;
use crate::abi::{CArray, Unused};

pub fn define(
    t: &mut Thread,
    name: Option<&CStr>,
    loader: Option<&Handle>,
    bytes: CArray<'_, u8>,
    length: i32,
) -> Throws<Handle> {
    let bytes = bytes.as_slice(length.max(0) as usize).to_vec();
    define_bytes(t, name.map(CStr::to_bytes), loader, bytes, None)
}

pub fn define_bytes(
    t: &mut Thread,
    name: Option<&[u8]>,
    loader: Option<&Handle>,
    bytes: Vec<u8>,
    protection_domain: Option<&Handle>,
) -> Throws<Handle> {
    check_length(t, name.unwrap_or_default())?;
    let definition = Definition { name, bytes: bytes.into(), source: None, protection_domain, hidden: None };
    Loader::of(loader.map(|loader| loader.get(t))).define(t, definition).map(|(_, mirror)| mirror)
}

/// No class file can hold a longer name.
fn check_length(t: &mut Thread, name: &[u8]) -> Throws<()> {
    let problem = format_args!("Class name exceeds maximum length of {}: {}", u16::MAX, Text(name));
    if name.len() <= u16::MAX.into() { Ok(()) } else { Err(t.throw(&errors::NoClassDefFoundError, problem)) }
}

pub fn find(t: &mut Thread, name: Option<&CStr>) -> Throws<ClassRef> {
    let name = name.ok_or_else(|| t.throw(&errors::NoClassDefFoundError, "No class name given"))?.to_bytes();
    // JNI has always taken a descriptor in place of a name.
    let name = name.strip_prefix(b"L").and_then(|rest| rest.strip_suffix(b";")).unwrap_or(name);
    check_length(t, name)?;
    let class = calling_loader(t)?.load(t, name)?;
    class.initialize(t)?;
    Ok(class)
}

/// The loader of the native method that is running, or of the library whose `JNI_OnLoad` is. Outside any native
/// method, it is the system class loader.
fn calling_loader(t: &mut Thread) -> Throws<&'static Loader> {
    let caller = frames::java_frames(t).next().map(|frame| frame.method.holder());
    match caller {
        Some(class) if NativeLibraries::CLASS.is(class) => {
            let mirror = NativeLibraries::getFromClass.call(t, &[])?.object();
            Ok(mirror.and_then(|mirror| mirror.get(t).as_class()).unwrap_or(class).loader())
        }
        Some(class) => Ok(class.loader()),
        None if !boot::has_reached(boot::Phase::Live) => Ok(Loader::boot()),
        None => {
            let loader = lang::ClassLoader::getSystemClassLoader.call(t, &[])?.object();
            Ok(Loader::of(loader.map(|loader| loader.get(t))))
        }
    }
}

pub fn superclass(_: &Thread, class: ClassRef) -> Option<ClassRef> {
    class.superclass().filter(|_| !class.is_interface())
}

pub fn is_assignable(_: &Thread, class: ClassRef, supertype: ClassRef) -> bool {
    class.is_subtype_of(supertype)
}

pub fn module(t: &Thread, class: ClassRef) -> Option<Ref<'_>> {
    class.module().object(t)
}

pub fn method_id<const STATIC: bool>(
    t: &mut Thread,
    class: ClassRef,
    name: Option<&CStr>,
    descriptor: &CStr,
) -> Throws<MethodRef> {
    let wanted = Signature::new(name.unwrap_or(c"<init>").to_bytes(), descriptor.to_bytes());
    class.initialize(t)?;
    linking::find_method(class, &wanted).filter(|method| method.flags.is_static() == STATIC).ok_or_else(|| {
        let (kind, class) = (if STATIC { "static " } else { "" }, class.descriptor());
        let message = format_args!("{kind}{}.{}{}", Text(&class), Text(wanted.name), Text(wanted.descriptor));
        t.throw(&errors::NoSuchMethodError, message)
    })
}

pub fn field_id<const STATIC: bool>(
    t: &mut Thread,
    class: ClassRef,
    name: &CStr,
    descriptor: &CStr,
) -> Throws<FieldRef> {
    let wanted = Signature::new(name.to_bytes(), descriptor.to_bytes());
    class.initialize(t)?;
    let mut candidates = class.ancestry().filter_map(|class| linking::find_field(class, &wanted));
    candidates.find(|field| field.flags.is_static() == STATIC).ok_or_else(|| {
        t.throw(&errors::NoSuchFieldError, format_args!("{class}.{} {}", Text(wanted.name), Text(wanted.descriptor)))
    })
}

pub fn from_reflected_method(t: &mut Thread, object: &Handle) -> Throws<MethodRef> {
    let method = reflect::method_of(object.get(t)).ok_or_else(|| t.throw_plain(&errors::IllegalArgumentException))?;
    method.holder().initialize(t)?;
    Ok(method)
}

pub fn from_reflected_field(t: &mut Thread, object: &Handle) -> Throws<FieldRef> {
    let field = reflect::field_of(object.get(t)).ok_or_else(|| t.throw_plain(&errors::IllegalArgumentException))?;
    field.holder().initialize(t)?;
    Ok(field)
}

pub fn to_reflected_method(t: &mut Thread, _class: Unused, method: MethodRef, _is_static: Unused) -> Throws<Handle> {
    reflect::method_object(t, method)
}

pub fn to_reflected_field(t: &mut Thread, _class: Unused, field: FieldRef, _is_static: Unused) -> Throws<Handle> {
    reflect::field_object(t, field)
}

/// `JNINativeMethod`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct NativeMethod {
    name: *const c_char,
    descriptor: *const c_char,
    pub code: Addr,
}

impl NativeMethod {
    /// Absent if either string is null.
    pub fn signature(&self) -> Option<Signature<'_>> {
        // SAFETY: only C code makes these, and it gives C strings.
        let text = |text: *const c_char| (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_bytes());
        Some(Signature::new(text(self.name)?, text(self.descriptor)?))
    }
}

pub fn register_natives(t: &mut Thread, class: ClassRef, methods: CArray<'_, NativeMethod>, count: i32) -> i32 {
    status(methods.as_slice(count.max(0) as usize).iter().try_for_each(|method| register(t, class, method)))
}

fn register(t: &mut Thread, class: ClassRef, given: &NativeMethod) -> Throws<()> {
    let wanted = given.signature().ok_or_else(|| t.throw_plain(&errors::NullPointerException))?;
    let named = class.ancestry().find_map(|class| class.method_by_signature(&wanted));
    let fault = match named.map(|method| crate::agents::wrapped_native(method).unwrap_or(method)) {
        Some(method) if method.flags.is_native() => {
            warn_if_foreign(t, method);
            log!(Debug, "jni,resolve", "[Registering JNI native method {method}]");
            match given.code.is_null() {
                true => method.crossing().register(None),
                false => _ = method.crossing().bind(t, method, given.code),
            }
            return Ok(());
        }
        Some(_) => "is not declared as native",
        None => "name or signature does not match",
    };
    let is_well_formed = cortado_classfile::descriptor::is_method_descriptor(wanted.descriptor);
    let method = if is_well_formed { wanted.method_text(class) } else { format!("{class}.{}", Text(wanted.name)) };
    Err(t.throw(&errors::NoSuchMethodError, format_args!("Method '{method}' {fault}")))
}

/// A library that replaces one of the JDK's natives is most likely making a mistake.
fn warn_if_foreign(t: &Thread, method: MethodRef) {
    let (owner, caller) = (method.holder(), frames::java_frames(t).next());
    let is_foreign = caller.is_some_and(|caller| !caller.method.holder().loader().is_privileged());
    if is_foreign && owner.loader().is_privileged() && owner.module().name.is_some() {
        let descriptor = Text(method.descriptor());
        let warning = "Re-registering of platform native method";
        log!(Warning, "jni,resolve", "{warning}: {method}{descriptor} from code in a different classloader");
    }
}

pub fn unregister_natives(_: &Thread, class: ClassRef) -> i32 {
    class
        .methods()
        .iter()
        .filter(|method| method.flags.is_native())
        .for_each(|method| method.crossing().register(None));
    super::OK
}
