//! Closing a shared arena while other threads may be using its memory.
//!
//! The library marks the arena closed first, and each access checks that mark inside a `@Scoped` method. So only an
//! access that has begun can still touch the memory, and it is enough to see each thread outside such methods once.

use std::time::Duration;

use cortado_classfile::VmAnnotations;

use super::stop_the_world;
use crate::{Thread, frames};

/// A scoped method calls little, so it is never far from the newest frame.
const NEAREST_FRAMES: usize = 16;
const RETRY_AFTER: Duration = Duration::from_micros(50);

/// Returns once every scoped access that was under way at the call has ended.
pub fn await_scoped_accesses(t: &mut Thread) {
    let mut suspects: Option<Vec<u64>> = None;
    loop {
        let inside: Vec<u64> = stop_the_world(Some(t), |world| {
            if suspects.is_none() {
                world.threads().for_each(forget_hoisted_checks);
            }
            let is_suspect = |thread: &&Thread| suspects.as_ref().is_none_or(|it| it.contains(&thread.life.serial));
            world.threads().filter(is_suspect).filter(|it| is_in_scoped_access(it)).map(|it| it.life.serial).collect()
        });
        if inside.is_empty() {
            return;
        }
        suspects = Some(inside);
        t.blocking(|| std::thread::sleep(RETRY_AFTER));
    }
}

/// An optimized loop may have checked the mark once, before its first turn.
fn forget_hoisted_checks(thread: &Thread) {
    if let Some(newest) = frames::java_frames(thread).next() {
        // SAFETY: the thread is stopped.
        unsafe { newest.frame.redirect() };
    }
}

fn is_in_scoped_access(thread: &Thread) -> bool {
    frames::java_frames(thread)
        .take(NEAREST_FRAMES)
        .any(|frame| frame.method.annotations.contains(VmAnnotations::SCOPED))
}
