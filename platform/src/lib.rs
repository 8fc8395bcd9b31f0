//! Linux, as a virtual machine needs it. No other crate makes system calls, and this one knows no Java.

#[cfg(not(all(target_os = "linux", target_arch = "x86_64")))]
compile_error!("Cortado runs on x86-64 Linux only");

pub mod allocator;
mod cgroup;
pub mod clock;
pub mod debugger;
pub mod detach;
pub mod elf;
pub mod fence;
pub mod files;
pub mod foreign;
pub mod futex;
pub mod library;
pub mod machine;
pub mod memory;
pub mod process;
pub mod scan;
pub mod signal;
pub mod source;
pub mod stack;
pub mod survey;
pub mod thread;
pub mod thread_exit;
mod units;

pub use foreign::{ForeignSignature, ForeignType};
pub use library::Library;
pub use memory::{CodeMapping, MappedFile, Owner, Reservation};
pub use units::{Addr, Bytes};
