//! The `JVM_*` functions that belong to no larger area.

mod archive;
mod c_support;
pub mod libraries;
pub mod system;
