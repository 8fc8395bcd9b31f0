//! Stopping other threads: one for a handshake, all for a safepoint.
//!
//! The stopper does the work itself, on its own stack. Stops take turns under the registry's lock, so the work must
//! not allocate in the heap, run Java code or stop threads again.

use std::ptr;
use std::time::Instant;

use cortado_platform::fence;

use super::registry::{self, Registry};
use super::{Request, State};
use crate::{Handle, Ref, Thread, recording};

/// Proof that no thread but the stopper is in `Java`.
pub struct World<'a> {
    registry: &'a Registry,
    stopper: Option<&'a Thread>,
}

impl<'a> World<'a> {
    /// All threads, the stopper among them, oldest first.
    pub fn threads(&self) -> impl Iterator<Item = &'a Thread> + use<'a> {
        self.registry.threads()
    }

    /// The thread that stopped the world, unless it is not a Java thread.
    pub fn stopper(&self) -> Option<&'a Thread> {
        self.stopper
    }

    /// The stopper, for work that only Java threads do.
    pub fn caller(&self) -> &'a Thread {
        self.stopper.expect("a Java thread stopped the world")
    }

    /// The thread of a `java.lang.Thread` that is a live platform thread.
    pub fn find(&self, object: Ref<'_>) -> Option<&'a Thread> {
        self.registry.find(object)
    }
}

/// Runs `work` while all other threads are stopped. `t` is the caller, or `None` if that is not a Java thread.
pub fn stop_the_world<R>(mut t: Option<&mut Thread>, work: impl FnOnce(&World<'_>) -> R) -> R {
    let registry = registry::lock(t.as_deref_mut());
    let stopper = t.as_deref();
    let others = registry.threads().filter(|&thread| !stopper.is_some_and(|stopper| ptr::eq(thread, stopper)));
    let start = Instant::now();
    let (stopping, result) = while_stopped(others, || (start.elapsed(), work(&World { registry: &registry, stopper })));
    recording::paused(start.elapsed(), stopping);
    result
}

/// Runs `work(caller, target)` while the platform thread `target` is stopped. Returns `None` if it is not alive.
pub fn handshake<R>(t: &mut Thread, target: &Handle, work: impl FnOnce(&Thread, &Thread) -> R) -> Option<R> {
    let registry = registry::lock(Some(t));
    let target = registry.find(target.get(t))?;
    Some(while_stopped(Some(target).filter(|&target| !ptr::eq(target, t)).into_iter(), || work(t, target)))
}

fn while_stopped<'a, R>(threads: impl Iterator<Item = &'a Thread> + Clone, work: impl FnOnce() -> R) -> R {
    threads.clone().for_each(|thread| thread.control.request(Request::STOP));
    let mut fenced = false;
    for thread in threads.clone() {
        // `Native` may be stale: the store that ends it has no fence. One heavy fence settles that for all threads.
        if thread.control.await_stop() == State::Native && !fenced {
            fence::heavy();
            fenced = true;
            thread.control.await_stop();
        }
    }
    let result = work();
    threads.for_each(|thread| thread.control.withdraw(Request::STOP));
    result
}
