//! The phases of the VM, and calling agents back.

use std::cell::Cell;
use std::ffi::CStr;
use std::iter;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU32, AtomicU64, AtomicUsize};

use cortado_platform::Addr;
use cortado_runtime::debugging::{self, AgentId, Detail, Event, EventSet, Listener};
use cortado_runtime::native::JObject;
use cortado_runtime::stack::Location;
use cortado_runtime::{FieldRef, Loader, MethodRef, Thread, Value, loading};
use parking_lot::ReentrantMutex;
use smallvec::SmallVec;

use super::call::{In, Out, as_thread, count, enter_vm, in_native, in_native_with, local};
use super::capabilities::Can;
use super::environment::{self, Agent};
use super::error::{Error, Status};
use super::function::Function;
use super::{libraries, redefinition, tags};
use crate::check::{self, Member};

/// `jvmtiPhase`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Phase {
    OnLoad = 1,
    Primordial = 2,
    Start = 6,
    Live = 4,
    Dead = 8,
}

static PHASE: AtomicU32 = AtomicU32::new(Phase::Primordial as u32);

impl Phase {
    pub fn enter(self) {
        PHASE.store(self as u32, SeqCst);
    }

    pub fn is_now(self) -> bool {
        PHASE.load(SeqCst) == self as u32
    }
}

const CALLBACKS: usize = Event::VirtualThreadEnd.position() + 1;

/// One agent's callbacks, and the events that it has enabled for all threads.
pub struct Subscriptions {
    callbacks: [AtomicUsize; CALLBACKS],
    everywhere: AtomicU64,
}

impl Default for Subscriptions {
    fn default() -> Subscriptions {
        Subscriptions { callbacks: [const { AtomicUsize::new(0) }; _], everywhere: AtomicU64::new(0) }
    }
}

type Words = SmallVec<[u64; 9]>;

/// An agent's function for one event.
#[derive(Clone, Copy)]
pub struct Callback {
    pub agent: Agent,
    function: Function,
}

impl Callback {
    /// The agents that want the event now, oldest first. Without `t`, only those that want it of all threads.
    pub fn all(t: Option<&Thread>, event: Event) -> Vec<Callback> {
        let wanted = |agent: Agent| {
            let Subscriptions { callbacks, everywhere } = &agent.subscriptions;
            let function = Function::at(callbacks[event.position()].load(Relaxed))?;
            let is_enabled = EventSet(everywhere.load(SeqCst)).has(event)
                || t.is_some_and(|t| debugging::is_enabled_for_thread(t, agent.id(), event));
            is_enabled.then_some(Callback { agent, function })
        };
        let is_early =
            matches!(event, Event::VmStart | Event::ThreadStart | Event::ThreadEnd | Event::NativeMethodBind)
                || matches!(event, Event::ClassFile | Event::ClassLoad | Event::ClassPrepare);
        let is_sent = Phase::Live.is_now() || (is_early && Phase::Start.is_now());
        environment::all().into_iter().filter(|_| is_sent).filter_map(wanted).collect()
    }

    /// # Safety
    /// These are the arguments of the event, after the environment.
    pub unsafe fn call(self, arguments: &[u64]) {
        // SAFETY: the caller's promise.
        unsafe { self.function.call(iter::once(self.agent.id().0 as u64).chain(arguments.iter().copied())) };
    }

    /// Calls it in native code, with the `JNIEnv` first and local references to what `arguments` makes.
    ///
    /// # Safety
    /// As for [`Callback::call`].
    pub unsafe fn call_with_jni(self, t: &mut Thread, arguments: impl FnOnce(&Thread, &mut Words)) {
        let prepare = |t: &Thread| {
            let mut words = smallvec::smallvec![cortado_runtime::native::Env::of(t).address() as u64];
            arguments(t, &mut words);
            words
        };
        // SAFETY: the caller's promise.
        in_native_with(t, prepare, |_, words| unsafe { self.call(&words) });
        t.exception.set(None);
    }
}

pub fn method_id(method: MethodRef) -> usize {
    check::id_of(Member::Method(method.id()))
}

pub fn field_id(field: FieldRef) -> usize {
    check::id_of(Member::Field(field))
}

/// A `jlocation`.
pub fn position(location: Location) -> i64 {
    if location.method.flags.is_native() { -1 } else { location.bci.0.into() }
}

fn append(t: &Thread, detail: Detail<'_>, words: &mut Words) {
    match detail {
        Detail::Number(number) => words.push(number as u64),
        Detail::Object(object) => words.push(local(t, object.map(|it| it.get(t))).0),
        Detail::Value(Value::Ref(object)) => append(t, Detail::Object(object.as_ref()), words),
        Detail::Value(primitive) => words.push(primitive.as_arg().bits(t)),
        Detail::Class(class) => words.push(local(t, Some(class.mirror(t))).0),
        Detail::Field(field) => words.push(field_id(field) as u64),
        Detail::Method(method) => words.push(method_id(method) as u64),
        Detail::Location(at) => {
            words.extend(at.map_or([0; 2], |at| [method_id(at.method) as u64, position(at) as u64]))
        }
        Detail::Replaceable(address) => words.extend([address.get().get() as u64, address.as_ptr() as u64]),
    }
}

struct Agents;

pub fn start_listening() {
    debugging::listen(&Agents);
}

