//! The two ways to empty the young generation: copy what is alive, or promote all of it where it stands.

use std::mem;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::Duration;

use cortado_platform::Bytes;
use parking_lot::Mutex;

use super::evacuator::{Evacuator, Task};
use super::journal::Journal;
use crate::cycle::Phase;
use crate::references::{Discovered, Discovery, Trace};
use crate::space::cards::{self, CardSet};
use crate::space::{Index, REGION_SIZE, Rank, RegionId, Role};
use crate::work::{Claims, WorkQueue};
use crate::{Heap, Mode, ObjRef, Scope, Slot};

/// A young large object costs a dirty card for each reference to it. It becomes old when it has been reached this
/// often in one pause, or has survived this many.
const MANY_REFERENCES: u32 = 256;
const LARGE_TENURING_THRESHOLD: u8 = 64;
/// What scanning a card takes at the least.
const CARD_TIME: Duration = Duration::from_nanos(100);

/// What a copying pause is to do.
pub struct Orders {
    /// The last batch of old regions to empty too, or [`Rank::YOUNG`].
    pub last_rank: Rank,
    pub tenuring_threshold: u32,
    pub survivor_capacity: Bytes,
    pub workers: usize,
    pub patience: Option<Patience>,
}

/// When a worker gives up, and the pause is taken back.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Patience {
    /// Of the processor.
    pub time: Duration,
    /// Until this much of eden has been copied the time is longer, as the rest may well be garbage.
    pub copied: Bytes,
}

impl Patience {
    /// The pause is taken back however short it is.
    pub const NONE: Patience = Patience { time: Duration::ZERO, copied: Bytes::ZERO };

    pub(super) fn time_after(self, copied: Bytes) -> Duration {
        if copied < self.copied { self.time * 5 } else { self.time }
    }
}

/// A copying pause was taken back. It has cleaned these cards.
pub struct GaveUp(pub Vec<CardSet>);

/// What the workers have done.
#[derive(Default)]
pub struct Tally {
    /// Copied from eden, and from the survivor space.
    pub survived: [Bytes; 2],
    pub copied_old: Bytes,
    /// Some object found no room.
    pub ran_out: bool,
    /// The longest that a worker waited for the system to supply new memory.
    pub paging: Duration,
    pub(super) journals: Vec<Journal>,
    pub(super) left_in_place: Vec<ObjRef>,
    pub(super) discovered: Discovered,
}

impl Tally {
    pub(super) fn add(&mut self, mut other: Tally) {
        self.survived = [0, 1].map(|source| self.survived[source] + other.survived[source]);
        self.copied_old += other.copied_old;
        self.ran_out |= other.ran_out;
        self.paging = self.paging.max(other.paging);
        self.journals.append(&mut other.journals);
        self.left_in_place.append(&mut other.left_in_place);
        self.discovered.append(&mut other.discovered);
    }
}

/// What the workers of one copying pause share.
pub(super) struct Evacuation<'a> {
    pub heap: &'a Heap,
    pub has_batches: bool,
    pub tenuring_threshold: u32,
    pub survivor_capacity: Bytes,
    pub is_parallel: bool,
    pub has_given_up: AtomicBool,
    /// The bytes of eden that the workers have reported as copied.
    pub copied: AtomicUsize,
    pub discovery: Discovery,
    pub queue: WorkQueue<Task>,
    pub tally: Mutex<Tally>,
}

impl Evacuation<'_> {
    #[inline]
    pub fn survivor_of(&self, object: ObjRef) -> Option<ObjRef> {
        let space = &self.heap.space;
        match space.rank_of(object) {
            Rank::LARGE => (space.region(RegionId::of(object)).reached.load(Relaxed) != 0).then_some(object),
            rank if rank.is_being_collected() => object.header().destination(object),
            _ => Some(object),
        }
    }

    fn copy_all_reachable(&self, scope: Scope, with_cards: &[CardSet], orders: &Orders) {
        let (heap, stack_count) = (self.heap, self.heap.host.stack_count());
        let (stacks, cards) = (Claims::default(), Claims::default());
        let work = |mut worker: Evacuator| {
            while let Some(stack) = stacks.next_below(stack_count) {
                heap.host.stack_roots(stack, &mut |slot| worker.update_root(slot));
            }
            // A marking would have to visit the roots as well.
            worker.start_timer();
            while let Some(set) = cards.next(with_cards).filter(|_| !worker.gives_up()) {
                worker.scan_cards(set);
            }
            worker.finish();
        };
        let lead = || {
            let mut worker = Evacuator::new(self, orders.patience);
            heap.global_roots(scope, &mut |slot| worker.update_root(slot));
            work(worker);
        };
        let help = || {
            self.queue.begin();
            work(Evacuator::new(self, orders.patience));
        };
        self.queue.begin();
        heap.gang.run(orders.workers, lead, &help);
    }

    fn take_discovered(&self) -> Discovered {
        mem::take(&mut self.tally.lock().discovered)
    }
}

impl Trace for Evacuation<'_> {
    fn survivor(&self, object: ObjRef) -> Option<ObjRef> {
        self.survivor_of(object)
    }

    fn revive(&self, referents: Vec<Slot>) -> Discovered {
        self.queue.begin();
        let mut worker = Evacuator::new(self, None);
        referents.into_iter().for_each(|slot| worker.update_root(slot));
        worker.finish();
        self.take_discovered()
    }
}

