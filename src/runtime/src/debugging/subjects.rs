//! What agents have asked of each Java thread, platform or virtual.
//!
//! That is kept in a [`Record`], by the thread's id. An operating-system thread runs one Java thread at a time, and
//! has a summary of that one's record: its [`Attention`], and a request to hold still. Whoever changes a record stops
//! the thread and renews the summary; a carrier renews it when its passenger changes.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::mem::offset_of;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

use bitflags::bitflags;
use cortado_platform::Addr;
use parking_lot::Mutex;

use super::tracing::Action;
use super::{AgentId, Denial, Event, EventSet, events, marks, post};
use crate::continuations::{self, FrozenFrames};
use crate::frames::{JavaFrame, frames, java_frames};
use crate::jdk::agents::Continuation;
use crate::jdk::threads::{JavaThread, VirtualThread};
use crate::optimized::Amendment;
use crate::threads::object::{self, Status};
use crate::threads::{self, Request, State, handshake, stop_the_world};
use crate::{Handle, MethodRef, Ref, Root, Thread};

bitflags! {
    /// What a thread has to tell the runtime of.
    #[derive(Clone, Copy, PartialEq, Eq)]
    pub struct Attention: u8 {
        const STEPS = 1;
        const RETURNS = 1 << 1;
        const CALLS = 1 << 2;
        /// The next instruction, which is the first of a method.
        const ENTERING = 1 << 3;
        const THROWS = 1 << 4;
        /// An optimized frame has an [`Amendment`].
        const AMENDED = 1 << 5;

        const EACH_INSTRUCTION = Self::STEPS.bits() | Self::ENTERING.bits();
        /// The thread runs no compiled code.
        const INTERPRETS = Self::STEPS.bits() | Self::RETURNS.bits() | Self::CALLS.bits();
    }
}

/// The part of a [`Thread`] that is about agents.
#[derive(Default)]
pub struct DebugState {
    attention: AtomicU8,
    /// The events that some agent wants of the present Java thread in particular.
    events: Cell<EventSet>,
    pub(super) hides_steps: Cell<bool>,
    /// The exception that was reported last, until it is caught.
    pub(super) reported: Root,
    /// The newest frame of a native method that is being followed, and its receiver.
    pub(super) native_frame: Cell<Addr>,
    pub(super) native_receiver: Root,
    /// The virtual thread whose frames are the newest.
    passenger: Root,
}

impl DebugState {
    /// From the thread: a byte.
    pub const ATTENTION_OFFSET: usize = offset_of!(Thread, debug.attention);

    #[inline]
    pub fn attends(&self, any_of: Attention) -> bool {
        self.attention.load(Relaxed) & any_of.bits() != 0
    }

    /// Returns what it was.
    pub(super) fn set_entering(&self, is_entering: bool) -> bool {
        let (old, bit) = (self.attention.load(Relaxed), Attention::ENTERING.bits());
        self.attention.store(if is_entering { old | bit } else { old & !bit }, Relaxed);
        old & bit != 0
    }

    pub(super) fn wants(&self, event: Event) -> bool {
        self.events.get().has(event) || events::everywhere().has(event)
    }

    pub(crate) fn roots(&self) -> [&Root; 3] {
        [&self.reported, &self.native_receiver, &self.passenger]
    }
}

/// One agent's settings for one thread.
struct Settings {
    agent: AgentId,
    events: EventSet,
    storage: usize,
}

/// A frame whose end an agent wants to hear of.
pub(super) struct FramePop {
    pub agent: AgentId,
    pub height: Height,
    pub method: MethodRef,
}

/// Names a frame wherever it is moved, and in whichever tier: the number of frames from the oldest up to it.
pub(super) type Height = usize;

#[derive(Default)]
pub(super) struct Record {
    settings: Vec<Settings>,
    /// A virtual thread that has no say of its own goes with the others.
    is_suspended: Option<bool>,
    is_virtual: bool,
    pub frame_pops: Vec<FramePop>,
    pub actions: Vec<(Height, Action)>,
    pub amendments: Vec<(Height, Amendment)>,
}

