//! The optimizing compiler: bytecode to SSA, passes over it, and an x86-64 back end.

pub mod analysis;
pub mod backend;
mod builder;
mod driver;
pub mod ir;
pub mod passes;
pub mod simplify;
mod vm;
pub mod world;

pub use driver::install;
