//! Threads: their lives, how they wait, and how they are stopped.

mod control;
mod crash;
mod dump;
mod event;
pub mod inspect;
mod life;
mod lock_search;
pub mod object;
mod port;
mod registry;
mod scoped_access;
mod shutdown;
pub mod signals;
mod stack;
mod stop;
pub(crate) mod stress;
mod waiting;

pub(crate) use control::{Control, Request};
pub use control::{State, poll};
pub use dump::thread_dump;
pub(crate) use event::{Event, SPINNING_PAYS};
pub(crate) use life::Life;
pub use life::{
    attach, attach_first, create_main_object, detach, serve_as_daemon, spawn_daemon, spawn_hidden, spawn_unattached,
    start, start_with, system_group,
};
pub use lock_search::owned_synchronizers;
pub(crate) use port::Port;
pub use registry::{Counts, all, between_pauses, counts, reset_peak};
pub use scoped_access::await_scoped_accesses;
pub use shutdown::{halt, has_halted, shut_down};
pub(crate) use stack::Stack;
pub use stack::stack_check;
pub use stop::{World, handshake, stop_the_world};
pub use waiting::{Tally, interrupt, park, resume, sleep, suspend, throw_in, unpark};
pub(crate) use waiting::{take_interrupt, throw_if_interrupted};
