//! The class library's hooks for class-data sharing. Cortado never uses or writes HotSpot's archives, and the
//! library treats a hook that does nothing as an archive that holds nothing.

use cortado_runtime::jdk::errors;
use cortado_runtime::{Thread, Throws};

use crate::abi::{apply, export, export_leaf};

#[apply(export_leaf)]
fn JVM_IsSharingEnabled() -> bool {
    false
}

#[apply(export_leaf)]
fn JVM_IsCDSDumpingEnabled() -> bool {
    false
}

#[apply(export_leaf)]
fn JVM_IsDumpingClassList() -> bool {
    false
}

/// A bit for each of the three above, and for dumping method handles.
#[apply(export_leaf)]
fn JVM_GetCDSConfigStatus() -> i32 {
    0
}

#[apply(export_leaf)]
fn JVM_NeedsClassInitBarrierForCDS() -> bool {
    false
}

/// Zero leaves the iteration order of immutable collections random.
#[apply(export_leaf)]
fn JVM_GetRandomSeedForDumping() -> i64 {
    0
}

#[apply(export_leaf)]
fn JVM_InitializeFromArchive() {}

#[apply(export_leaf)]
fn JVM_DefineArchivedModules() {}

#[apply(export_leaf)]
fn JVM_LogLambdaFormInvoker() {}

#[apply(export_leaf)]
fn JVM_RegisterLambdaProxyClassForArchiving() {}

#[apply(export)]
fn JVM_LookupLambdaProxyClassFromArchive(_: &Thread) -> Option<cortado_runtime::Handle> {
    None
}

#[apply(export)]
fn JVM_DumpClassListToFile(t: &mut Thread) -> Throws<()> {
    refuse_dump(t)
}

#[apply(export)]
fn JVM_DumpDynamicArchive(t: &mut Thread) -> Throws<()> {
    refuse_dump(t)
}

fn refuse_dump(t: &mut Thread) -> Throws<()> {
    Err(t.throw(&errors::UnsupportedOperationException, "Cortado does not write class-data archives"))
}
