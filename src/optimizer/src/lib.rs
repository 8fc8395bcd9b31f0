//! The optimizing compiler: bytecode to SSA, passes over it, and an x86-64 back end.

pub mod analysis;
pub mod backend;
pub mod ir;
pub mod passes;
pub mod simplify;
pub mod world;
