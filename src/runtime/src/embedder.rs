//! The program that has created the VM. It may take the VM's messages, and ask to be told before the process ends.

use std::io::{Stderr, Stdout, Write};

use parking_lot::RwLock;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stream {
    Output,
    Error,
}

/// A standard stream, which the embedder may have redirected.
pub trait Standard: Write {
    const STREAM: Stream;
}

impl Standard for Stdout {
    const STREAM: Stream = Stream::Output;
}

impl Standard for Stderr {
    const STREAM: Stream = Stream::Error;
}

/// JNI's options `vfprintf`, `exit` and `abort`. The last two need not return.
#[derive(Clone, Copy)]
pub struct Hooks {
    pub print: Option<fn(Stream, &str)>,
    pub exit: Option<extern "C" fn(i32)>,
    pub abort: Option<extern "C" fn()>,
}

static HOOKS: RwLock<Hooks> = RwLock::new(Hooks::NONE);

impl Hooks {
    pub const NONE: Hooks = Hooks { print: None, exit: None, abort: None };

    /// Takes the place of those from an attempt whose options were refused.
    pub fn install(self) {
        *HOOKS.write() = self;
    }

    pub(crate) fn installed() -> Hooks {
        *HOOKS.read()
    }
}

/// The process is about to end with `status`.
pub fn announce_exit(status: i32) {
    Hooks::installed().exit.inspect(|hook| hook(status));
}

/// The process is about to abort.
pub(crate) fn announce_abort() {
    Hooks::installed().abort.inspect(|hook| hook());
}

pub fn abort() -> ! {
    announce_abort();
    std::process::abort()
}
