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
use crate::{Handle, Loader, Thread, Thrown, Throws, fatal, logging, options};

/// The status that `-XX:+ExitOnOutOfMemoryError` exits with.
const EXIT_STATUS: i32 = 3;

/// What can run out.
#[derive(Clone, Copy)]
pub enum Resource {
    Heap(Exhausted),
    /// `-XX:MaxMetaspaceSize`.
    Metadata,
    Container(Consumer),
    Commit(Consumer),
}

/// Who wanted memory.
#[derive(Clone, Copy)]
pub enum Consumer {
    Heap,
    Classes,
    Threads,
    NativeBlocks,
    Vm,
}

const HEAP_LIMITS: [Exhausted; 3] = [Exhausted::Heap, Exhausted::Container, Exhausted::Commit];
/// One for each of those.
static SPARE_ERRORS: [OnceLock<&'static RootCell>; HEAP_LIMITS.len()] = [const { OnceLock::new() }; _];

thread_local! {
    /// This thread is making an error because the heap is at this limit, so another collection would be in vain.
    static REPORTING: Cell<Option<Exhausted>> = const { Cell::new(None) };
}

impl Consumer {
    /// In HotSpot's words, where it has some.
    fn name(self) -> &'static str {
        match self {
            Consumer::Heap => "Java heap space",
            Consumer::Classes => "Metaspace",
            Consumer::Threads => "unable to create native thread",
            Consumer::NativeBlocks => "Direct buffer memory",
            Consumer::Vm => "Native memory of the VM",
        }
    }
}

impl Resource {
    fn message(self) -> String {
        match self {
            Resource::Heap(Exhausted::Heap) => Consumer::Heap.name().into(),
            Resource::Heap(Exhausted::Container) => Resource::Container(Consumer::Heap).message(),
            Resource::Heap(Exhausted::Commit) => Resource::Commit(Consumer::Heap).message(),
            Resource::Metadata => Consumer::Classes.name().into(),
            Resource::Container(it) => format!("{}: the process has reached its container's memory limit", it.name()),
            Resource::Commit(it) => format!("{}: the system refused to commit more memory", it.name()),
        }
    }
}

/// `System.initPhase1` has run.
pub fn library_started(t: &mut Thread) -> Throws<()> {
    for limit in HEAP_LIMITS {
        // No constructor runs, which leaves the trace and the list of suppressed exceptions immutable.
        let (error, message) =
            (errors::OutOfMemoryError.allocate(t)?, t.new_string(Resource::Heap(limit).message().as_str())?);
        error.get(t).write_ref(t, &lang::Throwable::detailMessage, Some(message.get(t)));
        SPARE_ERRORS[limit as usize].get_or_init(|| Loader::boot().domain.new_cell(Some(error.get(t))));
    }
    Ok(())
}

fn spare_error(t: &Thread, limit: Exhausted) -> Handle {
    let spare = SPARE_ERRORS[limit as usize].get().and_then(|cell| cell.get(t));
    spare.unwrap_or_else(|| fatal(format_args!("there is too little memory to start"))).root(t)
}

/// For a thread that would need a `java.lang.Thread` to go on, and has not been able to make one.
#[cold]
pub(crate) fn throw_spare_error(t: &Thread) -> Thrown {
    t.throw_object(&spare_error(t, Exhausted::Heap))
}

pub fn refuse_if_reporting(t: &Thread) -> Throws<()> {
    REPORTING.get().map_or(Ok(()), |limit| Err(t.throw_object(&spare_error(t, limit))))
}

/// What the options ask for when memory first runs out.
fn tell_operator(message: &str) {
    let options = options::get();
    let say =
        |text: &str| logging::write_quietly(io::stdout(), &format!("java.lang.OutOfMemoryError: {message}\n{text}\n"));
    if let Some(command) = &options.on_out_of_memory_error {
        let command = options::with_process_id(command);
        say(&format!("Executing /bin/sh -c \"{command}\""));
        if let Err(error) = std::process::Command::new("/bin/sh").args(["-c", &command]).status() {
            say(&format!("The command could not be started: {error}"));
        }
    }
}

#[cold]
pub fn throw(t: &mut Thread, resource: Resource) -> Thrown {
    let message = resource.message();
    let message = message.as_str();
    let options = options::get();
    crate::observe::out_of_memory(t, message);
    crate::debugging::post_exhaustion(t, matches!(resource, Resource::Heap(_)), message);
    static FIRST: std::sync::Once = std::sync::Once::new();
    t.blocking(|| FIRST.call_once(|| tell_operator(message)));
    if options.crash_on_out_of_memory_error {
        logging::write_quietly(io::stdout(), &format!("Aborting due to java.lang.OutOfMemoryError: {message}\n"));
        crate::embedder::abort();
    }
    // A heap that is never collected cannot recover.
    if options.exit_on_out_of_memory_error || options.use_epsilon_gc {
        logging::write_quietly(io::stdout(), &format!("Terminating due to java.lang.OutOfMemoryError: {message}\n"));
        crate::embedder::announce_exit(EXIT_STATUS);
        process::exit_immediately(EXIT_STATUS);
    }
    let Resource::Heap(limit) = resource else { return t.throw(&errors::OutOfMemoryError, message) };
    let spare = spare_error(t, limit);
    REPORTING.set(Some(limit));
    let error = t.new_throwable(&errors::OutOfMemoryError, Some(message));
    REPORTING.set(None);
    t.throw_object(&error.unwrap_or(spare))
}
