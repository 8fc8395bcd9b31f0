//! Making room in a full code cache.
//!
//! All baseline code that no frame runs is freed. Its methods go back to the interpreter with their profiles, and
//! those that are still in use are soon compiled again.

use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rustc_hash::FxHashSet;

use super::{BlobKind, MethodData, all_data, cache, generator, tiering};
use crate::frames::frames;
use crate::metadata::for_each_domain;
use crate::threads::stop_the_world;
use crate::{Thread, log};

/// A program whose hot code does not fit would otherwise do little but compile.
const LEAST_INTERVAL: Duration = Duration::from_millis(250);

/// Does nothing unless a compilation has found the cache full.
pub(super) fn if_full(t: &mut Thread) {
    static LAST: Mutex<Option<Instant>> = Mutex::new(None);
    let is_due = || {
        let mut last = LAST.lock();
        last.is_none_or(|last| last.elapsed() >= LEAST_INTERVAL).then(|| *last = Some(Instant::now())).is_some()
    };
    if !cache::is_full() || !is_due() {
        return;
    }
    let before = cache::usage().used;
    stop_the_world(Some(t), |world| {
        let running: FxHashSet<u32> = world.threads().flat_map(frames).map(|frame| frame.blob.start).collect();
        for_each_domain(|domain| all_data(domain).for_each(|data| discard_unless(data, &running)));
    });
    log!(Info, "codecache", "Full at {before}; {} left after freeing baseline code", cache::usage().used);
}

/// The world is stopped, and `running` has the start of every blob on a stack.
fn discard_unless(data: &MethodData, running: &FxHashSet<u32>) {
    let Some(blob) = data.baseline().filter(|blob| !running.contains(&blob.start)) else { return };
    if matches!(&blob.kind, BlobKind::Baseline(code) if code.was_frozen()) {
        return;
    }
    let method = data.method();
    data.replace_baseline(None);
    if method.code.replace_entry(blob.start, generator().first_entry(method)) {
        tiering::start_counting(data);
    }
    // SAFETY: no frame runs it, in a stack or in the heap, and only the method's entry and data led to it.
    unsafe { cache::free(blob) };
}