struct Records {
    by_id: BTreeMap<i64, Record>,
    suspends_virtual: bool,
}

/// Never held across a safepoint.
static RECORDS: Mutex<Records> = Mutex::new(Records { by_id: BTreeMap::new(), suspends_virtual: false });

impl Record {
    fn settings(&mut self, agent: AgentId) -> &mut Settings {
        let position = self.settings.iter().position(|it| it.agent == agent).unwrap_or_else(|| {
            self.settings.push(Settings { agent, events: EventSet::default(), storage: 0 });
            self.settings.len() - 1
        });
        &mut self.settings[position]
    }

    fn is_blank(&self) -> bool {
        self.settings.iter().all(|it| it.events == EventSet::default() && it.storage == 0)
            && self.is_suspended.is_none()
            && self.frame_pops.is_empty()
            && self.actions.is_empty()
            && self.amendments.is_empty()
    }
}

impl Records {
    fn edit<R>(&mut self, thread: Ref<'_>, edit: impl FnOnce(&mut Record) -> R) -> R {
        let new = || Record { is_virtual: object::is_virtual(thread), ..Record::default() };
        let record = self.by_id.entry(object::id(thread)).or_insert_with(new);
        let outcome = edit(record);
        if record.is_blank() {
            self.by_id.remove(&object::id(thread));
        }
        outcome
    }

    fn is_suspended(&self, thread: Ref<'_>) -> bool {
        let own = self.by_id.get(&object::id(thread)).and_then(|record| record.is_suspended);
        own.unwrap_or_else(|| self.suspends_virtual && object::is_virtual(thread))
    }

    /// Renews the summary in `host`, which is the calling thread or is stopped.
    fn summarize(&self, t: &Thread, host: &Thread) {
        let Some(thread) = identity_of(t, host) else { return };
        let blank = Record::default();
        let record = self.by_id.get(&object::id(thread)).unwrap_or(&blank);
        let debug = &host.debug;
        debug.events.set(EventSet(record.settings.iter().fold(0, |all, it| all | it.events.0)));

        let (was_compiled, mut attention) = (!debug.attends(Attention::INTERPRETS), Attention::empty());
        attention.set(Attention::STEPS, debug.wants(Event::SingleStep) || !record.actions.is_empty());
        attention.set(Attention::RETURNS, debug.wants(Event::MethodExit) || !record.frame_pops.is_empty());
        attention.set(Attention::CALLS, debug.wants(Event::MethodEntry));
        attention.set(Attention::ENTERING, debug.attends(Attention::ENTERING));
        attention.set(Attention::THROWS, debug.wants(Event::Exception) || debug.wants(Event::ExceptionCatch));
        attention.set(Attention::AMENDED, !record.amendments.is_empty());
        debug.attention.store(attention.bits(), Relaxed);
        if was_compiled && debug.attends(Attention::INTERPRETS) {
            leave_optimized_code(host);
        }
        if !debug.attends(Attention::THROWS) {
            debug.reported.set(None);
        }
        match self.is_suspended(thread) {
            true => host.control.request(Request::HOLD),
            false => host.control.withdraw(Request::HOLD),
        }
    }
}

/// `host` is the calling thread, or is stopped.
fn leave_optimized_code(host: &Thread) {
    let end = host.mounts.virtual_anchor;
    // SAFETY: such a thread does not touch its Java frames.
    frames(host).take_while(|frame| end.is_null() || frame.fp < end).for_each(|frame| unsafe { frame.redirect() });
}

fn identity_of<'t>(t: &'t Thread, host: &Thread) -> Option<Ref<'t>> {
    match host.carries_virtual_frames() {
        // There is no passenger if it was mounted before the first agent came.
        true => host.debug.passenger.get(t).or_else(|| host.current.get(t)),
        false => host.carrier.get(t),
    }
}

/// The Java thread whose frames the calling thread runs. The library's idea of it differs around a yield.
pub fn identity(t: &Thread) -> Option<Ref<'_>> {
    identity_of(t, t)
}

