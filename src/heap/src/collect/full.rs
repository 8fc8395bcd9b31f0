//! The full collection: mark everything, then slide the live objects together.
//!
//! New addresses are in a temporary side table, so headers stay as they are and one pass both updates and moves.
//! The objects that start in one card move together. The table has the new address of the first, and a bit for
//! each of their words, so the address of another is a count of bits away.

use std::io;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};

use cortado_platform::{Bytes, Owner};

use crate::cycle::{Extent, Written};
use crate::layout::REFERENCE_SHIFT;
use crate::marking::{Marking, SoftPolicy};
use crate::space::bitmap::{self, WORDS_PER_REGION};
use crate::space::{Index, REGION_SIZE, Rank, RegionId, Role, Table, cards, word_of};
use crate::{Heap, ObjRef, Scope, Slot, scan};

/// Moving a region that is fuller than this gains too little, unless memory is running out.
const DENSE: Bytes = Bytes::new(REGION_SIZE.get() / 16 * 15);
/// Each worker leaves one region partly filled, so it should have many.
const REGIONS_PER_WORKER: usize = 16;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Effort {
    Normal,
    /// Clear every soft reference, and leave no gap.
    LastResort,
}

/// Where the objects that start in one card go.
#[repr(C)]
struct Block {
    live_words: AtomicU64,
    destination: AtomicU32,
}

/// Work for one thread.
enum Job<'a> {
    /// Slide these regions' objects towards the first.
    Slide(&'a [RegionId]),
    /// Update the references in a region that stays as it is.
    Update(RegionId),
}

struct Compaction<'a> {
    heap: &'a Heap,
    blocks: Option<Table<Block>>,
}

impl Heap {
    /// Leaves only live objects, all of them old. The bitmap of marks must be clear.
    pub(crate) fn collect_fully(&self, effort: Effort) {
        let space = &self.space;
        let mut allocator = self.allocator.lock();
        let workers = self.config.workers.min(1 + allocator.pool.in_use() / Bytes::mib(4));
        allocator.eden.clear();
        allocator.survivors.clear();
        allocator.young_large.clear();
        drop(allocator);
        for (id, region) in space.regions() {
            space.set_rank(id, Rank::NONE);
            if matches!(region.role(), Role::Eden | Role::Survivor) {
                region.set_role(Role::Old);
            }
        }

        let soft = if effort == Effort::LastResort { SoftPolicy::All } else { SoftPolicy::LongUnused };
        Marking::begin(self, soft, Extent::Whole).complete(self, workers);
        self.update_weak_roots(Scope::All, |object| space.marks.contains(object).then_some(object));
        self.free_unmarked();

        // Without memory for the table nothing moves, but empty regions have been freed all the same.
        let compaction = Compaction { heap: self, blocks: reserve_blocks(space.frontier()).ok() };
        let (moving, staying): (Vec<_>, Vec<_>) =
            space.regions().map(|(id, _)| id).filter(|&id| self.has_cards(id)).partition(|&id| {
                let region = space.region(id);
                let is_worth_it = region.live() < DENSE || effort == Effort::LastResort;
                region.role() == Role::Old && !region.is_pinned() && is_worth_it && compaction.blocks.is_some()
            });
        let parts = if effort == Effort::LastResort { 1 } else { workers.min(1 + moving.len() / REGIONS_PER_WORKER) };
        let parts: Vec<&[RegionId]> = moving.chunks(moving.len().div_ceil(parts).max(1)).collect();
        self.gang.for_each(workers, &parts, |part| compaction.plan(part));

        // A root may be visited twice, and must be forwarded only once.
        let mut forwarded = rustc_hash::FxHashSet::default();
        self.roots(Scope::All, &mut |slot| {
            if slot.load().is_some_and(|object| space.rank_of(object) == Rank::MOVING)
                && forwarded.insert(slot.address())
            {
                compaction.update(slot);
            }
        });
        self.update_weak_roots(Scope::All, |object| Some(compaction.forward(object)));
        let jobs: Vec<Job> =
            parts.iter().copied().map(Job::Slide).chain(staying.into_iter().map(Job::Update)).collect();
        self.gang.for_each(workers, &jobs, |job| match *job {
            Job::Slide(part) => compaction.slide(part),
            Job::Update(id) => compaction.update_region(id),
        });

        let mut allocator = self.allocator.lock();
        for part in parts {
            part.iter().for_each(|&id| space.set_rank(id, Rank::NONE));
            let (filled, emptied) = part.split_at(part.partition_point(|&id| space.region(id).used() != Bytes::ZERO));
            allocator.open_old.extend(filled.last());
            emptied.iter().for_each(|&id| self.free_region(&mut allocator.pool, id));
        }
        drop(allocator);
        // No card says any more which regions refer to which.
        cards::regions_with_due(space, Rank::LAST_BATCH).for_each(cards::clean);
        space.regions().for_each(|(_, region)| region.make_recent());
        *self.written.lock() = Written::default();
    }
}

