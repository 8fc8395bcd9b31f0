//! The optimizing compiler: bytecode to SSA, passes over it, and an x86-64 back end.
//!
//! ```text
//!   driver: when      builder --> ir --> passes --> backend
//!                        |                 |
//!                        +--- simplify ----+         folds each instruction as it is added
//!                        +--- vm: World ---+         answers questions about the running program
//! ```

mod analysis;
mod backend;
mod builder;
mod driver;
mod ir;
mod passes;
mod simplify;
mod vm;
mod world;

pub use driver::install;
