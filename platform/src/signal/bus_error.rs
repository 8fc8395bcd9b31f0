//! Surviving an access to a mapped file that has been truncated.
//!
//! [`run`] pushes the callee-saved registers and notes its stack pointer. On `SIGBUS` the handler puts that stack
//! pointer back and resumes in [`unwind`], which pops them and returns in `run`'s place.

use std::arch::naked_asm;
use std::cell::Cell;
use std::ffi::c_void;

use super::{FaultContext, Register, Signal};
use crate::Addr;

/// An access touched a page that has nothing behind it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BusError;

thread_local! {
    /// The stack pointer of the innermost [`run`], or null.
    static RESUME_AT: Cell<Addr> = const { Cell::new(Addr::NULL) };
}

/// Runs `access`, and abandons it if it raises `SIGBUS`. That needs [`handle_faults`](super::handle_faults).
///
/// # Safety
/// `access` must be safe to abandon at any memory access: it holds no lock and nothing with a destructor.
#[inline]
pub unsafe fn catch_bus_error<T, F: FnMut() -> T>(mut access: F) -> Result<T, BusError> {
    extern "C" fn call<F: FnMut()>(body: *mut c_void) {
        // SAFETY: the pointer is to the closure below, which outlives the call.
        unsafe { (*body.cast::<F>())() }
    }

    fn guarded<F: FnMut()>(mut body: F) {
        RESUME_AT.with(|resume_at| {
            let outer = resume_at.get();
            // SAFETY: `call` is given the closure that it was instantiated for.
            unsafe { run((&raw mut body).cast(), call::<F>, resume_at.as_ptr()) };
            resume_at.set(outer);
        });
    }

    let mut result = Err(BusError);
    guarded(|| result = Ok(access()));
    result
}

#[unsafe(naked)]
unsafe extern "C" fn run(body: *mut c_void, call: extern "C" fn(*mut c_void), resume_at: *mut Addr) {
    naked_asm!(
        "push rbp; push rbx; push r12; push r13; push r14; push r15; push rax",
        "mov [rdx], rsp",
        "call rsi",
        "jmp {unwind}",
        unwind = sym unwind,
    )
}

#[unsafe(naked)]
unsafe extern "C" fn unwind() {
    naked_asm!("cld", "pop rax; pop r15; pop r14; pop r13; pop r12; pop rbx; pop rbp", "ret")
}

pub(super) fn recover(context: &mut FaultContext) -> bool {
    if context.signal() != Signal::BUS || RESUME_AT.get().is_null() {
        return false;
    }
    // SAFETY: `run` is still on the stack, and its caller promised that the frames below it can be abandoned.
    unsafe {
        context.set(Register::Rsp, RESUME_AT.get());
        context.set(Register::Rip, Addr::of(unwind as *const ()));
    }
    true
}