impl Listener for Agents {
    fn hear(&self, t: &mut Thread, event: Event, only: Option<AgentId>, details: &[Detail<'_>]) {
        let names_thread = !matches!(event, Event::VmStart | Event::VmDeath | Event::ResourceExhausted);
        for callback in Callback::all(Some(t), event).into_iter().filter(|it| only.is_none_or(|id| id == it.agent.id()))
        {
            if event == Event::DataDumpRequest {
                // SAFETY: it has no arguments.
                in_native(t, |_| unsafe { callback.call(&[]) });
                continue;
            }
            // SAFETY: the runtime lists the details as `jvmti.h` does.
            unsafe {
                callback.call_with_jni(t, |t, words| {
                    words.extend(names_thread.then(|| local(t, debugging::identity(t)).0));
                    details.iter().for_each(|&detail| append(t, detail, words));
                });
            }
        }
    }

    fn hear_in_pause(&self, event: Event) {
        // SAFETY: these events have no arguments.
        Callback::all(None, event).into_iter().for_each(|callback| unsafe { callback.call(&[]) });
        if event == Event::CollectionFinish {
            tags::objects_may_be_dead();
        }
    }

    fn vm_started(&self, t: &mut Thread) {
        Phase::Start.enter();
        debugging::post(t, Event::VmStart, &[]);
    }

    fn vm_ending(&self, t: &mut Thread) {
        static ENDING: ReentrantMutex<Cell<bool>> = ReentrantMutex::new(Cell::new(false));
        // A thread that is second must not end the process under the first. The first may come again from a callback.
        let has_begun = t.blocking(|| ENDING.lock());
        if Phase::Live.is_now() {
            if !has_begun.replace(true) {
                tags::report_for_the_last_time(t);
                debugging::post(t, Event::VmDeath, &[]);
            }
            Phase::Dead.enter();
            libraries::unload_all(t);
        }
    }

    fn find_symbol(&self, symbol: &CStr) -> Option<Addr> {
        libraries::find_symbol(symbol)
    }

    fn strip_prefixes<'a>(&self, name: &'a [u8]) -> &'a [u8] {
        redefinition::strip_prefixes(name)
    }
}

/// Debuggers take it for granted that these classes of `java.lang` are prepared, and HotSpot has seen to that.
const EXPECTED_CLASSES: &str = "Exception RuntimeException ArithmeticException ArrayStoreException ClassCastException \
    ClassNotFoundException IllegalArgumentException IllegalMonitorStateException NullPointerException LinkageError \
    NoClassDefFoundError Boolean Byte Character Short Integer Long Float Double StringBuffer StringBuilder";

/// The class library has booted.
pub fn announce_init(t: &mut Thread) -> Result<(), String> {
    for name in EXPECTED_CLASSES.split_whitespace().filter(|_| debugging::is_debuggable()) {
        let class = Loader::boot().load(t, format!("java/lang/{name}").as_bytes());
        class.and_then(|class| class.initialize(t)).map_err(|_| format!("Could not load java.lang.{name}"))?;
    }
    Phase::Live.enter();
    debugging::post(t, Event::VmInit, &[]);
    libraries::start_old_style(t)?;
    debugging::thread_started(t);
    Ok(())
}

pub fn phase(out: Out<u32>) -> Status {
    out.set(PHASE.load(SeqCst))
}

pub fn set_callbacks(agent: Agent, callbacks: In<usize>, size: i32) -> Status {
    let given = callbacks.slice(if callbacks.is_null() { 0 } else { count(size)? / size_of::<usize>() })?;
    for (position, callback) in agent.subscriptions.callbacks.iter().enumerate() {
        callback.store(given.get(position).copied().unwrap_or(0), Relaxed);
    }
    Ok(())
}

pub fn set_mode(agent: Agent, mode: i32, number: i32, thread: JObject) -> Status {
    use Event::*;
    let event = *Event::ALL.iter().find(|&&event| event as i32 == number).ok_or(Error::INVALID_EVENT_TYPE)?;
    let is_on = mode != 0;
    let is_able = Can::needed_for(event).is_some_and(|needed| agent.capabilities().contains(needed));
    Error::MUST_POSSESS_CAPABILITY.unless(is_able || !is_on)?;
    if event == ClassFile {
        loading::transform::set_transformer(redefinition::show_class_file);
    }
    enter_vm(|t| {
        if thread.is_null() {
            let change = |old| Some(EventSet(old).with(event, is_on).0);
            _ = agent.subscriptions.everywhere.fetch_update(SeqCst, SeqCst, change);
            renew_subscriptions(t);
            return Ok(());
        }
        let is_global =
            matches!(event, VmInit | VmStart | VmDeath | ThreadStart | VirtualThreadStart | DataDumpRequest);
        Error::ILLEGAL_ARGUMENT.unless(!is_global)?;
        let t = t.ok_or(Error::UNATTACHED_THREAD)?;
        // SAFETY: the agent passes a live reference.
        let thread = as_thread(t, unsafe { thread.resolve(t) })?;
        Ok(debugging::enable_for_thread(t, &thread, agent.id(), event, is_on)?)
    })
}

/// Tells the runtime what the agents together want of all threads.
pub fn renew_subscriptions(t: Option<&mut Thread>) {
    debugging::enable_everywhere(t, || {
        let all = EventSet(environment::all().iter().fold(0, |all, it| all | it.subscriptions.everywhere.load(SeqCst)));
        all.with(Event::CollectionFinish, all.has(Event::CollectionFinish) || all.has(Event::ObjectFree))
    });
}

/// Only events about generated code can be asked for again, and the VM sends none.
pub fn generate(number: i32) -> Status {
    match number {
        _ if number == Event::CompiledMethodLoad as i32 => Err(Error::MUST_POSSESS_CAPABILITY),
        _ => Error::ILLEGAL_ARGUMENT.unless(number == Event::DynamicCodeGenerated as i32),
    }
}

/// The VM has no extensions.
pub fn extensions(length: Out<i32>, out: Out<*mut u8>) -> Status {
    out.set_array(&length, Vec::new())
}

pub fn set_extension_callback() -> Status {
    Err(Error::ILLEGAL_ARGUMENT)
}
