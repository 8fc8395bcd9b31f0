//! Soft, weak, final and phantom references.
//!
//! A trace *discovers* a reference instead of following its referent. When the trace is complete, the kinds are
//! settled strongest first. Those whose referents died join the pending list, linked through their `discovered`
//! fields, where the class library's Reference Handler thread finds them.

use std::mem;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::AcqRel;

use crate::{Heap, Kind, Mutator, ObjRef, ReferenceFields, Slot, Strength, scan};

/// The references that one worker settles at a time.
const SHARE: usize = 8192;
/// How many references are being fetched ahead of the one that is settled.
const LOOKAHEAD: usize = 16;

/// The references whose referents a trace has not followed.
#[derive(Default)]
pub struct Discovered([Vec<ObjRef>; 4]);

impl Discovered {
    pub fn append(&mut self, other: &mut Discovered) {
        for (ours, theirs) in self.0.iter_mut().zip(&mut other.0) {
            if ours.is_empty() { mem::swap(ours, theirs) } else { ours.append(theirs) }
        }
    }

    fn take(&mut self, strength: Strength) -> Vec<ObjRef> {
        mem::take(&mut self.0[strength as usize])
    }
}

/// Which references a trace may clear.
#[derive(Clone, Copy)]
pub struct Discovery {
    pub fields: ReferenceFields,
    /// Soft references that were last used before this time.
    pub soft_deadline: i64,
}

impl Discovery {
    #[inline(always)]
    pub fn referent(&self, reference: ObjRef) -> Slot {
        // SAFETY: every reference has this field.
        unsafe { reference.slot(self.fields.referent) }
    }

    fn last_use(&self, soft: ObjRef) -> i64 {
        // SAFETY: every soft reference has this field.
        unsafe { soft.field::<i64>(self.fields.timestamp).read_volatile() }
    }

    fn next(&self, reference: ObjRef) -> Slot {
        // SAFETY: every reference has this field.
        unsafe { reference.slot(self.fields.next) }
    }

    /// If this is a reference whose referent may die, lists it, and returns the slot that must not be followed.
    #[inline]
    pub fn discover(
        &self,
        reference: ObjRef,
        is_in_doubt: impl FnOnce(ObjRef) -> bool,
        discovered: &mut Discovered,
    ) -> Option<Slot> {
        let Kind::Reference(strength) = reference.shape().kind() else { return None };
        let referent = self.referent(reference);
        (referent.load().is_some_and(is_in_doubt) && self.holds_weakly(strength, reference)).then(|| {
            discovered.0[strength as usize].push(reference);
            referent
        })
    }

    #[inline]
    fn holds_weakly(&self, strength: Strength, reference: ObjRef) -> bool {
        match strength {
            Strength::Soft => self.last_use(reference) < self.soft_deadline,
            // Once it waits for its finalizer, it holds the object strongly.
            Strength::Final => self.next(reference).load().is_none(),
            Strength::Weak | Strength::Phantom => true,
        }
    }
}

/// A trace that is complete but for the references that it discovered.
pub trait Trace: Sync {
    /// Where an object is now, if it is alive.
    fn survivor(&self, object: ObjRef) -> Option<ObjRef>;

    /// Goes on from these referents, which are alive after all, and returns what that discovers.
    fn revive(&self, referents: Vec<Slot>) -> Discovered;
}

/// The head of the pending list. It is a root.
#[derive(Default)]
pub struct PendingList(AtomicU32);

impl PendingList {
    pub fn head(&self) -> Slot {
        // SAFETY: the cell lives as long as the heap, and every collection updates it.
        unsafe { Slot::at(self.0.as_ptr() as usize) }
    }

    fn replace(&self, head: Option<ObjRef>) -> Option<ObjRef> {
        // SAFETY: the cell held a current reference.
        unsafe { ObjRef::from_raw(self.0.swap(ObjRef::raw_or_null(head), AcqRel)) }
    }
}

impl Heap {
    /// Whether some reference waits to be enqueued. Any thread may ask, in any state.
    pub fn has_pending_references(&self) -> bool {
        self.pending.head().load().is_some()
    }

    /// Empties the pending list, and returns its head.
    pub fn take_pending_references(&self, mutator: &Mutator) -> Option<ObjRef> {
        mutator.keep_alive(self.pending.replace(None))
    }

    pub(crate) fn settle_references(&self, discovery: &Discovery, mut discovered: Discovered, trace: &impl Trace) {
        // Says whether the referent is dead, and otherwise follows it to its new place.
        let is_dead = |reference: ObjRef| {
            let slot = discovery.referent(reference);
            let Some(referent) = slot.load() else { return false };
            trace.survivor(referent).map(|survivor| self.space.store(slot, Some(survivor))).is_none()
        };
        let clear = |references: Vec<ObjRef>| {
            let shares: Vec<_> = references.chunks(SHARE).collect();
            self.gang.for_each(self.config.workers.min(references.len() / SHARE), &shares, |share| {
                let fetched = share.iter().enumerate().map(|(index, &reference)| {
                    share.get(index + LOOKAHEAD).inspect(|&&ahead| scan::prefetch(ahead));
                    reference
                });
                let cleared = fetched.filter(|&it| is_dead(it)).inspect(|&it| discovery.referent(it).set(None));
                self.make_pending(discovery, cleared);
            });
        };
        loop {
            clear(discovered.take(Strength::Soft));
            clear(discovered.take(Strength::Weak));
            let mut finalizable = discovered.take(Strength::Final);
            finalizable.retain(|&reference| is_dead(reference));
            if finalizable.is_empty() {
                break;
            }
            discovered.append(&mut trace.revive(finalizable.iter().map(|&it| discovery.referent(it)).collect()));
            for &reference in &finalizable {
                let referent = discovery.referent(reference);
                self.space.store(referent, referent.load());
                self.space.store(discovery.next(reference), Some(reference));
            }
            self.make_pending(discovery, finalizable.into_iter());
        }
        clear(discovered.take(Strength::Phantom));
    }

    /// Links the references, and puts them at the head of the pending list. Other workers may be doing the same.
    fn make_pending(&self, discovery: &Discovery, mut references: impl Iterator<Item = ObjRef>) {
        // SAFETY: every reference has this field.
        let link = |reference: ObjRef| unsafe { reference.slot(discovery.fields.discovered) };
        let Some(tail) = references.next() else { return };
        let head = references.fold(tail, |next, reference| {
            self.space.store(link(reference), Some(next));
            reference
        });
        self.space.store(link(tail), self.pending.replace(Some(head)));
    }
}
