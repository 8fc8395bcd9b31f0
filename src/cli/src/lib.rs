//! What the `cortado` command does: find a stock JDK, and link it with Cortado's `libjvm.so`.

mod jdk;
mod link;
mod spare;
mod store;
mod vm;

pub use jdk::{Jdk, RELEASES};
pub use link::link;
pub use store::stored_link;
pub use vm::Vm;
