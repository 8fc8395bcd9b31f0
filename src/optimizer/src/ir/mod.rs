//! The intermediate representation: a control-flow graph in SSA form with block parameters.
//!
//! - An instruction and the value it defines are one [`Node`], named by a [`Value`].
//! - Constants, the thread pointer and the names of virtual objects *float*: they are in no block, and the back end
//!   makes them where they are used.
//! - A block's last instruction is its terminator. Only `Jump` passes arguments, and each successor of any other
//!   terminator has one predecessor and no parameters, so there are no critical edges. The graph is reducible.
//! - Guards, polls, allocations and calls are single instructions. What the interpreter needs to take over from them
//!   is a [`FrameState`], which is metadata and costs no code.
//! - Instructions run in the order of their block. An access relies on the guards and branches that dominate it.

mod arena;
mod graph;
mod op;
#[cfg(test)]
mod parse;
mod print;
mod stamp;
mod state;
mod vector;
mod verify;

pub(crate) use arena::define_id;
pub use arena::{Id, IdSet, Table};
pub use graph::{Args, Block, Entry, Graph, Node, OsrSlot, Value};
pub use op::{
    Access, Atomic, Barrier, Binary, ClassId, Cond, Fence, Location, MemType, MethodId, Op, Reason, RootCell, Target,
    Type, Unary,
};
#[cfg(test)]
pub use parse::parse;
pub use print::Graphviz;
pub use stamp::{ObjectStamp, Range};
pub use state::{BoxCache, FrameState, Resume, State, VirtualField, VirtualObject};
pub use vector::{Part, Vector};
pub use verify::verify;
