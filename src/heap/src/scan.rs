//! Sizes of objects, the references in them, and the objects in a region.

use std::ops::Range;

use cortado_platform::{Addr, Bytes};

use crate::layout::*;
use crate::space::bitmap::Bitmap;
use crate::space::cards::{self, CardSet};
use crate::space::{Index, Rank, RegionId, Role};
use crate::{Heap, Kind, ObjRef, Shape, Slot};

/// Starts fetching an object that will be read soon.
#[inline(always)]
pub fn prefetch(object: ObjRef) {
    prefetch_line(object.start());
    // Its fields may well lie in the next line.
    prefetch_line(object.start() + Bytes::new(24));
}

#[inline(always)]
fn prefetch_card(start: Addr) {
    const CACHE_LINE: Bytes = Bytes::new(64);
    (0..cards::CARD_SIZE / CACHE_LINE).for_each(|line| prefetch_line(start + CACHE_LINE * line));
}

#[inline(always)]
pub fn prefetch_line(address: Addr) {
    use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
    // SAFETY: a prefetch has no effect but on speed.
    unsafe { _mm_prefetch::<_MM_HINT_T0>(address.as_ptr()) };
}

/// Lets a walk skip an unused part of eden: a header with no class, and the length in place of the status.
///
/// # Safety
/// The range is the caller's own part of the heap.
pub unsafe fn write_gap(gap: Range<Addr>) {
    if gap.start < gap.end {
        // SAFETY: the caller's promise.
        unsafe { gap.start.write((gap.end - gap.start).get() as u64) };
    }
}

/// Visits the reference fields near the start of an object, which in a simple shape are all that it has.
#[inline(always)]
pub fn for_each_near_field(object: ObjRef, shape: &Shape, mut visit: impl FnMut(Slot)) {
    let address = object.address();
    let mut bits = shape.near_references;
    while bits != 0 {
        // SAFETY: the shape has a reference there.
        visit(unsafe { Slot::at(address + bits.trailing_zeros() as usize * REFERENCE_SIZE) });
        bits &= bits - 1;
    }
}

/// Visits those of the given elements that an array of references has.
#[inline(always)]
fn for_each_element(array: ObjRef, indices: Range<usize>, mut visit: impl FnMut(Slot)) {
    let elements = array.address() + ARRAY_ELEMENTS_OFFSET;
    for index in indices.start..indices.end.min(array.length_word() as usize) {
        // SAFETY: the index is below the length.
        visit(unsafe { Slot::at(elements + index * REFERENCE_SIZE) });
    }
}

pub const ALL_ELEMENTS: Range<usize> = 0..usize::MAX;

/// The indices of the elements that would lie in a range of addresses.
#[inline(always)]
pub fn elements_within(array: ObjRef, range: &Range<Addr>) -> Range<usize> {
    let index = |address: Addr| address.get().saturating_sub(array.address() + ARRAY_ELEMENTS_OFFSET) / REFERENCE_SIZE;
    index(range.start)..index(range.end)
}

impl Heap {
    /// The size of an object, header included.
    #[inline]
    pub fn size_of(&self, object: ObjRef) -> Bytes {
        self.size_with(object, object.shape())
    }

    /// Does not read the header, which another worker may be replacing.
    #[inline(always)]
    pub(crate) fn size_with(&self, object: ObjRef, shape: &Shape) -> Bytes {
        if let Kind::Special(special) = shape.kind()
            && let Some(size) = self.host.special_size(special, object)
        {
            return Bytes::new(size).align_up(Bytes::WORD);
        }
        // Instances and arrays alternate too irregularly for a branch.
        let length = std::hint::select_unpredictable(shape.is_array(), object.length_word(), 0);
        Bytes::new(shape.instance_size() + ((length as usize) << shape.element_shift())).align_up(Bytes::WORD)
    }

    /// Whether a region is old and can refer to others, so that its cards count.
    pub(crate) fn has_cards(&self, id: RegionId) -> bool {
        match self.space.region(id).role() {
            Role::Free | Role::Eden | Role::Survivor => false,
            Role::Old => true,
            Role::Large | Role::LargeRest => self.space.large_object(id).shape().kind() != Kind::PrimitiveArray,
        }
    }

    /// Visits the references in an object, a referent too. Of an array it visits only `elements`.
    #[inline(always)]
    pub(crate) fn for_each_slot(&self, object: ObjRef, elements: Range<usize>, mut visit: impl FnMut(Slot)) {
        let shape = object.shape();
        if shape.is_simple {
            return for_each_near_field(object, shape, visit);
        }
        match shape.kind() {
            Kind::ReferenceArray => return for_each_element(object, elements, visit),
            Kind::Special(special) => self.host.special_slots(special, object, &mut visit),
            Kind::Instance | Kind::PrimitiveArray | Kind::Reference(_) => {}
        }
        for run in shape.runs() {
            // SAFETY: the shape has references there.
            (0..run.count)
                .for_each(|index| visit(unsafe { object.slot((run.offset + index * REFERENCE_SIZE as u32) as usize) }));
        }
    }