impl Heap {
    /// Copies what is alive out of the young generation and the batches that are due, and frees their regions.
    pub(crate) fn evacuate(&self, orders: &Orders) -> Result<Tally, GaveUp> {
        let space = &self.space;
        let with_cards = self.take_cards(orders.last_rank);
        let card_time = CARD_TIME * with_cards.iter().map(CardSet::count).sum::<usize>() as u32;
        if orders.patience.is_some_and(|it| it != Patience::NONE && card_time > it.time * orders.workers as u32) {
            return Err(GaveUp(with_cards));
        }

        let mut allocator = self.allocator.lock();
        let (eden, survivors) = (mem::take(&mut allocator.eden), mem::take(&mut allocator.survivors));
        for &id in &allocator.young_large {
            space.region(id).reached.store(0, Relaxed);
            space.set_rank(id, Rank::LARGE);
        }
        drop(allocator);
        let mut collected: Vec<_> = eden.iter().chain(&survivors).map(|&id| (id, Rank::YOUNG)).collect();
        if orders.last_rank > Rank::YOUNG {
            let ranked = space.ids().map(|id| (id, space.rank(id)));
            collected.extend(ranked.filter(|(_, rank)| (Rank::FIRST_BATCH..=orders.last_rank).contains(rank)));
        }
        for &(id, _) in &collected {
            space.set_rank(id, if space.region(id).is_pinned() { Rank::PINNED } else { Rank::MOVING });
        }

        let evacuation = Evacuation {
            heap: self,
            has_batches: orders.last_rank > Rank::YOUNG,
            tenuring_threshold: orders.tenuring_threshold,
            survivor_capacity: orders.survivor_capacity,
            is_parallel: orders.workers > 1,
            has_given_up: AtomicBool::new(false),
            copied: AtomicUsize::new(0),
            // How long a soft reference has been unused is for a marking to judge.
            discovery: Discovery { fields: self.host.reference_fields(), soft_deadline: i64::MIN },
            queue: WorkQueue::default(),
            tally: Mutex::default(),
        };
        let scope = if evacuation.has_batches { Scope::All } else { Scope::Young };
        evacuation.copy_all_reachable(scope, &with_cards, orders);
        if evacuation.has_given_up.load(Relaxed) || orders.patience == Some(Patience::NONE) {
            let tally = evacuation.tally.into_inner();
            self.roll_back(&tally.journals, &tally.left_in_place);
            collected.into_iter().for_each(|(id, rank)| space.set_rank(id, rank));
            let mut allocator = self.allocator.lock();
            (allocator.eden, allocator.survivors) = (eden, survivors);
            return Err(GaveUp(with_cards));
        }

        self.settle_references(&evacuation.discovery, evacuation.take_discovered(), &evacuation);
        self.update_weak_roots(scope, |object| evacuation.survivor_of(object));
        let tally = evacuation.tally.into_inner();
        self.keep_in_place(&tally.left_in_place);
        let mut allocator = self.allocator.lock();
        for (id, _) in collected.into_iter().filter(|&(id, _)| space.rank(id).is_being_collected()) {
            self.free_region(&mut allocator.pool, id);
        }
        drop(allocator);
        self.settle_young_large();
        Ok(tally)
    }

    /// Cleans and returns the due cards of the old regions that stay where they are.
    fn take_cards(&self, last: Rank) -> Vec<CardSet> {
        let staying = cards::regions_with_due(&self.space, last).filter(|&id| !self.space.rank(id).is_due(last));
        let taken: Vec<_> = staying
            .filter(|&id| self.has_cards(id))
            .filter_map(|id| CardSet::take_due(&self.space, id, last))
            .collect();
        if self.config.mode == Mode::Concurrent {
            self.written.lock().note(&taken);
        }
        taken
    }

    /// Makes the regions of objects that could not be moved old, with only those objects in them.
    fn keep_in_place(&self, objects: &[ObjRef]) {
        for &object in objects {
            let id = RegionId::of(object);
            if self.space.rank(id).is_being_collected() {
                self.space.set_rank(id, Rank::NONE);
                self.space.region(id).set_role(Role::Old);
                self.space.region(id).set_index(Index::Starts);
                self.space.region(id).make_recent();
                self.space.starts.clear(id);
                // Its cards may be dirty up to the end, and all of those must be scanned.
                self.space.set_used(id, REGION_SIZE);
            }
            self.space.starts.insert(object);
            object.set_header(object.header().with_self_forwarding(false));
        }
    }

    fn settle_young_large(&self) {
        let mut allocator = self.allocator.lock();
        for id in mem::take(&mut allocator.young_large) {
            let region = self.space.region(id);
            let reached = region.reached.load(Relaxed);
            if reached == 0 {
                self.free_region(&mut allocator.pool, id);
            } else if reached >= MANY_REFERENCES || region.age.fetch_add(1, Relaxed) >= LARGE_TENURING_THRESHOLD {
                self.space.set_rank(id, Rank::NONE);
            } else {
                self.space.set_rank(id, Rank::YOUNG);
                allocator.young_large.push(id);
            }
        }
    }

    /// Declares the young generation old, without looking at a single object, and returns the regions of eden.
    pub(crate) fn promote_in_place(&self, phase: &mut Phase) -> Vec<RegionId> {
        let with_cards = self.take_cards(Rank::YOUNG);
        let mut allocator = self.allocator.lock();
        let (eden, survivors) = (mem::take(&mut allocator.eden), mem::take(&mut allocator.survivors));
        let promoted = eden.iter().chain(&survivors).copied();
        for id in promoted.clone() {
            self.space.region(id).set_role(Role::Old);
            self.space.set_rank(id, Rank::NONE);
            cards::clean(id);
        }
        allocator.young_large.drain(..).for_each(|id| self.space.set_rank(id, Rank::NONE));
        phase.sweep_later(with_cards.into_iter().chain(promoted.map(|id| CardSet::all(&self.space, id))));
        eden
    }
}
