//! The handler for faults, and the stack that it runs on.
//!
//! A fault is offered in turn to [`catch_bus_error`](super::catch_bus_error), to the `recover` handler and to the
//! handler that was there before ours. If there was none, the fault is reported and the process aborts.

use std::ffi::{c_int, c_void};
use std::io;
use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::sync::OnceLock;

use super::{Disposition, FaultContext, Signal, bus_error};
use crate::Bytes;

pub(super) const FAULTS: [Signal; 4] = [Signal::SEGV, Signal::BUS, Signal::ILL, Signal::FPE];

/// What to do about faults. Both functions run inside the signal handler.
#[derive(Clone, Copy)]
pub struct FaultHandlers {
    /// Returns true if it has dealt with the fault, and the thread may resume.
    pub recover: fn(&mut FaultContext) -> bool,
    /// Reports a fault that nothing could deal with.
    pub report: fn(&FaultContext),
}

struct Installed {
    handlers: FaultHandlers,
    previous: Vec<(Signal, libc::sigaction)>,
}

static INSTALLED: OnceLock<Installed> = OnceLock::new();

/// Installs the handlers for `SIGSEGV`, `SIGBUS`, `SIGILL` and `SIGFPE`. It can be done once.
pub fn handle_faults(handlers: FaultHandlers) -> io::Result<()> {
    // SAFETY: nothing is installed.
    let previous = FAULTS.map(|signal| Ok((signal, unsafe { signal.exchange_action(None) }?)));
    let previous = previous.into_iter().collect::<io::Result<_>>()?;
    INSTALLED.set(Installed { handlers, previous }).map_err(|_| io::ErrorKind::AlreadyExists)?;
    for signal in FAULTS {
        // SAFETY: `on_fault` is a signal handler. With `SA_NODEFER`, a fault while reporting still reaches it.
        unsafe { signal.exchange_action(Some((on_fault as *const () as usize, libc::SA_ONSTACK | libc::SA_NODEFER))) }?;
        signal.unblock();
    }
    Ok(())
}

extern "C" fn on_fault(number: c_int, info: *mut libc::siginfo_t, machine: *mut c_void) {
    let Some(Installed { handlers, previous }) = INSTALLED.get() else { return };
    // SAFETY: the kernel passes both structures, for the length of this call.
    let mut context = unsafe { FaultContext { info: &*info, machine: &mut *machine.cast() } };
    if context.is_synchronous() && (bus_error::recover(&mut context) || (handlers.recover)(&mut context)) {
        return;
    }
    let previous = previous.iter().find(|(signal, _)| signal.number() == number);
    if let Some(Disposition::Foreign(handler)) = previous.map(|(_, it)| Disposition::of_handler(it.sa_sigaction)) {
        // SAFETY: the host installed this handler. One that takes only the number ignores the other two registers.
        return unsafe {
            std::mem::transmute::<usize, extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void)>(handler)(
                number, info, machine,
            )
        };
    }
    (handlers.report)(&context);
    std::process::abort();
}

/// A stack for the calling thread's signal handlers, so that they can run when its own stack has overflowed.
/// Its pages cost nothing until a fault happens.
pub struct SignalStack {
    _memory: Box<[MaybeUninit<u8>]>,
    this_thread_only: PhantomData<*const ()>,
}

impl SignalStack {
    const SIZE: Bytes = Bytes::kib(64);
    const NONE: libc::stack_t = libc::stack_t { ss_sp: std::ptr::null_mut(), ss_flags: libc::SS_DISABLE, ss_size: 0 };

    /// Gives the calling thread a signal stack until the result is dropped, unless it has one already.
    pub fn install() -> Option<SignalStack> {
        let mut existing = SignalStack::NONE;
        // SAFETY: this only asks.
        unsafe { libc::sigaltstack(std::ptr::null(), &mut existing) };
        if existing.ss_flags & libc::SS_DISABLE == 0 {
            return None;
        }
        let mut memory = Box::<[u8]>::new_uninit_slice(SignalStack::SIZE.get());
        let stack = libc::stack_t { ss_sp: memory.as_mut_ptr().cast(), ss_flags: 0, ss_size: memory.len() };
        // SAFETY: the memory is ours, and `drop` takes it from the kernel before freeing it.
        let installed = unsafe { libc::sigaltstack(&stack, std::ptr::null_mut()) } == 0;
        installed.then(|| SignalStack { _memory: memory, this_thread_only: PhantomData })
    }
}

impl Drop for SignalStack {
    fn drop(&mut self) {
        // SAFETY: disabling a signal stack has no preconditions.
        unsafe { libc::sigaltstack(&SignalStack::NONE, std::ptr::null_mut()) };
    }
}
