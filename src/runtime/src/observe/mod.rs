//! What users can ask of a running VM: where its memory is, how its stacks and objects look, and what its heap holds.
//!
//! All of it is worked out when it is asked for. `docs/tools.md` describes the commands that ask.

pub(crate) mod code_names;
mod histogram;
mod hprof;
mod layout;
mod memory;
mod occasions;
mod stacks;

pub use code_names::write_perf_map;
pub use histogram::class_histogram;
pub use hprof::{DumpOptions, dump_heap};
pub use layout::class_layout;
pub use memory::{DIRECT_BUFFERS, claims, survey};
pub(crate) use occasions::{at_exit, out_of_memory};
pub use stacks::describe_stacks;
