//! Collecting the old generation while the program runs.
//!
//! ```text
//!        pause: snapshot            pause: remark,              pause                 pauses: a few batches each
//!  Idle ----------------> Marking --free empty regions--> Sweeping -----> Compacting ---------------------------> Idle
//! ```
//!
//! The young generation is empty when the snapshot is taken, so nothing in the snapshot moves while it is marked.
//! The remark ranks the sparsest regions in batches. The sweep makes the marks the index of each region and, only
//! if there are batches, writes into the cards where the references to them are. Promotion in place leads
//! from `Compacting` back to `Sweeping`, as nothing has yet looked for such references in what it promotes.
//!
//! The phase is behind a lock that each slice of concurrent work holds for reading, and each pause for writing.

mod background;
mod recent;
mod sweep;

use std::collections::VecDeque;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use cortado_platform::Bytes;

use crate::allocation::LARGEST_CLAIM;
use crate::marking::{Marking, SoftPolicy};
use crate::policy::{Candidate, Findings, Policy};
use crate::space::cards::CardSet;
use crate::space::{Index, REGION_SIZE, Rank, Region, RegionId, Role};
use crate::{Heap, Scope};
pub use background::{Background, TICK};
pub use recent::{Extent, Written};
use sweep::Sweep;

#[derive(Default)]
pub enum Phase {
    #[default]
    Idle,
    Marking(Box<Marking>),
    Sweeping(Sweep),
    Compacting(Batches),
}

/// The rank of each batch that is left, with the bytes alive in it.
pub type Batches = VecDeque<(Rank, Bytes)>;

/// The outcome of trying to do a slice of concurrent work.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Progress {
    Made,
    /// Others are doing all that there is.
    Blocked,
    NeedsRemark,
    NothingToDo,
}

impl Phase {
    /// Whether some old region has a rank.
    pub fn has_batches(&self) -> bool {
        match self {
            Phase::Idle | Phase::Marking(_) => false,
            Phase::Sweeping(sweep) => !sweep.batches.is_empty(),
            Phase::Compacting(_) => true,
        }
    }

    /// Whether the batches are still far from ready to be emptied.
    pub fn has_long_sweep_ahead(&self) -> bool {
        matches!(self, Phase::Sweeping(sweep) if !sweep.is_nearly_done())
    }

    /// Has these cards, which a pause has cleaned without reading them, searched for references to batches.
    pub fn sweep_later(&mut self, cards: impl Iterator<Item = CardSet>) {
        match self {
            Phase::Sweeping(sweep) if !sweep.batches.is_empty() => sweep.add(cards),
            Phase::Compacting(batches) => *self = Phase::Sweeping(Sweep::new(cards, std::mem::take(batches))),
            Phase::Idle | Phase::Marking(_) | Phase::Sweeping(_) => {}
        }
    }

    /// Moves on if the sweep is finished, or the last batch has been emptied.
    pub fn advance(&mut self) {
        if let Phase::Sweeping(sweep) = self
            && sweep.is_done()
        {
            *self = Phase::Compacting(std::mem::take(&mut sweep.batches));
        }
        if matches!(self, Phase::Compacting(batches) if batches.is_empty()) {
            *self = Phase::Idle;
        }
    }
}

impl Heap {
    /// Takes the snapshot. The world is stopped, and nothing is young but large primitive arrays.
    pub(crate) fn begin_cycle(&self, phase: &mut Phase, extent: Extent) {
        *phase = Phase::Marking(Box::new(Marking::begin(self, SoftPolicy::LongUnused, extent)));
        self.set_marking(true);
    }

    fn set_marking(&self, marking: bool) {
        self.is_marking.store(marking, Relaxed);
        self.host.mutators(&mut |mutator| {
            mutator.marking.store(marking, Relaxed);
            mutator.flush_log();
        });
    }

    /// Ends the marking, if little enough is left of it, and says whether it did. The world is stopped.
    pub(crate) fn remark(&self, phase: &mut Phase, policy: &mut Policy) -> bool {
        let Phase::Marking(marking) = phase else { return false };
        self.host.mutators(&mut |mutator| mutator.flush_log());
        marking.mark_running_code(self);
        // If the mutators' last logs lead to much, marking goes on concurrently.
        let deadline = Instant::now() + policy.time_for_remark();
        while marking.do_slice(self, true) {
            if Instant::now() > deadline {
                return false;
            }
        }
        self.set_marking(false);
        marking.complete(self, 1);
        let space = &self.space;
        self.update_weak_roots(Scope::All, |object| space.is_marked_or_new(object).then_some(object));

        let can_move = |region: &Region| region.role() == Role::Old && !region.is_pinned();
        let judged = space.regions().filter(|&(id, region)| space.is_in_snapshot(id) && can_move(region));
        let candidates =
            judged.map(|(id, region)| Candidate { id, live: region.live(), is_recent: space.is_recent(id) });
        let candidates = candidates.filter(|candidate| candidate.live != Bytes::ZERO).collect();
        let findings = self.findings();
        let (extent, further_roots) = (marking.extent, std::mem::take(&mut marking.cards));
        policy.marking_ended(&findings, self.occupancy(), self.free_unmarked(), |id| space.region(id).live());
        let chosen = policy.choose_for_compaction(candidates, self.occupancy());
        if !chosen.is_empty() && policy.expects_eden_to_survive() {
            // This is the last chance to spare it the copying.
            policy.promoted_in_place(self.promote_in_place(phase));
        }
        let batches = self.rank_in_batches(chosen);

        let work = space.regions().filter_map(|(id, region)| {
            let needs_index = match region.index() {
                Index::Marks => true,
                Index::Missing => region.role() == Role::Old && !policy.expects_eden_to_survive(),
                Index::Starts => false,
            };
            if !batches.is_empty() && self.has_cards(id) && (extent == Extent::Whole || space.was_recent(id)) {
                return Some(CardSet::all(space, id));
            }
            needs_index.then(|| CardSet::none(space, id))
        });
        let mut work: Vec<_> = work.collect();
        if !batches.is_empty() && extent == Extent::Recent {
            let written = self.written.lock();
            let tenured = |set: &&CardSet| self.has_cards(set.region) && !space.was_recent(set.region);
            work.extend(further_roots.into_iter().chain(written.since_snapshot().filter(tenured).cloned()));
        }
        *phase = Phase::Sweeping(Sweep::new(work.into_iter(), batches));
        true
    }

