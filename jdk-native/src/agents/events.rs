//! Which events an agent wants, and where it wants them sent.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU64, AtomicUsize};

use cortado_runtime::debugging::{self, Event, EventSet};
use cortado_runtime::native::JObject;
use cortado_runtime::{Thread, loading};

use super::call::{In, Out, as_thread, count, enter_vm};
use super::capabilities::Can;
use super::environment::{self, Agent};
use super::error::{Error, Status};
use super::function::Function;
use super::redefinition;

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

impl Subscriptions {
    pub fn callback(&self, event: Event) -> Option<Function> {
        Function::at(self.callbacks[event.position()].load(Relaxed))
    }

    pub fn everywhere(&self) -> EventSet {
        EventSet(self.everywhere.load(SeqCst))
    }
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
        let all = EventSet(environment::all().iter().fold(0, |all, it| all | it.subscriptions.everywhere().0));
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
