//! When to collect, and how: every size and threshold, from what the last collections measured.
//!
//! `young` decides about eden and its pauses, and `old` about marking and compaction.

mod old;
mod young;

use std::collections::VecDeque;
use std::ops::RangeInclusive;
use std::time::{Duration, Instant};

use cortado_platform::Bytes;

use crate::Config;
use crate::cycle::Extent;
use crate::space::RegionId;

/// Small enough for the processor's cache.
const SMALL_EDEN: Bytes = Bytes::mib(4);
/// Promotion in place starts above the first rate of survival, and ends below the second.
const HIGH_SURVIVAL: f64 = 0.7;
const LOW_SURVIVAL: f64 = 0.45;
/// The bounds of patience, as multiples of the pause goal.
const PATIENCE: RangeInclusive<f64> = 0.15..=8.0;

fn ratio(part: Bytes, whole: Bytes) -> f64 {
    part.get() as f64 / whole.get().max(1) as f64
}

fn scaled(size: Bytes, factor: f64) -> Bytes {
    Bytes::new((size.get() as f64 * factor) as usize)
}

/// An average that forgets: each sample counts as much as all before it.
#[derive(Clone, Copy, Default)]
struct Recent(Option<f64>);

impl Recent {
    fn add(&mut self, sample: f64) {
        self.0 = Some(self.0.map_or(sample, |earlier| (earlier + sample) / 2.0));
    }

    fn or(self, default: f64) -> f64 {
        self.0.unwrap_or(default)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Nursery {
    Copying,
    /// `edens_left` more are promoted in place before a probe, which comes after `interval` of them in all.
    InPlace {
        edens_left: u32,
        interval: u32,
    },
}

/// How full the heap is.
#[derive(Clone, Copy)]
pub struct Occupancy {
    pub in_use: Bytes,
    /// All of that but eden and the survivor space.
    pub old: Bytes,
    pub limit: Bytes,
    pub young_large: Bytes,
}

impl Occupancy {
    /// Whether the limit is so near that room counts for more than short pauses.
    fn is_pressing(self) -> bool {
        ratio(self.old, self.limit) > 0.6
    }
}

/// What a marking has found in its snapshot.
#[derive(Default)]
pub struct Findings {
    pub live: Bytes,
    /// The size of the recent regions, and what is alive in them.
    pub recent: Bytes,
    pub recent_live: Bytes,
}

/// An old region that could be emptied.
pub struct Candidate {
    pub id: RegionId,
    pub live: Bytes,
    pub is_recent: bool,
}

/// What went into a copying pause, and how long it took.
pub struct Sample {
    pub eden: Bytes,
    pub survivors: Bytes,
    /// How long it took to stop the program.
    pub stopping: Duration,
    pub pause: Duration,
    pub workers: usize,
}

pub struct Policy {
    config: Config,
    nursery: Nursery,
    eden: Bytes,
    patience: Duration,
    /// Eden is being promoted in place because patience ran out.
    has_given_up: bool,
    /// The attempts to end the marking in progress.
    remarks: u32,
    /// Of eden, and of the survivor space.
    survival: [Recent; 2],
    overhead: Recent,
    /// In seconds: the length of a young pause, and the work in it.
    pause: Recent,
    work: Recent,
    /// Seconds of pause for each byte moved out of an old region. It varies much, so this is on the high side.
    compaction_cost: f64,
    copied: Recent,
    copying_pauses: u32,
    /// The time that young pauses have taken from the program.
    lost: Duration,
    last_pause_ended: Instant,
    /// The regions most recently promoted in place, oldest first, and those of them in the snapshot.
    promoted: VecDeque<RegionId>,
    promoted_in_snapshot: Vec<RegionId>,
    /// The estimate of what the old generation needs: what the last collection of all of it left.
    old_base: Bytes,
    /// What the last marking of any extent left, and found alive.
    left: Bytes,
    marked: Bytes,
    /// What the last marking of the whole found alive outside the recent regions.
    tenured: Bytes,
    /// Enough dies in recent regions to mark them alone.
    recent_ones_die: bool,
    /// The bytes that a marking frees in whole regions.
    freed: Recent,
    extent: Extent,
    /// Classes are to be unloaded, which only a marking of the whole does.
    owes_whole_marking: bool,
    young_large: Bytes,
    at_snapshot: Bytes,
    growth_while_marking: Bytes,
    /// The cycle in progress should leave the heap as small as it can.
    is_thorough: bool,
}

impl Policy {
    pub fn new(config: &Config) -> Policy {
        Policy {
            config: config.clone(),
            nursery: Nursery::Copying,
            eden: SMALL_EDEN,
            // With one processor, marking takes its time from the program too.
            patience: config.pause_goal.mul_f64(if config.workers > 1 { *PATIENCE.start() } else { 1.0 }),
            has_given_up: false,
            remarks: 0,
            survival: Default::default(),
            overhead: Recent::default(),
            pause: Recent::default(),
            work: Recent::default(),
            compaction_cost: 4e-9,
            copied: Recent::default(),
            copying_pauses: 0,
            lost: Duration::ZERO,
            last_pause_ended: Instant::now(),
            promoted: VecDeque::new(),
            promoted_in_snapshot: Vec::new(),
            old_base: Bytes::ZERO,
            left: Bytes::ZERO,
            marked: Bytes::ZERO,
            tenured: Bytes::ZERO,
            recent_ones_die: false,
            freed: Recent::default(),
            extent: Extent::Whole,
            owes_whole_marking: false,
            young_large: Bytes::ZERO,
            at_snapshot: Bytes::ZERO,
            growth_while_marking: Bytes::ZERO,
            is_thorough: false,
        }
    }
}
