//! The VM's counters, under the names that `jps`, `jstat` and monitoring tools look for. A tick is a nanosecond.

use std::sync::LazyLock;
use std::time::Duration;

use cortado_platform::{Bytes, clock};
use cortado_runtime::loading::class_counts;
use cortado_runtime::threads::Counts;
use cortado_runtime::{compile_time, gc, jdk, logging, metadata, options};

use super::format::variability::{CONSTANT, GROWING, VARIABLE};
use super::format::{Contents, unit};
use crate::invocation::full_version;

const LONGEST_TEXT: usize = 2048;
const LONGEST_CAUSE: usize = 47;

static TEXTS: LazyLock<Vec<(String, String)>> = LazyLock::new(|| {
    let options = options::get();
    let capabilities = format!("{:0<64}", u8::from(!options.disable_attach));
    let own = [
        ("sun.rt.javaCommand", options.properties.get("sun.java.command").unwrap_or_default().to_owned()),
        ("sun.rt.jvmCapabilities", capabilities),
        ("java.rt.vmArgs", options.arguments.join(" ")),
        ("java.rt.vmFlags", String::new()),
        ("java.property.java.version", full_version().split(['+', '-']).next().unwrap_or_default().to_owned()),
    ];
    let properties = options.system_properties(jdk::home(), jdk::release().into(), full_version()).into_iter();
    let shown =
        properties.filter(|(key, _)| key.starts_with("java.vm.") || key == "java.home" || key == "java.class.path");
    let shown = shown.map(|(key, value)| (format!("java.property.{key}"), value));
    own.into_iter().map(|(name, text)| (name.to_owned(), text)).chain(shown).collect()
});

static START: LazyLock<Duration> = LazyLock::new(|| clock::wall().saturating_sub(logging::start_time().elapsed()));

fn ticks(time: Duration) -> i64 {
    time.as_nanos() as i64
}

/// No pause is going on.
pub fn of_the_vm(threads: Counts) -> Contents {
    let mut out = Contents::new();
    TEXTS.iter().for_each(|(name, text)| out.text(name, CONSTANT, text.as_bytes(), text.len().min(LONGEST_TEXT)));
    out.number("sun.os.hrt.frequency", unit::HERTZ, CONSTANT, ticks(Duration::from_secs(1)));
    out.number("sun.os.hrt.ticks", unit::TICKS, GROWING, ticks(logging::start_time().elapsed()));
    out.number("sun.rt.createVmBeginTime", unit::NONE, CONSTANT, START.as_millis() as i64);
    out.number("java.ci.totalTime", unit::TICKS, GROWING, ticks(compile_time::total()));
    let classes = class_counts();
    let totals = [
        ("java.cls.loadedClasses", classes.loaded),
        ("java.cls.unloadedClasses", classes.unloaded),
        // Cortado has none of HotSpot's archives.
        ("java.cls.sharedLoadedClasses", 0),
        ("java.cls.sharedUnloadedClasses", 0),
        ("java.threads.started", threads.started),
        ("sun.ci.totalCompiles", compile_time::count()),
    ];
    totals.into_iter().for_each(|(name, count)| out.number(name, unit::EVENTS, GROWING, count as i64));
    let levels = [("live", threads.live), ("livePeak", threads.peak), ("daemon", threads.daemons)];
    for (name, count) in levels {
        out.number(&format!("java.threads.{name}"), unit::NONE, VARIABLE, count as i64);
    }
    spaces(&mut out);
    collections(&mut out);
    out
}

/// As with HotSpot's collector of regions, the first survivor space is always empty.
fn spaces(out: &mut Contents) {
    let (heap, metadata, limit, none) = (gc::heap().usage(), metadata::usage(), gc::heap().max_size(), Bytes::ZERO);
    let young = heap.eden_committed + heap.survivors_committed;
    let (old, young_limit) = (heap.old_committed(), gc::heap().config().max_young.unwrap_or(limit));
    let metadata_limit = options::get().max_metaspace_size.unwrap_or(metadata.reserved);
    let spaces = [
        ("generation.0", heap.eden + heap.survivors, young, young_limit),
        ("generation.0.space.0", heap.eden, heap.eden_committed, young_limit),
        ("generation.0.space.1", none, none, none),
        ("generation.0.space.2", heap.survivors, heap.survivors_committed, young_limit),
        ("generation.1", heap.old, old, limit),
        ("generation.1.space.0", heap.old, old, limit),
        ("metaspace", metadata.used, metadata.committed, metadata_limit),
        ("compressedclassspace", none, none, none),
    ];
    for (space, used, capacity, most) in spaces {
        for (figure, size) in [("used", used), ("capacity", capacity), ("minCapacity", none), ("maxCapacity", most)] {
            out.number(&format!("sun.gc.{space}.{figure}"), unit::BYTES, VARIABLE, size.get() as i64);
        }
    }
}

fn collections(out: &mut Contents) {
    let statistics = gc::heap().statistics();
    let collectors = [statistics.young, statistics.full, statistics.remarks];
    for (number, totals) in collectors.iter().enumerate() {
        out.number(&format!("sun.gc.collector.{number}.invocations"), unit::EVENTS, GROWING, totals.count as i64);
        out.number(&format!("sun.gc.collector.{number}.time"), unit::TICKS, GROWING, ticks(totals.time));
    }
    let last = collectors.iter().filter_map(|totals| totals.last).max_by_key(|report| report.number);
    let last_cause = last.map_or("No GC", |report| gc::describe_cause(report.cause));
    out.text("sun.gc.lastCause", VARIABLE, last_cause.as_bytes(), LONGEST_CAUSE);
    out.text("sun.gc.cause", VARIABLE, b"No GC", LONGEST_CAUSE);
}
