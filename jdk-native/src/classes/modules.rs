//! The calls by which the class library tells the VM of its modules.

use cortado_runtime::jdk::errors;
use cortado_runtime::loading::{Audience, Module, ModuleDefinition};
use cortado_runtime::{Handle, Ref, Text, Thread, Throws};

use super::internal_name;
use crate::abi::{apply, export};

fn defined(t: &mut Thread, object: &Handle, role: &str) -> Throws<&'static Module> {
    Module::of(object.get(t))
        .ok_or_else(|| t.throw(&errors::IllegalArgumentException, format_args!("{role} is invalid")))
}

fn export_package(t: &mut Thread, from: &Handle, package: &Handle, audience: Audience) -> Throws<()> {
    let from = defined(t, from, "from_module")?;
    // An unnamed module exports everything.
    let Some(module_name) = &from.name else { return Ok(()) };
    let name = internal_name(package.get(t));
    let Some(package) = from.loader.package(&name).filter(|package| package.module == from) else {
        let message = format_args!("Package {} not found in from_module {module_name}", Text(&name));
        return Err(t.throw(&errors::IllegalArgumentException, message));
    };
    package.export(audience);
    Ok(())
}

#[apply(export)]
fn JVM_DefineModule(
    t: &mut Thread,
    object: &Handle,
    is_open: bool,
    version: Option<&Handle>,
    location: Option<&Handle>,
    packages: Option<&Handle>,
) -> Throws<()> {
    let [version, location] = [version, location].map(|text| text.map(|text| text.get(t).to_text()));
    let packages: Vec<_> =
        packages.iter().flat_map(|names| names.get(t).references()).flatten().map(internal_name).collect();
    let packages: Vec<_> = packages.iter().map(Vec::as_slice).collect();
    Module::define(t, ModuleDefinition { object, is_open, version, location, packages: &packages })
}

#[apply(export)]
fn JVM_SetBootLoaderUnnamedModule<'t>(_: &'t Thread, object: Ref<'t>) {
    Module::set_boot_unnamed(object);
}

#[apply(export)]
fn JVM_AddReadsModule(t: &mut Thread, from: &Handle, to: Option<&Handle>) -> Throws<()> {
    let (from, to) = (defined(t, from, "from_module")?, to.map(|to| defined(t, to, "to_module")).transpose()?);
    from.add_reads(to);
    Ok(())
}

#[apply(export)]
fn JVM_AddModuleExports(t: &mut Thread, from: &Handle, package: &Handle, to: &Handle) -> Throws<()> {
    let to = defined(t, to, "to_module")?;
    export_package(t, from, package, Audience::One(to))
}

#[apply(export)]
fn JVM_AddModuleExportsToAll(t: &mut Thread, from: &Handle, package: &Handle) -> Throws<()> {
    export_package(t, from, package, Audience::Everyone)
}

#[apply(export)]
fn JVM_AddModuleExportsToAllUnnamed(t: &mut Thread, from: &Handle, package: &Handle) -> Throws<()> {
    export_package(t, from, package, Audience::UnnamedModules)
}
