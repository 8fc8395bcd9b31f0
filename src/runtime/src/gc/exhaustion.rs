//! `OutOfMemoryError`.
//!
//! The heap lends a little memory when it has run out, so the error is usually a new one with a stack trace. If
//! even that is gone, one that was made at boot is thrown.

use std::cell::Cell;
use std::io;
use std::sync::OnceLock;

use cortado_heap::Exhausted;
use cortado_platform::process;

use crate::jdk::{errors, lang};
use crate::metadata::RootCell;
use crate::{Loader, Thread, Thrown, Throws, fatal, logging, options};

/// The status that `-XX:+ExitOnOutOfMemoryError` exits with.
const EXIT_STATUS: i32 = 3;

static SPARE_ERROR: OnceLock<&'static RootCell> = OnceLock::new();

thread_local! {
    /// This thread is making an error, so another collection would be in vain.
    static IS_REPORTING: Cell<bool> = const { Cell::new(false) };
}

pub fn describe(what: Exhausted) -> &'static str {
    match what {
        Exhausted::Heap => "Java heap space",
        Exhausted::Container => "Java heap space: the process has reached its container's memory limit",
        Exhausted::Commit => "Java heap space: the system refused to commit more memory",
    }
}

/// `System.initPhase1` has run.
pub fn library_started(t: &mut Thread) -> Throws<()> {
    // No constructor runs, which leaves the trace and the list of suppressed exceptions immutable.
    let (error, message) = (errors::OutOfMemoryError.allocate(t)?, t.new_string(describe(Exhausted::Heap))?);
    error.get(t).write_ref(t, &lang::Throwable::detailMessage, Some(message.get(t)));
    SPARE_ERROR.get_or_init(|| Loader::boot().domain.new_cell(Some(error.get(t))));
    Ok(())
}

fn throw_spare(t: &Thread) -> Thrown {
    let spare = SPARE_ERROR.get().and_then(|cell| cell.get(t));
    t.throw_object(&spare.unwrap_or_else(|| fatal(format_args!("there is too little memory to start"))).root(t))
}

pub fn refuse_if_reporting(t: &Thread) -> Throws<()> {
    if IS_REPORTING.get() { Err(throw_spare(t)) } else { Ok(()) }
}

#[cold]
pub fn throw(t: &mut Thread, message: &str) -> Thrown {
    let options = options::get();
    if options.crash_on_out_of_memory_error {
        logging::write_quietly(io::stdout(), &format!("Aborting due to java.lang.OutOfMemoryError: {message}\n"));
        std::process::abort();
    }
    if options.exit_on_out_of_memory_error {
        logging::write_quietly(io::stdout(), &format!("Terminating due to java.lang.OutOfMemoryError: {message}\n"));
        process::exit_immediately(EXIT_STATUS);
    }
    if SPARE_ERROR.get().is_none() || IS_REPORTING.replace(true) {
        return throw_spare(t);
    }
    let error = t.new_throwable(&errors::OutOfMemoryError, Some(message));
    IS_REPORTING.set(false);
    error.map_or_else(|_| throw_spare(t), |error| t.throw_object(&error))
}
