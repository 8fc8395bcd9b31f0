//! Checks every reachable object against what the collector relies on. A failure is a fault in the VM.

use std::fmt;

use crate::cycle::Phase;
use crate::scan::ALL_ELEMENTS;
use crate::space::{Index, Rank, RegionId, Role, bitmap, cards};
use crate::{Heap, Mode, ObjRef, Scope, Slot};

/// Fills freed regions, so that a stale reference fails soon and recognizably.
pub const POISON: u8 = 0xDB;

struct Verifier<'a> {
    heap: &'a Heap,
    /// The cards know of references to regions up to this rank.
    remembered: Rank,
    seen: Vec<u64>,
    unscanned: Vec<ObjRef>,
}

/// Where a reference was found.
#[derive(Clone, Copy)]
struct Source(Slot, Option<ObjRef>);

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.1 {
            None => write!(f, "the root at {:#x}", self.0.address()),
            Some(holder) => {
                let offset = self.0.address().wrapping_sub(holder.address());
                write!(f, "offset {offset} of {holder:?}, whose class is at {:#x}", holder.class_word())
            }
        }
    }
}

impl Heap {
    pub(crate) fn verify(&self, phase: &Phase) {
        let mut verifier = Verifier {
            heap: self,
            remembered: if matches!(phase, Phase::Compacting(_)) { Rank::LAST_BATCH } else { Rank::YOUNG },
            seen: vec![0; self.space.frontier().index() * bitmap::WORDS_PER_REGION],
            unscanned: Vec::new(),
        };
        self.roots(Scope::All, &mut |slot| verifier.reach(Source(slot, None)));
        self.host.weak_roots(Scope::All, &mut |slot| verifier.reach(Source(slot, None)));
        while let Some(object) = verifier.unscanned.pop() {
            self.for_each_slot(object, ALL_ELEMENTS, |slot| {
                verifier.reach(Source(slot, Some(object)));
                verifier.check_card(object, slot);
            });
        }
    }
}

impl Verifier<'_> {
    fn reach(&mut self, source: Source) {
        let Some(object) = source.0.load() else { return };
        let (word, bit) = bitmap::position(object);
        if self.seen.get(word).is_none_or(|seen| seen & bit == 0) {
            if let Err(fault) = self.check_object(object) {
                panic!("heap verification failed: {object:?} {fault}; it is held by {source}");
            }
            self.seen[word] |= bit;
            self.unscanned.push(object);
        }
    }

    fn check_object(&self, object: ObjRef) -> Result<(), &'static str> {
        let (space, id) = (&self.heap.space, RegionId::of(object));
        let require = |holds: bool, fault| if holds { Ok(()) } else { Err(fault) };
        require((RegionId::FIRST..space.frontier()).contains(&id), "is outside the heap")?;
        let region = space.region(id);
        require(region.role() != Role::Free, "is in a free region")?;
        require(space.used_part(id).contains(&object.start()), "is past the last object of its region")?;
        let is_listed = match (region.role(), region.index()) {
            (Role::Large | Role::LargeRest, _) => object == space.large_object(id),
            (Role::Old, Index::Starts) => space.starts.contains(object),
            (Role::Old, Index::Marks) => space.marks.contains(object),
            _ => true,
        };
        require(is_listed, "is not among the objects of its region")?;
        require(object.header().destination(object).is_none(), "is forwarded")?;
        let class = object.class_word();
        require((1 << 16..1 << 31).contains(&class) && class.is_multiple_of(8), "has no class")?;
        let end = space.used_part(region.head().plus(region.span() - 1)).end;
        require(object.start() + self.heap.size_of(object) <= end, "ends past its region")
    }

    fn check_card(&self, holder: ObjRef, slot: Slot) {
        let space = &self.heap.space;
        let Some(target) = slot.load() else { return };
        let (own, needed) = (space.rank_of(holder), space.rank_of(target));
        let is_remembered =
            cards::rank_at(slot.address()).is_due(needed) && cards::any_due_in(RegionId::at(slot.address()), needed);
        // A holder that is collected no later than its target is traced, not found through its card.
        if needed.is_due(self.remembered) && !own.is_due(needed) && !is_remembered {
            let source = Source(slot, Some(holder));
            panic!("heap verification failed: no card remembers {target:?}, of {needed:?}; it is held by {source}");
        }
        let is_further_root = !space.is_recent(RegionId::of(holder)) && space.is_recent(RegionId::of(target));
        let is_known =
            || cards::rank_at(slot.address()) == Rank::YOUNG || self.heap.written.lock().covers(slot.address());
        if is_further_root && self.heap.config.mode == Mode::Concurrent && !is_known() {
            let source = Source(slot, Some(holder));
            panic!("heap verification failed: no card leads to the recent {target:?}; it is held by {source}");
        }
    }
}
