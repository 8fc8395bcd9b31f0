//! Serving the tools that watch a running VM: the JDK's (`jps`, `jstat`, `jcmd`, `jstack`, `jmap`, `jinfo`) and
//! Cortado's own.
//!
//! None of it is set up on the way to `main`. The signal dispatcher publishes the [`counters`] once the VM has run
//! for a moment, and starts the [`listener`] when a tool first knocks.

pub mod arguments;
pub mod commands;
pub mod counters;
mod listener;
mod native_memory;
mod operations;

use std::io;
use std::time::Duration;

use cortado_platform::clock::Deadline;
use cortado_runtime::jdk::lang;
use cortado_runtime::threads::signals::{self, Errands};
use cortado_runtime::{Thread, logging, observe, options, threads};

/// A program that is over sooner pays nothing for the counters. No tool starts as fast.
const FIRST_TICK: Duration = Duration::from_millis(20);

/// The text for a tool, or why there is none.
type Reply = Result<String, String>;

/// Comes before the class library starts.
pub fn prepare() {
    signals::set_errands(Errands {
        takes_quit: listener::start_if_asked,
        tick,
        first_tick: Deadline::after(FIRST_TICK),
    });
}

/// The class library has started.
pub fn start(t: &mut Thread) {
    let options = options::get();
    if let Some(class) = &options.print_layout {
        print_layout_and_exit(t, class);
    }
    listener::open();
    // A tool's knock would end a process that leaves `SIGQUIT` alone.
    if options.start_attach_listener || options.reduce_signal_usage {
        listener::start();
    }
}

/// Removes the VM's files, when it ends.
pub fn stop() {
    listener::stop();
    counters::withdraw();
}

fn tick() -> Deadline {
    listener::remove_stale_socket();
    counters::publish()
}

fn print_layout_and_exit(t: &mut Thread, class: &str) -> ! {
    let layout = observe::class_layout(t, class).map_err(|_| take_exception(t));
    match &layout {
        Ok(text) => logging::write_quietly(io::stdout(), text),
        Err(cause) => logging::write_quietly(io::stderr(), &format!("Cannot lay out {class}: {cause}\n")),
    }
    stop();
    threads::halt(t, layout.is_err().into())
}

/// The pending exception's class and message.
fn take_exception(t: &Thread) -> String {
    t.exception.take(t).map_or_else(String::new, |thrown| match thrown.read_ref(&lang::Throwable::detailMessage) {
        Some(message) => format!("{}: {}", thrown.class(), message.to_text()),
        None => thrown.class().to_string(),
    })
}
