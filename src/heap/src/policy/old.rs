//! When the old generation is marked, how much of it, and which regions are then emptied.
//!
//! It may grow by a *headroom* between two markings of the whole. While much dies in the recent regions, those are
//! marked alone in between, and more often.

use std::time::Duration;

use cortado_platform::Bytes;

use super::{Candidate, Findings, HIGH_SURVIVAL, LOW_SURVIVAL, Occupancy, Policy, SMALL_EDEN, ratio};
use crate::Mode;
use crate::cycle::Extent;
use crate::space::{REGION_SIZE, RegionId};

const NEGLIGIBLE_SURVIVAL: f64 = 0.05;
/// What copying a byte in a pause costs the program, over what marking one beside it does.
const COPYING_OVER_MARKING: f64 = 4.0;
/// Copying must be this many times cheaper than marking to be worth longer pauses.
const PRICE_OF_PATIENCE: f64 = 3.0;
const HIGHEST_ASSIST_RATE: usize = 64;
/// The old generation may grow by this much between two collections, however small it is.
const LEAST_HEADROOM: Bytes = Bytes::mib(16);

impl Policy {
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
        let is_enough = self.expects_recent_marking() && written < self.tenured && !self.owes_whole_marking;
        if is_enough { Extent::Recent } else { Extent::Whole }
    }

    /// Has the whole marked as soon as no other cycle is in progress.
    pub fn ask_for_whole_marking(&mut self) {
        self.owes_whole_marking = true;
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
        self.owes_whole_marking || occupancy.old > self.trigger(occupancy.limit)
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
        self.owes_whole_marking &= extent != Extent::Whole;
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
        self.freed.add(freed.get() as f64);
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
    pub(super) fn is_copying_cheaper(&self, survival: f64) -> bool {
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
        let is_pressing = self.is_thorough || self.config.stress.is_some() || occupancy.is_pressing();
        let (fullest, least_gain) = if is_pressing { (0.85, 0.03) } else { (0.6, 0.12) };
        // The rest of a recent region may well die by itself.
        regions.retain(|region| ratio(region.live, REGION_SIZE) < fullest && (is_pressing || !region.is_recent));
        let gain: Bytes = regions.iter().map(|region| REGION_SIZE - region.live).sum();
        // Where whole regions die by themselves, the sparse ones are likely to be next.
        let worthwhile = Bytes::new(self.freed.or(0.0) as usize).max(LEAST_HEADROOM / 2);
        let judged = if self.extent == Extent::Whole { occupancy.old } else { self.marked + gain };
        if ratio(gain, judged) < least_gain || (gain < worthwhile && !is_pressing) {
            return Vec::new();
        }
        self.left = self.left.saturating_sub(gain);
        self.old_base = self.old_base.min(self.left);
        regions.sort_by_key(|region| region.live);
        regions
    }

    pub fn collected_fully(&mut self, occupancy: Occupancy) {
        (self.old_base, self.left, self.marked) = (occupancy.old, occupancy.old, occupancy.old);
        (self.recent_ones_die, self.owes_whole_marking) = (false, false);
        self.promoted.clear();
    }
}
