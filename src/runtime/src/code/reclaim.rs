//! Making room in a full code cache.
//!
//! All baseline code that no frame runs is freed. Its methods go back to the interpreter with their profiles, and
//! those that are still in use are soon compiled again.

use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rustc_hash::FxHashSet;

use super::{Blob, MethodData, all_data, cache, generator, tiering};
use crate::frames::frames;
use crate::metadata::for_each_domain;
use crate::threads::{World, stop_the_world};
use crate::{Thread, log};

/// A program whose hot code does not fit would otherwise do little but compile.
const LEAST_INTERVAL: Duration = Duration::from_millis(250);

/// The start of each blob that has a frame on some stack, while the world stays stopped.
pub(crate) struct RunningCode(FxHashSet<u32>);

impl RunningCode {
    pub fn of(world: &World<'_>) -> RunningCode {
        RunningCode(world.threads().flat_map(frames).map(|frame| frame.blob.start).collect())
    }

    /// Whether a thread or a continuation may have a frame of `blob`.
    pub fn may_return_to(&self, blob: &Blob) -> bool {
        self.0.contains(&blob.start) || blob.was_frozen()
    }
}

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
        let running = RunningCode::of(world);
        for_each_domain(|domain| all_data(domain).for_each(|data| discard_unless(data, &running)));
    });
    log!(Info, "codecache", "Full at {before}; {} left after freeing baseline code", cache::usage().used);
}

/// The world is stopped.
fn discard_unless(data: &MethodData, running: &RunningCode) {
    let Some(blob) = data.baseline().filter(|blob| !running.may_return_to(blob)) else { return };
    let method = data.method();
    data.replace_baseline(None);
    if method.code.replace_entry(blob.start, generator().first_entry(method)) {
        tiering::start_counting(data);
    }
    // SAFETY: no frame runs it, in a stack or in the heap, and only the method's entry and data led to it.
    unsafe { cache::free(blob) };
}
