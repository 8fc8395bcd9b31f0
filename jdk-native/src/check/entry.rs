//! The one function behind every entry of the checked table.
//!
//! No JNI function takes more than five integer arguments and one floating-point one. So one signature serves them
//! all, and the sixth register is free to say which function was called, and from where.

use std::arch::naked_asm;

use cortado_platform::Addr;
use cortado_runtime::native::Env;
use cortado_runtime::{Thread, options};

use super::call::{Call, Next, Words};
use super::fault::{Checked, Fault, Kind};
use super::site::{self, ACTION_SHIFT, Site};
use super::{report, state, stress, trace};
use crate::abi::Returned;
use crate::abi::variadic::VaList;
use crate::jni::ERROR;
use crate::jni::row::{Form, Role, Row, Type};
use crate::jni::table::ROW_COUNT;

const STUB_SIZE: usize = 16;

/// The entry for the row with this index.
pub fn address(index: usize) -> usize {
    stubs as *const () as usize + index * STUB_SIZE
}

#[unsafe(naked)]
extern "C" fn stubs() {
    naked_asm!(
        "2:",
        ".rept {count}",
        "3:",
        "movl $((3b - 2b) / {size}), %r9d",
        "jmp 4f",
        ".org 3b + {size}, 0xcc",
        ".endr",
        "4:",
        "shlq ${shift}, %r9",
        "orq (%rsp), %r9",
        "jmp {checked}",
        count = const ROW_COUNT,
        size = const STUB_SIZE,
        shift = const ACTION_SHIFT,
        checked = sym checked,
        options(att_syntax),
    )
}

type Unchecked = unsafe extern "C" fn(Env, u64, u64, u64, u64, f64) -> Returned;

unsafe extern "C" fn checked(env: Env, a: u64, b: u64, c: u64, d: u64, site: Site, real: f64) -> Returned {
    let (row, words) = (&super::rows()[site.action()], [a, b, c, d]);
    // SAFETY: these are the arguments of that row's function.
    let site = unsafe { behind_variadic_stub(site, row, &words) };
    if Env::current() != Some(env) {
        return Returned::new(refuse_foreign_env(row, site));
    }
    // SAFETY: it is the calling thread's, and only native code calls the table.
    let t = unsafe { env.thread() };
    t.leave_native();
    // A tail call returns to the VM, and is put down to the native method itself.
    let caller =
        || state::with(|state| state.natives.last().map(|native| Site::new(site.action(), native.code.offset(1))));
    let site = if site::is_in_vm(site.return_address()) { caller().unwrap_or(site) } else { site };

    let options = options::get();
    let is_watched = options.jni_move_objects || options.jni_fail_allocation.is_some() || !options.trace_jni.is_empty();
    let run = |t: &mut Thread| {
        // SAFETY: the arguments are those of the row's function, and are used only once they have been checked.
        unsafe { check_and_call(t, row, site, words, real) }
    };
    let result = if is_watched { watch(t, row, site, words, real, run) } else { run(t) };
    t.enter_native();
    Returned::new(result)
}

#[cold]
fn watch(
    t: &mut Thread,
    row: &'static Row,
    site: Site,
    words: Words,
    real: f64,
    run: impl FnOnce(&mut Thread) -> u64,
) -> u64 {
    let origin = trace::origin(site);
    let line = origin.is_traced.then(|| trace::describe_call(t, row, site, words, real));
    let result = (!origin.is_jdk).then(|| stress::disturb(t, row, site)).flatten().unwrap_or_else(|| run(t));
    if let Some(line) = line {
        trace::print_call(t, row, site, &line, result);
    }
    result
}

#[inline(always)]
unsafe fn check_and_call(t: &mut Thread, row: &'static Row, site: Site, words: Words, real: f64) -> u64 {
    let word = match step(t, row, site, words, |call| call.before()) {
        None => return if row.result == Type::Status { ERROR as u64 } else { 0 },
        Some(Next::Return(word)) => return word,
        Some(Next::Forward([a, b, c, d])) => {
            t.enter_native();
            // SAFETY: the arguments have been checked, and a function ignores the registers that it has no use for.
            let returned = unsafe { std::mem::transmute::<usize, Unchecked>(row.entry)(Env::of(t), a, b, c, d, real) };
            t.leave_native();
            returned.0
        }
    };
    if row.needs_record() { step(t, row, site, words, |call| Ok(call.after(word))).unwrap_or(word) } else { word }
}

/// Runs one part of the checks, and reports what it finds. `None` means that the call cannot be made.
#[inline(always)]
fn step<R>(
    t: &mut Thread,
    row: &'static Row,
    site: Site,
    words: Words,
    part: impl FnOnce(&mut Call) -> Checked<R>,
) -> Option<R> {
    let (outcome, has_notes) = state::with(|state| {
        let outcome = part(&mut Call::new(t, state, row, site, words));
        (outcome, !state.noted.is_empty())
    });
    match outcome {
        Ok(value) if !has_notes => Some(value),
        Ok(value) => {
            report_noted(t, site, None);
            Some(value)
        }
        Err(fault) => {
            report_noted(t, site, Some(fault));
            None
        }
    }
}

/// Reports the faults that have been noted, and then `last`.
#[cold]
pub fn report_noted(t: &mut Thread, site: Site, last: Option<Box<Fault>>) {
    for fault in state::with(|state| std::mem::take(&mut state.noted)).into_iter().chain(last) {
        report::raise(Some(t), fault.during(site));
    }
}

/// A variadic function calls the next one of the table, and it is the first that native code has called.
#[inline(always)]
unsafe fn behind_variadic_stub(site: Site, row: &Row, words: &Words) -> Site {
    if !matches!(row.role, Role::Call(_, Form::List)) || !site::is_in_vm(site.return_address()) {
        return site;
    }
    // SAFETY: the stub has made this list, and nothing has been taken from it.
    let caller = unsafe { (*(words[row.parameters.len() - 1] as *const VaList)).return_address() };
    Site::new(site.action() - 1, Addr::new(caller))
}

#[cold]
fn refuse_foreign_env(row: &Row, site: Site) -> u64 {
    let (own, advice) = match Env::current() {
        // SAFETY: it is the calling thread's.
        Some(env) => (Some(unsafe { env.thread() }), "get this thread's with GetEnv"),
        None => (None, "this thread is not attached, so call AttachCurrentThread"),
    };
    let fault = Kind::WrongThread
        .fault(format_args!("the JNIEnv belongs to another thread, or to one that has detached: {advice}"));
    match own {
        Some(t) => {
            t.leave_native();
            report::raise(Some(t), fault.during(site));
            t.enter_native();
        }
        None => report::raise(None, fault.during(site)),
    }
    if row.result == Type::Status { ERROR as u64 } else { 0 }
}
