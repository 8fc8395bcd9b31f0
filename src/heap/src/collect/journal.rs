//! Taking back a copying pause that has run out of time.
//!
//! Copying changes nothing in an object but its header, and no slot but those in copies, roots and old objects. So a
//! list of the copied objects and of those other slots is enough to put everything back as it was.

use crate::space::{RegionId, Role};
use crate::{Heap, ObjRef, Slot};

/// What one worker has changed.
#[derive(Default)]
pub struct Journal {
    /// The originals.
    pub copied: Vec<ObjRef>,
    /// The slots outside the copies, with what they held.
    pub updated: Vec<(Slot, Option<ObjRef>)>,
    /// The regions that were free before they were copied into.
    pub opened: Vec<RegionId>,
}

impl Heap {
    /// Undoes the work of all workers, which have finished.
    pub(super) fn roll_back(&self, journals: &[Journal], left_in_place: &[ObjRef]) {
        let space = &self.space;
        self.gang.for_each(journals.len(), journals, |journal| {
            journal.updated.iter().for_each(|&(slot, object)| slot.set(object));
            for &object in &journal.copied {
                let copy = object.header().destination(object).expect("a copied object forwards to its copy");
                object.set_header(copy.header());
                if space.region(RegionId::of(copy)).role() == Role::Old {
                    space.starts.remove(copy);
                }
            }
        });
        left_in_place.iter().for_each(|object| object.set_header(object.header().with_self_forwarding(false)));
        let mut allocator = self.allocator.lock();
        journals.iter().flat_map(|journal| &journal.opened).for_each(|&id| self.free_region(&mut allocator.pool, id));
        allocator.open_old.retain(|&id| space.region(id).role() == Role::Old);
    }
}
