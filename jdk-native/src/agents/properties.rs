//! System properties, and the class paths, which start as properties.

use std::collections::BTreeMap;
use std::ffi::{CStr, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use cortado_runtime::jdk::{self, lang};
use cortado_runtime::linking::find_method;
use cortado_runtime::{Signature, Thread, Throws, loading, options};
use parking_lot::Mutex;

use super::call::{Out, enter_vm, new_text};
use super::error::{Error, Status};
use super::libraries::is_loading;
use crate::invocation;

/// What agents have set before the VM ran.
static PROPERTIES: Mutex<BTreeMap<String, String>> = Mutex::new(BTreeMap::new());

/// The properties that the class library starts with.
pub fn system_properties() -> Vec<(String, String)> {
    let mut all = options::get().system_properties(jdk::home(), jdk::release().into(), invocation::full_version());
    let changed = PROPERTIES.lock();
    all.retain(|(key, _)| !changed.contains_key(key));
    all.extend(changed.clone());
    all
}

fn property_named(key: &str) -> Option<String> {
    system_properties().into_iter().find(|it| it.0 == key).map(|it| it.1)
}

pub fn names(length: Out<i32>, out: Out<*mut *mut u8>) -> Status {
    out.set_array(&length, system_properties().iter().map(|it| new_text(it.0.as_bytes())).collect::<Result<_, _>>()?)
}

pub fn get(key: &CStr, out: Out<*mut u8>) -> Status {
    out.set_text(property_named(&key.to_string_lossy()).ok_or(Error::NOT_AVAILABLE)?.as_bytes())
}

/// Without a value, it only tells whether the property can be set.
pub fn set(key: &CStr, value: Option<&CStr>) -> Status {
    Error::WRONG_PHASE.unless(is_loading())?;
    let key = key.to_string_lossy().into_owned();
    Error::NOT_AVAILABLE.unless(property_named(&key).is_some() && !key.starts_with("java.vm."))?;
    PROPERTIES.lock().extend(value.map(|value| (key, value.to_string_lossy().into_owned())));
    Ok(())
}

fn append_to_property(key: &str, path: &CStr) {
    let entries = property_named(key).filter(|it| !it.is_empty()).into_iter().chain([path.to_string_lossy().into()]);
    let joined = entries.collect::<Vec<_>>().join(":");
    PROPERTIES.lock().insert(key.to_owned(), joined);
}

pub fn add_to_boot_path(segment: &CStr) -> Status {
    let path = Path::new(OsStr::from_bytes(segment.to_bytes()));
    match is_loading() {
        true => append_to_property("jdk.boot.class.path.append", segment),
        false => Error::ILLEGAL_ARGUMENT.unless(path.is_file())?,
    }
    loading::append_to_boot_path(path.to_owned());
    Ok(())
}

pub fn add_to_class_path(segment: &CStr) -> Status {
    if is_loading() {
        append_to_property("java.class.path", segment);
        return Ok(());
    }
    Error::ILLEGAL_ARGUMENT.unless(Path::new(OsStr::from_bytes(segment.to_bytes())).is_file())?;
    enter_vm(|t| match t {
        Some(t) => append_to_system_loader(t, &segment.to_string_lossy()).unwrap_or(Err(Error::INTERNAL)),
        None => Err(Error::UNATTACHED_THREAD),
    })
}

/// A system loader of the user's own may have the method too, whatever its access.
fn append_to_system_loader(t: &mut Thread, path: &str) -> Throws<Status> {
    let loader = lang::ClassLoader::getSystemClassLoader.call(t, &[])?.object();
    let wanted = Signature::new(b"appendToClassPathForInstrumentation", b"(Ljava/lang/String;)V");
    let Some(append) = loader.as_ref().and_then(|loader| find_method(loader.get(t).class(), &wanted)) else {
        return Ok(Err(Error::CLASS_LOADER_UNSUPPORTED));
    };
    let path = t.new_string(path)?;
    t.call(append, &[loader.as_ref().into(), (&path).into()]).map(|_| Ok(()))
}
