//! Linux, as a virtual machine needs it. No other crate makes system calls, and this one knows no Java.
//!
//! It depends on no other part of Cortado, and suits any runtime that manages its own memory, stacks and code.
//!
//! | For | Modules |
//! | --- | --- |
//! | Address space, generated code and mapped files, each with an [`Owner`] | [`memory`], [`allocator`] |
//! | Who holds a process's memory, by the kernel's own count | [`survey`], [`scan`] |
//! | Threads, their stacks, and waiting | [`thread`], [`thread_exit`], [`stack`], [`futex`], [`fence`], [`clock`] |
//! | Faults and other signals | [`signal`] |
//! | Libraries, calls into them, and names for addresses | [`library`], [`foreign`], [`elf`], [`source`], [`debugger`] |
//! | The process and what it may use | [`process`], [`machine`], [`files`] |
//!
//! Addresses and sizes have types of their own, [`Addr`] and [`Bytes`].
//!
//! ```
//! use cortado_platform::{Bytes, Owner, Reservation};
//!
//! let arena = Reservation::new(Owner("arena"), Bytes::gib(1), Bytes::PAGE)?;
//! arena.commit(arena.base(), Bytes::PAGE)?;
//! // SAFETY: the page is committed, and nothing else uses it.
//! assert_eq!(unsafe { arena.base().read::<u64>() }, 0);
//! # std::io::Result::Ok(())
//! ```
//!
//! `cargo run -p cortado-platform --example NAME` runs `memory_states`, `stacks`, `survey` or `generated_code`.

#![warn(missing_docs)]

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
