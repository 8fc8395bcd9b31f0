//! `-Xcheck:jni`: a second function table in front of the first, so that unchecked runs pay nothing.
//!
//! Every entry of it leads to one function, [`entry`], which works from the function's row. It checks the thread,
//! then each parameter by its type, then what the row's role asks for; it makes the unchecked call, and records the
//! result. An observer of native calls checks what is still held at a return and at a thread's end.
//!
//! The checker follows no pointer from native code that it has not recognized: references carry a stamp that is
//! compared with a record of their slot, IDs name records of its own, and buffers are copies between guards.

mod agents;
mod call;
mod entry;
mod fault;
mod globals;
mod ids;
mod linkage;
mod loans;
mod locals;
mod members;
mod observer;
mod parameters;
mod report;
mod shared;
mod site;
mod state;
mod stress;
mod suppressions;
mod trace;
mod types;

use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

pub use agents::{AgentFrame, id_of, member_address};
use cortado_runtime::native::Host;
use cortado_runtime::options;
pub use ids::Member;
pub use linkage::{explain_failed_load, library_loaded};
pub use observer::thread_attached;

use crate::jni::row::Row;
use crate::jni::table;

static ROWS: OnceLock<Vec<Row>> = OnceLock::new();

/// Whether calls are traced or disturbed.
static IS_WATCHING: AtomicBool = AtomicBool::new(false);

#[inline(always)]
fn is_watching() -> bool {
    IS_WATCHING.load(Relaxed)
}

#[inline(always)]
fn rows() -> &'static [Row] {
    ROWS.get().expect("only the checked table leads here")
}

fn is_on() -> bool {
    ROWS.get().is_some()
}

/// Puts the checker in front of `host`, if an option asks for it.
pub fn install(host: &mut Host) -> Result<(), String> {
    let options = options::get();
    if options.checks_jni() {
        let disturbs = options.jni_move_objects || options.jni_fail_allocation.is_some();
        IS_WATCHING.store(disturbs || !options.trace_jni.is_empty(), Relaxed);
        suppressions::load()?;
        report::start()?;
        host.functions = table::addresses(ROWS.get_or_init(table::rows), entry::address);
        host.observer = Some(&observer::Checker);
    }
    Ok(())
}

/// Reports what is still held when the VM ends.
pub fn finish() {
    if is_on() {
        let held =
            state::with(|state| state.quarantine.drain()).into_iter().chain(loans::leaks()).chain(globals::leaks());
        held.for_each(|fault| report::raise(None, fault));
        report::finish();
    }
}
