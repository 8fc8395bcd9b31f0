//! Threads, as `ThreadMXBean` asks about them: by their Java ids, with 0 for the caller.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use cortado_platform::thread::{CpuTime, OsThreadId};
use cortado_runtime::debugging::StateFlags;
use cortado_runtime::jdk::management::ThreadInfo;
use cortado_runtime::jdk::threads::JavaThread;
use cortado_runtime::jdk::{errors, lang};
use cortado_runtime::threads::inspect::{self, Snapshot};
use cortado_runtime::threads::{self, object, stop_the_world};
use cortado_runtime::{Arg, Handle, Thread, Throws, gc};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::attributes::{SHOWS_CONTENTION, UNKNOWN, millis};

const CALLER: i64 = 0;

/// How long each thread had been blocked and had waited when contention monitoring was last switched on.
static EARLIER_TIMES: Mutex<BTreeMap<i64, [Duration; 2]>> = Mutex::new(BTreeMap::new());

/// What a `ThreadInfo` is to contain.
#[derive(Clone, Copy)]
struct Detail {
    /// Negative for all.
    frames: i32,
    monitors: bool,
    synchronizers: bool,
}

fn id_of(thread: &Thread) -> Option<i64> {
    thread.carrier_object().map(object::id)
}

fn is_caller(t: &Thread, id: i64) -> bool {
    id == CALLER || id_of(t) == Some(id)
}

/// What `look` finds in the thread of each id, if that is alive.
fn look_up<'a, R: Copy>(
    threads: impl Iterator<Item = &'a Thread>,
    ids: &[i64],
    look: impl Fn(&Thread) -> Option<R>,
) -> Vec<Option<R>> {
    let mut found: FxHashMap<_, _> = ids.iter().map(|&id| (id, None)).collect();
    for thread in threads {
        if let Some(place) = id_of(thread).and_then(|id| found.get_mut(&id)) {
            *place = look(thread);
        }
    }
    ids.iter().map(|id| found[id]).collect()
}

fn bytes_allocated(thread: &Thread) -> i64 {
    thread.mutator.allocated().get() as i64
}

/// Monitoring tools ask for each thread in turn, so this stops only that one.
pub fn allocated(t: &mut Thread, id: i64) -> i64 {
    if is_caller(t, id) {
        return bytes_allocated(t);
    }
    let thread = t.with_all_threads(|t, all| {
        all.filter_map(Thread::carrier_object).find(|&it| object::id(it) == id).map(|it| it.root(t))
    });
    thread.and_then(|thread| threads::handshake(t, &thread, |_, target| bytes_allocated(target))).unwrap_or(UNKNOWN)
}

pub fn fill_allocated(t: &mut Thread, ids: &Handle, sizes: &Handle) {
    let ids = ids.get(t).elements::<i64>().to_vec();
    let found = stop_the_world(Some(t), |world| look_up(world.threads(), &ids, |it| Some(bytes_allocated(it))));
    sizes.get(t).write_elements(0, &found.into_iter().map(|size| size.unwrap_or(UNKNOWN)).collect::<Vec<_>>());
}

pub fn total_allocated(t: &mut Thread) -> i64 {
    stop_the_world(Some(t), |world| {
        world.threads().map(bytes_allocated).sum::<i64>() + gc::allocated_by_departed().get() as i64
    })
}

fn nanos_used(thread: Option<OsThreadId>, with_kernel: bool) -> i64 {
    let kind = if with_kernel { CpuTime::Total } else { CpuTime::User };
    thread.and_then(|id| id.cpu_time(kind)).map_or(UNKNOWN, |time| time.as_nanos() as i64)
}

/// The kernel keeps these, so no thread is stopped for them.
fn times(t: &mut Thread, ids: &[i64], with_kernel: bool) -> Vec<i64> {
    let threads = t.with_all_threads(|_, all| look_up(all, ids, Thread::os_id));
    t.blocking(|| threads.into_iter().map(|thread| nanos_used(thread, with_kernel)).collect())
}

pub fn time(t: &mut Thread, id: i64, with_kernel: bool) -> i64 {
    if is_caller(t, id) { nanos_used(t.os_id(), with_kernel) } else { times(t, &[id], with_kernel)[0] }
}

pub fn total_time(t: &mut Thread, id: i64) -> i64 {
    time(t, id, true)
}

pub fn fill_times(t: &mut Thread, ids: &Handle, results: &Handle, with_kernel: bool) {
    let ids = ids.get(t).elements::<i64>().to_vec();
    let found = times(t, &ids, with_kernel);
    results.get(t).write_elements(0, &found);
}

pub fn internal_times(t: &mut Thread) -> Throws<()> {
    Err(t.throw(&errors::UnsupportedOperationException, "Cortado does not time its internal threads"))
}

