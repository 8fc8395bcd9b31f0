//! The heap is divided into regions of one size. Each generation is a set of them.

use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU8, AtomicU32};

use cortado_platform::{Addr, Bytes};

use crate::layout::{NULL_GUARD, REFERENCE_SHIFT, REGION_SHIFT};
use crate::{ObjRef, base};

pub const REGION_SIZE: Bytes = Bytes::new(1 << REGION_SHIFT);
/// An object of this size or more has regions to itself, and never moves.
pub const LARGE_OBJECT: Bytes = Bytes::new(REGION_SIZE.get() / 2);

/// The number of regions that hold `size`.
pub fn regions_for(size: Bytes) -> usize {
    size.get().div_ceil(REGION_SIZE.get())
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
pub struct RegionId(pub u32);

impl RegionId {
    /// Those before it are the guard that null points into.
    pub const FIRST: RegionId = RegionId((NULL_GUARD >> REGION_SHIFT) as u32);

    #[inline(always)]
    pub fn of(object: ObjRef) -> RegionId {
        RegionId(object.raw() >> (REGION_SHIFT - REFERENCE_SHIFT))
    }

    pub fn at(address: usize) -> RegionId {
        RegionId(((address - base()) >> REGION_SHIFT) as u32)
    }

    #[inline(always)]
    pub fn index(self) -> usize {
        self.0 as usize
    }

    pub fn plus(self, count: usize) -> RegionId {
        RegionId(self.0 + count as u32)
    }

    /// This region and the ones after it, `count` in all.
    pub fn span(self, count: usize) -> impl DoubleEndedIterator<Item = RegionId> + Clone + use<> {
        (self.0..self.0 + count as u32).map(RegionId)
    }

    pub fn start(self) -> Addr {
        Addr::new(base()) + REGION_SIZE * self.index()
    }

    pub fn bounds(self) -> Range<Addr> {
        self.start()..self.start() + REGION_SIZE
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[repr(u8)]
pub enum Role {
    Free,
    Eden,
    Survivor,
    Old,
    /// The first region of a large object.
    Large,
    /// Any further one.
    LargeRest,
}

/// Where the objects of an old region start. Those not listed are dead, and are never looked at again.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[repr(u8)]
pub enum Index {
    /// Not known yet, but the region can be walked from its first object.
    Missing,
    /// In the bitmap of starts.
    Starts,
    /// In the bitmap of marks, until the sweep copies them over.
    Marks,
}

/// How soon a region will be collected. A card holds the lowest rank that its slots point to.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub struct Rank(pub u8);

impl Rank {
    /// Not in the foreseeable future, so nothing remembers the references to it. As a card: clean.
    pub const NONE: Rank = Rank(0);
    /// In the next pause. As a card: dirty.
    pub const YOUNG: Rank = Rank(crate::layout::CARD_DIRTY);
    /// The batches of sparse old regions, in the order in which they will be emptied.
    pub const FIRST_BATCH: Rank = Rank(2);
    pub const LAST_BATCH: Rank = Rank(252);
    // The rest exist only during a pause, and mean that the region is being collected.
    /// Its objects stay where they are.
    pub const PINNED: Rank = Rank(253);
    /// Its one object is freed unless something reaches it.
    pub const LARGE: Rank = Rank(254);
    pub const MOVING: Rank = Rank(255);

    #[inline(always)]
    pub fn is_being_collected(self) -> bool {
        self >= Rank::PINNED
    }

    /// Whether a pause that collects all ranks up to `last` includes this one.
    #[inline(always)]
    pub fn is_due(self, last: Rank) -> bool {
        self.0.wrapping_sub(1) < last.0
    }
}

/// What is known of one region. All zeros is a free one.
#[repr(C, align(32))]
pub struct Region {
    role: AtomicU8,
    index: AtomicU8,
    /// The young collections that a large object has survived.
    pub age: AtomicU8,
    /// The snapshots that have been taken since it became old.
    pub(super) snapshots: AtomicU8,
    /// The open JNI critical sections on its objects.
    pub pins: AtomicU32,
    used: AtomicU32,
    live: AtomicU32,
    /// The references to a young large object that this pause has met.
    pub reached: AtomicU32,
    /// For a part of a large object: the first region, and how many there are.
    head: AtomicU32,
    span: AtomicU32,
}

impl Region {
    pub fn role(&self) -> Role {
        [Role::Free, Role::Eden, Role::Survivor, Role::Old, Role::Large, Role::LargeRest]
            [self.role.load(Relaxed) as usize]
    }

    pub fn set_role(&self, role: Role) {
        self.role.store(role as u8, Relaxed);
    }

    pub fn index(&self) -> Index {
        [Index::Missing, Index::Starts, Index::Marks][self.index.load(Acquire) as usize]
    }

    pub fn set_index(&self, index: Index) {
        self.index.store(index as u8, Release);
    }

    /// How far from its start the region has been filled.
    pub fn used(&self) -> Bytes {
        Bytes::new(self.used.load(Relaxed) as usize)
    }

    pub(super) fn replace_used(&self, used: Bytes) -> Bytes {
        Bytes::new(self.used.swap(used.get() as u32, Relaxed) as usize)
    }

    /// The size of the objects that the last marking found; for a large one, of its first region.
    pub fn live(&self) -> Bytes {
        Bytes::new(self.live.load(Relaxed) as usize)
    }

    pub fn add_live(&self, size: Bytes) {
        self.live.fetch_add(size.min(REGION_SIZE).get() as u32, Relaxed);
    }

    pub fn forget_live(&self) {
        self.live.store(0, Relaxed);
    }

    pub fn make_recent(&self) {
        self.snapshots.store(0, Relaxed);
    }

    pub fn count_snapshot(&self) {
        self.snapshots.store(self.snapshots.load(Relaxed).saturating_add(1), Relaxed);
    }

    pub fn is_pinned(&self) -> bool {
        self.pins.load(Relaxed) != 0
    }

    pub fn head(&self) -> RegionId {
        RegionId(self.head.load(Relaxed))
    }

    pub fn span(&self) -> usize {
        self.span.load(Relaxed) as usize
    }

    /// Gives a free region a role, as one of the `span` regions from `head`.
    pub fn open(&self, role: Role, head: RegionId, span: usize) {
        self.set_role(role);
        self.set_index(Index::Missing);
        self.forget_live();
        self.age.store(0, Relaxed);
        self.make_recent();
        self.head.store(head.0, Relaxed);
        self.span.store(span as u32, Relaxed);
    }
}
