//! Signals and the end of the process.

use std::ffi::CStr;

use cortado_platform::signal::{Disposition, Signal};
use cortado_runtime::Thread;
use cortado_runtime::threads::{self, signals};

use crate::abi::{apply, export_leaf, export_without_env};

/// The numbers by which the library names a disposition. Any other is the address of a C function.
const DISPOSITIONS: [Disposition; 3] = [Disposition::Default, Disposition::Ignore, Disposition::Queue];
const REFUSED: i64 = -1;

#[apply(export_leaf)]
fn JVM_FindSignal(name: &CStr) -> i32 {
    name.to_str().ok().and_then(Signal::named).map_or(-1, Signal::number)
}

#[apply(export_leaf)]
fn JVM_RegisterSignal(number: i32, handler: i64) -> i64 {
    let wanted = DISPOSITIONS.get(handler as usize).copied().unwrap_or(Disposition::Foreign(handler as usize));
    // SAFETY: the library passes back only addresses that this function has returned.
    match Signal::numbered(number).and_then(|signal| unsafe { signals::handle(signal, wanted) }) {
        None => REFUSED,
        Some(Disposition::Foreign(address)) => address as i64,
        // The one that the library has no number for, `Discard`, looks like `Ignore` from inside.
        Some(previous) => DISPOSITIONS.iter().position(|&it| it == previous).unwrap_or(1) as i64,
    }
}

#[apply(export_leaf)]
fn JVM_RaiseSignal(number: i32) -> bool {
    Signal::numbered(number).is_some_and(signals::raise)
}

/// The VM has no report to write before the shutdown hooks run.
#[apply(export_leaf)]
fn JVM_BeforeHalt() {}

#[apply(export_without_env)]
fn JVM_Halt(t: &mut Thread, status: i32) {
    crate::invocation::before_exit();
    threads::halt(t, status)
}
