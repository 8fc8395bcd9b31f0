//! Waiting for a lock without sleeping.
//!
//! Threads that do little but take one lock get most done in long turns, since each change of owner moves the lock and
//! its data to another processor. So a thread that collides again at once stays away for longer each time.

use std::cell::Cell;
use std::ops::Range;
use std::time::{Duration, Instant};

use crate::threads::SPINNING_PAYS;

/// Round `n` pauses `2 << n` times. All together take about as long as sleeping and waking would.
const ROUNDS: u32 = 8;
/// A collision counts as at once if it follows the last by less than this.
const AT_ONCE: Duration = Duration::from_micros(8);

/// Tries `attempt` at growing intervals.
pub(super) fn spin_until(attempt: impl FnMut() -> bool) -> bool {
    spin(0..ROUNDS, attempt)
}

fn spin(mut rounds: Range<u32>, mut attempt: impl FnMut() -> bool) -> bool {
    *SPINNING_PAYS
        && rounds.any(|round| {
            (0..2 << round).for_each(|_| std::hint::spin_loop());
            attempt()
        })
}

/// What a thread remembers of its collisions.
#[derive(Default)]
pub(super) struct Backoff {
    first_round: Cell<u32>,
    last_end: Cell<Option<Instant>>,
}

impl Backoff {
    /// Like [`spin_until`], for a thread that has just found its lock taken.
    #[cold]
    pub fn spin_until(&self, attempt: impl FnMut() -> bool) -> bool {
        let is_again = self.last_end.get().is_some_and(|end| end.elapsed() < AT_ONCE);
        self.first_round.update(|round| if is_again { (round + 1).min(ROUNDS) } else { round / 2 });
        let first = self.first_round.get();
        let succeeded = spin(first..ROUNDS.max(first + 1), attempt);
        self.last_end.set(Some(Instant::now()));
        succeeded
    }
}
