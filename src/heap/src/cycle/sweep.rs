//! The work between a remark and the first mixed pause: indexing regions, and finding the references to batches.
//!
//! Promotion in place adds to it. The cards that such a pause cleans may cover references to batches, so they are
//! read here instead. A store that comes in between dirties its card again, which nothing here overwrites.

use std::collections::BTreeMap;

use parking_lot::Mutex;

use super::Batches;
use crate::Heap;
use crate::space::cards::{self, CardSet};
use crate::space::{RegionId, Role};

pub struct Sweep {
    backlog: Mutex<Backlog>,
    /// The cards that the last pause added.
    last_added: usize,
    pub(super) batches: Batches,
}

/// A region is listed once, so no two threads index it at a time.
struct Backlog {
    regions: BTreeMap<RegionId, CardSet>,
    cards: usize,
    /// The sweep goes round, so that a region which is dirtied again and again holds up no other.
    next: RegionId,
}

impl Sweep {
    pub fn new(work: impl Iterator<Item = CardSet>, batches: Batches) -> Sweep {
        let backlog = Mutex::new(Backlog { regions: BTreeMap::new(), cards: 0, next: RegionId::FIRST });
        let mut sweep = Sweep { backlog, last_added: 0, batches };
        sweep.add(work);
        Sweep { last_added: 0, ..sweep }
    }

    pub fn add(&mut self, work: impl Iterator<Item = CardSet>) {
        let backlog = self.backlog.get_mut();
        self.last_added = 0;
        for mut set in work {
            self.last_added += set.count();
            if let Some(earlier) = backlog.regions.get(&set.region) {
                backlog.cards -= earlier.count();
                set.include(earlier);
            }
            backlog.cards += set.count();
            backlog.regions.insert(set.region, set);
        }
    }

    /// Only a pause may ask, as a region that is being swept is no longer listed.
    pub fn is_done(&mut self) -> bool {
        self.backlog.get_mut().regions.is_empty()
    }

    /// Whether so little is left that adding more could keep it from ever ending.
    pub fn is_nearly_done(&self) -> bool {
        self.backlog.lock().cards <= 2 * self.last_added
    }

    fn take(&self) -> Option<CardSet> {
        let backlog = &mut *self.backlog.lock();
        let (&id, _) = backlog.regions.range(backlog.next..).next().or(backlog.regions.first_key_value())?;
        backlog.next = id;
        backlog.regions.remove(&id).inspect(|set| backlog.cards -= set.count())
    }
}

impl Heap {
    /// Sweeps one region, if there is one left.
    pub(super) fn sweep_one(&self, sweep: &Sweep) -> bool {
        let Some(set) = sweep.take() else { return false };
        let (space, id) = (&self.space, set.region);
        self.adopt_marks(id);
        if space.region(id).role() == Role::Old {
            self.index_of(id);
        }
        self.for_each_carded_object(&set, |object, run| {
            self.for_each_ranked_slot(object, run, |slot| {
                cards::remember(slot.address(), space.rank_of_nullable(slot.load()));
            });
        });
        true
    }
}