    fn findings(&self) -> Findings {
        let mut findings = Findings::default();
        for (id, region) in self.space.regions().filter(|&(id, _)| self.space.is_in_snapshot(id)) {
            let size = REGION_SIZE * region.span();
            let live = if region.role() == Role::Large && region.live() != Bytes::ZERO { size } else { region.live() };
            findings.live += live;
            if self.space.was_recent(id) {
                findings.recent += size;
                findings.recent_live += live;
            }
        }
        findings
    }

    /// Ends a snapshot: frees its regions that have no marked object, and returns their size. In the others, the
    /// marks now say where the objects are.
    pub(crate) fn free_unmarked(&self) -> Bytes {
        let pool = &mut self.allocator.lock().pool;
        let before = pool.in_use();
        for (id, region) in self.space.regions().filter(|&(id, _)| self.space.is_in_snapshot(id)) {
            self.space.set_in_snapshot(id, false);
            if region.live() == Bytes::ZERO {
                self.free_region(pool, id);
            } else if region.role() == Role::Large {
                self.space.marks.remove(self.space.large_object(id));
            } else {
                region.set_index(Index::Marks);
            }
        }
        before - pool.in_use()
    }

    /// Divides regions, sparsest first, into batches of about the same live size.
    fn rank_in_batches(&self, regions: Vec<Candidate>) -> Batches {
        let ranks = usize::from(Rank::LAST_BATCH.0 - Rank::FIRST_BATCH.0);
        let batch_size = (regions.iter().map(|region| region.live).sum::<Bytes>() / ranks).max(REGION_SIZE / 2);
        let mut batches = Batches::new();
        for Candidate { id, live, .. } in regions {
            if batches.back().is_none_or(|&(rank, size)| size > batch_size && rank < Rank::LAST_BATCH) {
                batches.push_back((Rank(Rank::FIRST_BATCH.0 + batches.len() as u8), Bytes::ZERO));
            }
            if let Some((rank, size)) = batches.back_mut() {
                *size += live;
                self.space.set_rank(id, *rank);
            }
        }
        batches
    }

    /// Moves the index of a region out of the marks, which the next marking needs.
    pub(crate) fn adopt_marks(&self, id: RegionId) {
        if self.space.region(id).index() == Index::Marks {
            self.space.marks.move_to(&self.space.starts, id);
            self.space.region(id).set_index(Index::Starts);
        }
    }

    /// Drops the cycle, for a full collection. The world is stopped.
    pub(crate) fn abandon_cycle(&self, phase: &mut Phase) {
        if matches!(std::mem::take(phase), Phase::Marking(_) | Phase::Sweeping(_)) {
            self.set_marking(false);
            self.space.regions().for_each(|(id, _)| self.space.marks.clear(id));
        }
    }

    fn work_concurrently(&self) -> Progress {
        let phase = self.phase.read();
        // Only a pause changes the rate, and none can come while the phase is held.
        let is_alone = self.markers() == 1 && self.assist_rate.load(Relaxed) == 0;
        match &*phase {
            Phase::Marking(marking) if marking.do_slice(self, is_alone) => Progress::Made,
            Phase::Marking(marking) if marking.is_drained() => Progress::NeedsRemark,
            Phase::Marking(_) => Progress::Blocked,
            Phase::Sweeping(sweep) if self.sweep_one(sweep) => Progress::Made,
            Phase::Idle | Phase::Sweeping(_) | Phase::Compacting(_) => Progress::NothingToDo,
        }
    }

    /// Makes a mutator pay for `size` with concurrent work, if the cycle is falling behind.
    pub(crate) fn assist(&self, size: Bytes) {
        let rate = self.assist_rate.load(Relaxed);
        if rate == 0 {
            return;
        }
        let owed = size.get() * rate;
        let before = self.assist_debt.fetch_add(owed, Relaxed) % LARGEST_CLAIM.get();
        for _ in 0..(before + owed) / LARGEST_CLAIM.get() {
            match self.work_concurrently() {
                Progress::Made => {}
                Progress::Blocked => std::thread::yield_now(),
                Progress::NeedsRemark | Progress::NothingToDo => return,
            }
        }
    }
}
