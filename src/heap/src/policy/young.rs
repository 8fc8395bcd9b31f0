//! The size of eden, and whether it is copied or promoted in place.
//!
//! Eden grows while collecting it takes too large a share of the time, up to about the size of the live data, and
//! shrinks when its pauses pass the goal. If nearly all of it survives, or copying stays dear at any size, eden is
//! promoted where it stands. Two measurements end that: a small eden that is copied now and then as a probe, and the
//! marking, which shows how much of the most recently promoted regions was still alive.
//!
//! No average foresees the pause in which much more survives than before. So copying has only so much *patience*,
//! after which it is taken back and eden is promoted in place. Patience starts at a fraction of the pause goal, and
//! doubles whenever those measurements show that copying would have been better.

use std::time::{Duration, Instant};

use cortado_platform::Bytes;

use super::{
    HIGH_SURVIVAL, LOW_SURVIVAL, Nursery, Occupancy, PATIENCE, Policy, Recent, SMALL_EDEN, Sample, ratio, scaled,
};
use crate::Mode;
use crate::allocation::Allowance;
use crate::collect::{Orders, Patience, Tally};
use crate::cycle::Phase;
use crate::header::MAX_AGE;
use crate::space::{REGION_SIZE, Rank, RegionId};

/// Eden may reach this however little is alive.
const AMPLE_EDEN: Bytes = Bytes::mib(32);
/// New memory is dear, so a short program keeps a small eden: it grows by no more than this for each second of pauses.
const EDEN_EARNED_PER_SECOND: Bytes = Bytes::mib(400);
/// Below this rate a pause is mostly roots and cards. Unless those are very many, an eden beyond the ample one costs
/// more in cache misses than it saves.
const SURVIVAL_WORTH_MORE_EDEN: f64 = 0.02;
const PROBE_EDEN: Bytes = REGION_SIZE;
const MOST_EDENS_BETWEEN_PROBES: u32 = 32;
/// Eden grows above the first share of time in young pauses, and shrinks below the second.
const HIGH_OVERHEAD: f64 = 0.04;
const LOW_OVERHEAD: f64 = 0.005;
/// Above this share, with eden as large as it can be, promotion in place is worth a try.
const PAINFUL_OVERHEAD: f64 = 0.15;
const PATIENCE_OF_PROBE: Duration = Duration::from_micros(500);
/// A pause shorter than this is not worth waking another worker for.
const PAUSE_PER_WORKER: Duration = Duration::from_micros(400);
/// A longer wait for the threads to stop means a busy machine, which no size of eden helps.
const LONGEST_USUAL_STOP: Duration = Duration::from_micros(200);

impl Policy {
    /// The part of a young generation of this size that is eden.
    fn eden_of(&self, young: Bytes) -> Bytes {
        let ratio = self.config.survivor_ratio.unwrap_or(8) as usize;
        young / (ratio + 2) * ratio
    }

    pub(super) fn largest_eden(&self) -> Bytes {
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
    pub fn promotes_in_place(&self, eden: Bytes, phase: &Phase, occupancy: Occupancy) -> bool {
        match self.nursery {
            Nursery::Copying => false,
            // Garbage would take the last of the heap, and only a full collection could get that back in time.
            Nursery::InPlace { .. } if ratio(occupancy.in_use, occupancy.limit) > 0.85 => false,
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
            let mut affordable = Bytes::new((time.as_secs_f64() / cost) as usize);
            if occupancy.is_pressing() {
                // A longer pause is better than a full collection.
                affordable = affordable.max(batches.iter().map(|&(_, live)| live).sum::<Bytes>() / 2);
            }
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
                .map(|time| Patience { time, copied: scaled(self.eden_size().min(SMALL_EDEN * 2), LOW_SURVIVAL) })
                .filter(|_| self.may_promote_in_place() && !occupancy.is_pressing()),
        }
    }

    /// A copying pause has been taken back.
    pub fn gave_up(&mut self) {
        match self.nursery {
            Nursery::Copying if self.may_promote_in_place() => {
                self.stop_copying(0);
                self.has_given_up = true;
            }
            Nursery::Copying => {}
            Nursery::InPlace { interval, .. } => self.put_off_probe(interval),
        }
    }

    fn stop_copying(&mut self, edens_left: u32) {
        self.nursery = Nursery::InPlace { edens_left, interval: edens_left.max(1) };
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
                self.lost += lost;
                self.overhead.add(lost.as_secs_f64() / self.since_last_pause().as_secs_f64());
                self.survival[0].add(survival);
                let before = self.eden;
                self.resize_eden();
                if self.should_promote_in_place(self.eden > before) {
                    self.stop_copying(2);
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

    pub(super) fn resume_copying(&mut self, eden: Bytes, survival: f64) {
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
        let mut earned = SMALL_EDEN + scaled(EDEN_EARNED_PER_SECOND, self.lost.as_secs_f64());
        if self.survival[0].or(0.0) < SURVIVAL_WORTH_MORE_EDEN && overhead < PAINFUL_OVERHEAD {
            earned = earned.min(AMPLE_EDEN);
        }
        self.eden = scaled(self.eden, factor).min(earned.max(self.eden)).min(self.largest_eden()).max(PROBE_EDEN * 2);
    }

    pub fn pause_ended(&mut self, occupancy: Occupancy) {
        self.last_pause_ended = Instant::now();
        self.old_base = self.old_base.min(occupancy.old);
        self.left = self.left.min(occupancy.old);
        self.young_large = occupancy.young_large;
    }

    fn since_last_pause(&self) -> Duration {
        self.last_pause_ended.elapsed()
    }
}
