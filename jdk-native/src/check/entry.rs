//! The one function behind every entry of the checked table.
//!
//! No JNI function takes more than five integer arguments and one floating-point one. So one signature serves them
//! all, and the sixth register is free to say which function was called, and from where.

use std::arch::naked_asm;

use cortado_platform::Addr;
use cortado_runtime::Thread;
use cortado_runtime::native::Env;

use super::call::{Call, Next, Words};
use super::fault::{Fault, Kind};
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

unsafe extern "C" fn checked(env: Env, a: u64, b: u64, c: u64, d: u64, mut site: Site, real: f64) -> Returned {
    let (row, mut words) = (&super::rows()[site.action()], [a, b, c, d]);
    if site::is_in_vm(site.return_address()) {
        // SAFETY: these are the arguments of that row's function.
        site = unsafe { true_site(site, row, &words) };
    }
    if Env::current() != Some(env) {
        return Returned::new(refuse_foreign_env(row, site));
    }
    // SAFETY: it is the calling thread's, and only native code calls the table.
    let t = unsafe { env.thread() };
    t.leave_native();
    // SAFETY: these are the arguments of that row's function.
    let result = unsafe {
        if super::is_watching() {
            watch(t, row, site, &mut words, real)
        } else {
            check_and_call(t, row, site, &mut words, real)
        }
    };
    t.enter_native();
    Returned::new(result)
}

/// [`check_and_call`], traced or disturbed.
#[cold]
unsafe fn watch(t: &mut Thread, row: &'static Row, site: Site, words: &mut Words, real: f64) -> u64 {
    let origin = trace::origin(site);
    let line = origin.is_traced.then(|| trace::describe_call(t, row, site, *words, real));
    let failure = (!origin.is_jdk).then(|| stress::disturb(t, row, site)).flatten();
    // SAFETY: the caller's promise.
    let result = failure.unwrap_or_else(|| unsafe { check_and_call(t, row, site, words, real) });
    if let Some(line) = line {
        trace::print_call(t, row, site, &line, result);
    }
    result
}

/// # Safety
/// `words` and `real` are the arguments of the row's function.
unsafe fn check_and_call(t: &mut Thread, row: &'static Row, site: Site, words: &mut Words, real: f64) -> u64 {
    let (outcome, has_notes) = state::with(
        #[inline(always)]
        |state| (Call::new(t, state, row, site, words).before(), !state.noted.is_empty()),
    );
    let next = match outcome {
        Ok(next) => next,
        Err(fault) => {
            report_noted(t, site, Some(fault));
            return refusal(row);
        }
    };
    if has_notes {
        report_noted(t, site, None);
    }
    if let Next::Return(word) = next {
        return word;
    }
    t.enter_native();
    // SAFETY: the arguments have been checked, and a function ignores the registers that it has no use for.
    let word = unsafe {
        std::mem::transmute::<usize, Unchecked>(row.entry)(Env::of(t), words[0], words[1], words[2], words[3], real).0
    };
    t.leave_native();
    if !row.needs_record() {
        return word;
    }
    let (word, has_notes) = state::with(
        #[inline(always)]
        |state| (Call::new(t, state, row, site, words).after(word), !state.noted.is_empty()),
    );
    if has_notes {
        report_noted(t, site, None);
    }
    word
}

/// The result of a call that is not made.
fn refusal(row: &Row) -> u64 {
    if row.result == Type::Status { ERROR as u64 } else { 0 }
}

/// Reports the faults that have been noted, and then `last`.
#[cold]
pub fn report_noted(t: &mut Thread, site: Site, last: Option<Box<Fault>>) {
    for fault in state::with(|state| std::mem::take(&mut state.noted)).into_iter().chain(last) {
        report::raise(Some(t), fault.during(site));
    }
}

/// The site of a call that returns to the VM. Either a variadic function has passed it on, or it is a tail call,
/// which is put down to the native method itself.
#[inline(always)]
unsafe fn true_site(mut site: Site, row: &Row, words: &Words) -> Site {
    if let Role::Call(_, Form::List) = row.role {
        // SAFETY: C makes no tail call with a list in its frame. So the stub has made this one, which is untouched.
        let caller = unsafe { (*(words[row.parameters.len() - 1] as *const VaList)).return_address() };
        site = Site::new(site.action() - 1, Addr::new(caller));
    }
    if !site::is_in_vm(site.return_address()) {
        return site;
    }
    state::with(|state| state.natives.last().map_or(site, |native| Site::new(site.action(), native.code.offset(1))))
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
    refusal(row)
}
