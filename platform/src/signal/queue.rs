//! Signals kept for an ordinary thread, since a handler can safely do next to nothing.

use std::ffi::c_int;
use std::sync::atomic::{AtomicU32, Ordering};

use super::Signal;
use crate::clock::Deadline;
use crate::futex;

static PENDING: [AtomicU32; Signal::MAX as usize + 1] = [const { AtomicU32::new(0) }; _];
static ARRIVALS: AtomicU32 = AtomicU32::new(0);

pub(super) extern "C" fn enqueue(number: c_int) {
    PENDING[number as usize].fetch_add(1, Ordering::SeqCst);
    ARRIVALS.fetch_add(1, Ordering::SeqCst);
    futex::wake_one(&ARRIVALS);
}

/// Waits for a signal whose disposition is [`Queue`](super::Disposition::Queue). Returns `None` at the deadline.
pub fn next_queued(deadline: Deadline) -> Option<Signal> {
    let take = |count: &AtomicU32| count.fetch_update(Ordering::SeqCst, Ordering::SeqCst, |n| n.checked_sub(1)).is_ok();
    loop {
        let seen = ARRIVALS.load(Ordering::SeqCst);
        if let Some(number) = PENDING.iter().position(take) {
            return Some(Signal(number as c_int));
        }
        if !futex::wait(&ARRIVALS, seen, deadline) {
            return None;
        }
    }
}
