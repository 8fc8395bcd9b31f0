//! The card table, which is the only remembered set.
//!
//! A card holds a [`Rank`]: none of its slots points to a region that is collected earlier than that. A store
//! writes the lowest rank, whatever it stores. The pause that scans a card writes the true one. So one byte serves
//! young collections and each batch of old regions alike, and as only pauses clean cards, the barrier needs no fence.
//!
//! A summary byte for each region says whether any of its cards is dirty, or else has a rank, so a pause skips
//! untouched regions whole.

use std::arch::x86_64::*;
use std::ops::Range;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

use cortado_platform::{Addr, Bytes};

use super::Space;
use super::region::{REGION_SIZE, Rank, RegionId};
use crate::base;
use crate::layout::{CARD_DIRTY, CARD_SHIFT, CARD_TABLE_OFFSET, REGION_SHIFT, SUMMARY_OFFSET};

pub const CARD_SIZE: Bytes = Bytes::new(1 << CARD_SHIFT);
const CARDS_PER_REGION: usize = REGION_SIZE.get() / CARD_SIZE.get();
/// The summary of a region whose cards have ranks, but none is dirty.
const RANKED: u8 = Rank::FIRST_BATCH.0;
const WORD_BITS: usize = u64::BITS as usize;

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

/// Whether a region may have a card that is due in a pause which collects up to `last`.
pub fn any_due_in(id: RegionId, last: Rank) -> bool {
    Rank(summary(id.start().get()).load(Relaxed)).is_due(last)
}

fn set_summary(id: RegionId, value: u8) {
    summary(id.start().get()).store(value, Relaxed);
}

/// The regions for which [`any_due_in`] holds. The world is stopped.
pub fn regions_with_due(space: &Space, last: Rank) -> impl Iterator<Item = RegionId> + use<> {
    const STRIDE: usize = 32;
    let strides = (0..space.frontier().0).step_by(STRIDE).map(RegionId);
    // SAFETY: the summaries are committed, and there is a whole number of strides of them.
    let has_any =
        |first: &RegionId| unsafe { summary(first.start().get()).as_ptr().cast::<[u128; 2]>().read() } != [0; 2];
    strides.filter(has_any).flat_map(|first| first.span(STRIDE)).filter(move |&id| any_due_in(id, last))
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
        _ = summary(address).fetch_update(Relaxed, Relaxed, |now| (now == 0).then_some(RANKED));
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
    if any_due_in(id, Rank::LAST_BATCH) {
        fill(id.bounds(), Rank::NONE);
        set_summary(id, 0);
    }
}

fn fill(range: Range<Addr>, rank: Rank) {
    let (first, last) = (location(range.start.get()), location(range.end.get() - 1));
    // SAFETY: cards are committed with the part of the heap that they cover.
    unsafe { first.as_ptr::<u8>().write_bytes(rank.0, (last - first).get() + 1) };
}

/// Some of the cards of one region.
#[derive(Clone)]
pub struct CardSet {
    pub region: RegionId,
    /// How far the region was filled when they were chosen.
    used: Bytes,
    bits: [u64; CARDS_PER_REGION / WORD_BITS],
}

impl CardSet {
    pub fn none(space: &Space, region: RegionId) -> CardSet {
        CardSet { region, used: space.region(region).used(), bits: [0; _] }
    }

    pub fn all(space: &Space, region: RegionId) -> CardSet {
        CardSet { bits: [u64::MAX; _], ..CardSet::none(space, region) }
    }

    /// Cleans the cards that are due in a pause which collects up to `last`, and returns them if there are any.
    /// No other thread may be running.
    pub fn take_due(space: &Space, region: RegionId, last: Rank) -> Option<CardSet> {
        const LANES: usize = size_of::<__m128i>();
        let mut set = CardSet::none(space, region);
        let cards = location(region.start().get()).as_ptr::<__m128i>();
        // SAFETY: every x86-64 processor has SSE2. The region's cards are committed, aligned, and ours.
        let are_all_clean = unsafe {
            let mut left = _mm_setzero_si128();
            for index in 0..CARDS_PER_REGION / LANES {
                let ranks = cards.add(index).read();
                // As in `Rank::is_due`, the subtraction makes a clean card the last of all.
                let order = _mm_sub_epi8(ranks, _mm_set1_epi8(1));
                let due = _mm_cmpeq_epi8(_mm_min_epu8(order, _mm_set1_epi8((last.0 - 1) as i8)), order);
                let rest = _mm_andnot_si128(due, ranks);
                cards.add(index).write(rest);
                left = _mm_or_si128(left, rest);
                set.bits[index * LANES / WORD_BITS] |= (_mm_movemask_epi8(due) as u64) << (index * LANES % WORD_BITS);
            }
            std::mem::transmute::<__m128i, u128>(left) == 0
        };
        set_summary(region, if are_all_clean { 0 } else { RANKED });
        set.bits.iter().any(|&bits| bits != 0).then_some(set)
    }

    pub fn count(&self) -> usize {
        self.bits.iter().map(|bits| bits.count_ones() as usize).sum()
    }

    /// Adds other cards of the same region.
    pub fn include(&mut self, other: &CardSet) {
        self.bits.iter_mut().zip(other.bits).for_each(|(ours, theirs)| *ours |= theirs);
        self.used = self.used.max(other.used);
    }

    /// Whether the card of an address in the region is among these.
    pub fn covers(&self, address: usize) -> bool {
        let card = (Addr::new(address) - self.region.start()) / CARD_SIZE;
        self.find(card, 0) == card
    }

    /// What each run of adjacent cards covers of the filled part of the region.
    pub fn runs(&self) -> impl Iterator<Item = Range<Addr>> + Clone {
        let address = |card: usize| self.region.start() + (CARD_SIZE * card).min(self.used);
        let mut end = 0;
        std::iter::from_fn(move || {
            let start = self.find(end, 0);
            end = self.find(start, u64::MAX);
            Some(address(start)..address(end)).filter(|run| !run.is_empty())
        })
    }

    /// The first card from `start` on whose bit differs from those of `skipped`, or else the end.
    #[inline]
    fn find(&self, mut start: usize, skipped: u64) -> usize {
        while let Some(bits) = self.bits.get(start / WORD_BITS) {
            match (bits ^ skipped) >> (start % WORD_BITS) {
                0 => start = (start + 1).next_multiple_of(WORD_BITS),
                ahead => return start + ahead.trailing_zeros() as usize,
            }
        }
        CARDS_PER_REGION
    }
}
