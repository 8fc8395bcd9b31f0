//! Facts computed from a graph. They describe it until its edges change.

mod dominators;
mod loops;

pub use dominators::Dominators;
pub use loops::{Loop, LoopData, Loops};
