//! Sleeping on a word of memory.

use std::num::NonZeroU32;
use std::sync::atomic::AtomicU32;

use rustix::io::Errno;
use rustix::thread::futex::{self, Flags};

use crate::clock::Deadline;

/// Sleeps if `word` holds `expected`, until a wake or the deadline. It may also return for no reason, so callers
/// check their condition in a loop. Returns false if the deadline has passed.
pub fn wait(word: &AtomicU32, expected: u32, deadline: Deadline) -> bool {
    let (flags, time) = match deadline {
        Deadline::Never => (Flags::PRIVATE, None),
        Deadline::Monotonic(time) => (Flags::PRIVATE, time.try_into().ok()),
        Deadline::Wall(time) => (Flags::PRIVATE | Flags::CLOCK_REALTIME, time.try_into().ok()),
    };
    futex::wait_bitset(word, flags, expected, time.as_ref(), NonZeroU32::MAX) != Err(Errno::TIMEDOUT)
}

/// Wakes one thread that sleeps on `word`. A signal handler may call this.
pub fn wake_one(word: &AtomicU32) {
    // A wake fails only for a bad address, which a reference is not.
    let _ = futex::wake(word, Flags::PRIVATE, 1);
}
