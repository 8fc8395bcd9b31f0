//! Making a Java thread of either kind stand still, so that an agent can look at it.

use super::attention::identity_of;
use super::records::{RECORDS, Record};
use super::{Denial, identity};
use crate::continuations::{self, FrozenFrames};
use crate::frames::{JavaFrame, java_frames};
use crate::jdk::threads::VirtualThread;
use crate::threads::{self, World, handshake, object, stop_the_world};
use crate::{Handle, Ref, Thread};

/// A live Java thread that is not running, or is the calling one.
pub(super) struct Subject<'a> {
    pub t: &'a Thread,
    pub thread: Ref<'a>,
    /// Absent for a virtual thread that is not mounted.
    pub host: Option<&'a Thread>,
    /// Its frames, if they are in the heap.
    frozen: Option<FrozenFrames>,
}

impl<'a> Subject<'a> {
    /// `None` if the thread is not alive.
    pub fn find(world: &World<'a>, thread: &Handle) -> Option<Subject<'a>> {
        let t = world.caller();
        let thread = Some(thread.get(t)).filter(|&it| is_alive(it))?;
        if !object::is_virtual(thread) {
            return Some(Subject { t, thread, host: Some(world.find(thread)?), frozen: None });
        }
        let carrier = thread.read_ref(&VirtualThread::carrierThread).and_then(|carrier| world.find(carrier));
        let host = carrier.filter(|host| identity_of(t, host) == Some(thread));
        let is_in_heap = host.is_none_or(|host| java_frames(host).next().is_none());
        let frozen = thread.read_ref(&VirtualThread::continuation).filter(|_| is_in_heap).map(FrozenFrames::of);
        Some(Subject { t, thread, host, frozen })
    }

    /// Newest first.
    pub fn frames(&self) -> Vec<JavaFrame> {
        self.newest_frames(usize::MAX)
    }

    pub fn newest_frames(&self, most: usize) -> Vec<JavaFrame> {
        match self.host.filter(|_| self.is_on_stack()) {
            Some(host) if object::is_virtual(self.thread) => java_frames(host).take(most).collect(),
            Some(host) => continuations::carrier_frames(host).java().take(most).collect(),
            None => self.frozen.iter().flat_map(FrozenFrames::java_frames).take(most).collect(),
        }
    }

    pub fn is_on_stack(&self) -> bool {
        self.frozen.is_none()
    }

    pub fn edit<R>(&self, edit: impl FnOnce(&mut Record) -> R) -> R {
        let mut records = RECORDS.lock();
        let outcome = records.edit(self.thread, edit);
        self.host.into_iter().for_each(|host| records.summarize(self.t, host));
        outcome
    }

    /// Whether its frames stay as they are when it is let go.
    pub fn require_still(&self) -> Result<(), Denial> {
        let is_still = identity(self.t) == Some(self.thread) || RECORDS.lock().is_suspended(self.thread);
        if is_still { Ok(()) } else { Err(Denial::NotSuspended) }
    }
}

pub fn is_alive(thread: Ref<'_>) -> bool {
    match object::virtual_state(thread) {
        Some(state) => state != 0 && object::unmounted_status(thread).is_some(),
        None => threads::Port::of(thread).is_some(),
    }
}

/// Runs `work` while `thread` stands still. The rules of a handshake apply.
pub(super) fn examine<R>(
    t: &mut Thread,
    thread: &Handle,
    work: impl FnOnce(&Subject<'_>) -> Result<R, Denial>,
) -> Result<R, Denial> {
    let is_own = identity(t) == Some(thread.get(t));
    if is_own || !object::is_virtual(thread.get(t)) {
        let hosted =
            |t: &Thread, host: &Thread| work(&Subject { t, thread: thread.get(t), host: Some(host), frozen: None });
        return if is_own { hosted(t, t) } else { handshake(t, thread, hosted).unwrap_or(Err(Denial::NotAlive)) };
    }
    stop_the_world(Some(t), |world| work(&Subject::find(world, thread).ok_or(Denial::NotAlive)?))
}