pub fn restart_contention_times(t: &mut Thread) {
    let all = inspect::snapshots(t, None, 0).into_iter().flatten();
    *EARLIER_TIMES.lock() = all.map(|it| (object::id(it.thread.get(t)), [it.blocked.1, it.waited.1])).collect();
}

pub fn monitor_deadlocks(t: &mut Thread) -> Throws<Option<Handle>> {
    deadlocks(t, true)
}

pub fn deadlocks(t: &mut Thread, monitors_only: bool) -> Throws<Option<Handle>> {
    let all: Vec<_> = inspect::snapshots(t, None, 0).into_iter().flatten().collect();
    let stuck = inspect::deadlocks(t, &all, !monitors_only).concat();
    if stuck.is_empty() {
        return Ok(None);
    }
    t.build_array(JavaThread::CLASS.get(), stuck, |t, it| Ok(Some(it.thread.duplicate(t)))).map(Some)
}

pub fn fill_infos(t: &mut Thread, ids: &Handle, frames: i32, infos: &Handle) -> Throws<()> {
    let found = describe(t, Some(ids), Detail { frames, monitors: false, synchronizers: false })?;
    for (index, info) in found.get(t).references().enumerate() {
        infos.get(t).set_element(t, index, info);
    }
    Ok(())
}

pub fn dump(t: &mut Thread, ids: Option<&Handle>, monitors: bool, synchronizers: bool, frames: i32) -> Throws<Handle> {
    describe(t, ids, Detail { frames, monitors, synchronizers })
}

/// An array with a `ThreadInfo` or null for each id, or with no ids one for each thread.
fn describe(t: &mut Thread, ids: Option<&Handle>, detail: Detail) -> Throws<Handle> {
    let class = ThreadInfo::CLASS.initialized(t)?;
    let frames = usize::try_from(detail.frames).unwrap_or(usize::MAX);
    let snapshots = match ids {
        None => inspect::snapshots(t, None, frames),
        Some(ids) => {
            let live: FxHashMap<_, _> = threads::all(t).into_iter().map(|it| (object::id(it.get(t)), it)).collect();
            let wanted: Vec<_> = ids.get(t).elements::<i64>().iter().map(|id| live.get(id)).collect();
            let found: Vec<_> = wanted.iter().flatten().map(|thread| thread.duplicate(t)).collect();
            let mut taken = inspect::snapshots(t, Some(&found), frames).into_iter();
            wanted.into_iter().map(|thread| thread.and_then(|_| taken.next()?)).collect()
        }
    };
    let owned = if detail.synchronizers { threads::owned_synchronizers(t) } else { Default::default() };
    t.build_array(class, snapshots, |t, snapshot| {
        let Some(snapshot) = snapshot else { return Ok(None) };
        let synchronizers = owned.get(&object::id(snapshot.thread.get(t))).map_or(&[][..], Vec::as_slice);
        thread_info(t, &snapshot, detail, synchronizers).map(Some)
    })
}

fn thread_info(t: &mut Thread, snapshot: &Snapshot, detail: Detail, synchronizers: &[Handle]) -> Throws<Handle> {
    let mut flags = StateFlags::empty();
    flags.set(StateFlags::SUSPENDED, snapshot.is_suspended);
    flags.set(StateFlags::IN_NATIVE, snapshot.is_in_native);
    let state = snapshot.status as i32 | flags.bits();

    let earlier = EARLIER_TIMES.lock().get(&object::id(snapshot.thread.get(t))).copied().unwrap_or_default();
    let [[blocks, blocked_time], [waits, waited_time]] =
        [(snapshot.blocked, earlier[0]), (snapshot.waited, earlier[1])].map(|((count, time), earlier)| {
            let time = if SHOWS_CONTENTION.load(Relaxed) { millis(time.saturating_sub(earlier)) } else { UNKNOWN };
            [count as i64, time].map(Arg::from)
        });

    let held: Vec<_> = snapshot.activity.locked.iter().filter(|lock| detail.monitors && lock.is_held).collect();
    let depths: Vec<_> = held.iter().map(|lock| lock.depth.map_or(-1, |depth| depth as i32)).collect();
    let any = lang::JavaObject::CLASS.get();
    let arrays = [
        snapshot.activity.trace.elements(t)?,
        t.build_array(any, held, |t, lock| Ok(Some(lock.object.duplicate(t))))?,
        t.new_primitive_array(&depths)?,
        t.build_array(any, synchronizers, |t, lock| Ok(Some(lock.duplicate(t))))?,
    ];
    let (blocker, owner) = (snapshot.activity.blocker.as_ref(), snapshot.owner.as_ref());
    let head = [(&snapshot.thread).into(), state.into(), blocker.into(), owner.into()];
    let arguments =
        head.into_iter().chain([blocks, blocked_time, waits, waited_time]).chain(arrays.iter().map(Arg::from));
    ThreadInfo::new.construct(t, &arguments.collect::<Vec<_>>())
}
