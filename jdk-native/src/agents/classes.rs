//! JVMTI's functions for classes and their loaders.

use std::ffi::{CStr, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use cortado_runtime::class::{self, Refusal};
use cortado_runtime::jdk::lang;
use cortado_runtime::linking::find_method;
use cortado_runtime::metadata::for_each_domain;
use cortado_runtime::native::JObject;
use cortado_runtime::{ClassRef, Loader, Ref, Signature, Thread, Throws, gc, loading};

use super::environment::{CAN_REDEFINE, CAN_RETRANSFORM, Environment, Error, Status, answer, new_block};
use crate::abi::CArray;

type Agent = &'static Environment;
/// Where a function leaves a new array of references.
type ArrayOut<'a> = CArray<'a, *mut JObject>;

/// `jvmtiClassDefinition`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Definition {
    class: JObject,
    length: u32,
    bytes: *const u8,
}

pub fn is_modifiable(_: &Thread, _: Agent, class: Option<ClassRef>, out: CArray<'_, bool>) -> Status {
    answer(out, class.ok_or(Error::INVALID_CLASS)?.is_modifiable())
}

pub fn object_size(_: &Thread, _: Agent, object: Ref<'_>, size: CArray<'_, usize>) -> Status {
    answer(size, gc::size_of(object).get())
}

pub fn named_module(t: &Thread, _: Agent, loader: Option<Ref<'_>>, package: &CStr, out: CArray<'_, JObject>) -> Status {
    let module = Loader::of(loader).package(package.to_bytes()).map(|package| package.module);
    let object = module.filter(|module| module.name.is_some()).and_then(|module| module.object(t));
    answer(out, t.jni.locals.add(object.map(Ref::raw)))
}

pub fn all(t: &Thread, _: Agent, count: CArray<'_, u32>, out: ArrayOut<'_>) -> Status {
    let mut classes = Vec::new();
    for_each_domain(|domain| classes.extend(domain.classes()));
    list(t, classes, count, out)
}

pub fn initiated_by(
    t: &Thread,
    _: Agent,
    loader: Option<Ref<'_>>,
    count: CArray<'_, u32>,
    out: ArrayOut<'_>,
) -> Status {
    list(t, Loader::of(loader).initiated_classes(), count, out)
}

/// Hands out the classes, each followed by the classes of its arrays.
fn list(t: &Thread, classes: Vec<ClassRef>, count: CArray<'_, u32>, out: ArrayOut<'_>) -> Status {
    let elements = classes.into_iter().filter(|class| !class.is_array() && !class.is_primitive());
    let with_arrays =
        elements.flat_map(|class| std::iter::successors(Some(class), |class| class.existing_array_class()));
    // Nothing else may be keeping such a class alive.
    let mirrors = with_arrays.filter_map(|class| Ref::load_weak(t, class.mirror_cell().slot()));
    let references: Vec<_> = mirrors.map(|mirror| t.jni.locals.add(Some(mirror.raw()))).collect();
    let block = new_block(size_of_val(references.as_slice()))?.cast::<JObject>();
    // SAFETY: the block was made for these.
    unsafe { block.copy_from_nonoverlapping(references.as_ptr(), references.len()) };
    answer(count, references.len() as u32).and(answer(out, block))
}

pub fn add_to_boot_path(_: &Thread, _: Agent, path: &CStr) -> Status {
    let path = Path::new(OsStr::from_bytes(path.to_bytes()));
    path.exists().then(|| loading::append_to_boot_path(path.to_owned())).ok_or(Error::ILLEGAL_ARGUMENT)
}

pub fn add_to_class_path(t: &mut Thread, _: Agent, path: &CStr) -> Status {
    let outcome = append_to_system_loader(t, &path.to_string_lossy());
    t.exception.set(None);
    outcome.unwrap_or(Err(Error::ILLEGAL_ARGUMENT))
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

pub fn redefine(t: &mut Thread, agent: Agent, count: u32, definitions: CArray<'_, Definition>) -> Status {
    agent.require(CAN_REDEFINE)?;
    // SAFETY: each definition has that many bytes.
    let bytes_of = |it: &Definition| unsafe { std::slice::from_raw_parts(it.bytes, it.length as usize) }.to_vec();
    change(t, definitions.as_slice(count as usize).iter().map(|it| (it.class, Some(bytes_of(it)))))
}

pub fn retransform(t: &mut Thread, agent: Agent, count: u32, classes: CArray<'_, JObject>) -> Status {
    agent.require(CAN_RETRANSFORM)?;
    change(t, classes.as_slice(count as usize).iter().map(|&class| (class, None)))
}

fn change(t: &mut Thread, changes: impl Iterator<Item = (JObject, Option<Vec<u8>>)>) -> Status {
    // SAFETY: the agent passes live references, which also keep the classes loaded.
    let changes = changes.map(|(class, bytes)| Some((unsafe { class.resolve(t) }?.as_class()?, bytes)));
    let changes = changes.collect::<Option<_>>().ok_or(Error::INVALID_CLASS)?;
    class::redefine(t, changes).map_err(|refusal| match refusal {
        Refusal::Malformed => Error(60),
        Refusal::Unverifiable => Error(62),
        Refusal::AddedMethod => Error(63),
        Refusal::ChangedFields => Error(64),
        Refusal::ChangedSupertypes => Error(66),
        Refusal::RemovedMethod => Error(67),
        Refusal::UnsupportedVersion => Error(68),
        Refusal::WrongName => Error(69),
        Refusal::ChangedModifiers => Error(70),
        Refusal::ChangedMethodModifiers => Error(71),
        Refusal::ChangedRelatives => Error(72),
        Refusal::Unmodifiable => Error(79),
        Refusal::OutOfMemory => Error::OUT_OF_MEMORY,
    })
}
