//! Notifications of collections, and of pools that cross their thresholds.
//!
//! A collection only queues its report. A daemon thread, which starts when the first listener or threshold is set,
//! runs the Java code. It also samples the pools that have a usage threshold.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI64};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use cortado_heap::{Collection, Report, Usage};
use cortado_runtime::jdk::reflect::Integer;
use cortado_runtime::jdk::{errors, lang, management as rows};
use cortado_runtime::metadata::RootCell;
use cortado_runtime::{Arg, Handle, Loader, Thread, Throws, gc, threads};

use super::attributes::millis;
use super::collections;
use super::memory::{Manager, Pool};

const SAMPLING_PERIOD: Duration = Duration::from_millis(100);
/// Reports beyond this many are dropped while a slow listener holds up the thread.
const LONGEST_QUEUE: usize = 1024;

/// One threshold of one pool.
struct Watch {
    /// Zero while it is off.
    threshold: AtomicI64,
    sensor: OnceLock<&'static RootCell>,
    is_exceeded: AtomicBool,
}

type Watches = [Watch; Pool::ALL.len()];

static USAGE: Watches = [const { Watch::new() }; _];
static AFTER_COLLECTION: Watches = [const { Watch::new() }; _];
static IS_ANNOUNCED: [AtomicBool; Manager::ALL.len()] = [const { AtomicBool::new(false) }; _];

impl Watch {
    const fn new() -> Watch {
        Watch { threshold: AtomicI64::new(0), sensor: OnceLock::new(), is_exceeded: AtomicBool::new(false) }
    }

    /// The JDK names the upper and the lower end of each threshold, and always gives both the same value.
    fn of(t: &mut Thread, pool: &Handle, kind: i32) -> Throws<&'static Watch> {
        const FIRST_COLLECTION_KIND: i32 = 903;
        let watches = if kind < FIRST_COLLECTION_KIND { &USAGE } else { &AFTER_COLLECTION };
        Ok(&watches[Pool::of(t, pool)? as usize])
    }

    fn is_on(&self) -> bool {
        self.threshold.load(Relaxed) > 0
    }

    /// Tells the sensor when the threshold is crossed, or with `repeats` whenever it is found exceeded.
    fn check(&self, t: &mut Thread, pool: Pool, heap: &Usage, repeats: bool) -> Throws<()> {
        let Some(sensor) = self.sensor.get().and_then(|cell| cell.get(t)).map(|it| it.root(t)) else { return Ok(()) };
        let figures = pool.figures(heap);
        let is_exceeded = self.is_on() && figures.used.get() as i64 >= self.threshold.load(Relaxed);
        let was_exceeded = self.is_exceeded.swap(is_exceeded, Relaxed);
        if is_exceeded && (repeats || !was_exceeded) {
            let usage = figures.to_java(t)?;
            rows::Sensor::trigger.call(t, &[(&sensor).into(), 1.into(), (&usage).into()])?;
        } else if was_exceeded && !is_exceeded {
            rows::Sensor::clear.call(t, &[(&sensor).into()])?;
        }
        Ok(())
    }
}

pub fn set_sensor(t: &mut Thread, pool: &Handle, kind: i32, sensor: &Handle) -> Throws<()> {
    Watch::of(t, pool, kind)?.sensor.get_or_init(|| Loader::boot().domain.new_cell(Some(sensor.get(t))));
    Ok(())
}

/// Returns the earlier threshold.
pub fn set_threshold(t: &mut Thread, pool: &Handle, kind: i32, threshold: i64) -> Throws<i64> {
    let earlier = Watch::of(t, pool, kind)?.threshold.swap(threshold, Relaxed);
    wake(t).map(|()| earlier)
}

pub fn announce_collections(t: &mut Thread, collector: &Handle, is_wanted: bool) -> Throws<()> {
    if let Some(manager) = Manager::of(t, collector) {
        IS_ANNOUNCED[manager as usize].store(is_wanted, Relaxed);
    }
    wake(t)
}

