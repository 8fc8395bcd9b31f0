//! What happens in the VM, on its way to the agents. An event that no agent wants costs one load and a test.

use std::cell::Cell;
use std::ffi::{CStr, CString};
use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use cortado_platform::Addr;

use crate::stack::Location;
use crate::{ClassRef, FieldRef, Handle, MethodRef, Thread, Value};

macro_rules! events {
    ($($name:ident = $number:literal,)*) => {
        /// Numbered as in `jvmti.h`.
        #[derive(Clone, Copy, PartialEq, Eq, Debug)]
        pub enum Event { $($name = $number,)* }

        impl Event {
            pub const ALL: &[Event] = &[$(Event::$name),*];
        }
    };
}

events! {
    VmInit = 50, VmDeath = 51, ThreadStart = 52, ThreadEnd = 53, ClassFile = 54, ClassLoad = 55, ClassPrepare = 56,
    VmStart = 57, Exception = 58, ExceptionCatch = 59, SingleStep = 60, FramePop = 61, Breakpoint = 62,
    FieldAccess = 63, FieldModification = 64, MethodEntry = 65, MethodExit = 66, NativeMethodBind = 67,
    CompiledMethodLoad = 68, CompiledMethodUnload = 69, DynamicCodeGenerated = 70, DataDumpRequest = 71,
    MonitorWait = 73, MonitorWaited = 74, MonitorContended = 75, MonitorEntered = 76, ResourceExhausted = 80,
    CollectionStart = 81, CollectionFinish = 82, ObjectFree = 83, VmObjectAlloc = 84, SampledObjectAlloc = 86,
    VirtualThreadStart = 87, VirtualThreadEnd = 88,
}

impl Event {
    /// Its place in a set, and among an agent's callbacks.
    pub const fn position(self) -> usize {
        self as usize - Event::VmInit as usize
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Default)]
pub struct EventSet(pub u64);

impl EventSet {
    #[inline]
    pub fn has(self, event: Event) -> bool {
        self.0 >> event.position() & 1 != 0
    }

    pub fn with(self, event: Event, is_member: bool) -> EventSet {
        EventSet(self.0 & !(1 << event.position()) | u64::from(is_member) << event.position())
    }
}

/// One of the environments through which agents work.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct AgentId(pub usize);

/// An argument of an event, after the thread.
#[derive(Clone, Copy)]
pub enum Detail<'a> {
    Number(i64),
    Object(Option<&'a Handle>),
    Value(&'a Value),
    Class(ClassRef),
    Field(FieldRef),
    Method(MethodRef),
    /// Two arguments: the method and the position.
    Location(Option<Location>),
    /// Two arguments: an address, and a place for another.
    Replaceable(&'a Cell<Addr>),
}

/// The agents, as the runtime sees them.
pub trait Listener: Sync {
    /// Calls back the agents that want the event, or `only` one of them.
    fn hear(&self, t: &mut Thread, event: Event, only: Option<AgentId>, details: &[Detail<'_>]);
    /// The same for an event that has no arguments, on any thread.
    fn hear_in_pause(&self, event: Event);
    /// The module system has started.
    fn vm_started(&self, t: &mut Thread);
    /// The VM is about to end. Other threads still run.
    fn vm_ending(&self, t: &mut Thread);
    /// A function in the library of an agent.
    fn find_symbol(&self, symbol: &CStr) -> Option<Addr>;
    /// The name of a native method without the prefixes that agents have given it.
    fn strip_prefixes<'a>(&self, name: &'a [u8]) -> &'a [u8];
}

static LISTENER: OnceLock<&dyn Listener> = OnceLock::new();
/// What is enabled for all threads, and what has ever been for any.
static EVERYWHERE: AtomicU64 = AtomicU64::new(0);
static SOMEWHERE: AtomicU64 = AtomicU64::new(0);

pub fn listen(listener: &'static dyn Listener) {
    LISTENER.get_or_init(|| listener);
}

#[inline]
pub(crate) fn listener() -> Option<&'static dyn Listener> {
    LISTENER.get().copied()
}

pub(super) fn everywhere() -> EventSet {
    EventSet(EVERYWHERE.load(SeqCst))
}

pub(super) fn note_enabled(events: EventSet, is_everywhere: bool) {
    SOMEWHERE.fetch_or(events.0, SeqCst);
    if is_everywhere {
        EVERYWHERE.store(events.0, SeqCst);
    }
}

/// Whether an agent may want to hear of the event.
#[inline]
pub fn wants(event: Event) -> bool {
    EventSet(SOMEWHERE.load(Relaxed)).has(event)
}

/// Tells the agents. They may run any code, but a pending exception is the same afterwards.
#[inline]
pub fn post(t: &mut Thread, event: Event, details: &[Detail<'_>]) {
    if wants(event) {
        post_to(t, None, event, details);
    }
}

#[cold]
pub(super) fn post_to(t: &mut Thread, only: Option<AgentId>, event: Event, details: &[Detail<'_>]) {
    let Some(listener) = listener().filter(|_| t.life.is_visible()) else { return };
    let (pending, was_hiding) = (t.take_exception(), t.debug.hides_steps.replace(false));
    let reported = t.debug.reported.take(t).map(|it| it.root(t));
    listener.hear(t, event, only, details);
    t.debug.hides_steps.set(was_hiding);
    t.debug.reported.set(reported.map(|it| it.get(t)));
    t.exception.set(pending.map(|it| it.get(t)));
}

/// Posts an event about the monitor of `object`. Only those of `wait` have a use for `number`.
#[inline]
pub(crate) fn post_monitor(t: &mut Thread, event: Event, object: &Handle, number: i64) {
    post(t, event, &[Detail::Object(Some(object)), Detail::Number(number)]);
}

#[inline]
pub(crate) fn post_in_pause(event: Event) {
    if let Some(listener) = wants(event).then(listener).flatten() {
        listener.hear_in_pause(event);
    }
}

/// An `OutOfMemoryError` is about to be thrown.
pub(crate) fn post_exhaustion(t: &mut Thread, is_heap: bool, message: &str) {
    const WILL_THROW: i64 = 1;
    const OF_HEAP: i64 = 2;
    let (flags, text) = (WILL_THROW | if is_heap { OF_HEAP } else { 0 }, CString::new(message).unwrap_or_default());
    post(t, Event::ResourceExhausted, &[flags, 0, text.as_ptr() as i64].map(Detail::Number));
}
