//! The `JVM_*` functions that belong to no larger area.

mod archive;
mod c_support;
mod libraries;
pub mod system;