/// A collection, with its number among those of its manager.
type Event = Option<(Manager, u64, Report)>;

/// Starts the thread if need be, and has it look at the thresholds.
fn wake(t: &mut Thread) -> Throws<()> {
    static QUEUE: OnceLock<Option<mpsc::SyncSender<Event>>> = OnceLock::new();
    let queue = QUEUE.get_or_init(|| {
        let (queue, events) = mpsc::sync_channel(LONGEST_QUEUE);
        threads::spawn_daemon("Notification Thread", move |t| serve(t, &events)).ok()?;
        let reports = queue.clone();
        gc::observe(move |report| {
            let manager = match report.collection {
                Collection::Remark => Manager::Remark,
                Collection::Full => Manager::Full,
                _ => Manager::Young,
            };
            _ = reports.try_send(manager.totals().map(|totals| (manager, totals.count, *report)));
        });
        Some(queue)
    });
    let queue = queue.as_ref().ok_or_else(|| t.throw(&errors::OutOfMemoryError, "unable to create native thread"))?;
    _ = queue.try_send(None);
    Ok(())
}

fn serve(t: &mut Thread, events: &Receiver<Event>) {
    loop {
        let patience = if USAGE.iter().any(Watch::is_on) { SAMPLING_PERIOD } else { Duration::MAX };
        let event = t.blocking(|| events.recv_timeout(patience)).ok().flatten();
        // Nobody could catch what a listener throws, and the other listeners must go on hearing.
        if deliver(t, event).is_err() {
            t.exception.set(None);
        }
    }
}

fn deliver(t: &mut Thread, event: Event) -> Throws<()> {
    let now = gc::heap().usage();
    for pool in Pool::ALL {
        if let Some((_, _, report)) = event.filter(|(manager, ..)| manager.manages(pool)) {
            USAGE[pool as usize].check(t, pool, &report.before, false)?;
            AFTER_COLLECTION[pool as usize].check(t, pool, &report.after, true)?;
        }
        USAGE[pool as usize].check(t, pool, &now, false)?;
    }
    match event {
        Some((manager, number, report)) if IS_ANNOUNCED[manager as usize].load(Relaxed) => {
            announce(t, manager, number, &report)
        }
        _ => Ok(()),
    }
}

fn announce(t: &mut Thread, manager: Manager, number: u64, report: &Report) -> Throws<()> {
    let bean = manager.bean(t)?;
    let builder = rows::Collector::getGcInfoBuilder.call(t, &[(&bean).into()])?;
    let usage_class = rows::MemoryUsage::CLASS.load(t)?;
    let mut usages = |heap| {
        let array = t.new_object_array(usage_class, Pool::ALL.len())?;
        collections::fill_usages(t, &array, heap).map(|()| array)
    };
    let (before, after) = (usages(&report.before)?, usages(&report.after)?);
    let extra = t.build_array(lang::JavaObject::CLASS.get(), collections::extra_figures(), |t, figure| {
        Ok(Integer::valueOf.call(t, &[figure.into()])?.object())
    })?;
    let [start, end] = collections::times_of(report).map(Arg::from);
    let info = rows::GcInfo::new.construct(
        t,
        &[builder.as_arg(), (number as i64).into(), start, end, (&before).into(), (&after).into(), (&extra).into()],
    )?;
    let action = match manager {
        Manager::Full => "end of major GC",
        Manager::Remark => "end of concurrent GC pause",
        _ => "end of minor GC",
    };
    let (name, action) = (t.new_string(manager.name())?, t.new_string(action)?);
    let cause = t.new_string(gc::describe_cause(report.cause))?;
    let now = millis(cortado_platform::clock::wall());
    let arguments = [(&bean).into(), now.into(), (&name).into(), (&action).into(), (&cause).into(), (&info).into()];
    rows::Collector::createGCNotification.call(t, &arguments).map(drop)
}
