//! The memory of the heap, and the tables that describe it.

pub mod bitmap;
pub mod cards;
mod pool;
mod region;
mod table;

use std::io;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU32, AtomicUsize};

use cortado_platform::{Addr, Bytes, Owner, Reservation, machine};

use crate::layout::{ADDRESSABLE_BYTES, CARD_TABLE_OFFSET, REFERENCE_SHIFT, SUMMARY_OFFSET};
use crate::{Config, ObjRef, Slot, base};
use bitmap::Bitmap;
pub use pool::{Contents, Pool};
pub use region::{Index, LARGE_OBJECT, REGION_SIZE, Rank, Region, RegionId, Role, regions_for};
pub use table::Table;

/// The regions of a huge page. Memory is committed and given back in such groups.
pub const GROUP: usize = Bytes::HUGE_PAGE.get() / REGION_SIZE.get();
/// A region is recent for this many snapshots.
const RECENT_SNAPSHOTS: u8 = 2;
/// The heap grows only while the system would commit this much more.
const COMMIT_MARGIN: Bytes = Bytes::mib(16);
/// The last group is left out, so that the end of any object is a valid reference too.
const END_OF_ADDRESSABLE: RegionId = RegionId((ADDRESSABLE_BYTES / REGION_SIZE.get() - GROUP) as u32);
/// The largest heap that references can address.
pub const MAX_HEAP_SIZE: Bytes = Bytes::new((END_OF_ADDRESSABLE.0 - RegionId::FIRST.0) as usize * REGION_SIZE.get());

/// The distance of a heap address from the base, in the units of a reference.
#[inline(always)]
pub fn word_of(address: Addr) -> usize {
    (address.get() - base()) >> REFERENCE_SHIFT
}

pub struct Space {
    memory: Reservation,
    /// The first region that is not reserved.
    end: RegionId,
    /// The first region that is not committed.
    frontier: AtomicU32,
    /// The sum of the regions' used parts.
    used: AtomicUsize,
    pretouch: bool,
    regions: Table<Region>,
    // These two are read for every reference that is traced, so each is a dense table of its own.
    ranks: Table<AtomicU8>,
    in_snapshot: Table<AtomicBool>,
    /// The objects of old regions.
    pub starts: Bitmap,
    /// The objects that a marking has found. All clear between markings.
    pub marks: Bitmap,
}

impl Space {
    pub fn reserve(config: &Config) -> io::Result<Space> {
        let below_base = Bytes::new(SUMMARY_OFFSET.unsigned_abs() as usize).align_up(Bytes::HUGE_PAGE);
        let with_room_for = |size: Bytes| {
            let end = RegionId::FIRST.plus(regions_for(size).next_multiple_of(GROUP)).min(END_OF_ADDRESSABLE);
            let size = below_base + REGION_SIZE * end.index() + Bytes::PAGE;
            Reservation::new(Owner("Java heap"), size, Bytes::HUGE_PAGE).map(|memory| (memory, end))
        };
        // With address space to spare, a large object finds a run of regions however scattered the others are.
        let spare = if machine::address_space_limit().is_some() { 1 } else { 3 };
        let (memory, end) = with_room_for(config.max_size * spare).or_else(|_| with_room_for(config.max_size))?;
        let base = memory.base() + below_base;
        crate::object::set_base(base.get());
        let summaries = base.offset(SUMMARY_OFFSET as isize);
        memory.commit(summaries, base.offset(CARD_TABLE_OFFSET as isize) - summaries)?;

        let owner = Owner("collector tables");
        // SAFETY: the entries are made of atomics, and are indexed by regions of this heap.
        let (regions, ranks, in_snapshot) = unsafe {
            (
                Table::reserve(owner, end.index())?,
                Table::reserve(owner, end.index())?,
                Table::reserve(owner, end.index())?,
            )
        };
        let space = Space {
            memory,
            end,
            frontier: AtomicU32::new(RegionId::FIRST.0),
            used: AtomicUsize::new(0),
            pretouch: config.pretouch,
            regions,
            ranks,
            in_snapshot,
            starts: Bitmap::reserve(owner, end)?,
            marks: Bitmap::reserve(owner, end)?,
        };
        // A short program is over before it has filled one huge page.
        let first_huge = RegionId::FIRST.plus(match config.huge_pages {
            Some(true) => 0,
            None => GROUP,
            Some(false) => end.index() - RegionId::FIRST.index(),
        });
        space.memory.advise_small_pages(space.memory.base(), first_huge.start() - space.memory.base());
        if first_huge < end {
            space.memory.advise_huge_pages(first_huge.start(), end.start() - first_huge.start());
        }
        if config.huge_pages != Some(false) {
            space.marks.prefer_huge_pages();
        }
        Ok(space)
    }

    pub fn frontier(&self) -> RegionId {
        RegionId(self.frontier.load(Relaxed))
    }

