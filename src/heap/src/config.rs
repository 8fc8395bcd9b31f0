//! The settings of the heap. What is `None` is adapted to the program.

use std::num::NonZeroU32;
use std::time::Duration;

use cortado_platform::Bytes;

/// How much of the one collector is used.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Mode {
    /// The old generation is marked while the program runs, and compacted a little in each pause.
    Concurrent,
    /// The old generation is collected all at once, in a pause.
    StopTheWorld,
    /// Nothing is ever collected.
    Never,
}

#[derive(Clone, Debug)]
pub struct Config {
    pub mode: Mode,
    pub max_size: Bytes,
    /// Committed at the start.
    pub initial_size: Bytes,
    /// Memory is not given back below this.
    pub min_size: Bytes,
    /// Bounds of eden and the two survivor spaces together.
    pub min_young: Option<Bytes>,
    pub max_young: Option<Bytes>,
    /// Eden over one survivor space.
    pub survivor_ratio: Option<u32>,
    /// The young collections that an object may survive before it is promoted.
    pub tenuring_threshold: Option<u32>,
    /// Larger objects are allocated in the old generation.
    pub pretenure_size: Option<Bytes>,
    /// The threads that share the work of a pause, the one that began it included.
    pub workers: usize,
    pub pause_goal: Duration,
    /// How long an unused soft reference is kept, for each free MiB.
    pub soft_life_per_mib: Duration,
    pub pretouch: bool,
    /// Give free memory back to the system.
    pub uncommit: bool,
    pub huge_pages: Option<bool>,
    /// Collect at every Nth allocation, with each kind of collection in turn.
    pub stress: Option<NonZeroU32>,
    /// Check the heap before and after one in this many pauses.
    pub verify: Option<NonZeroU32>,
}

impl Config {
    pub fn new(max_size: Bytes) -> Config {
        Config {
            mode: Mode::Concurrent,
            max_size,
            initial_size: Bytes::ZERO,
            min_size: Bytes::ZERO,
            min_young: None,
            max_young: None,
            survivor_ratio: None,
            tenuring_threshold: None,
            pretenure_size: None,
            workers: 1,
            pause_goal: Duration::from_millis(10),
            soft_life_per_mib: Duration::from_secs(1),
            pretouch: false,
            uncommit: true,
            huge_pages: None,
            stress: None,
            verify: None,
        }
    }
}