/// Changes the record of the calling thread.
pub(super) fn edit_own<R>(t: &Thread, edit: impl FnOnce(&mut Record) -> R) -> Option<R> {
    let (thread, mut records) = (identity(t)?, RECORDS.lock());
    let outcome = records.edit(thread, edit);
    records.summarize(t, t);
    Some(outcome)
}

/// A live Java thread that is not running, or is the calling one.
pub(super) struct Subject<'a> {
    pub t: &'a Thread,
    thread: Ref<'a>,
    /// Absent for a virtual thread that is not mounted.
    pub host: Option<&'a Thread>,
    /// Its frames, if they are in the heap.
    frozen: Option<FrozenFrames>,
}

impl Subject<'_> {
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
    stop_the_world(Some(t), |world| {
        let t = world.stopper().expect("the caller is a Java thread");
        let thread = Some(thread.get(t)).filter(|&it| is_alive(it)).ok_or(Denial::NotAlive)?;
        let carrier = thread.read_ref(&VirtualThread::carrierThread).and_then(|carrier| world.find(carrier));
        let host = carrier.filter(|host| identity_of(t, host) == Some(thread));
        let is_in_heap = host.is_none_or(|host| java_frames(host).next().is_none());
        let frozen = thread.read_ref(&VirtualThread::continuation).filter(|_| is_in_heap).map(FrozenFrames::of);
        work(&Subject { t, thread, host, frozen })
    })
}

fn edit_all(t: &mut Thread, edit: impl FnOnce(&Thread, &mut Records)) {
    stop_the_world(Some(t), |world| {
        let (t, records) = (world.stopper().expect("the caller is a Java thread"), &mut *RECORDS.lock());
        edit(t, records);
        records.by_id.retain(|_, record| !record.is_blank());
        world.threads().for_each(|host| records.summarize(t, host));
    });
}

/// Says what any agent wants of all threads. There is no `t` before the VM runs.
pub fn enable_everywhere(t: Option<&mut Thread>, wanted: impl FnOnce() -> EventSet) {
    use Event::*;
    let serialized = RECORDS.lock();
    let (old, events) = (events::everywhere(), wanted());
    events::note_enabled(events, true);
    drop(serialized);
    let matters =
        [SingleStep, MethodEntry, MethodExit, Exception, ExceptionCatch].map(|it| old.has(it) != events.has(it));
    if let Some(t) = t.filter(|_| matters.contains(&true)) {
        edit_all(t, |_, _| {});
    }
}

pub fn enable_for_thread(
    t: &mut Thread,
    thread: &Handle,
    agent: AgentId,
    event: Event,
    on: bool,
) -> Result<(), Denial> {
    events::note_enabled(EventSet::default().with(event, on), false);
    examine(t, thread, |subject| {
        subject.edit(|record| record.settings(agent).events = record.settings(agent).events.with(event, on));
        Ok(())
    })
}

/// Whether the agent has enabled the event for the calling thread in particular.
pub fn is_enabled_for_thread(t: &Thread, agent: AgentId, event: Event) -> bool {
    t.debug.events.get().has(event)
        && identity(t).is_some_and(|thread| RECORDS.lock().edit(thread, |it| it.settings(agent).events.has(event)))
}

/// Withdraws all that an agent has asked for, but for suspensions.
pub fn forget_agent(t: &mut Thread, agent: AgentId) {
    marks::remove_all(t, agent);
    edit_all(t, |_, records| {
        for record in records.by_id.values_mut() {
            record.settings.retain(|it| it.agent != agent);
            record.frame_pops.retain(|it| it.agent != agent);
        }
    });
}

/// The word that an agent keeps for a thread.
pub fn storage(thread: Ref<'_>, agent: AgentId) -> Result<usize, Denial> {
    is_alive(thread).then(|| RECORDS.lock().edit(thread, |it| it.settings(agent).storage)).ok_or(Denial::NotAlive)
}

