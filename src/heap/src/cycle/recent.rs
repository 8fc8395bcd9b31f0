//! Marking only the regions that have become old recently, at a cost that does not grow with the rest.
//!
//! A region is *recent* for its first two snapshots, and *tenured* from then on. Nothing is young at a snapshot, so a
//! reference from a tenured region to a recent one was written after the last snapshot but one. Its card has then
//! been through a pause since, and pauses note here every card that they clean. Those cards are the further roots.

use std::mem;

use rustc_hash::FxHashMap;

use crate::space::cards::CardSet;
use crate::space::{RegionId, Space};

/// How much of the old generation a marking judges.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Extent {
    Recent,
    Whole,
}

type Cards = FxHashMap<RegionId, CardSet>;

/// The cards that pauses have cleaned.
#[derive(Default)]
pub struct Written {
    /// Between the last two snapshots.
    earlier: Cards,
    since_snapshot: Cards,
}

fn merge(into: &mut Cards, set: &CardSet) {
    into.entry(set.region).and_modify(|known| known.include(set)).or_insert_with(|| set.clone());
}

impl Written {
    pub fn note(&mut self, sets: &[CardSet]) {
        sets.iter().for_each(|set| merge(&mut self.since_snapshot, set));
    }

    /// At most how many cards a marking of the recent regions would start from.
    pub fn count(&self, space: &Space) -> usize {
        let sets = self.earlier.values().chain(self.since_snapshot.values());
        sets.filter(|set| !space.is_recent(set.region)).map(CardSet::count).sum()
    }

    pub fn covers(&self, address: usize) -> bool {
        let sets = [&self.earlier, &self.since_snapshot].map(|cards| cards.get(&RegionId::at(address)));
        sets.into_iter().flatten().any(|set| set.covers(address))
    }

    /// Begins a new interval, and returns the cards of the last two.
    pub fn snapshot(&mut self) -> impl Iterator<Item = CardSet> + use<> {
        let mut both = mem::replace(&mut self.earlier, mem::take(&mut self.since_snapshot));
        self.earlier.values().for_each(|set| merge(&mut both, set));
        both.into_values()
    }

    pub fn since_snapshot(&self) -> impl Iterator<Item = &CardSet> {
        self.since_snapshot.values()
    }
}
