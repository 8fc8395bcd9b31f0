//! `-XX:Recording=FILE`: the VM's events, for `cortado report`.
//!
//! Each thread writes its own events into one buffer. The sampler adds its measurements and flushes the buffer, so a
//! process that is killed loses only its last moments. The buffer's lock is a leaf: events come from inside pauses and
//! from under the platform's locks.

mod sampler;

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::process;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant, SystemTime};

use cortado_heap::{Report, Usage};
use cortado_platform::Bytes;
use cortado_platform::memory::{self, Change, Move};
use cortado_recording::{Event, FORMAT, Generations, Header, Record, VERSION};
use parking_lot::Mutex;

use crate::{MethodRef, Thread, errln, gc, jdk, logging, options, threads};

const BUFFER_SIZE: Bytes = Bytes::kib(64);

static IS_ON: AtomicBool = AtomicBool::new(false);
static FILE: Mutex<Option<BufWriter<File>>> = Mutex::new(None);

#[inline]
pub fn is_on() -> bool {
    IS_ON.load(Relaxed)
}

/// Begins the file, if one is asked for. This comes before anything is committed.
pub(crate) fn open() -> Result<(), String> {
    let Some(path) = &options::get().recording else { return Ok(()) };

    let header = Header {
        format: FORMAT.to_owned(),
        version: VERSION,
        pid: process::id(),
        jdk: jdk::release().into(),
        program: options::get().program().unwrap_or_default().to_owned(),
        started: humantime::format_rfc3339_seconds(SystemTime::now()).to_string(),
    };
    let begin = || {
        let mut file = BufWriter::with_capacity(BUFFER_SIZE.get(), File::create(path)?);
        header.write_to(&mut file).and_then(|()| file.flush()).map(|()| file)
    };
    *FILE.lock() = Some(begin().map_err(|error| format!("Could not record to {}: {error}", path.display()))?);
    IS_ON.store(true, Relaxed);
    memory::observe(memory_changed);
    Ok(())
}

/// Starts the measurements, once threads can run.
pub(crate) fn start(main: &Thread) -> io::Result<()> {
    thread_started(main);
    if is_on() { threads::spawn_hidden("Recorder", sampler::run) } else { Ok(()) }
}

/// Measures once more, and ends the file.
pub(crate) fn finish(t: &mut Thread) {
    if is_on() {
        sampler::sample(t);
        IS_ON.store(false, Relaxed);
        // Other threads still run. The file is taken from them, so that the end is its last line.
        let end = |mut file: BufWriter<File>| stamped(Event::End).write_to(&mut file).and_then(|()| file.flush());
        let file = FILE.lock().take();
        file.map_or(Ok(()), end).unwrap_or_else(complain);
    }
}

#[inline]
fn emit(event: impl FnOnce() -> Event) {
    if is_on() {
        write(event());
    }
}

#[inline(never)]
fn write(event: Event) {
    // Reading the clock under the lock keeps the lines in order.
    with_file(|file| stamped(event).write_to(file));
}

fn stamped(event: Event) -> Record {
    Record { time_us: micros(logging::start_time().elapsed()), event }
}

/// The program goes on when its recording cannot.
fn with_file(work: impl FnOnce(&mut BufWriter<File>) -> io::Result<()>) {
    let mut file = FILE.lock();
    if let Some(Err(error)) = file.as_mut().map(work) {
        IS_ON.store(false, Relaxed);
        *file = None;
        complain(error);
    }
}

fn complain(error: io::Error) {
    errln!("Cortado: the recording has stopped: {error}");
}

fn micros(duration: Duration) -> u64 {
    duration.as_micros() as u64
}

fn count(size: Bytes) -> u64 {
    size.get() as u64
}

fn generations(usage: Usage) -> Generations {
    Generations {
        eden_bytes: count(usage.eden),
        survivor_bytes: count(usage.survivors),
        old_bytes: count(usage.old),
        committed_bytes: count(usage.committed),
    }
}

fn memory_changed(change: Change) {
    emit(|| {
        let (owner, address, bytes) = (change.owner.0.to_owned(), change.start.get() as u64, count(change.size));
        match change.what {
            Move::Commit => Event::Commit { owner, address, bytes },
            Move::Uncommit | Move::Discard => {
                Event::Uncommit { owner, address, bytes, usable: change.what == Move::Discard }
            }
        }
    });
}

pub(crate) fn collected(report: &Report) {
    emit(|| Event::Collection {
        kind: gc::describe_collection(report.collection).to_owned(),
        cause: gc::describe_cause(report.cause).to_owned(),
        duration_us: micros(report.duration),
        before: generations(report.before),
        after: generations(report.after),
    });
}

pub(crate) fn paused(duration: Duration, stopping: Duration) {
    emit(|| Event::Pause { duration_us: micros(duration), stopping_us: micros(stopping) });
}

pub fn compiled(method: MethodRef, tier: &str, started: Instant, code_bytes: u32) {
    emit(|| Event::Compilation {
        method: format!("{method:?}"),
        tier: tier.to_owned(),
        duration_us: micros(started.elapsed()),
        code_bytes: code_bytes.into(),
    });
}

/// Called by the thread itself, once it has its object.
pub(crate) fn thread_started(t: &Thread) {
    if is_on() {
        write(Event::ThreadStart {
            id: t.life.serial,
            name: t.carrier_name(),
            stack_bytes: count(t.stack.bounds().size()),
        });
        sampler::watch_stack(t);
    }
}

pub(crate) fn thread_ending(t: &Thread) {
    if is_on() {
        sampler::forget_stack(t);
        write(Event::ThreadEnd { id: t.life.serial, name: t.carrier_name() });
    }
}