pub fn set_storage(thread: Ref<'_>, agent: AgentId, word: usize) -> Result<(), Denial> {
    let set = || RECORDS.lock().edit(thread, |it| it.settings(agent).storage = word);
    is_alive(thread).then(set).ok_or(Denial::NotAlive)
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
    const SUSPENDED: i32 = 1 << 20;
    const INTERRUPTED: i32 = 1 << 21;
    const IN_NATIVE: i32 = 1 << 22;
    let alive = examine(t, thread, |&Subject { t, thread, host, .. }| {
        let running = host.filter(|host| identity_of(t, host) == Some(thread));
        let status = match (running.and_then(|host| host.carrier.get(t)), host) {
            (Some(carrier), _) => object::status(carrier),
            // A carrier waits for its passenger.
            (None, Some(_)) => Status::Waiting,
            (None, None) => object::unmounted_status(thread).unwrap_or(Status::Terminated),
        };
        let flags = [
            (SUSPENDED, RECORDS.lock().is_suspended(thread)),
            (INTERRUPTED, thread.read(&JavaThread::interrupted)),
            (IN_NATIVE, status == Status::Runnable && running.is_some_and(|host| host.state() == State::Native)),
        ];
        Ok(flags.into_iter().filter(|flag| flag.1).fold(status as i32, |bits, flag| bits | flag.0))
    });
    alive.unwrap_or_else(|_| match object::virtual_state(thread.get(t)) {
        Some(0) => Status::New as i32,
        Some(_) => Status::Terminated as i32,
        None => object::status(thread.get(t)) as i32,
    })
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

/// The calling platform thread has its object, and has run none of its own code.
#[inline]
pub fn thread_started(t: &mut Thread) {
    if events::listener().is_some() {
        RECORDS.lock().summarize(t, t);
        post(t, Event::ThreadStart, &[]);
    }
}

#[inline]
pub(crate) fn thread_ended(t: &mut Thread) {
    if events::listener().is_some() {
        post(t, Event::ThreadEnd, &[]);
        edit_own(t, std::mem::take);
    }
}

/// A virtual thread has been mounted, and its frames are still to come.
#[inline]
pub(crate) fn passenger_boarded(t: &mut Thread, is_new: bool) {
    if events::listener().is_some() {
        t.debug.passenger.set(t.current_object());
        RECORDS.lock().summarize(t, t);
        if is_new {
            post_pinned(t, Event::VirtualThreadStart);
        }
        t.hold_if_asked();
    }
}

/// A virtual thread is still mounted, but its frames have left the stack.
#[inline]
pub(crate) fn passenger_leaving(t: &mut Thread, continuation: &Handle) {
    if events::listener().is_some() && continuation.get(t).read(&Continuation::done) {
        post_pinned(t, Event::VirtualThreadEnd);
        edit_own(t, std::mem::take);
    }
}

#[inline]
pub(crate) fn passenger_gone(t: &Thread) {
    if events::listener().is_some() {
        t.debug.passenger.set(None);
        RECORDS.lock().summarize(t, t);
    }
}

/// The virtual thread has no frames, so it could not tell where those of the callback end if they yielded.
fn post_pinned(t: &mut Thread, event: Event) {
    if continuations::pin(t).is_ok() {
        post(t, event, &[]);
        _ = continuations::unpin(t);
    }
}

/// The frames of a continuation are back on the stack.
#[inline]
pub(crate) fn thawed(t: &Thread) {
    if t.debug.attends(Attention::INTERPRETS | Attention::AMENDED) {
        leave_optimized_code(t);
    }
}

/// What debuggers have done to the newest frame, which is being deoptimized.
pub(crate) fn take_amendment(t: &Thread) -> Option<Amendment> {
    let own = t.debug.attends(Attention::AMENDED).then(|| java_frames(t).count())?;
    let due = edit_own(t, |record| record.amendments.extract_if(.., |it| it.0 >= own).collect::<Vec<_>>())?;
    due.into_iter().find(|it| it.0 == own).map(|it| it.1)
}
