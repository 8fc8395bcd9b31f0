//! What agents and debuggers need of the runtime: events, and control over threads and their frames.
//!
//! Only the interpreter reports what a thread does. So a method is interpreted while it has a breakpoint or touches a
//! watched field ([`marks`]), and a thread is while it steps or its calls are followed ([`records`]). All other code
//! stays compiled. For that to be possible, code is generated a little differently in a [debuggable](is_debuggable) VM:
//!
//! | tier | difference |
//! | --- | --- |
//! | interpreter | looks for a mark or a stepping thread before each instruction, and calls [`before_instruction`] |
//! | baseline | looks for the same after each call and jump, and leaves its frame to the interpreter |
//! | optimizer | keeps the variables that are in scope, records what it inlines, and looks for a listener at `athrow` |

mod attention;
mod classes;
mod events;
mod kept;
mod lives;
mod marks;
mod raw_monitor;
mod records;
mod settings;
mod stacks;
mod subjects;
mod suspension;
mod tracing;
mod versions;

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

pub use attention::{Attention, DebugState, identity};
pub(crate) use classes::{await_preparation, class_redefined, domains_unloaded, prepare_class};
pub use classes::{is_unloaded_field, is_unloaded_method};
pub use events::{AgentId, Detail, Event, EventSet, Listener, listen, post, wants};
pub(crate) use events::{listener, post_exhaustion, post_in_pause, post_monitor};
pub(crate) use kept::Kept;
pub use lives::thread_started;
pub(crate) use lives::{passenger_boarded, passenger_gone, passenger_leaving, thawed, thread_ended};
pub use marks::{Marks, Point, add_point, remove_point};
pub use raw_monitor::{RawMonitor, RawMonitorError};
pub use settings::{enable_everywhere, enable_for_thread, forget_agent, is_enabled_for_thread, set_storage, storage};
pub(crate) use stacks::take_amendment;
pub use stacks::{
    force_return, forget_frame_pops, local, notify_frame_pop, pop_frame, receiver, set_local, trace, traces,
};
pub use subjects::is_alive;
pub use suspension::{StateFlags, set_suspended, set_virtual_threads_suspended, state, stop};
pub use tracing::{before_instruction, call_native, field_touched, traced_entry};
pub(crate) use tracing::{cut_short, exception_caught, exception_thrown, frame_threw, must_interpret, without_steps};

use crate::options;

static HAS_ATTACHED_AGENT: AtomicBool = AtomicBool::new(false);
static IS_DEBUGGABLE: AtomicBool = AtomicBool::new(false);

/// Why an agent's request cannot be met.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Denial {
    NotAlive,
    NotSuspended,
    AlreadySuspended,
    NoSuchFrame,
    /// The frame is native, or cannot be changed where it is.
    OpaqueFrame,
    NoSuchSlot,
    WrongType,
    NoSuchInstruction,
    Duplicate,
    NotFound,
    OutOfMemory,
}

/// Whether an agent may change classes or watch code. From then on, the start-up cache neither gives nor takes
/// anything that was derived from a class by its name.
pub fn has_agent() -> bool {
    !options::get().agents.is_empty() || HAS_ATTACHED_AGENT.load(SeqCst)
}

/// Makes [`has_agent`] true.
pub fn admit_agent() {
    HAS_ATTACHED_AGENT.store(true, SeqCst);
}

/// Whether an agent may stop at instructions, follow calls and exceptions, or look at local variables.
#[inline]
pub fn is_debuggable() -> bool {
    IS_DEBUGGABLE.load(Relaxed)
}

/// Makes [`is_debuggable`] true. It comes before any code is generated.
pub fn make_debuggable() {
    IS_DEBUGGABLE.store(true, Relaxed);
    crate::speculation::expect_redefinition();
}
