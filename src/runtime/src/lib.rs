//! The runtime: classes, linking, threads, monitors, exceptions, and the formats that generated code shares.
//! It does not know how code is generated.

// The print macros of `std` panic if the stream is closed or full. `outln!` and `errln!` take their place.
#![warn(clippy::print_stdout, clippy::print_stderr)]

pub mod boot;
mod cache;
pub mod class;
pub mod code;
pub mod compile_time;
pub mod continuations;
pub mod debugging;
pub mod embedder;
pub mod frames;
pub mod gc;
pub mod invoke;
pub mod jdk;
pub mod linking;
pub mod loading;
pub mod logging;
pub mod metadata;
pub mod monitors;
pub mod native;
pub mod object;
pub mod observe;
pub mod optimized;
pub mod options;
pub mod recording;
pub mod reflect;
pub mod speculation;
pub mod stack;
mod thread;
pub mod threads;
mod throw;

pub use cache::warm;
pub use class::{Class, ClassRef, Field, FieldRef, Method, MethodRef, Signature};
pub use cortado_classfile::mutf8::Text;
pub use loading::Loader;
pub use object::{Arg, Handle, Ref, Value};
pub use thread::{Root, Thread};
pub use throw::{Thrown, Throws};

/// Ends the process for a cause that is no bug of the VM, and that no Java exception can report.
#[cold]
pub fn fatal(cause: std::fmt::Arguments<'_>) -> ! {
    errln!("Cortado cannot go on: {cause}");
    embedder::announce_exit(1);
    std::process::exit(1)
}
