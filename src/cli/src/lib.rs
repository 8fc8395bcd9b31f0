//! What the `cortado` command does: find a stock JDK, and link it with Cortado's `libjvm.so`.

mod jdk;
mod link;
mod store;

pub use jdk::{Jdk, RELEASES};
pub use link::{link, vm_library};
pub use store::stored_link;
