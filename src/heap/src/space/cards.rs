//! The card table, which is the only remembered set.
//!
//! A card holds a [`Rank`]: none of its slots points to a region that is collected earlier than that. A store
//! writes the lowest rank, whatever it stores. The pause that scans a card writes the true one. So one byte serves
//! young collections and each batch of old regions alike, and as only pauses clean cards, the barrier needs no fence.
//!
//! A summary byte for each region is set whenever one of its cards is, so a pause skips untouched regions whole.

use std::ops::Range;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

use cortado_platform::{Addr, Bytes};

use super::region::{Rank, RegionId};
use crate::base;
use crate::layout::{CARD_DIRTY, CARD_SHIFT, CARD_TABLE_OFFSET, REGION_SHIFT, SUMMARY_OFFSET};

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
fn summary<'a>(address: usize) -> &'a AtomicU8 {
    let summaries = Addr::new(base()).offset(SUMMARY_OFFSET as isize);
    // SAFETY: the summaries of all regions are committed from the start.
    unsafe { AtomicU8::from_ptr(summaries.as_ptr::<u8>().add((address - base()) >> REGION_SHIFT)) }
}

#[inline(always)]
fn summarize(address: usize) {
    if summary(address).load(Relaxed) != CARD_DIRTY {
        summary(address).store(CARD_DIRTY, Relaxed);
    }
}

/// Whether some card of a region may not be clean.
pub fn any_in(id: RegionId) -> bool {
    summary(id.start().get()).load(Relaxed) != 0
}

/// Says that a region's cards are clean, as they will be when [`take_due`] has been through them.
pub fn reset_summary(id: RegionId) {
    summary(id.start().get()).store(0, Relaxed);
}

#[inline(always)]
pub fn rank_at(address: usize) -> Rank {
    Rank(card(address).load(Relaxed))
}

#[inline(always)]
pub fn dirty(address: usize) {
    if rank_at(address) != Rank::YOUNG {
        card(address).store(Rank::YOUNG.0, Relaxed);
        summarize(address);
    }
}

/// Notes that the slot at `address` points to a region of this rank.
#[inline(always)]
pub fn remember(address: usize, rank: Rank) {
    if rank == Rank::YOUNG {
        dirty(address);
    } else if rank != Rank::NONE {
        _ = card(address).fetch_update(Relaxed, Relaxed, |now| (!Rank(now).is_due(rank)).then_some(rank.0));
        summarize(address);
    }
}

/// Dirties every card that a non-empty range touches.
#[inline]
pub fn dirty_all(range: Range<Addr>) {
    let (first, last) = (range.start.get(), range.end.get() - 1);
    if location(first) == location(last) {
        return dirty(first);
    }
    fill(range, Rank::YOUNG);
    (first..last).step_by(1 << REGION_SHIFT).chain([last]).for_each(summarize);
}

pub fn clean(id: RegionId) {
    if any_in(id) {
        fill(id.bounds(), Rank::NONE);
        reset_summary(id);
    }
}

fn fill(range: Range<Addr>, rank: Rank) {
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
            if rank_at(address(index).get()) != Rank::NONE {
                summarize(range.start.get());
            }
            index += 1;
        } else {
            visit(address(first)..address(index).min(range.end));
        }
    }
}
