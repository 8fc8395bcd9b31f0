//! The events that agents have enabled, and the word that each keeps for a thread.

use super::records::{RECORDS, edit_all};
use super::subjects::examine;
use super::{AgentId, Denial, Event, EventSet, events, identity, is_alive, marks};
use crate::{Handle, Ref, Thread};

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
    edit_all(t, |_, records| records.by_id.values_mut().for_each(|record| record.forget(agent)));
}

/// The word that an agent keeps for a thread.
pub fn storage(thread: Ref<'_>, agent: AgentId) -> Result<usize, Denial> {
    is_alive(thread).then(|| RECORDS.lock().edit(thread, |it| it.settings(agent).storage)).ok_or(Denial::NotAlive)
}

pub fn set_storage(thread: Ref<'_>, agent: AgentId, word: usize) -> Result<(), Denial> {
    let set = || RECORDS.lock().edit(thread, |it| it.settings(agent).storage = word);
    is_alive(thread).then(set).ok_or(Denial::NotAlive)
}