    /// Visits the references of an old object that its cards may have to know of; of an array, those in `range`.
    /// Where elements need no more than that their card knows of them, it is told here.
    #[inline(always)]
    pub(crate) fn for_each_ranked_slot(&self, object: ObjRef, range: &Range<Addr>, mut visit: impl FnMut(Slot)) {
        /// A block is part of one card, and has a bit of a word for each element.
        const BLOCK: Bytes = Bytes::new(u64::BITS as usize * REFERENCE_SIZE);
        if object.shape().kind() != Kind::ReferenceArray {
            return self.for_each_slot(object, ALL_ELEMENTS, visit);
        }
        let elements = object.start() + Bytes::new(ARRAY_ELEMENTS_OFFSET);
        let end = range.end.min(elements + Bytes::new(object.length_word() as usize * REFERENCE_SIZE));
        let mut at = range.start.max(elements);
        while at < end {
            let next = (at.align_down(BLOCK) + BLOCK).min(end);
            // SAFETY: only indices of elements are passed.
            let slot = |index: usize| unsafe { Slot::at(at.get() + index * REFERENCE_SIZE) };
            // What the elements hold is unpredictable, so this has no branch.
            let (mut collected, mut earliest) = (0_u64, u8::MAX);
            for index in (0..(next - at).get() / REFERENCE_SIZE).rev() {
                let rank = self.space.rank_of_nullable(slot(index).load());
                collected = collected * 2 + u64::from(rank.is_being_collected());
                earliest = earliest.min(rank.0.wrapping_sub(1));
            }
            if earliest < Rank::LAST_BATCH.0 {
                cards::remember(at.get(), Rank(earliest + 1));
            }
            while collected != 0 {
                visit(slot(collected.trailing_zeros() as usize));
                collected &= collected - 1;
            }
            at = next;
        }
    }

    /// Visits the objects that overlap a range of an old region or a large object. The range begins at a card.
    #[inline(always)]
    pub(crate) fn for_each_object(&self, id: RegionId, range: Range<Addr>, mut visit: impl FnMut(ObjRef)) {
        let region = self.space.region(id);
        let (starts, first) = if region.role() == Role::Old {
            let starts = self.index_of(id);
            let reaches_in = |&object: &ObjRef| object.start() + self.size_of(object) > range.start;
            (Some(starts), starts.last_before(range.start).filter(reaches_in))
        } else {
            (None, Some(self.space.large_object(id)))
        };
        first.into_iter().for_each(&mut visit);
        if let Some(starts) = starts {
            starts.for_each(range, visit);
        }
    }

    /// Visits the objects that some cards cover, each with the run of cards that it was found by.
    #[inline(always)]
    pub(crate) fn for_each_carded_object(&self, set: &CardSet, mut visit: impl FnMut(ObjRef, &Range<Addr>)) {
        const RUNS_AHEAD: usize = 3;
        const BYTES_AHEAD: Bytes = Bytes::kib(2);
        // Scattered cards are each a few cache misses, which should overlap.
        let mut ahead = set.runs().map(|run| {
            prefetch_card(run.start);
            prefetch_line(self.space.starts.location(run.start));
        });
        ahead.by_ref().take(RUNS_AHEAD).count();
        for run in set.runs() {
            ahead.next();
            self.for_each_object(set.region, run.clone(), |object| {
                if object.start() + BYTES_AHEAD < run.end {
                    prefetch_line(object.start() + BYTES_AHEAD);
                }
                visit(object, &run);
            });
        }
    }

    /// The bitmap that lists the objects of an old region.
    #[inline(always)]
    pub(crate) fn index_of(&self, id: RegionId) -> &Bitmap {
        match self.space.region(id).index() {
            Index::Marks => return &self.space.marks,
            Index::Missing => self.build_index(id),
            Index::Starts => {}
        }
        &self.space.starts
    }

    /// Finds the objects of a region that was promoted as it stood.
    #[cold]
    fn build_index(&self, id: RegionId) {
        self.space.starts.clear(id);
        self.walk(id, |object| {
            // Each step waits for the header before it.
            prefetch_line(object.start() + Bytes::kib(2));
            self.space.starts.insert(object);
        });
        self.space.region(id).set_index(Index::Starts);
    }

    /// Visits every object of a region that has only ever been filled from its start.
    pub(crate) fn walk(&self, id: RegionId, mut visit: impl FnMut(ObjRef)) {
        let Range { start: mut at, end } = self.space.used_part(id);
        while at < end {
            // SAFETY: an object or a gap starts here, and both start with a header.
            let object = unsafe { ObjRef::at(at) };
            if object.class_word() == 0 {
                at += Bytes::new(object.header().bits() as usize);
            } else {
                visit(object);
                at += self.size_of(object);
            }
        }
    }
}
