//! The card table, which is the only remembered set.
//!
//! A card holds a [`Rank`]: none of its slots points to a region that is collected earlier than that. A store
//! writes the lowest rank, whatever it stores. The pause that scans a card writes the true one. So one byte serves young
//! collections and each batch of old regions alike, and as only pauses clean cards, the barrier needs no fence.

use std::ops::Range;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

use cortado_platform::{Addr, Bytes};

use super::region::Rank;
use crate::base;
use crate::layout::{CARD_SHIFT, CARD_TABLE_OFFSET};

pub const CARD_SIZE: Bytes = Bytes::new(1 << CARD_SHIFT);

/// Where the card of a heap address lies.
#[inline(always)]
pub fn location(address: usize) -> Addr {
    Addr::new(base()).offset(CARD_TABLE_OFFSET as isize) + Bytes::new((address - base()) >> CARD_SHIFT)
}

#[inline(always)]
fn card<'a>(address: usize) -> &'a AtomicU8 {
    // SAFETY: cards are committed with the part of the heap that they cover.
    unsafe { AtomicU8::from_ptr(location(address).as_ptr()) }
}

#[inline(always)]
pub fn rank_at(address: usize) -> Rank {
    Rank(card(address).load(Relaxed))
}

#[inline(always)]
pub fn dirty(address: usize) {
    if rank_at(address) != Rank::YOUNG {
        card(address).store(Rank::YOUNG.0, Relaxed);
    }
}

/// Notes that the slot at `address` points to a region of this rank.
#[inline(always)]
pub fn remember(address: usize, rank: Rank) {
    if rank == Rank::YOUNG {
        dirty(address);
    } else if rank != Rank::NONE {
        _ = card(address).fetch_update(Relaxed, Relaxed, |now| (!Rank(now).is_due(rank)).then_some(rank.0));
    }
}

/// Writes every card that a non-empty range touches.
#[inline]
pub fn fill(range: Range<Addr>, rank: Rank) {
    let (first, last) = (location(range.start.get()), location(range.end.get() - 1));
    // SAFETY: cards are committed with the part of the heap that they cover.
    unsafe { first.as_ptr::<u8>().write_bytes(rank.0, (last - first).get() + 1) };
}

/// Cleans each run of cards that is due in a pause which collects up to `last`, then visits what it covers.
/// The range begins at a region.
#[inline]
pub fn take_due(range: Range<Addr>, last: Rank, mut visit: impl FnMut(Range<Addr>)) {
    /// Clean cards are skipped this many at a time.
    const STRIDE: usize = 64;
    let count = (range.end - range.start).get().div_ceil(CARD_SIZE.get());
    let cards = location(range.start.get()).as_ptr::<u8>();
    let address = |index: usize| range.start + CARD_SIZE * index;
    let is_due = |index: usize| rank_at(address(index).get()).is_due(last);
    let mut index = 0;
    while index < count {
        if index % STRIDE == 0 {
            // SAFETY: a region has a whole number of strides. Cards that change meanwhile are not this scan's.
            let stride = unsafe { cards.add(index).cast::<[u64; STRIDE / 8]>().read() };
            if stride.into_iter().fold(0, |any, cards| any | cards) == 0 {
                index += STRIDE;
                continue;
            }
        }
        let first = index;
        while index < count && is_due(index) {
            card(address(index).get()).store(Rank::NONE.0, Relaxed);
            index += 1;
        }
        if index == first {
            index += 1;
        } else {
            visit(address(first)..address(index).min(range.end));
        }
    }
}
