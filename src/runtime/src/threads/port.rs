//! Where a platform thread is reached from outside. `Thread.eetop` holds the address of its port.
//!
//! Ports are reused but never freed, so waking a thread takes no lock even if that thread is just ending. At worst
//! its successor wakes for no reason, which every wait allows for.

use std::ptr;
use std::sync::atomic::AtomicPtr;

use parking_lot::Mutex;

use super::event::Event;
use crate::jdk::threads::JavaThread;
use crate::{Ref, Thread};

static UNUSED: Mutex<Vec<&'static Port>> = Mutex::new(Vec::new());

/// A port has its cache line to itself, as its thread spins on it.
#[derive(Default)]
#[repr(align(64))]
pub(crate) struct Port {
    /// The permit of `LockSupport`.
    pub permit: Event,
    /// Rung to make a thread that sleeps or waits for a monitor look again.
    pub bell: Event,
    /// Changes only while the registry is locked.
    pub(super) thread: AtomicPtr<Thread>,
}

impl Port {
    pub(super) fn acquire() -> &'static Port {
        let port = UNUSED.lock().pop().unwrap_or_else(|| Box::leak(Box::default()));
        port.permit.try_take();
        port
    }

    pub(super) fn release(&'static self) {
        UNUSED.lock().push(self);
    }

    /// The port of a `java.lang.Thread` that is a live platform thread.
    #[inline]
    pub fn of(thread: Ref<'_>) -> Option<&'static Port> {
        // SAFETY: only the VM writes the field, and ports are never freed.
        unsafe { (thread.read(&JavaThread::eetop) as *const Port).as_ref() }
    }

    pub fn address(&'static self) -> usize {
        ptr::from_ref(self) as usize
    }
}
