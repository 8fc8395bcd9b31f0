//! When to collect, and how: every size and threshold, from what the last collections measured.
//!
//! Eden grows while collecting it takes too large a share of the time, up to about the size of the live data, and
//! shrinks when its pauses pass the goal. If nearly all of it survives, or copying stays dear at any size, eden is
//! promoted where it stands. Two measurements end that: a small eden that is copied now and then as a probe, and the
//! marking, which shows how much of the most recently promoted regions was still alive.
//!
//! No average foresees the pause in which much more survives than before. So copying has only so much *patience*,
//! after which it is taken back and eden is promoted in place. Patience starts at a fraction of the pause goal, and
//! doubles whenever those measurements show that copying would have been better.

use std::collections::VecDeque;
use std::ops::RangeInclusive;
use std::time::{Duration, Instant};

use cortado_platform::Bytes;

use crate::allocation::Allowance;
use crate::collect::{Orders, Tally};
use crate::cycle::{Extent, Phase};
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
/// Copying must be this many times cheaper than marking to be worth longer pauses.
const PRICE_OF_PATIENCE: f64 = 3.0;
/// The bounds of patience, as multiples of the pause goal.
const PATIENCE: RangeInclusive<f64> = 0.15..=8.0;
const PATIENCE_OF_PROBE: Duration = Duration::from_micros(500);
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
    extent: Extent,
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
            last_pause_ended: Instant::now(),
            promoted: VecDeque::new(),
            promoted_in_snapshot: Vec::new(),
            old_base: Bytes::ZERO,
            left: Bytes::ZERO,
            marked: Bytes::ZERO,
            tenured: Bytes::ZERO,
            recent_ones_die: false,
            extent: Extent::Whole,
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

    /// Whether a pause that finds so much in eden should not even try to copy it.
    pub fn promotes_in_place(&self, eden: Bytes, phase: &Phase) -> bool {
        match self.nursery {
            Nursery::Copying => false,
            Nursery::InPlace { .. } if phase.has_batches() => eden > PROBE_EDEN || phase.has_long_sweep_ahead(),
            Nursery::InPlace { edens_left, .. } => edens_left > 0,
        }
    }

    pub fn promoted_in_place(&mut self, eden: Vec<RegionId>) {
        if let Nursery::InPlace { edens_left, .. } = &mut self.nursery {
            *edens_left = edens_left.saturating_sub(1);
        }
        self.promoted.extend(eden);
        self.promoted.drain(..self.promoted.len().saturating_sub(self.largest_eden() / REGION_SIZE));
    }

    /// Plans a copying pause.
    pub fn orders(&self, phase: &Phase, occupancy: Occupancy) -> Orders {
        let (mut last_rank, mut work) = (Rank::YOUNG, self.work.or(0.0));
        let mut patience = match self.nursery {
            Nursery::Copying => Some(self.patience),
            // The batches would never be emptied.
            Nursery::InPlace { .. } if phase.has_batches() => None,
            Nursery::InPlace { .. } => Some(self.patience.min(PATIENCE_OF_PROBE)),
        };
        if let Phase::Compacting(batches) = phase {
            let cost = self.compaction_cost;
            let time = (self.config.pause_goal / 3).min(self.patience / 2);
            let affordable = Bytes::new((time.as_secs_f64() / cost) as usize);
            let room = affordable.min(occupancy.limit.saturating_sub(occupancy.in_use) / 2);
            let mut taken = Bytes::ZERO;
            for &(rank, live) in batches {
                if taken != Bytes::ZERO && taken + live > room {
                    break;
                }
                (last_rank, taken) = (rank, taken + live);
            }
            patience = patience.map(|patience| patience + Duration::from_secs_f64(2.0 * taken.get() as f64 * cost));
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
            // A heap that is getting full has no room for the garbage in eden.
            patience: patience
                .filter(|_| self.may_promote_in_place() && ratio(occupancy.in_use, occupancy.limit) < 0.6),
        }
    }

    /// A copying pause has been taken back.
    pub fn gave_up(&mut self) {
        match self.nursery {
            Nursery::Copying if self.may_promote_in_place() => {
                self.stop_copying();
                self.has_given_up = true;
            }
            Nursery::Copying => {}
            Nursery::InPlace { interval, .. } => self.put_off_probe(interval),
        }
    }

    fn stop_copying(&mut self) {
        self.nursery = Nursery::InPlace { edens_left: 2, interval: 2 };
        self.survival[0] = Recent(Some(1.0));
    }

    fn put_off_probe(&mut self, interval: u32) {
        let interval = (interval * 2).min(MOST_EDENS_BETWEEN_PROBES);
        self.nursery = Nursery::InPlace { edens_left: interval, interval };
    }

    fn scale_patience(&mut self, factor: f64) {
        let [least, most] = [PATIENCE.start(), PATIENCE.end()].map(|&bound| self.config.pause_goal.mul_f64(bound));
        self.patience = self.patience.mul_f64(factor).clamp(least, most);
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
            let cost = (pause - usual).max(pause / 4.0) / tally.copied_old.get() as f64;
            self.compaction_cost = cost.min(self.compaction_cost * 4.0).max(self.compaction_cost * 0.9);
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
            Nursery::InPlace { interval, .. } => self.put_off_probe(interval),
            Nursery::Copying => {
                // Starting the threads again costs about as much as stopping them.
                let lost = sample.pause + 2 * sample.stopping.min(LONGEST_USUAL_STOP);
                self.overhead.add(lost.as_secs_f64() / self.since_last_pause().as_secs_f64());
                self.survival[0].add(survival);
                let before = self.eden;
                self.resize_eden();
                if self.should_promote_in_place(self.eden > before) {
                    self.stop_copying();
                } else if sample.pause < self.patience / 8 {
                    self.scale_patience(0.99);
                }
            }
        }
    }

    fn should_promote_in_place(&self, eden_can_grow: bool) -> bool {
        let survival = self.survival[0].or(0.0);
        let is_stuck = !eden_can_grow && self.overhead.or(0.0) > PAINFUL_OVERHEAD && !self.is_copying_cheaper(survival);
        self.may_promote_in_place() && (survival > HIGH_SURVIVAL || is_stuck)
    }

    fn may_promote_in_place(&self) -> bool {
        let config = &self.config;
        config.mode == Mode::Concurrent && config.tenuring_threshold.is_none() && config.min_young.is_none()
    }

    fn resume_copying(&mut self, eden: Bytes, survival: f64) {
        if std::mem::take(&mut self.has_given_up) {
            self.scale_patience(2.0);
        }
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
        self.left = self.left.min(occupancy.old);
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

    fn recent_headroom(&self) -> Bytes {
        self.marked.max(self.young_large / 2).clamp(LEAST_HEADROOM, self.headroom())
    }

    /// Recent regions are marked alone while that spares much work, until the tenured ones have used up the headroom.
    fn expects_recent_marking(&self) -> bool {
        self.recent_ones_die && self.tenured >= LEAST_HEADROOM / 2 && self.left < self.old_base + self.headroom()
    }

    /// The extent of a marking that begins now, when cards that cover so much of the tenured regions are its roots.
    pub fn next_extent(&self, written: Bytes) -> Extent {
        if self.expects_recent_marking() && written < self.tenured { Extent::Recent } else { Extent::Whole }
    }

    /// The occupancy at which the old generation is collected.
    fn trigger(&self, limit: Bytes) -> Bytes {
        let trigger = if self.expects_recent_marking() {
            self.left + self.recent_headroom()
        } else {
            self.old_base + self.headroom()
        };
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
        let trigger = self.trigger(occupancy.limit).max(self.at_snapshot);
        let slack = (self.old_base / 3).max(LEAST_HEADROOM).min(occupancy.limit.saturating_sub(trigger) / 3);
        let behind = ratio(occupancy.old.saturating_sub(trigger), slack);
        // What is promoted in place during a sweep must be swept too.
        let least = usize::from(has_batches && self.expects_eden_to_survive());
        ((behind * behind) as usize).clamp(least, HIGHEST_ASSIST_RATE)
    }

    /// How long a remark may mark before it leaves the rest to the marker. Each attempt gets longer.
    pub fn time_for_remark(&mut self) -> Duration {
        self.remarks += 1;
        self.patience / 4 * self.remarks
    }

    pub fn marking_began(&mut self, occupancy: Occupancy, extent: Extent, is_thorough: bool) {
        self.extent = extent;
        (self.at_snapshot, self.is_thorough, self.remarks) = (occupancy.old, is_thorough, 0);
        self.promoted_in_snapshot = self.promoted.drain(..).collect();
    }

    /// `before` is the occupancy before the empty regions were `freed`.
    pub fn marking_ended(
        &mut self,
        findings: &Findings,
        before: Occupancy,
        freed: Bytes,
        live: impl Fn(RegionId) -> Bytes,
    ) {
        (self.left, self.marked) = (self.at_snapshot.saturating_sub(freed), findings.live);
        self.recent_ones_die = ratio(findings.recent_live, findings.recent) < HIGH_SURVIVAL;
        if self.extent == Extent::Whole {
            (self.old_base, self.tenured) = (self.left, findings.live - findings.recent_live);
        }
        self.growth_while_marking = before.old.saturating_sub(self.at_snapshot);
        let promoted = std::mem::take(&mut self.promoted_in_snapshot);
        let size = REGION_SIZE * promoted.len();
        if self.expects_eden_to_survive() && size >= SMALL_EDEN {
            self.reconsider_copying(ratio(promoted.into_iter().map(live).sum(), size));
        }
    }

    /// Whether copying this share of eden costs less than marking the old generation as often as promoting it takes.
    fn is_copying_cheaper(&self, survival: f64) -> bool {
        let headroom = if self.expects_recent_marking() { self.recent_headroom() } else { self.headroom() };
        let marked_per_byte = ratio(self.marked, headroom + self.growth_while_marking);
        survival < (marked_per_byte / COPYING_OVER_MARKING).clamp(NEGLIGIBLE_SURVIVAL, LOW_SURVIVAL)
    }

    /// Goes back to copying if several markings agree that an eden which the heap can afford would make it cheaper.
    fn reconsider_copying(&mut self, sample: f64) {
        self.survival[0].add(sample);
        let survival = self.survival[0].or(1.0);
        if self.is_copying_cheaper(survival * if self.has_given_up { PRICE_OF_PATIENCE } else { 1.0 }) {
            self.resume_copying(
                if survival < NEGLIGIBLE_SURVIVAL { SMALL_EDEN } else { self.largest_eden() },
                survival,
            );
        }
    }

    /// Picks those of the regions that are worth emptying. The sparsest come first.
    pub fn choose_for_compaction(&mut self, mut regions: Vec<Candidate>, occupancy: Occupancy) -> Vec<Candidate> {
        let is_pressing =
            self.is_thorough || self.config.stress.is_some() || ratio(occupancy.old, occupancy.limit) > 0.6;
        let (fullest, least_gain) = if is_pressing { (0.85, 0.03) } else { (0.6, 0.12) };
        // The rest of a recent region may well die by itself.
        regions.retain(|region| ratio(region.live, REGION_SIZE) < fullest && (is_pressing || !region.is_recent));
        let gain: Bytes = regions.iter().map(|region| REGION_SIZE - region.live).sum();
        let judged = if self.extent == Extent::Whole { occupancy.old } else { self.marked + gain };
        if ratio(gain, judged) < least_gain || (gain < LEAST_HEADROOM / 2 && !is_pressing) {
            return Vec::new();
        }
        self.left = self.left.saturating_sub(gain);
        self.old_base = self.old_base.min(self.left);
        regions.sort_by_key(|region| region.live);
        regions
    }

    pub fn collected_fully(&mut self, occupancy: Occupancy) {
        (self.old_base, self.left, self.marked) = (occupancy.old, occupancy.old, occupancy.old);
        self.recent_ones_die = false;
        self.promoted.clear();
    }
}
