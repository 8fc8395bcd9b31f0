//! What agents and debuggers need of the runtime.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use crate::options;

static HAS_ATTACHED_AGENT: AtomicBool = AtomicBool::new(false);

/// Whether an agent may change classes or watch code. From then on, the start-up cache neither gives nor takes
/// anything that was derived from a class by its name.
pub fn has_agent() -> bool {
    !options::get().java_agents.is_empty() || HAS_ATTACHED_AGENT.load(SeqCst)
}

/// Makes [`has_agent`] true.
pub fn admit_agent() {
    HAS_ATTACHED_AGENT.store(true, SeqCst);
}
