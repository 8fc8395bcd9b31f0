//! The list of all threads. Whoever stops threads holds its lock, so none starts or ends meanwhile.

use std::collections::BTreeMap;
use std::ptr::{self, NonNull};
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::{Condvar, Mutex, MutexGuard};

use super::{Port, Request};
use crate::{Handle, Ref, Thread, gc};

/// How many threads there are and have been.
#[derive(Clone, Copy, Debug)]
pub struct Counts {
    pub live: usize,
    pub daemons: usize,
    pub peak: usize,
    pub started: u64,
}

/// Invariant: every listed thread is alive, because it takes itself off the list before it is freed.
pub(super) struct Registry {
    /// By serial number, which is the order of their starts.
    threads: BTreeMap<u64, NonNull<Thread>>,
    /// Without the threads that are ending.
    counts: Counts,
    /// The listed threads that are not daemons.
    awaited: usize,
    halted: bool,
}

// SAFETY: the lock's holder uses only what `Thread` allows other threads.
unsafe impl Send for Registry {}

static REGISTRY: Mutex<Registry> = Mutex::new(Registry {
    threads: BTreeMap::new(),
    counts: Counts { live: 0, daemons: 0, peak: 0, started: 0 },
    awaited: 0,
    halted: false,
});

/// Signalled when a thread that is not a daemon has ended.
static DEPARTURE: Condvar = Condvar::new();

pub(super) type Locked = MutexGuard<'static, Registry>;

/// Locks the registry. A thread in `Java` passes itself, since the holder may be waiting for it to stop.
pub(super) fn lock(t: Option<&mut Thread>) -> Locked {
    match t {
        Some(t) => REGISTRY.try_lock().unwrap_or_else(|| t.blocking(|| REGISTRY.lock())),
        None => REGISTRY.lock(),
    }
}

impl Registry {
    pub fn add(&mut self, thread: NonNull<Thread>) {
        // SAFETY: the caller has just made the thread, which is not running yet.
        let new = unsafe { thread.as_ref() };
        if self.halted {
            new.control.request(Request::HALT);
        }
        gc::attach(&new.mutator);
        new.life.port.thread.store(thread.as_ptr(), Relaxed);
        self.threads.insert(new.life.serial, thread);
        if new.life.is_hidden {
            return;
        }
        self.awaited += usize::from(!new.life.daemon);
        self.counts.live += 1;
        self.counts.daemons += usize::from(new.life.daemon);
        self.counts.started += 1;
        self.counts.peak = self.counts.peak.max(self.counts.live);
    }

    /// Comes before [`Registry::remove`].
    pub fn discount(&mut self, thread: &Thread) {
        if !thread.life.is_hidden {
            self.counts.live -= 1;
            self.counts.daemons -= usize::from(thread.life.daemon);
        }
    }

    pub fn remove(&mut self, thread: &Thread) {
        gc::detach(&thread.mutator);
        thread.life.port.thread.store(ptr::null_mut(), Relaxed);
        self.threads.remove(&thread.life.serial);
        if !thread.life.daemon {
            self.awaited -= 1;
            DEPARTURE.notify_all();
        }
    }

    /// Of a thread that is not stopped, only the control, the constants of its life and its roots may be used.
    pub fn threads(&self) -> impl Iterator<Item = &Thread> + Clone {
        // SAFETY: the invariant of the type.
        self.threads.values().map(|thread| unsafe { thread.as_ref() })
    }

    /// The thread of a `java.lang.Thread` that is a live platform thread.
    pub fn find(&self, object: Ref<'_>) -> Option<&Thread> {
        // SAFETY: a port names a listed thread or none.
        unsafe { Port::of(object)?.thread.load(Relaxed).as_ref() }
    }

    /// Keeps all threads but `survivor` out of `Java` from now on.
    pub fn halt(&mut self, survivor: &Thread) {
        self.halted = true;
        self.threads().filter(|&it| !ptr::eq(it, survivor)).for_each(|it| it.control.request(Request::HALT));
    }
}

/// Waits until all other threads are daemons.
pub(super) fn await_last(t: &mut Thread) {
    let own = usize::from(!t.life.daemon);
    t.blocking(|| DEPARTURE.wait_while(&mut REGISTRY.lock(), |all| all.awaited > own));
}

/// The `java.lang.Thread` of each live platform thread, oldest first.
pub fn all(t: &mut Thread) -> Vec<Handle> {
    let registry = lock(Some(t));
    let objects = registry.threads().filter(|thread| thread.life.is_visible());
    objects.filter_map(|thread| thread.carrier.get(t)).map(|object| object.root(t)).collect()
}

pub fn counts(t: &mut Thread) -> Counts {
    lock(Some(t)).counts
}

/// Runs `look` while no pause is going on. The caller is no Java thread, or is outside `Java`.
pub fn between_pauses<R>(look: impl FnOnce(Counts) -> R) -> R {
    let registry = lock(None);
    look(registry.counts)
}

impl Thread {
    /// Runs `look(self, threads)` while no thread starts or ends, and no pause goes on. The threads are not stopped.
    pub fn with_all_threads<R>(&mut self, look: impl FnOnce(&Thread, &mut dyn Iterator<Item = &Thread>) -> R) -> R {
        let registry = lock(Some(self));
        look(self, &mut registry.threads())
    }
}

/// Starts a new measurement of the peak.
pub fn reset_peak(t: &mut Thread) {
    let counts = &mut lock(Some(t)).counts;
    counts.peak = counts.live;
}
