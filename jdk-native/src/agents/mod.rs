//! JVMTI: the interface through which agents watch and change a program.
//!
//! The JDK's own `libinstrument` runs Java agents on it, and `libjdwp` serves debuggers. [`table`] lists the functions,
//! [`callbacks`] calls agents back, and [`libraries`] loads them. The mechanisms are in the runtime's `debugging`.
//! With no agent, none of this runs.

mod call;
mod callbacks;
mod capabilities;
mod classes;
mod environment;
mod error;
mod events;
mod frames;
mod function;
mod heap;
mod libraries;
mod locals;
mod members;
mod modules;
mod monitors;
mod phases;
mod points;
mod properties;
mod redefinition;
mod references;
mod system;
mod table;
mod tags;
mod threads;
mod timers;

pub use environment::new_environment;
pub use libraries::{is_loading, load_at_start, load_into_running_vm};
pub use phases::announce_init;
pub use properties::system_properties;
pub use redefinition::{strip_prefixes, wrapped_native};
