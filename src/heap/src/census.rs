//! Visiting every part of the heap and every reachable object, for diagnosis. It leaves no mark in the heap.

use std::ops::Range;

use cortado_platform::{Addr, Owner};

use crate::layout::SUMMARY_OFFSET;
use crate::scan::ALL_ELEMENTS;
use crate::space::{Role, bitmap};
use crate::{Heap, ObjRef, Scope, Slot, base};

impl Heap {
    /// Visits the card table and each committed region, with what it is used for. No pause is going on.
    pub fn for_each_part(&self, mut visit: impl FnMut(Range<Addr>, Owner)) {
        let base = Addr::new(base());
        visit(base.offset(SUMMARY_OFFSET as isize)..base, Owner("card table"));
        for id in self.space.ids() {
            let owner = match self.space.region(id).role() {
                Role::Free => "free heap",
                Role::Eden => "eden",
                Role::Survivor => "survivors",
                _ => "old",
            };
            visit(id.bounds(), Owner(owner));
        }
    }

    /// Visits each reachable object once. The world is stopped.
    pub fn for_each_reachable(&self, mut visit: impl FnMut(ObjRef)) {
        let mut seen = vec![0_u64; self.space.frontier().index() * bitmap::WORDS_PER_REGION];
        let mut reach = |slot: Slot, unscanned: &mut Vec<ObjRef>| {
            let Some(object) = slot.load() else { return };
            let (word, bit) = bitmap::position(object);
            if seen[word] & bit == 0 {
                seen[word] |= bit;
                unscanned.push(object);
            }
        };
        let mut unscanned = Vec::new();
        self.roots(Scope::All, &mut |slot| reach(slot, &mut unscanned));
        while let Some(object) = unscanned.pop() {
            visit(object);
            self.for_each_slot(object, ALL_ELEMENTS, |slot| reach(slot, &mut unscanned));
        }
    }
}
