//! Suspending, resuming and stopping threads, and the states that agents see them in.

use bitflags::bitflags;

use super::attention::identity_of;
use super::records::{RECORDS, edit_all};
use super::subjects::{Subject, examine};
use super::{Denial, is_alive};
use crate::jdk::threads::JavaThread;
use crate::threads::object::{self, Status};
use crate::threads::{self, State};
use crate::{Handle, Ref, Thread};

bitflags! {
    /// The bits of a thread's state in `jvmti.h` that its [`Status`] does not have.
    #[derive(Clone, Copy)]
    pub struct StateFlags: i32 {
        const SUSPENDED = 1 << 20;
        const INTERRUPTED = 1 << 21;
        const IN_NATIVE = 1 << 22;
    }
}

/// Suspends or resumes a thread. One that suspends itself goes on until it calls [`Thread::hold_if_asked`].
pub fn set_suspended(t: &mut Thread, thread: &Handle, suspends: bool) -> Result<(), Denial> {
    examine(t, thread, |subject| {
        let records = RECORDS.lock();
        let (is_suspended, is_usual) = (records.is_suspended(subject.thread), records.suspends_virtual);
        drop(records);
        if is_suspended == suspends {
            return Err(if suspends { Denial::AlreadySuspended } else { Denial::NotSuspended });
        }
        subject.edit(|it| it.is_suspended = Some(suspends).filter(|_| suspends != (is_usual && it.is_virtual)));
        Ok(())
    })
}

/// The same for all virtual threads, future ones too, but those in `except`.
pub fn set_virtual_threads_suspended(t: &mut Thread, suspends: bool, except: &[Handle]) {
    edit_all(t, |t, records| {
        let spared: Vec<_> = except.iter().map(|it| (it.get(t), records.is_suspended(it.get(t)))).collect();
        records.by_id.values_mut().filter(|it| it.is_virtual).for_each(|it| it.is_suspended = None);
        records.suspends_virtual = suspends;
        for (thread, was) in spared.into_iter().filter(|&(thread, was)| was != suspends && is_alive(thread)) {
            records.edit(thread, |it| it.is_suspended = Some(was));
        }
    });
}

/// The state of a thread, in the bits of `jvmti.h`.
pub fn state(t: &mut Thread, thread: &Handle) -> i32 {
    examine(t, thread, |subject| Ok(subject.state())).unwrap_or_else(|_| lifeless_state(thread.get(t)))
}

impl Subject<'_> {
    pub fn state(&self) -> i32 {
        let &Subject { t, thread, host, .. } = self;
        let running = host.filter(|host| identity_of(t, host) == Some(thread));
        let status = match (running.and_then(|host| host.carrier.get(t)), host) {
            (Some(carrier), _) => object::status(carrier),
            // A carrier waits for its passenger.
            (None, Some(_)) => Status::Waiting,
            (None, None) => object::unmounted_status(thread).unwrap_or(Status::Terminated),
        };
        let mut flags = StateFlags::empty();
        flags.set(StateFlags::SUSPENDED, RECORDS.lock().is_suspended(thread));
        flags.set(StateFlags::INTERRUPTED, thread.read(&JavaThread::interrupted));
        let is_in_native = status == Status::Runnable && running.is_some_and(|host| host.state() == State::Native);
        flags.set(StateFlags::IN_NATIVE, is_in_native);
        status as i32 | flags.bits()
    }
}

/// The state of a thread that has not started, or has ended.
pub(super) fn lifeless_state(thread: Ref<'_>) -> i32 {
    let status = match object::virtual_state(thread) {
        Some(0) => Status::New,
        Some(_) => Status::Terminated,
        None => object::status(thread),
    };
    status as i32
}

/// Makes a thread throw `exception` soon. A virtual one must be mounted and stand still.
pub fn stop(t: &mut Thread, thread: &Handle, exception: &Handle) -> Result<(), Denial> {
    examine(t, thread, |subject @ &Subject { t, thread, host, .. }| {
        if object::is_virtual(thread) {
            subject.require_still()?;
        }
        let host = host.ok_or(Denial::OpaqueFrame)?;
        host.throw_at_next_poll(exception.get(t));
        if let Some(carrier) = host.carrier.get(t).filter(|&it| object::status(it) != Status::Runnable) {
            carrier.write(&JavaThread::interrupted, true);
            threads::interrupt(carrier);
        }
        Ok(())
    })
}
