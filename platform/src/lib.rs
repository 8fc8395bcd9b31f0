//! Linux, as a virtual machine needs it. No other crate makes system calls, and this one knows no Java.

pub mod memory;
mod units;

pub use memory::{CodeMapping, MappedFile, Owner, Reservation};
pub use units::{Addr, Bytes};