fn reserve_blocks(end: RegionId) -> io::Result<Table<Block>> {
    let count = end.index() * WORDS_PER_REGION;
    // SAFETY: a block is made of atomics, and every index comes from an object below `end`.
    let blocks = unsafe { Table::reserve(Owner("forwarding table"), count) }?;
    blocks.commit(count).map(|()| blocks)
}

impl Compaction<'_> {
    #[inline(always)]
    fn block(&self, index: usize) -> &Block {
        &self.blocks.as_ref().expect("regions move only if there is a table")[index]
    }

    /// Decides where the objects of these regions go, and how full that leaves each region.
    fn plan(&self, part: &[RegionId]) {
        let space = &self.heap.space;
        let (mut filling, mut top) = (0, part[0].start());
        let mut used = vec![Bytes::ZERO; part.len()];
        let mut place = |(index, size): (usize, Bytes)| {
            if top + size > part[filling].bounds().end {
                filling += 1;
                top = part[filling].start();
            }
            self.block(index).destination.store(word_of(top) as u32, Relaxed);
            top += size;
            used[filling] = top - part[filling].start();
        };
        let mut current: Option<(usize, Bytes)> = None;
        for &id in part {
            space.set_rank(id, Rank::MOVING);
            space.marks.for_each(id.bounds(), |object| {
                let (index, bit) = bitmap::position(object);
                let size = self.heap.size_of(object);
                // From the object's first word to its last, or to the end of the card.
                let words = bit.unbounded_shl((size.get() >> REFERENCE_SHIFT) as u32).wrapping_sub(bit);
                let live_words = &self.block(index).live_words;
                live_words.store(live_words.load(Relaxed) | words, Relaxed);
                current.take_if(|(open, _)| *open != index).map(&mut place);
                current.get_or_insert((index, Bytes::ZERO)).1 += size;
            });
        }
        current.map(place);
        part.iter().zip(used).for_each(|(&id, used)| space.set_used(id, used));
    }

    #[inline(always)]
    fn forward(&self, object: ObjRef) -> ObjRef {
        if self.heap.space.rank_of(object) != Rank::MOVING {
            return object;
        }
        let (index, bit) = bitmap::position(object);
        let block = self.block(index);
        let before = (block.live_words.load(Relaxed) & (bit - 1)).count_ones();
        // SAFETY: the object will be there when the pause ends, and until then the result is only stored.
        unsafe { ObjRef::from_raw(block.destination.load(Relaxed) + before).unwrap_unchecked() }
    }

    #[inline(always)]
    fn update(&self, slot: Slot) {
        if let Some(object) = slot.load() {
            slot.set(Some(self.forward(object)));
        }
    }

    fn update_region(&self, id: RegionId) {
        let heap = self.heap;
        let range = heap.space.used_part(id);
        heap.adopt_marks(id);
        heap.for_each_object(id, range.clone(), |object| {
            // Only an array is divided among the regions that it covers.
            if RegionId::of(object) == id || object.shape().is_array() {
                heap.for_each_slot(object, scan::elements_within(object, &range), |slot| self.update(slot));
            }
        });
    }

    fn slide(&self, part: &[RegionId]) {
        let (heap, space) = (self.heap, &self.heap.space);
        for &id in part {
            space.starts.clear(id);
            space.region(id).set_index(Index::Starts);
            space.marks.for_each(id.bounds(), |object| {
                heap.for_each_slot(object, scan::ALL_ELEMENTS, |slot| self.update(slot));
                let moved = self.forward(object);
                if moved != object {
                    let (from, to) = (object.start(), moved.start());
                    // SAFETY: objects move towards the start of the part in order, so only onto what is done with.
                    unsafe { std::ptr::copy(from.as_ptr::<u8>(), to.as_ptr(), heap.size_of(object).get()) };
                }
                space.starts.insert(moved);
            });
            space.marks.clear(id);
        }
    }
}
