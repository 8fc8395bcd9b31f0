//! Changing classes: before they are defined, and afterwards.

use std::ffi::{CStr, CString, c_char};
use std::ptr;

use cortado_runtime::debugging::Event;
use cortado_runtime::loading::transform::{Round, Subject};
use cortado_runtime::native::JObject;
use cortado_runtime::{MethodRef, Ref, Thread, class};

use super::call::{In, count, free_block, local};
use super::callbacks::Callback;
use super::capabilities::Can;
use super::environment::{self, Agent};
use super::error::{Error, Status};

/// `jvmtiClassDefinition`.
#[repr(C)]
pub struct Definition {
    class: JObject,
    length: i32,
    bytes: In<u8>,
}

pub fn redefine(t: &mut Thread, length: i32, definitions: In<Definition>) -> Status {
    let change = |it: &Definition| {
        // SAFETY: the agent passes a live reference, which also keeps the class loaded.
        let class = unsafe { it.class.resolve(t) }.and_then(Ref::as_class).ok_or(Error::INVALID_CLASS)?;
        Ok((class, Some(it.bytes.slice(count(it.length)?)?.to_vec())))
    };
    let changes = definitions.slice(count(length)?)?.iter().map(change).collect::<Result<_, Error>>()?;
    Ok(class::redefine(t, changes)?)
}

pub fn retransform(t: &mut Thread, length: i32, classes: In<JObject>) -> Status {
    let changes = classes.objects(t, length)?.map(|mirror| Some((mirror?.as_class()?, None))).collect::<Option<_>>();
    Ok(class::redefine(t, changes.ok_or(Error::INVALID_CLASS)?)?)
}

pub fn show_class_file(t: &mut Thread, subject: Subject<'_>, round: Round, original: &[u8]) -> Option<Vec<u8>> {
    let name = subject.name.and_then(|name| CString::new(name).ok());
    let name = name.as_ref().map_or(ptr::null(), |name| name.as_ptr());
    let mut changed: Option<Vec<u8>> = None;
    for callback in Callback::all(Some(t), Event::ClassFile) {
        if callback.agent.capabilities().contains(Can::RETRANSFORM) != (round == Round::Repeatable) {
            continue;
        }
        let bytes = changed.as_deref().unwrap_or(original);
        let (mut length, mut new) = (0_i32, ptr::null_mut::<u8>());
        // SAFETY: these are the event's arguments. The agent allocates any new bytes through us, and hands them over.
        unsafe {
            callback.call_with_jni(t, |t, words| {
                let domain = subject.protection_domain.map(|it| it.get(t));
                let objects = [subject.redefined.map(|it| it.mirror(t)), subject.loader.object(t), domain];
                let [class, loader, domain] = objects.map(|object| local(t, object).0);
                words.extend([class, loader, name as u64, domain, bytes.len() as u64, bytes.as_ptr() as u64]);
                words.extend([&raw mut length as u64, &raw mut new as u64]);
            });
            if !new.is_null() {
                changed = Some(std::slice::from_raw_parts(new, length as usize).to_vec());
                free_block(new);
            }
        }
    }
    changed
}

pub fn set_prefix(agent: Agent, prefix: Option<&CStr>) -> Status {
    *agent.prefixes.lock() = prefix.iter().map(|it| it.to_bytes().to_vec()).collect();
    Ok(())
}

pub fn set_prefixes(agent: Agent, length: i32, prefixes: In<In<c_char>>) -> Status {
    let prefixes = prefixes.slice(count(length)?)?.iter().map(|it| Ok(it.text()?.to_bytes().to_vec()));
    *agent.prefixes.lock() = prefixes.collect::<Result<_, Error>>()?;
    Ok(())
}

/// The name that a native method had before agents wrapped it.
pub fn strip_prefixes(name: &[u8]) -> &[u8] {
    let prefixes: Vec<_> = environment::all().into_iter().flat_map(|agent| agent.prefixes.lock().clone()).collect();
    prefixes.iter().rev().fold(name, |name, prefix| name.strip_prefix(prefix.as_slice()).unwrap_or(name))
}

/// The native method that an agent has renamed, and has put this one in the place of.
pub fn wrapped_native(wrapper: MethodRef) -> Option<MethodRef> {
    let candidates = (!wrapper.flags.is_native()).then(|| wrapper.holder().latest_methods())?;
    let mut natives = candidates.filter(|it| it.flags.is_native() && it.descriptor() == wrapper.descriptor());
    natives.find(|it| strip_prefixes(it.name()) == wrapper.name())
}
