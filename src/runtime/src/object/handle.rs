//! Roots for Rust code: a [`Handle`] follows its object through collections.

use std::cell::{Cell, RefCell};
use std::ptr::{self, NonNull};
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use cortado_heap::{ObjRef, Slot};

use super::{FieldOf, Object, Ref};
use crate::Thread;

const BLOCK_LENGTH: usize = 32;

/// A root for one object, never null, owned by the thread that made it and released on drop.
///
/// It is a pointer to a 32-bit slot, so any other root can be lent as a `&Handle`.
#[repr(transparent)]
pub struct Handle(NonNull<Entry>);

#[derive(Default)]
#[repr(C)]
struct Entry {
    /// Null while the entry is free.
    object: AtomicU32,
    /// The [`Pool`] while the entry is in use, otherwise the next free entry.
    link: Cell<*const ()>,
}

#[derive(Default)]
struct Pool {
    free: Cell<*const Entry>,
    #[expect(clippy::vec_box, reason = "entries must not move")]
    blocks: RefCell<Vec<Box<[Entry; BLOCK_LENGTH]>>>,
}

/// The handles of one thread.
pub struct Handles(NonNull<Pool>);

impl Handle {
    #[inline]
    pub fn get<'t>(&self, t: &'t Thread) -> Ref<'t> {
        // SAFETY: a handle is a root, and its object is never null.
        unsafe { Ref::load(t, Slot::at(self.0.as_ptr() as usize)).unwrap_unchecked() }
    }

    /// Sets a reference field of the object.
    #[inline]
    pub fn store(&self, t: &Thread, field: &impl FieldOf<Object>, value: Option<&Handle>) {
        self.get(t).write_ref(t, field, value.map(|value| value.get(t)));
    }

    /// A second root for the same object.
    #[inline]
    pub fn duplicate(&self, t: &Thread) -> Handle {
        self.get(t).root(t)
    }
}

impl Drop for Handle {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: an owned handle points to an entry in use, whose pool is not freed before it is.
        let (entry, pool) = unsafe { (self.0.as_ref(), &*self.0.as_ref().link.get().cast::<Pool>()) };
        entry.object.store(0, Relaxed);
        entry.link.set(pool.free.replace(entry).cast());
    }
}

impl Handles {
    fn pool(&self) -> &Pool {
        // SAFETY: the pool is freed only by our `drop`.
        unsafe { self.0.as_ref() }
    }

    #[inline]
    pub(super) fn root(&self, object: ObjRef) -> Handle {
        let pool = self.pool();
        if pool.free.get().is_null() {
            pool.grow();
        }
        // SAFETY: the free list is not empty, and holds entries of the pool's blocks.
        let entry = unsafe { &*pool.free.get() };
        pool.free.set(entry.link.replace(ptr::from_ref(pool).cast()).cast());
        entry.object.store(object.raw(), Relaxed);
        Handle(NonNull::from(entry))
    }

    /// Visits the slot of each live handle.
    pub fn for_each_slot(&self, mut visit: impl FnMut(Slot)) {
        for entry in self.pool().blocks.borrow().iter().flat_map(|block| block.iter()) {
            if entry.object.load(Relaxed) != 0 {
                // SAFETY: an entry in use holds a current reference.
                visit(unsafe { Slot::at(entry.object.as_ptr() as usize) });
            }
        }
    }
}

impl Pool {
    #[cold]
    fn grow(&self) {
        let mut blocks = self.blocks.borrow_mut();
        blocks.push(Box::default());
        for entry in blocks[blocks.len() - 1].iter() {
            entry.link.set(self.free.replace(entry).cast());
        }
    }
}

impl Default for Handles {
    fn default() -> Handles {
        Handles(NonNull::from(Box::leak(Box::default())))
    }
}

impl Drop for Handles {
    fn drop(&mut self) {
        let mut in_use = false;
        self.for_each_slot(|_| in_use = true);
        // A handle that outlives its thread still needs the pool when it is dropped.
        if !in_use {
            // SAFETY: the pool came from a box, and no handle refers to it.
            drop(unsafe { Box::from_raw(self.0.as_ptr()) });
        }
    }
}
