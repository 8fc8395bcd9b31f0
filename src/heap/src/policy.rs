//! When to collect, and how: every size and threshold, from what the last collections measured.
//!
//! Eden grows while collecting it takes too large a share of the time, up to about the size of the live data, and
//! shrinks when its pauses pass the goal. If nearly all of it survives, or copying stays dear at any size, eden is
//! promoted where it stands. Two measurements end that: a small eden that is copied now and then as a probe, and the
//! marking, which shows how much of the most recently promoted regions was still alive.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use cortado_platform::Bytes;

use crate::allocation::Allowance;
use crate::collect::{Orders, Tally};
use crate::cycle::Batches;
use crate::header::MAX_AGE;
use crate::space::{REGION_SIZE, Rank, RegionId};
use crate::{Config, Mode};

/// Small enough for the processor's cache.
const SMALL_EDEN: Bytes = Bytes::mib(4);
/// Eden may reach this however little is alive.
const AMPLE_EDEN: Bytes = Bytes::mib(32);
const PROBE_EDEN: Bytes = REGION_SIZE;
const MOST_EDENS_BETWEEN_PROBES: u32 = 32;
/// Eden grows above the first share of time in young pauses, and shrinks below the second.
const HIGH_OVERHEAD: f64 = 0.04;
const LOW_OVERHEAD: f64 = 0.005;
/// Above this share, with eden as large as it can be, promotion in place is worth a try.
const PAINFUL_OVERHEAD: f64 = 0.15;
/// Promotion in place starts above the first rate of survival, and ends below the second.
const HIGH_SURVIVAL: f64 = 0.7;
const LOW_SURVIVAL: f64 = 0.45;
const NEGLIGIBLE_SURVIVAL: f64 = 0.05;
/// What copying a byte in a pause costs the program, over what marking one beside it does.
const COPYING_OVER_MARKING: f64 = 4.0;
const HIGHEST_ASSIST_RATE: usize = 64;
/// A pause shorter than this is not worth waking another worker for.
const PAUSE_PER_WORKER: Duration = Duration::from_micros(400);
/// A longer wait for the threads to stop means a busy machine, which no size of eden helps.
const LONGEST_USUAL_STOP: Duration = Duration::from_micros(200);
/// The old generation may grow by this much between two collections, however small it is.
const LEAST_HEADROOM: Bytes = Bytes::mib(16);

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
    /// Of eden, and of the survivor space.
    survival: [Recent; 2],
    overhead: Recent,
    /// In seconds: the length of a young pause, and the work in it.
    pause: Recent,
    work: Recent,
    /// Seconds of pause for each byte moved out of an old region.
    compaction_cost: Recent,
    copied: Recent,
    copying_pauses: u32,
    last_pause_ended: Instant,
    /// The regions most recently promoted in place, oldest first, and those of them in the snapshot.
    promoted: VecDeque<RegionId>,
    promoted_in_snapshot: Vec<RegionId>,
    /// The estimate of what the old generation needs: what the last collection of it left.
    old_base: Bytes,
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
            survival: Default::default(),
            overhead: Recent::default(),
            pause: Recent::default(),
            work: Recent::default(),
            compaction_cost: Recent::default(),
            copied: Recent::default(),
            copying_pauses: 0,
            last_pause_ended: Instant::now(),
            promoted: VecDeque::new(),
            promoted_in_snapshot: Vec::new(),
            old_base: Bytes::ZERO,
            young_large: Bytes::ZERO,
            at_snapshot: Bytes::ZERO,
            growth_while_marking: Bytes::ZERO,
            is_thorough: false,
        }
    }

    // The young generation.

    /// The part of a young generation of this size that is eden.
    fn eden_of(&self, young: Bytes) -> Bytes {
        let ratio = self.config.survivor_ratio.unwrap_or(8) as usize;
        young / (ratio + 2) * ratio
    }

    fn largest_eden(&self) -> Bytes {
        let adaptive = self.old_base.max(AMPLE_EDEN).min(self.config.max_size / 3);
        self.within_explicit_bounds(adaptive)
    }

    fn within_explicit_bounds(&self, eden: Bytes) -> Bytes {
        let eden = self.config.min_young.map_or(eden, |young| eden.max(self.eden_of(young)));
        self.config.max_young.map_or(eden, |young| eden.min(self.eden_of(young))).max(REGION_SIZE)
    }

    pub fn eden_size(&self) -> Bytes {
        let wanted = match self.nursery {
            Nursery::InPlace { edens_left: 0, .. } => PROBE_EDEN,
            Nursery::InPlace { .. } => SMALL_EDEN,
            Nursery::Copying => self.eden,
        };
        self.within_explicit_bounds(wanted.min(self.largest_eden()))
    }

    pub fn survivor_capacity(&self) -> Bytes {
        let is_explicit = self.config.max_young.is_some();
        self.eden_size() / self.config.survivor_ratio.unwrap_or(if is_explicit { 8 } else { 2 }) as usize
    }

    /// What may be allocated until the next pause.
    pub fn allowance(&self, occupancy: Occupancy, has_batches: bool) -> Allowance {
        let available = occupancy.limit.saturating_sub(occupancy.in_use);
        if self.config.mode == Mode::Never {
            return Allowance { small: occupancy.limit, large: occupancy.limit };
        }
        let mut eden = self.eden_size();
        if has_batches && self.expects_eden_to_survive() {
            // Eden must be copied after all, and all of it will survive.
            eden = PROBE_EDEN;
        } else if has_batches && self.wants_old_collection(occupancy) {
            eden = self.within_explicit_bounds(eden.min(SMALL_EDEN));
        }
        // Leave room for the survivors.
        let survival = (self.survival[0].or(0.5) * 1.5 + 0.1).min(1.0);
        let small = eden.min(scaled(available, 1.0 / (1.0 + survival))).align_down(REGION_SIZE).max(REGION_SIZE);
        Allowance { small, large: small.max(self.eden).max(occupancy.young_large / 8) }
    }

    pub fn expects_eden_to_survive(&self) -> bool {
        self.nursery != Nursery::Copying
    }

    pub fn promotes_in_place(&self) -> bool {
        matches!(self.nursery, Nursery::InPlace { edens_left: 1.., .. })
    }

    pub fn promoted_in_place(&mut self, eden: Vec<RegionId>) {
        if let Nursery::InPlace { edens_left, .. } = &mut self.nursery {
            *edens_left = edens_left.saturating_sub(1);
        }
        self.promoted.extend(eden);
        self.promoted.drain(..self.promoted.len().saturating_sub(self.largest_eden() / REGION_SIZE));
    }

    /// Plans a copying pause, and takes the batches that it is to empty.
    pub fn orders(&self, batches: Option<&mut Batches>, occupancy: Occupancy) -> Orders {
        let (mut last_rank, mut work) = (Rank::YOUNG, self.work.or(0.0));
        if let Some(batches) = batches {
            let cost = self.compaction_cost.or(2e-9);
            let affordable = Bytes::new((self.config.pause_goal.as_secs_f64() / 3.0 / cost) as usize);
            let room = affordable.min(occupancy.limit.saturating_sub(occupancy.in_use) / 2);
            let mut taken = Bytes::ZERO;
            while let Some((rank, live)) =
                batches.pop_front_if(|(_, live)| taken == Bytes::ZERO || taken + *live <= room)
            {
                (last_rank, taken) = (rank, taken + live);
            }
            work += taken.get() as f64 * cost;
        }
        // Each worker fills regions of its own, which a small heap cannot afford.
        let workers = (1 + (work / PAUSE_PER_WORKER.as_secs_f64()) as usize).min(1 + occupancy.limit / Bytes::mib(16));
        let workers = if self.config.stress.is_some() { self.config.workers } else { workers.min(self.config.workers) };
        Orders {
            last_rank,
            tenuring_threshold: self.tenuring_threshold(),
            survivor_capacity: self.survivor_capacity(),
            workers,
        }
    }

    /// Objects stay young for as long as that lets a good part of them die.
    fn tenuring_threshold(&self) -> u32 {
        if let Some(threshold) = self.config.tenuring_threshold {
            // No object reaches one above the greatest age, so that means never.
            return threshold.min(MAX_AGE + 1);
        }
        match self.survival[1].or(0.5) {
            // Some must stay now and then, or a change would go unnoticed.
            0.85.. => u32::from(self.copying_pauses.is_multiple_of(4)),
            0.5.. => 1,
            _ => 4,
        }
    }

    pub fn copied(&mut self, sample: &Sample, tally: &Tally) {
        let pause = sample.pause.as_secs_f64();
        let young = tally.survived[0] + tally.survived[1];
        self.copying_pauses += 1;
        if sample.survivors != Bytes::ZERO {
            self.survival[1].add(ratio(tally.survived[1], sample.survivors));
        }
        if tally.copied_old != Bytes::ZERO {
            let usual = self.pause.or(0.0) * ratio(young, Bytes::new(self.copied.or(0.0) as usize)).min(1.0);
            self.compaction_cost.add((pause - usual).max(pause / 4.0) / tally.copied_old.get() as f64);
            return;
        }
        self.work.add(pause * sample.workers as f64);
        self.pause.add(pause);
        self.copied.add(young.get() as f64);
        // A pause that something else brought about says nothing of eden.
        if sample.eden < self.eden_size() / 2 {
            return;
        }
        let survival = ratio(tally.survived[0], sample.eden);
        match self.nursery {
            Nursery::InPlace { .. } if survival < LOW_SURVIVAL => self.resume_copying(SMALL_EDEN, survival),
            Nursery::InPlace { interval, .. } => {
                let interval = (interval * 2).min(MOST_EDENS_BETWEEN_PROBES);
                self.nursery = Nursery::InPlace { edens_left: interval, interval };
            }
            Nursery::Copying => {
                // Starting the threads again costs about as much as stopping them.
                let lost = sample.pause + 2 * sample.stopping.min(LONGEST_USUAL_STOP);
                self.overhead.add(lost.as_secs_f64() / self.since_last_pause().as_secs_f64());
                self.survival[0].add(survival);
                let before = self.eden;
                self.resize_eden();
                if self.should_promote_in_place(self.eden > before) {
                    self.nursery = Nursery::InPlace { edens_left: 2, interval: 2 };
                    self.survival[0] = Recent(Some(1.0));
                }
            }
        }
    }

    fn should_promote_in_place(&self, eden_can_grow: bool) -> bool {
        let (config, survival) = (&self.config, self.survival[0].or(0.0));
        let is_stuck = !eden_can_grow && self.overhead.or(0.0) > PAINFUL_OVERHEAD && !self.is_copying_cheaper(survival);
        let is_allowed =
            config.mode == Mode::Concurrent && config.tenuring_threshold.is_none() && config.min_young.is_none();
        is_allowed && (survival > HIGH_SURVIVAL || is_stuck)
    }

    fn resume_copying(&mut self, eden: Bytes, survival: f64) {
        (self.nursery, self.eden) = (Nursery::Copying, eden);
        self.survival[0] = Recent(Some(survival));
        self.overhead = Recent::default();
        self.promoted.clear();
    }

    fn resize_eden(&mut self) {
        let lateness = self.pause.or(0.0) / self.config.pause_goal.as_secs_f64();
        let overhead = self.overhead.or(0.0);
        let factor = if lateness > 1.0 && self.survival[0].or(0.0) > 0.1 {
            (1.0 / lateness).max(0.5)
        } else if overhead > HIGH_OVERHEAD && (lateness < 0.7 || self.survival[0].or(0.0) <= 0.1) {
            (overhead / HIGH_OVERHEAD).min(2.0)
        } else if overhead < LOW_OVERHEAD && self.eden > SMALL_EDEN {
            0.9
        } else {
            1.0
        };
        self.eden = scaled(self.eden, factor).min(self.largest_eden()).max(PROBE_EDEN * 2);
    }

    pub fn pause_ended(&mut self, occupancy: Occupancy) {
        self.last_pause_ended = Instant::now();
        self.old_base = self.old_base.min(occupancy.old);
        self.young_large = occupancy.young_large;
    }

    pub fn since_last_pause(&self) -> Duration {
        self.last_pause_ended.elapsed()
    }

    // The old generation.

    fn headroom(&self) -> Bytes {
        let headroom = match self.config.mode {
            // The marker then rests about as long as it works.
            Mode::Concurrent => self.growth_while_marking.clamp(self.old_base / 5, self.old_base / 2),
            Mode::StopTheWorld | Mode::Never => self.old_base,
        };
        // Large arrays come and go without any marking.
        headroom.max(LEAST_HEADROOM).max(self.young_large / 2)
    }

    /// The occupancy at which the old generation is collected.
    fn trigger(&self, limit: Bytes) -> Bytes {
        let trigger = self.old_base + self.headroom();
        match self.config.mode {
            // The program goes on allocating during a cycle.
            Mode::Concurrent => trigger.min(self.old_base + limit.saturating_sub(self.old_base) / 3),
            Mode::StopTheWorld | Mode::Never => trigger.max(self.config.min_size),
        }
    }

    pub fn wants_old_collection(&self, occupancy: Occupancy) -> bool {
        occupancy.old > self.trigger(occupancy.limit)
    }

    /// The slices of concurrent work that a mutator owes for each of its largest claims on eden.
    pub fn assist_rate(&self, occupancy: Occupancy, has_batches: bool) -> usize {
        if has_batches && self.expects_eden_to_survive() {
            // Until the sweep is over, every eden costs a pause that could have been avoided.
            return HIGHEST_ASSIST_RATE;
        }
        let trigger = self.trigger(occupancy.limit).max(self.at_snapshot);
        let slack = (self.old_base / 3).max(LEAST_HEADROOM).min(occupancy.limit.saturating_sub(trigger) / 3);
        let behind = ratio(occupancy.old.saturating_sub(trigger), slack);
        if behind < 1.0 { 0 } else { ((behind * behind) as usize).min(HIGHEST_ASSIST_RATE) }
    }

    pub fn marking_began(&mut self, occupancy: Occupancy, is_thorough: bool) {
        (self.at_snapshot, self.is_thorough) = (occupancy.old, is_thorough);
        self.promoted_in_snapshot = self.promoted.drain(..).collect();
    }

    /// `before` is the occupancy before the empty regions were `freed`.
    pub fn marking_ended(&mut self, before: Occupancy, freed: Bytes, live: impl Fn(RegionId) -> Bytes) {
        self.old_base = self.at_snapshot.saturating_sub(freed);
        self.growth_while_marking = before.old.saturating_sub(self.at_snapshot);
        let promoted = std::mem::take(&mut self.promoted_in_snapshot);
        let size = REGION_SIZE * promoted.len();
        if self.expects_eden_to_survive() && size >= SMALL_EDEN {
            self.reconsider_copying(ratio(promoted.into_iter().map(live).sum(), size));
        }
    }

    /// Whether copying this share of eden costs less than marking the old generation as often as promoting it takes.
    fn is_copying_cheaper(&self, survival: f64) -> bool {
        let marked_per_byte = ratio(self.old_base, self.headroom() + self.growth_while_marking);
        survival < (marked_per_byte / COPYING_OVER_MARKING).clamp(NEGLIGIBLE_SURVIVAL, LOW_SURVIVAL)
    }

    /// Goes back to copying if several markings agree that an eden which the heap can afford would make it cheaper.
    fn reconsider_copying(&mut self, sample: f64) {
        self.survival[0].add(sample);
        let survival = self.survival[0].or(1.0);
        if self.is_copying_cheaper(survival) {
            self.resume_copying(
                if survival < NEGLIGIBLE_SURVIVAL { SMALL_EDEN } else { self.largest_eden() },
                survival,
            );
        }
    }

    /// Picks those of the regions, given with their live bytes, that are worth emptying. The sparsest come first.
    pub fn choose_for_compaction(
        &mut self,
        mut regions: Vec<(RegionId, Bytes)>,
        occupancy: Occupancy,
    ) -> Vec<(RegionId, Bytes)> {
        let is_pressing =
            self.is_thorough || self.config.stress.is_some() || ratio(occupancy.old, occupancy.limit) > 0.6;
        let (fullest, least_gain) = if is_pressing { (0.85, 0.03) } else { (0.6, 0.12) };
        regions.retain(|&(_, live)| ratio(live, REGION_SIZE) < fullest);
        let gain: Bytes = regions.iter().map(|&(_, live)| REGION_SIZE - live).sum();
        if ratio(gain, occupancy.old) < least_gain || (gain < LEAST_HEADROOM / 2 && !is_pressing) {
            return Vec::new();
        }
        self.old_base = self.old_base.saturating_sub(gain);
        regions.sort_by_key(|&(_, live)| live);
        regions
    }

    pub fn collected_fully(&mut self, occupancy: Occupancy) {
        self.old_base = occupancy.old;
        self.promoted.clear();
    }
}
