//! The VM's side of the management beans: the table of functions that `libmanagement` asks for.

mod attributes;
mod collections;
mod commands;
mod flags;
mod memory;
mod notices;
mod threads;

use std::path::PathBuf;
use std::sync::LazyLock;

use cortado_runtime::jdk::{self, errors, management::Agent};
use cortado_runtime::native::Env;
use cortado_runtime::observe::{self, DumpOptions};
use cortado_runtime::{Handle, Thread, Throws, options};

use crate::abi::{Returned, apply, export_leaf, from_native, invoker};

/// The address of a C function that takes a `JNIEnv` and these arguments.
macro_rules! entry {
    ($($function:ident)::+($($parameter:ident),*)) => {{
        unsafe extern "C" fn entry(env: Env $(, $parameter: u64)*) -> Returned {
            // SAFETY: the JDK passes its thread's JNIEnv, and the arguments that its own header declares.
            unsafe { from_native(env, &[$($parameter),*], invoker!($($function)::+; $($parameter),*)) }
        }
        entry as *const () as usize
    }};
}

const RESERVED: usize = 0;

static TABLE: LazyLock<Vec<usize>> = LazyLock::new(|| {
    let total_allocated = entry!(threads::total_allocated());
    let mut table = vec![
        RESERVED,
        RESERVED,
        entry!(version()),
        entry!(attributes::optional_support(support)),
        entry!(threads::fill_infos(ids, depth, infos)),
        entry!(memory::pools(manager)),
        entry!(memory::managers(pool)),
        entry!(memory::pool_usage(pool)),
        entry!(memory::peak_usage(pool)),
        entry!(threads::allocated(id)),
        entry!(threads::fill_allocated(ids, sizes)),
        entry!(memory::total_usage(is_heap)),
        entry!(attributes::number(subject, attribute)),
        entry!(attributes::switch(attribute)),
        entry!(attributes::set_switch(attribute, value)),
        entry!(attributes::fill_numbers(subject, attributes, count, numbers)),
        entry!(threads::monitor_deadlocks()),
        entry!(threads::total_time(id)),
        entry!(flags::names()),
        entry!(flags::fill(names, flags, count)),
        entry!(threads::internal_times()),
        entry!(attributes::reset(subject, statistic)),
        entry!(notices::set_sensor(pool, kind, sensor)),
        entry!(notices::set_threshold(pool, kind, threshold)),
        entry!(memory::collection_usage(pool)),
        entry!(collections::describe_extra_figures(collector, descriptions, count)),
        entry!(collections::last_collection(collector, record)),
        entry!(threads::time(id, with_kernel)),
        entry!(threads::fill_times(ids, times, with_kernel)),
        entry!(dump_heap(path, collect)),
        entry!(threads::deadlocks(monitors_only)),
        entry!(flags::set(name, value)),
        total_allocated,
        entry!(threads::dump(ids, with_monitors, with_synchronizers, depth)),
        entry!(notices::announce_collections(collector, is_wanted)),
        entry!(commands::names()),
        entry!(commands::describe(names, records)),
        entry!(commands::describe_parameters(name, records)),
        entry!(commands::run(line)),
        entry!(commands::announce_changes()),
    ];
    // JDK 17 got this function late, in a spare slot. Later releases have it among its relatives.
    if jdk::release() > 17 {
        table.insert(9, total_allocated);
    }
    table
});

fn interface_version() -> i32 {
    if jdk::release() > 17 { 0x2004_0000 } else { 0x2003_0000 }
}

#[apply(export_leaf)]
fn JVM_GetManagement(version: i32) -> *const usize {
    if version == interface_version() { TABLE.as_ptr() } else { std::ptr::null() }
}

fn version(_: &Thread) -> i32 {
    interface_version()
}

fn dump_heap(t: &mut Thread, path: &Handle, collect: bool) -> Throws<i32> {
    let path = PathBuf::from(path.get(t).to_text());
    let outcome = observe::dump_heap(t, &path, DumpOptions { collect, ..DumpOptions::default() });
    outcome.map(|_| 0).map_err(|cause| t.throw(&errors::IOException, cause))
}

/// Starts the JDK's own JMX server, if the user has asked for it.
pub fn start_agent(t: &mut Thread) -> Throws<()> {
    if options::get().wants_management_agent() {
        Agent::startAgent.call(t, &[])?;
    }
    Ok(())
}
