//! One bit for each place where an object can start. A word of bits covers the same bytes as a card.

use std::io;
use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use cortado_platform::{Addr, Owner};

use super::region::{REGION_SIZE, RegionId};
use super::table::Table;
use crate::ObjRef;
use crate::layout::OBJECT_ALIGNMENT;

const WORD_BITS: usize = u64::BITS as usize;
pub const WORDS_PER_REGION: usize = REGION_SIZE.get() / OBJECT_ALIGNMENT / WORD_BITS;

/// The word that holds an object's bit, and the bit.
#[inline(always)]
pub fn position(object: ObjRef) -> (usize, u64) {
    (object.raw() as usize / WORD_BITS, 1 << (object.raw() as usize % WORD_BITS))
}

pub struct Bitmap(Table<AtomicU64>);

impl Bitmap {
    /// A bitmap for a heap that ends before the region `end`.
    pub fn reserve(owner: Owner, end: RegionId) -> io::Result<Bitmap> {
        // SAFETY: the entries are atomics, and every index comes from an address in the heap.
        unsafe { Table::reserve(owner, end.index() * WORDS_PER_REGION) }.map(Bitmap)
    }

    pub fn commit(&self, end: RegionId) -> io::Result<()> {
        self.0.commit(end.index() * WORDS_PER_REGION)
    }

    pub fn discard(&self, regions: Range<RegionId>) -> io::Result<()> {
        self.0.discard(regions.start.index() * WORDS_PER_REGION..regions.end.index() * WORDS_PER_REGION)
    }

    pub fn prefer_huge_pages(&self) {
        self.0.prefer_huge_pages();
    }

    /// Where the bits of the card at a heap address lie.
    #[inline(always)]
    pub fn location(&self, address: Addr) -> Addr {
        Addr::of(self.0[super::word_of(address) / WORD_BITS].as_ptr())
    }

    #[inline(always)]
    pub fn contains(&self, object: ObjRef) -> bool {
        let (word, bit) = position(object);
        self.0[word].load(Relaxed) & bit != 0
    }

    /// Sets a bit in a region whose bits no other thread is setting.
    #[inline(always)]
    pub fn insert(&self, object: ObjRef) {
        let (word, bit) = position(object);
        self.0[word].store(self.0[word].load(Relaxed) | bit, Relaxed);
    }

    /// Sets a bit, and says whether this call was the one that did. `is_alone` says that no other thread is setting any.
    #[inline(always)]
    pub fn claim(&self, object: ObjRef, is_alone: bool) -> bool {
        let (word, bit) = position(object);
        let (word, seen) = (&self.0[word], self.0[word].load(Relaxed));
        if seen & bit != 0 {
            return false;
        }
        if is_alone {
            word.store(seen | bit, Relaxed);
        }
        is_alone || word.fetch_or(bit, Relaxed) & bit == 0
    }

    pub fn remove(&self, object: ObjRef) {
        let (word, bit) = position(object);
        self.0[word].fetch_and(!bit, Relaxed);
    }

    fn words(&self, region: RegionId) -> &[AtomicU64] {
        self.0.slice(region.index() * WORDS_PER_REGION..(region.index() + 1) * WORDS_PER_REGION)
    }

    pub fn clear(&self, region: RegionId) {
        self.words(region).iter().for_each(|word| word.store(0, Relaxed));
    }

    /// Replaces the bits of a region in `other` by these, and clears these.
    pub fn move_to(&self, other: &Bitmap, region: RegionId) {
        for (from, to) in self.words(region).iter().zip(other.words(region)) {
            to.store(from.load(Relaxed), Relaxed);
            from.store(0, Relaxed);
        }
    }

    /// Visits, in order, the objects that start in a range which begins at a card.
    #[inline(always)]
    pub fn for_each(&self, range: Range<Addr>, mut visit: impl FnMut(ObjRef)) {
        let (start, end) = (super::word_of(range.start), super::word_of(range.end));
        for word in start / WORD_BITS..end.div_ceil(WORD_BITS) {
            let mut bits = self.0[word].load(Relaxed);
            if end < (word + 1) * WORD_BITS {
                bits &= (1 << (end % WORD_BITS)) - 1;
            }
            while bits != 0 {
                visit(object_at(word, bits.trailing_zeros()));
                bits &= bits - 1;
            }
        }
    }

    /// The last object that starts before the card at `address`, in the same region.
    #[inline]
    pub fn last_before(&self, address: Addr) -> Option<ObjRef> {
        let end = super::word_of(address) / WORD_BITS;
        (end - end % WORDS_PER_REGION..end)
            .rev()
            .find_map(|word| self.0[word].load(Relaxed).checked_ilog2().map(|bit| object_at(word, bit)))
    }
}

#[inline(always)]
fn object_at(word: usize, bit: u32) -> ObjRef {
    // SAFETY: a bit is set only where an object starts, and that is never at null.
    unsafe { ObjRef::from_raw((word * WORD_BITS) as u32 + bit).unwrap_unchecked() }
}
