//! Clocks and deadlines.

use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};

/// The time since an arbitrary moment. It never goes back.
#[inline]
pub fn monotonic() -> Duration {
    read(ClockId::Monotonic)
}

/// The time since the Unix epoch. It jumps when the system's clock is set.
#[inline]
pub fn wall() -> Duration {
    read(ClockId::Realtime)
}

/// The processor time that the calling thread has used.
pub fn thread_cpu_time() -> Duration {
    read(ClockId::ThreadCPUTime)
}

#[inline]
fn read(clock: ClockId) -> Duration {
    clock_gettime(clock).try_into().unwrap_or_default()
}

/// When a wait gives up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Deadline {
    /// It does not.
    Never,
    /// At this reading of [`monotonic`].
    Monotonic(Duration),
    /// At this reading of [`wall`].
    Wall(Duration),
}

impl Deadline {
    /// The deadline that is `timeout` from now.
    pub fn after(timeout: Duration) -> Deadline {
        Deadline::Monotonic(monotonic().saturating_add(timeout))
    }
}
