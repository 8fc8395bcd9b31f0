//! Calling agents back: from an event of the runtime to the arguments that `jvmti.h` declares for it.

use std::ffi::CStr;
use std::iter;

use cortado_platform::Addr;
use cortado_runtime::debugging::{self, AgentId, Detail, Event, Listener};
use cortado_runtime::native::Env;
use cortado_runtime::{Thread, Value};
use smallvec::SmallVec;

use super::call::{in_native, in_native_with, local};
use super::environment::{self, Agent};
use super::function::Function;
use super::members::{field_id, method_id, position};
use super::phases::{self, Phase};
use super::{libraries, redefinition, tags};

/// The events that are sent before the class library has booted.
const EARLY: [Event; 7] = {
    use Event::*;
    [VmStart, ThreadStart, ThreadEnd, NativeMethodBind, ClassFile, ClassLoad, ClassPrepare]
};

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
        let is_sent = Phase::Live.is_now() || (Phase::Start.is_now() && EARLY.contains(&event));
        let wanted = |agent: Agent| {
            let function = agent.subscriptions.callback(event)?;
            let is_enabled = agent.subscriptions.everywhere().has(event)
                || t.is_some_and(|t| debugging::is_enabled_for_thread(t, agent.id(), event));
            is_enabled.then_some(Callback { agent, function })
        };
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
            let mut words = smallvec::smallvec![Env::of(t).address() as u64];
            arguments(t, &mut words);
            words
        };
        // SAFETY: the caller's promise.
        in_native_with(t, prepare, |_, words| unsafe { self.call(&words) });
        t.exception.set(None);
    }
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
        phases::announce_start(t);
    }

    fn vm_ending(&self, t: &mut Thread) {
        phases::announce_death(t);
    }

    fn find_symbol(&self, symbol: &CStr) -> Option<Addr> {
        libraries::find_symbol(symbol)
    }

    fn strip_prefixes<'a>(&self, name: &'a [u8]) -> &'a [u8] {
        redefinition::strip_prefixes(name)
    }
}
