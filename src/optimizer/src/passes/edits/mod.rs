//! The edits of a graph that several passes make. None is a pass of its own.

pub mod clone;
pub mod iterations;
pub mod predicates;
pub mod preheader;
pub mod solve;
