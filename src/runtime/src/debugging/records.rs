//! What agents have asked of each Java thread, platform or virtual.
//!
//! That is kept in a [`Record`], by the thread's id. An operating-system thread runs one Java thread at a time, and
//! has a summary of that one's record: its [`Attention`], and a request to hold still. Whoever changes a record stops
//! the thread and renews the summary; a carrier renews it when its passenger changes.

use std::collections::BTreeMap;

use parking_lot::Mutex;

use super::attention::{identity_of, leave_optimized_code};
use super::tracing::Action;
use super::{AgentId, Attention, Event, EventSet, identity};
use crate::optimized::Amendment;
use crate::threads::{Request, object, stop_the_world};
use crate::{MethodRef, Ref, Thread};

/// One agent's settings for one thread.
pub(super) struct Settings {
    agent: AgentId,
    pub events: EventSet,
    pub storage: usize,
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
    pub is_suspended: Option<bool>,
    pub is_virtual: bool,
    pub frame_pops: Vec<FramePop>,
    pub actions: Vec<(Height, Action)>,
    pub amendments: Vec<(Height, Amendment)>,
}

pub(super) struct Records {
    pub by_id: BTreeMap<i64, Record>,
    pub suspends_virtual: bool,
}

/// Never held across a safepoint.
pub(super) static RECORDS: Mutex<Records> = Mutex::new(Records { by_id: BTreeMap::new(), suspends_virtual: false });

impl Record {
    pub fn settings(&mut self, agent: AgentId) -> &mut Settings {
        let position = self.settings.iter().position(|it| it.agent == agent).unwrap_or_else(|| {
            self.settings.push(Settings { agent, events: EventSet::default(), storage: 0 });
            self.settings.len() - 1
        });
        &mut self.settings[position]
    }

    /// Drops all that the agent has asked for, but for a suspension.
    pub fn forget(&mut self, agent: AgentId) {
        self.settings.retain(|it| it.agent != agent);
        self.frame_pops.retain(|it| it.agent != agent);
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
    pub fn edit<R>(&mut self, thread: Ref<'_>, edit: impl FnOnce(&mut Record) -> R) -> R {
        let new = || Record { is_virtual: object::is_virtual(thread), ..Record::default() };
        let record = self.by_id.entry(object::id(thread)).or_insert_with(new);
        let outcome = edit(record);
        if record.is_blank() {
            self.by_id.remove(&object::id(thread));
        }
        outcome
    }

    pub fn is_suspended(&self, thread: Ref<'_>) -> bool {
        let own = self.by_id.get(&object::id(thread)).and_then(|record| record.is_suspended);
        own.unwrap_or_else(|| self.suspends_virtual && object::is_virtual(thread))
    }

    /// Renews the summary in `host`, which is the calling thread or is stopped.
    pub fn summarize(&self, t: &Thread, host: &Thread) {
        let Some(thread) = identity_of(t, host) else { return };
        let blank = Record::default();
        let record = self.by_id.get(&object::id(thread)).unwrap_or(&blank);
        let debug = &host.debug;
        debug.events.set(EventSet(record.settings.iter().fold(0, |all, it| all | it.events.0)));

        let (was_compiled, mut attention) = (!debug.attends(Attention::INTERPRETS), Attention::empty());
        attention.set(Attention::STEPS, debug.wants(Event::SingleStep) || !record.actions.is_empty());
        attention.set(Attention::RETURNS, debug.wants(Event::MethodExit) || !record.frame_pops.is_empty());
        attention.set(Attention::CALLS, debug.wants(Event::MethodEntry));
        attention.set(Attention::THROWS, debug.wants(Event::Exception) || debug.wants(Event::ExceptionCatch));
        attention.set(Attention::AMENDED, !record.amendments.is_empty());
        debug.set_attention(attention);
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

/// Changes the record of the calling thread.
pub(super) fn edit_own<R>(t: &Thread, edit: impl FnOnce(&mut Record) -> R) -> Option<R> {
    let (thread, mut records) = (identity(t)?, RECORDS.lock());
    let outcome = records.edit(thread, edit);
    records.summarize(t, t);
    Some(outcome)
}

/// Changes any records, with the world stopped.
pub(super) fn edit_all(t: &mut Thread, edit: impl FnOnce(&Thread, &mut Records)) {
    stop_the_world(Some(t), |world| {
        let (t, records) = (world.caller(), &mut *RECORDS.lock());
        edit(t, records);
        records.by_id.retain(|_, record| !record.is_blank());
        world.threads().for_each(|host| records.summarize(t, host));
    });
}
