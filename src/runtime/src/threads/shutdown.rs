//! The end of the VM.

use std::io::Write;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};

use super::{life, registry};
use crate::Thread;
use crate::jdk::threads::Shutdown;

static HALTED: AtomicBool = AtomicBool::new(false);

/// Whether the VM has ended. Its other threads then sleep for good at their next poll or transition.
pub fn has_halted() -> bool {
    HALTED.load(Acquire)
}

/// `DestroyJavaVM`: waits until the other threads are all daemons, runs the shutdown hooks and halts the daemons.
///
/// # Safety
/// As for [`detach`](super::detach).
pub unsafe fn shut_down(t: &mut Thread) {
    registry::await_last(t);
    t.exception.set(None);
    // Without the class, no hook was ever added.
    if Shutdown::CLASS.loaded().is_some() && Shutdown::shutdown.call(t, &[]).is_err() {
        t.exception.set(None);
    }
    life::say_farewell(t);
    halt_others(t);
    t.control.block();
    Thread::set_current(None);
}

/// `Runtime.halt`: ends the process. The C library's exit handlers run, with Java threads kept out of their way.
pub fn halt(t: &mut Thread, status: i32) -> ! {
    halt_others(t);
    t.enter_native();
    crate::embedder::announce_exit(status);
    std::process::exit(status)
}

fn halt_others(t: &mut Thread) {
    crate::debugging::listener().inspect(|agents| agents.vm_ending(t));
    crate::observe::at_exit(t);
    crate::recording::finish(t);
    registry::lock(Some(t)).halt(t);
    HALTED.store(true, Release);
    // There is nobody left to tell of a failure.
    let _ = std::io::stdout().flush();
    crate::cache::save_at_exit();
}
