//! The two ways to empty the young generation: copy what is alive, or promote all of it where it stands.

use std::mem;
use std::sync::atomic::Ordering::Relaxed;

use cortado_platform::Bytes;
use parking_lot::Mutex;

use super::evacuator::{Evacuator, Task};
use crate::references::{Discovered, Discovery, Trace};
use crate::space::{Index, REGION_SIZE, Rank, RegionId, Role, cards};
use crate::work::{Claims, WorkQueue};
use crate::{Heap, ObjRef, Scope, Slot};

/// A young large object costs a dirty card for each reference to it. It becomes old when it has been reached this
/// often in one pause, or has survived this many.
const MANY_REFERENCES: u32 = 256;
const LARGE_TENURING_THRESHOLD: u8 = 64;

/// What a copying pause is to do.
pub struct Orders {
    /// The last batch of old regions to empty too, or [`Rank::YOUNG`].
    pub last_rank: Rank,
    pub tenuring_threshold: u32,
    pub survivor_capacity: Bytes,
    pub workers: usize,
}

/// What the workers have done.
#[derive(Default)]
pub struct Tally {
    /// Copied from eden, and from the survivor space.
    pub survived: [Bytes; 2],
    pub copied_old: Bytes,
    /// Some object found no room.
    pub ran_out: bool,
    pub(super) left_in_place: Vec<ObjRef>,
    pub(super) discovered: Discovered,
}

impl Tally {
    pub(super) fn add(&mut self, mut other: Tally) {
        self.survived = [0, 1].map(|source| self.survived[source] + other.survived[source]);
        self.copied_old += other.copied_old;
        self.ran_out |= other.ran_out;
        self.left_in_place.append(&mut other.left_in_place);
        self.discovered.append(&mut other.discovered);
    }
}

/// What the workers of one copying pause share.
pub(super) struct Evacuation<'a> {
    pub heap: &'a Heap,
    pub last_rank: Rank,
    pub has_batches: bool,
    pub tenuring_threshold: u32,
    pub survivor_capacity: Bytes,
    pub is_parallel: bool,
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
        let mut worker = Evacuator::new(self);
        referents.into_iter().for_each(|slot| _ = worker.update(slot));
        worker.finish();
        self.take_discovered()
    }
}

impl Heap {
    /// Copies what is alive out of the young generation and the batches that are due, and frees their regions.
    pub(crate) fn evacuate(&self, orders: &Orders) -> Tally {
        let space = &self.space;
        let (mut collected, mut with_cards) = (Vec::new(), Vec::new());
        for id in space.ids().filter(|&id| cards::any_in(id) || space.rank(id) != Rank::NONE) {
            let region = space.region(id);
            if !space.rank(id).is_due(orders.last_rank) {
                if cards::any_in(id) && self.has_cards(id) {
                    cards::reset_summary(id);
                    with_cards.push((id, region.used()));
                }
            } else if region.role() == Role::Large {
                region.reached.store(0, Relaxed);
                space.set_rank(id, Rank::LARGE);
            } else {
                space.set_rank(id, if region.is_pinned() { Rank::PINNED } else { Rank::MOVING });
                collected.push(id);
            }
        }
        let mut allocator = self.allocator.lock();
        allocator.eden.clear();
        allocator.survivors.clear();
        drop(allocator);

        let evacuation = Evacuation {
            heap: self,
            last_rank: orders.last_rank,
            has_batches: orders.last_rank > Rank::YOUNG,
            tenuring_threshold: orders.tenuring_threshold,
            survivor_capacity: orders.survivor_capacity,
            is_parallel: orders.workers > 1,
            // How long a soft reference has been unused is for a marking to judge.
            discovery: Discovery { fields: self.host.reference_fields(), soft_deadline: i64::MIN },
            queue: WorkQueue::default(),
            tally: Mutex::default(),
        };
        let scope = if evacuation.has_batches { Scope::All } else { Scope::Young };
        let claims = Claims::default();
        let scan_cards_and_finish = |mut worker: Evacuator| {
            while let Some(&(id, used)) = claims.next(&with_cards) {
                worker.scan_cards(id, used);
            }
            worker.finish();
        };
        let lead = || {
            let mut worker = Evacuator::new(&evacuation);
            self.roots(scope, &mut |slot| _ = worker.update(slot));
            scan_cards_and_finish(worker);
        };
        let help = || {
            evacuation.queue.begin();
            scan_cards_and_finish(Evacuator::new(&evacuation));
        };
        evacuation.queue.begin();
        self.gang.run(orders.workers, lead, &help);

        self.settle_references(&evacuation.discovery, evacuation.take_discovered(), &evacuation);
        self.update_weak_roots(scope, |object| evacuation.survivor_of(object));
        let tally = evacuation.tally.into_inner();
        self.keep_in_place(&tally.left_in_place);
        let mut allocator = self.allocator.lock();
        for id in collected.into_iter().filter(|&id| space.rank(id).is_being_collected()) {
            self.free_region(&mut allocator.pool, id);
        }
        drop(allocator);
        self.settle_young_large();
        tally
    }

    /// Makes the regions of objects that could not be moved old, with only those objects in them.
    fn keep_in_place(&self, objects: &[ObjRef]) {
        for &object in objects {
            let id = RegionId::of(object);
            if self.space.rank(id).is_being_collected() {
                self.space.set_rank(id, Rank::NONE);
                self.space.region(id).set_role(Role::Old);
                self.space.region(id).set_index(Index::Starts);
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
    /// No old region may have a rank, as nothing would remember the new references to it.
    pub(crate) fn promote_in_place(&self) -> Vec<RegionId> {
        let mut allocator = self.allocator.lock();
        let (eden, survivors) = (mem::take(&mut allocator.eden), mem::take(&mut allocator.survivors));
        for &id in eden.iter().chain(&survivors) {
            self.space.region(id).set_role(Role::Old);
            self.space.set_rank(id, Rank::NONE);
        }
        allocator.young_large.drain(..).for_each(|id| self.space.set_rank(id, Rank::NONE));
        self.clean_all_cards();
        eden
    }

    pub(super) fn clean_all_cards(&self) {
        self.space.ids().for_each(cards::clean);
    }
}
