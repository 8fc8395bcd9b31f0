//! Memory, versions, timers, system properties and class paths.

use std::collections::BTreeMap;
use std::ffi::{CStr, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use cortado_platform::clock;
use cortado_platform::thread::CpuTime;
use cortado_runtime::jdk::{self, lang};
use cortado_runtime::linking::find_method;
use cortado_runtime::logging::{self, LogRequest};
use cortado_runtime::threads::{handshake, object};
use cortado_runtime::{Signature, Thread, Throws, loading, native, options};
use parking_lot::Mutex;

use super::call::{In, Out, ThreadOrSelf, enter_vm, free_block, new_array, new_block, new_text};
use super::error::{Error, Status};
use super::libraries::is_loading;
use crate::invocation;

/// What the numbers of JVMTI's versions start with.
pub const INTERFACE: i32 = 0x3000_0000;

/// What agents have set before the VM ran.
static PROPERTIES: Mutex<BTreeMap<String, String>> = Mutex::new(BTreeMap::new());

pub fn version() -> i32 {
    INTERFACE | i32::from(jdk::release()) << u16::BITS
}

pub fn version_number(out: Out<i32>) -> Status {
    out.set(version())
}

pub fn allocate(size: i64, out: Out<*mut u8>) -> Status {
    out.set(new_block(size.try_into().map_err(|_| Error::ILLEGAL_ARGUMENT)?)?)
}

pub fn deallocate(block: usize) -> Status {
    // SAFETY: the agent gives back what it was given.
    unsafe { free_block(block as *mut u8) };
    Ok(())
}

pub fn error_name(number: i32, out: Out<*mut u8>) -> Status {
    out.set_text(Error(number as u32).name().ok_or(Error::ILLEGAL_ARGUMENT)?.as_bytes())
}

pub fn location_format(out: Out<i32>) -> Status {
    const BYTECODE_INDEX: i32 = 1;
    out.set(BYTECODE_INDEX)
}

pub fn processors(out: Out<i32>) -> Status {
    out.set(options::get().processors() as i32)
}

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

pub fn property_names(length: Out<i32>, out: Out<*mut *mut u8>) -> Status {
    out.set_array(&length, system_properties().iter().map(|it| new_text(it.0.as_bytes())).collect::<Result<_, _>>()?)
}

pub fn property(key: &CStr, out: Out<*mut u8>) -> Status {
    out.set_text(property_named(&key.to_string_lossy()).ok_or(Error::NOT_AVAILABLE)?.as_bytes())
}

/// Without a value, it only tells whether the property can be set.
pub fn set_property(key: &CStr, value: Option<&CStr>) -> Status {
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

/// `jvmtiTimerInfo`.
#[repr(C)]
pub struct Timer {
    most: i64,
    may_skip: [bool; 2],
    kind: i32,
}

pub const TOTAL_CPU: i32 = 31;
pub const ELAPSED: i32 = 32;

pub fn timer<const KIND: i32>(out: Out<Timer>) -> Status {
    out.set(Timer { most: -1, may_skip: [false; 2], kind: KIND })
}

fn nanos(time: Duration) -> i64 {
    time.as_nanos() as i64
}

pub fn time(out: Out<i64>) -> Status {
    out.set(nanos(clock::monotonic()))
}

pub fn own_cpu_time(out: Out<i64>) -> Status {
    out.set(nanos(clock::thread_cpu_time()))
}

pub fn cpu_time(t: &mut Thread, ThreadOrSelf(thread): ThreadOrSelf, out: Out<i64>) -> Status {
    Error::UNSUPPORTED_OPERATION.unless(!object::is_virtual(thread.get(t)))?;
    let time = handshake(t, &thread, |_, target| target.os_id().and_then(|id| id.cpu_time(CpuTime::Total)));
    out.set(nanos(time.ok_or(Error::THREAD_NOT_ALIVE)?.unwrap_or_default()))
}

pub fn jni_functions(out: Out<*mut usize>) -> Status {
    Error::WRONG_PHASE.unless(!is_loading())?;
    out.set(new_array(native::functions().iter().map(|function| function.load(Relaxed)).collect())?)
}

pub fn set_jni_functions(table: In<usize>) -> Status {
    Error::WRONG_PHASE.unless(!is_loading())?;
    // The table of an older release is shorter: 19 and 24 have each added a function.
    let length = native::functions().len() - [19, 24].into_iter().filter(|&since| jdk::release() < since).count();
    native::functions().iter().zip(table.slice(length)?).for_each(|(function, &new)| function.store(new, Relaxed));
    Ok(())
}

pub fn set_verbose(flag: i32, is_on: bool) -> Status {
    let selection = match flag {
        0 => return Ok(()),
        1 => ["gc=off", "gc"],
        2 => ["class+load=off,class+unload=off", "class+load,class+unload"],
        4 => ["jni+resolve=off", "jni+resolve=debug"],
        _ => return Err(Error::ILLEGAL_ARGUMENT),
    };
    let request = LogRequest::parse(selection[usize::from(is_on)]).ok_or(Error::INTERNAL)?;
    logging::apply(&request).map_err(|_| Error::INTERNAL)
}
