//! `System`, `Runtime` and `VM`: time, properties, options and the machine.

use cortado_platform::{clock, machine};
use cortado_runtime::jdk::lang;
use cortado_runtime::jdk::native::{AssertionStatusDirectives as Directives, Properties};
use cortado_runtime::options::{self, AssertionRule};
use cortado_runtime::{ClassRef, Handle, Ref, Thread, Throws, gc};

use crate::abi::{Unused, apply, export, export_leaf};

/// Where HotSpot's tools look for a VM's files, whatever `java.io.tmpdir` says.
pub const TEMPORARY_FOLDER: &str = "/tmp";

#[apply(export_leaf)]
fn JVM_CurrentTimeMillis() -> i64 {
    clock::wall().as_millis() as i64
}

#[apply(export_leaf)]
fn JVM_NanoTime() -> i64 {
    clock::monotonic().as_nanos() as i64
}

/// The nanoseconds since the second `offset` of the epoch, or -1 if that is too far away to say.
#[apply(export_leaf)]
fn JVM_GetNanoTimeAdjustment(_env: Unused, _class: Unused, offset: i64) -> i64 {
    const MAX_SECONDS: u64 = 1 << 32;
    let now = clock::wall();
    let seconds = (now.as_secs() as i64).checked_sub(offset).filter(|seconds| seconds.unsigned_abs() < MAX_SECONDS);
    seconds.map_or(-1, |seconds| seconds * 1_000_000_000 + i64::from(now.subsec_nanos()))
}

#[apply(export)]
fn JVM_ArrayCopy(
    t: &mut Thread,
    _class: Unused,
    from: &Handle,
    start: i32,
    to: &Handle,
    at: i32,
    length: i32,
) -> Throws<()> {
    t.array_copy(from, start, to, at, length)
}

#[apply(export)]
fn JVM_IHashCode(t: &Thread, object: Option<Ref<'_>>) -> Option<u32> {
    object.map(|object| t.identity_hash(object))
}

#[apply(export)]
fn JVM_InternString<'t>(t: &'t Thread, string: Option<Ref<'t>>) -> Option<Ref<'t>> {
    string.map(|string| gc::intern(t, string))
}

fn string_array(t: &mut Thread, texts: &[&str]) -> Throws<Handle> {
    t.build_array(lang::String::CLASS.get(), texts, |t, text| t.new_string(text).map(Some))
}

/// Keys and values in turn.
#[apply(export)]
fn JVM_GetProperties(t: &mut Thread) -> Throws<Handle> {
    let properties = crate::agents::system_properties();
    string_array(t, &properties.iter().flat_map(|(key, value)| [key.as_str(), value]).collect::<Vec<_>>())
}

#[apply(export)]
fn JVM_GetVmArguments(t: &mut Thread) -> Throws<Handle> {
    string_array(t, &options::get().arguments.iter().map(String::as_str).collect::<Vec<_>>())
}

#[apply(export)]
fn JVM_InitAgentProperties(t: &mut Thread, properties: &Handle) -> Throws<Handle> {
    let command = options::get().command().unwrap_or_default();
    let arguments = options::get().arguments.join(" ");
    for (key, value) in [("sun.java.command", command), ("sun.jvm.flags", ""), ("sun.jvm.args", &arguments)] {
        let (key, value) = (t.new_string(key)?, t.new_string(value)?);
        Properties::setProperty.call(t, &[properties.into(), (&key).into(), (&value).into()])?;
    }
    Ok(properties.duplicate(t))
}

/// The library asks in order to list the running VMs, among which it expects its own.
#[apply(export)]
fn JVM_GetTemporaryDirectory(t: &mut Thread) -> Throws<Handle> {
    t.blocking(crate::tools::counters::publish);
    t.new_string(TEMPORARY_FOLDER)
}

#[apply(export)]
fn JVM_DesiredAssertionStatus(_: &Thread, _class: Unused, subject: ClassRef) -> bool {
    subject.file().is_some() && options::get().assertions.enabled(subject.name(), subject.loader().is_boot())
}

#[apply(export)]
fn JVM_AssertionStatusDirectives(t: &mut Thread) -> Throws<Handle> {
    let assertions = &options::get().assertions;
    let directives = Directives::CLASS.allocate(t)?;
    directives.get(t).write(&Directives::deflt, assertions.user_default);
    let lists: [(&[AssertionRule], _, _); 2] = [
        (&assertions.classes, &Directives::classes, &Directives::classEnabled),
        (&assertions.packages, &Directives::packages, &Directives::packageEnabled),
    ];
    for (rules, names_field, enabled_field) in lists {
        let names = string_array(t, &rules.iter().map(|rule| rule.name.as_str()).collect::<Vec<_>>())?;
        let enabled = t.new_primitive_array(&rules.iter().map(|rule| rule.enabled).collect::<Vec<_>>())?;
        directives.get(t).write_ref(t, names_field, Some(names.get(t)));
        directives.get(t).write_ref(t, enabled_field, Some(enabled.get(t)));
    }
    Ok(directives)
}

#[apply(export_leaf)]
fn JVM_IsPreviewEnabled() -> bool {
    options::get().enable_preview
}

#[apply(export_leaf)]
fn JVM_IsFinalizationEnabled() -> bool {
    !options::get().disable_finalization
}

#[apply(export_leaf)]
fn JVM_ActiveProcessorCount() -> i32 {
    options::get().processors() as i32
}

#[apply(export_leaf)]
fn JVM_IsUseContainerSupport() -> bool {
    options::get().use_container_support
}

#[apply(export_leaf)]
fn JVM_IsContainerized() -> bool {
    options::get().use_container_support && machine::is_containerized()
}

/// Whether a `long` can be compared and swapped without a lock.
#[apply(export_leaf)]
fn JVM_SupportsCX8() -> bool {
    cfg!(target_has_atomic = "64")
}

/// HotSpot warns that it may one day refuse such agents. Cortado has no such plan.
#[apply(export_leaf)]
fn JVM_PrintWarningAtDynamicAgentLoad() -> bool {
    false
}
