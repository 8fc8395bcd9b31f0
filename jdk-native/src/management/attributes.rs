//! The counters and switches that the beans read by number.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use cortado_platform::{clock, machine};
use cortado_runtime::jdk::errors;
use cortado_runtime::loading::class_counts;
use cortado_runtime::logging::{self, Level, LogRequest};
use cortado_runtime::native::JObject;
use cortado_runtime::{Handle, Thread, Throws, compile_time, options};

use super::collections;
use super::memory::{Manager, Pool};
use crate::abi::CArray;

/// Whether thread records show how long a thread has been blocked and has waited.
pub static SHOWS_CONTENTION: AtomicBool = AtomicBool::new(false);
static SHOWS_CPU_TIME: AtomicBool = AtomicBool::new(true);
static SHOWS_ALLOCATION: AtomicBool = AtomicBool::new(true);

/// The answer for a figure that this VM does not keep.
pub const UNKNOWN: i64 = -1;

/// The numbers by which the JDK asks.
mod figure {
    pub const LOADED_CLASSES: i32 = 1;
    pub const UNLOADED_CLASSES: i32 = 2;
    pub const STARTED_THREADS: i32 = 3;
    pub const LIVE_THREADS: i32 = 4;
    pub const PEAK_THREADS: i32 = 5;
    pub const DAEMON_THREADS: i32 = 6;
    pub const START_TIME: i32 = 7;
    pub const COMPILE_TIME: i32 = 8;
    pub const COLLECTION_TIME: i32 = 9;
    pub const COLLECTIONS: i32 = 10;
    pub const UPTIME: i32 = 11;
    pub const FLAGS: i32 = 104;
    pub const PROCESS_ID: i32 = 201;
    pub const PHYSICAL_MEMORY: i32 = 202;
    pub const EXTRA_COLLECTION_FIGURES: i32 = 401;
}

/// All nine features, from memory thresholds to diagnostic commands.
pub fn optional_support(_: &Thread, support: CArray<'_, u32>) {
    support.write(0, &[0x1ff]);
}

pub fn millis(time: Duration) -> i64 {
    time.as_millis() as i64
}

/// `subject` is a collector's bean, for the figures that belong to one.
pub fn number(t: &mut Thread, subject: Option<&Handle>, attribute: i32) -> i64 {
    let totals = subject.and_then(|bean| Manager::of(t, bean)?.totals());
    let uptime = || logging::start_time().elapsed();
    let thread_counts = cortado_runtime::threads::counts;
    match (attribute, totals) {
        (figure::LOADED_CLASSES, _) => class_counts().loaded as i64,
        (figure::UNLOADED_CLASSES, _) => class_counts().unloaded as i64,
        (figure::STARTED_THREADS, _) => thread_counts(t).started as i64,
        (figure::LIVE_THREADS, _) => thread_counts(t).live as i64,
        (figure::PEAK_THREADS, _) => thread_counts(t).peak as i64,
        (figure::DAEMON_THREADS, _) => thread_counts(t).daemons as i64,
        (figure::START_TIME, _) => millis(clock::wall().saturating_sub(uptime())),
        (figure::COMPILE_TIME, _) => millis(compile_time::total()),
        (figure::COLLECTION_TIME, Some(totals)) => millis(totals.time),
        (figure::COLLECTIONS, Some(totals)) => totals.count as i64,
        (figure::UPTIME, _) => millis(uptime()),
        (figure::FLAGS, _) => options::get().flags().count() as i64,
        (figure::PROCESS_ID, _) => std::process::id().into(),
        (figure::PHYSICAL_MEMORY, _) => machine::memory().get() as i64,
        (figure::EXTRA_COLLECTION_FIGURES, Some(_)) => collections::EXTRA_FIGURES.len() as i64,
        _ => UNKNOWN,
    }
}

/// Returns how many of the figures are known.
pub fn fill_numbers(
    t: &mut Thread,
    subject: Option<&Handle>,
    attributes: CArray<'_, i32>,
    count: u32,
    numbers: CArray<'_, i64>,
) -> usize {
    let found: Vec<_> = attributes.as_slice(count as usize).iter().map(|&each| number(t, subject, each)).collect();
    numbers.write(0, &found);
    found.into_iter().filter(|&number| number != UNKNOWN).count()
}

enum Switch {
    /// The messages with these tags.
    Log(&'static str),
    Flag(&'static AtomicBool),
}

impl Switch {
    fn numbered(attribute: i32) -> Option<Switch> {
        Some(match attribute {
            21 => Switch::Log("gc"),
            22 => Switch::Log("class,load"),
            23 => Switch::Flag(&SHOWS_CONTENTION),
            24 => Switch::Flag(&SHOWS_CPU_TIME),
            25 => Switch::Flag(&SHOWS_ALLOCATION),
            _ => return None,
        })
    }
}

pub fn switch(_: &Thread, attribute: i32) -> bool {
    Switch::numbered(attribute).is_some_and(|switch| match switch {
        Switch::Log(tags) => logging::enabled(Level::Info, tags),
        Switch::Flag(flag) => flag.load(Relaxed),
    })
}

/// Returns the earlier value.
pub fn set_switch(t: &Thread, attribute: i32, value: bool) -> bool {
    let earlier = switch(t, attribute);
    match Switch::numbered(attribute) {
        Some(Switch::Log(tags)) => {
            let selector = format!("{}={}", tags.replace(',', "+"), if value { "info" } else { "warning" });
            // Only a file could fail to open.
            _ = LogRequest::parse(&selector).map(|request| logging::apply(&request));
        }
        Some(Switch::Flag(flag)) => flag.store(value, Relaxed),
        None => {}
    }
    earlier
}

/// `subject` is a C union: a thread's number, or a pool's bean.
pub fn reset(t: &mut Thread, subject: JObject, statistic: i32) -> Throws<bool> {
    const PEAK_THREADS: i32 = 801;
    const CONTENTION_TIME: i32 = 803;
    const PEAK_POOL_USAGE: i32 = 805;
    match statistic {
        PEAK_THREADS => cortado_runtime::threads::reset_peak(t),
        CONTENTION_TIME => super::threads::restart_contention_times(t),
        PEAK_POOL_USAGE => {
            // SAFETY: with this statistic the JDK passes a reference.
            let bean = unsafe { subject.resolve(t) }.map(|bean| bean.root(t));
            let bean = bean.ok_or_else(|| t.throw_plain(&errors::NullPointerException))?;
            Pool::of(t, &bean)?.reset_peak();
        }
        _ => return Ok(false),
    }
    Ok(true)
}