    /// Commits the regions from the frontier up to `end`, with their parts of the tables.
    fn commit(&self, end: RegionId) -> io::Result<()> {
        let (start, size) = (self.frontier().start(), end.start() - self.frontier().start());
        // The heap can make do with less, so it is the first to be refused.
        let _margin = (self.frontier() != RegionId::FIRST).then(|| Reservation::hold(COMMIT_MARGIN)).transpose()?;
        self.regions.commit(end.index())?;
        self.ranks.commit(end.index())?;
        self.in_snapshot.commit(end.index())?;
        self.starts.commit(end)?;
        self.marks.commit(end)?;
        self.memory.commit(cards::location(start.get()), Bytes::new(size / cards::CARD_SIZE))?;
        // Copying reads a little past the end of an object.
        self.memory.commit(start, size + Bytes::PAGE)?;
        if self.pretouch {
            self.memory.populate(start, size);
        }
        self.frontier.store(end.0, Relaxed);
        Ok(())
    }

    /// Makes the used part of a region resident.
    pub fn populate(&self, id: RegionId) {
        self.memory.populate(id.start(), self.region(id).used().align_up(Bytes::PAGE));
    }

    /// Gives the memory of free regions back to the system.
    fn discard(&self, regions: Range<RegionId>) -> io::Result<()> {
        self.starts.discard(regions.clone())?;
        self.marks.discard(regions.clone())?;
        // SAFETY: nothing refers to a free region.
        unsafe { self.memory.discard(regions.start.start(), regions.end.start() - regions.start.start()) }
    }

    /// Makes commits fail beyond `limit`, as they do on a machine that is out of memory.
    pub fn limit_commit(&self, limit: Option<Bytes>) {
        self.memory.limit_commit(limit);
    }

    #[inline(always)]
    pub fn region(&self, id: RegionId) -> &Region {
        &self.regions[id.index()]
    }

    /// The committed regions, lowest first.
    pub fn ids(&self) -> impl Iterator<Item = RegionId> + use<> {
        RegionId::FIRST.span(self.frontier().index() - RegionId::FIRST.index())
    }

    pub fn used(&self) -> Bytes {
        Bytes::new(self.used.load(Relaxed))
    }

    pub fn set_used(&self, id: RegionId, used: Bytes) {
        self.used.fetch_add(used.get().wrapping_sub(self.region(id).replace_used(used).get()), Relaxed);
    }

    /// Those of them that are not free.
    pub fn regions(&self) -> impl Iterator<Item = (RegionId, &Region)> {
        self.ids().map(|id| (id, self.region(id))).filter(|(_, region)| region.role() != Role::Free)
    }

    /// The part of a region that has been filled.
    pub fn used_part(&self, id: RegionId) -> Range<Addr> {
        id.start()..id.start() + self.region(id).used()
    }

    /// The object that a region of a large object belongs to.
    pub fn large_object(&self, id: RegionId) -> ObjRef {
        // SAFETY: a large object starts its first region.
        unsafe { ObjRef::at(self.region(id).head().start()) }
    }

    #[inline(always)]
    pub fn rank(&self, id: RegionId) -> Rank {
        Rank(self.ranks[id.index()].load(Relaxed))
    }

    #[inline(always)]
    pub fn rank_of(&self, object: ObjRef) -> Rank {
        self.rank(RegionId::of(object))
    }

    /// Null lies in a region that has no rank.
    #[inline(always)]
    pub fn rank_of_nullable(&self, object: Option<ObjRef>) -> Rank {
        self.rank(object.map_or(RegionId(0), RegionId::of))
    }

    pub fn set_rank(&self, id: RegionId, rank: Rank) {
        self.ranks[id.index()].store(rank.0, Relaxed);
    }

    /// Whether the marking in progress decides the fate of this region's objects.
    #[inline(always)]
    pub fn is_in_snapshot(&self, id: RegionId) -> bool {
        self.in_snapshot[id.index()].load(Relaxed)
    }

    pub fn set_in_snapshot(&self, id: RegionId, included: bool) {
        self.in_snapshot[id.index()].store(included, Relaxed);
    }

    /// Whether the next marking will judge this region, whatever its extent.
    pub fn is_recent(&self, id: RegionId) -> bool {
        self.snapshots(id) < RECENT_SNAPSHOTS
    }

    /// Whether a region is recent, or was until the last snapshot.
    pub fn was_recent(&self, id: RegionId) -> bool {
        self.snapshots(id) <= RECENT_SNAPSHOTS
    }

    fn snapshots(&self, id: RegionId) -> u8 {
        self.region(self.region(id).head()).snapshots.load(Relaxed)
    }

    /// Whether an object has been marked, or is too new for the marking to judge.
    #[inline]
    pub fn is_marked_or_new(&self, object: ObjRef) -> bool {
        !self.is_in_snapshot(RegionId::of(object)) || self.marks.contains(object)
    }

    /// A store of the collector's own into a field.
    pub fn store(&self, slot: Slot, value: Option<ObjRef>) {
        slot.set(value);
        let stays_recent_longer =
            |id| self.is_recent(id) && self.snapshots(id) < self.snapshots(RegionId::at(slot.address()));
        if value.is_some_and(|value| self.rank_of(value) != Rank::NONE || stays_recent_longer(RegionId::of(value))) {
            cards::dirty(slot.address());
        }
    }
}
