//! libjvm.so: everything that the JDK calls.
//!
//! [`abi`] is the edge between C and Rust. [`invocation`] creates the VM and [`jni`] is the function table. The other
//! modules hold, by area, the `JVM_*` functions that the JDK's libraries import and the natives that they leave to
//! the VM.

// The print macros of `std` panic if the stream is closed or full. `outln!` and `errln!` take their place.
#![warn(clippy::print_stdout, clippy::print_stderr)]

mod abi;
mod agents;
mod check;
mod classes;
mod foreign;
mod invocation;
mod jni;
mod jvm;
mod management;
mod memory;
mod natives;
mod threads;
mod tools;

#[global_allocator]
static ALLOCATOR: cortado_platform::allocator::WithReserve =
    cortado_platform::allocator::WithReserve("Cortado cannot go on: the system refused memory for the VM's own data\n");
