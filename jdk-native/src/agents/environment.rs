//! A JVMTI environment: one agent's capabilities, callbacks, tags and storage.

use std::ptr;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

use cortado_runtime::debugging::{self, AgentId};
use parking_lot::Mutex;

use super::call::{Out, enter_vm};
use super::capabilities::Can;
use super::error::Status;
use super::events::{self, Subscriptions};
use super::tags::Tags;
use super::{callbacks, system, table};

pub type Agent = &'static Environment;

/// A `jvmtiEnv`. It is never freed, so a call on one that was disposed of can be refused.
#[repr(C)]
pub struct Environment {
    functions: &'static table::Functions,
    pub(super) capabilities: AtomicU64,
    pub(super) is_disposed: AtomicBool,
    storage: AtomicUsize,
    pub(super) subscriptions: Subscriptions,
    /// Never held across a safepoint.
    pub(super) tags: Mutex<Tags>,
    /// Of native methods, in the order that they were applied.
    pub(super) prefixes: Mutex<Vec<Vec<u8>>>,
}

static ENVIRONMENTS: Mutex<Vec<Agent>> = Mutex::new(Vec::new());

/// What `GetEnv` gives for this version, if it is one of JVMTI that the release has.
pub fn new_environment(version: i32) -> Option<Agent> {
    const MICRO_AND_MINOR: i32 = 0xffff;
    (system::INTERFACE..=system::version() | MICRO_AND_MINOR).contains(&version).then(|| {
        let (capabilities, is_disposed, storage, subscriptions, tags, prefixes) = Default::default();
        let functions = table::functions();
        let agent = &*Box::leak(Box::new(Environment {
            functions,
            capabilities,
            is_disposed,
            storage,
            subscriptions,
            tags,
            prefixes,
        }));
        debugging::admit_agent();
        callbacks::start_listening();
        ENVIRONMENTS.lock().push(agent);
        agent
    })
}

/// Oldest first.
pub fn all() -> Vec<Agent> {
    ENVIRONMENTS.lock().clone()
}

impl Environment {
    pub(super) fn id(&self) -> AgentId {
        AgentId(ptr::from_ref(self) as usize)
    }

    pub(super) fn capabilities(&self) -> Can {
        Can::from_bits_retain(self.capabilities.load(Relaxed))
    }
}

pub fn dispose(agent: Agent) -> Status {
    agent.is_disposed.store(true, Relaxed);
    ENVIRONMENTS.lock().retain(|&other| !ptr::eq(other, agent));
    enter_vm(|mut t| {
        events::renew_subscriptions(t.as_deref_mut());
        if let Some(t) = t {
            debugging::forget_agent(t, agent.id());
            agent.tags.lock().clear(t);
        }
    });
    Ok(())
}

pub fn storage(agent: Agent, out: Out<usize>) -> Status {
    out.set(agent.storage.load(Relaxed))
}

pub fn set_storage(agent: Agent, word: usize) -> Status {
    agent.storage.store(word, Relaxed);
    Ok(())
}
