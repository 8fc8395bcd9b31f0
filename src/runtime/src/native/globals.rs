//! Global and weak global references.
//!
//! Each kind has one pool of slots. A thread takes free slots from it, and gives them back, in batches, so most
//! operations take no lock. A free slot is null.

use std::cell::RefCell;

use cortado_heap::{ObjRef, Scope, Slot};
use parking_lot::Mutex;

use super::block::Blocks;
use super::{JObject, ReferenceKind};

const BATCH: usize = 32;

pub static GLOBALS: GlobalPool = GlobalPool::new(ReferenceKind::Global);
/// The collector sets a slot to null when its object dies.
pub static WEAK_GLOBALS: GlobalPool = GlobalPool::new(ReferenceKind::Weak);

pub struct GlobalPool {
    kind: ReferenceKind,
    /// Never held across a safepoint.
    slots: Mutex<(Blocks, Vec<Slot>)>,
}

impl GlobalPool {
    const fn new(kind: ReferenceKind) -> GlobalPool {
        GlobalPool { kind, slots: Mutex::new((Blocks::new(), Vec::new())) }
    }

    /// Gives memory back if most slots have been deleted. The world is stopped.
    pub fn shrink(&self) {
        let (blocks, free) = &mut *self.slots.lock();
        if free.len() > blocks.capacity() / 2 {
            blocks.release(free);
        }
    }

    /// Visits the slots that are not null. The world is stopped.
    pub fn for_each_slot(&self, visit: impl FnMut(Slot)) {
        let (blocks, _) = &*self.slots.lock();
        blocks.slots(0..blocks.capacity()).filter(|slot| slot.load().is_some()).for_each(visit);
    }

    /// The same, but a young collection is spared most of those that hold old objects.
    pub fn visit_roots(&self, scope: Scope, visit: &mut dyn FnMut(Slot)) {
        if scope != Scope::Young {
            return self.for_each_slot(visit);
        }
        self.slots.lock().0.retain_recent(|slot| {
            slot.load().inspect(|_| visit(slot));
            slot.load().is_some_and(|object| crate::gc::heap().is_young(object))
        });
    }
}

/// One thread's stock of free slots from a pool.
pub struct GlobalStock {
    pool: &'static GlobalPool,
    free: RefCell<Vec<Slot>>,
}

impl GlobalStock {
    pub(super) fn new(pool: &'static GlobalPool) -> GlobalStock {
        GlobalStock { pool, free: RefCell::default() }
    }

    #[inline]
    pub fn add(&self, object: Option<ObjRef>) -> JObject {
        if object.is_none() {
            return JObject::NULL;
        }
        let free = &mut *self.free.borrow_mut();
        let slot = free.pop().unwrap_or_else(|| self.refill(free));
        slot.set(object);
        // SAFETY: a block is released only when the pool has all its slots.
        unsafe { Blocks::note_recent(slot) };
        JObject::new(slot, self.pool.kind)
    }

    #[cold]
    fn refill(&self, free: &mut Vec<Slot>) -> Slot {
        let (blocks, shared) = &mut *self.pool.slots.lock();
        if shared.len() < BATCH {
            let added = blocks.grow();
            shared.extend(blocks.slots(added));
        }
        free.extend(shared.drain(shared.len() - BATCH..));
        free.pop().expect("a batch is not empty")
    }

    /// # Safety
    /// `reference` is null, or has not been deleted yet. One of another kind is ignored.
    #[inline]
    pub unsafe fn delete(&self, reference: JObject) {
        if reference.kind() != self.pool.kind {
            return;
        }
        // SAFETY: it has this pool's kind, so it is not null.
        let slot = unsafe { reference.slot() };
        // Libraries get away with deleting a global reference twice elsewhere; here it must not free a slot twice.
        if self.pool.kind == ReferenceKind::Global && slot.load().is_none() {
            return;
        }
        slot.set(None);
        let free = &mut *self.free.borrow_mut();
        free.push(slot);
        if free.len() > 2 * BATCH {
            self.pool.slots.lock().1.extend(free.drain(..BATCH));
        }
    }
}

impl Drop for GlobalStock {
    fn drop(&mut self) {
        self.pool.slots.lock().1.append(self.free.get_mut());
    }
}
