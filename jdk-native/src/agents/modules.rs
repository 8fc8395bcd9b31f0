//! Finding modules, and giving them more access.

use std::ffi::CStr;

use cortado_runtime::jdk::agents::Modules;
use cortado_runtime::jdk::{JdkMethod, errors, lang};
use cortado_runtime::metadata::for_each_domain;
use cortado_runtime::native::JObject;
use cortado_runtime::{Arg, ClassRef, Handle, Loader, Ref, Thread, loading};

use super::call::{Module, Out, local};
use super::error::{Error, Status};

pub fn all(t: &mut Thread, length: Out<i32>, out: Out<*mut JObject>) -> Status {
    let mut holders = Vec::new();
    for_each_domain(|domain| holders.extend(Ref::load_weak(t, domain.holder().slot())));
    let loaders = holders.into_iter().filter(|holder| lang::ClassLoader::CLASS.includes(holder.class()));
    let loaders = loaders.map(Some).chain([None]).map(Loader::of);
    let modules_of =
        |loader: &'static Loader| loader.packages().into_iter().map(|it| it.module).chain([loader.unnamed_module()]);
    let mut seen = rustc_hash::FxHashSet::default();
    let objects = loaders.flat_map(modules_of).filter_map(|module| module.object(t));
    out.set_array(&length, objects.filter(|it| seen.insert(it.raw())).map(|it| local(t, Some(it))).collect())
}

pub fn named(t: &mut Thread, loader: Option<Handle>, package: &CStr, out: Out<JObject>) -> Status {
    let loader = loader.map(|it| it.get(t));
    Error::ILLEGAL_ARGUMENT.unless(loader.is_none_or(|it| lang::ClassLoader::CLASS.includes(it.class())))?;
    let module = Loader::of(loader).package(package.to_bytes()).map(|package| package.module);
    out.set(local(t, module.filter(|module| module.name.is_some()).and_then(|module| module.object(t))))
}

pub fn is_modifiable(_: &mut Thread, _: Module, out: Out<bool>) -> Status {
    out.set(true)
}

/// Has the library change a module, which is the first argument. An unnamed one has all access already.
fn change(t: &mut Thread, how: &JdkMethod, module: &Handle, rest: &[Arg<'_>]) -> Status {
    if loading::Module::of(module.get(t)).is_none_or(|it| it.name.is_none()) {
        return Ok(());
    }
    let failure = |t: &Thread| {
        if t.is_pending(&errors::IllegalArgumentException) { Error::ILLEGAL_ARGUMENT } else { Error::INTERNAL }
    };
    how.call(t, &[&[module.into()], rest].concat()).map(drop).map_err(|_| failure(t))
}

pub fn add_reads(t: &mut Thread, Module(module): Module, Module(other): Module) -> Status {
    change(t, &Modules::addReads, &module, &[(&other).into()])
}

pub fn add_access<const OPENS: bool>(
    t: &mut Thread,
    Module(module): Module,
    package: &CStr,
    Module(to): Module,
) -> Status {
    let package = t.new_string_from_mutf8(package.to_bytes()).map_err(|_| Error::OUT_OF_MEMORY)?;
    change(
        t,
        if OPENS { &Modules::addOpens } else { &Modules::addExports },
        &module,
        &[(&package).into(), (&to).into()],
    )
}

pub fn add_uses(t: &mut Thread, Module(module): Module, service: ClassRef) -> Status {
    change(t, &Modules::addUses, &module, &[(&service.mirror_handle(t)).into()])
}

pub fn add_provides(t: &mut Thread, Module(module): Module, service: ClassRef, provider: ClassRef) -> Status {
    let [service, provider] = [service, provider].map(|class| class.mirror_handle(t));
    change(t, &Modules::addProvides, &module, &[(&service).into(), (&provider).into()])
}
