//! The thin locks that a thread holds. Generated code uses them like this, and calls the runtime on any failure:
//!
//! ```text
//! enter:  if top == END { slow };  free = byte[object] & !LOCK_MASK
//!         lock cmpxchg byte [object]: free -> free | LOCK_THIN;  qword[thread + top] = object;  top += ENTRY_SIZE
//!
//! exit:   if dword[thread + top - ENTRY_SIZE] != object { slow };  free = byte[object] & !LOCK_MASK
//!         cmpxchg byte [object]: free | LOCK_THIN -> free;  top -= ENTRY_SIZE
//! ```
//!
//! The upper half of an entry counts the times that the lock was entered again. Code raises and lowers that count
//! itself for the top entry, and releases the lock only when it is zero.
//!
//! The `cmpxchg` in `exit` needs no `lock` prefix, which makes it several times cheaper. While a lock is thin, the only
//! other writer of that byte is a contender that inflates it, and that one makes sure afterwards that its write has
//! not been lost (see `table`).

use std::cell::Cell;
use std::mem::offset_of;

use cortado_heap::Slot;
use cortado_heap::layout::HASH_SHIFT;

use super::spinning::Backoff;
use super::{Owner, RecentMonitors};
use crate::thread::Root;
use crate::threads::Port;
use crate::{Ref, Thread};

const _: () = assert!(HASH_SHIFT >= u8::BITS, "an unlock would race with the first identityHashCode");

const CAPACITY: usize = 14;

#[derive(Default)]
#[repr(C, align(8))]
struct Entry {
    object: Root,
    recursions: Cell<u32>,
}

/// An object has at most one entry.
#[repr(C)]
pub struct LockStack {
    /// The offset of the first free entry from the thread.
    top: Cell<u32>,
    /// What `exit` finds below the first entry. It matches no object.
    sentinel: Entry,
    entries: [Entry; CAPACITY],
}

/// All that a thread knows about its locks.
#[repr(C)]
pub(crate) struct Locks {
    pub(super) stack: LockStack,
    /// Whom the thread's monitors belong to: the platform thread, or the virtual thread that it carries.
    pub(super) owner: Cell<Owner>,
    /// How many monitors that owner holds.
    pub(super) inflated: Cell<u32>,
    /// The object that the thread is blocked on or waits on.
    pub(super) blocker: Root,
    pub(super) recent: RecentMonitors,
    pub(super) backoff: Backoff,
}

impl Locks {
    pub fn new(port: &'static Port) -> Locks {
        let top = Cell::new(LockStack::START);
        Locks {
            stack: LockStack { top, sentinel: Entry::default(), entries: Default::default() },
            owner: Cell::new(Owner::platform(port)),
            inflated: Cell::new(0),
            blocker: Root::default(),
            recent: RecentMonitors::default(),
            backoff: Backoff::default(),
        }
    }

    pub fn holds_any(&self) -> bool {
        !self.stack.live().is_empty() || self.inflated.get() != 0
    }

    pub fn for_each_root(&self, mut visit: impl FnMut(Slot)) {
        visit(self.blocker.slot());
        self.recent.for_each_root(&mut visit);
        self.stack.live().iter().for_each(|entry| visit(entry.object.slot()));
    }
}

impl LockStack {
    /// Where, from the thread, generated code finds the `u32` top.
    pub const TOP_OFFSET: usize = offset_of!(Thread, locks.stack.top);
    pub const ENTRY_SIZE: u32 = size_of::<Entry>() as u32;
    /// Where in an entry the `u32` count of nested entries is.
    pub const RECURSIONS_OFFSET: usize = offset_of!(Entry, recursions);
    /// The top of an empty stack.
    pub const START: u32 = offset_of!(Thread, locks.stack.entries) as u32;
    /// The top of a full stack.
    pub const END: u32 = LockStack::START + CAPACITY as u32 * LockStack::ENTRY_SIZE;

    #[inline]
    fn live(&self) -> &[Entry] {
        &self.entries[..((self.top.get() - LockStack::START) / LockStack::ENTRY_SIZE) as usize]
    }

    #[inline]
    fn position(&self, object: Ref<'_>) -> Option<usize> {
        self.live().iter().rposition(|entry| entry.object.slot().load() == Some(object.raw()))
    }

    #[inline]
    pub(super) fn is_full(&self) -> bool {
        self.top.get() == LockStack::END
    }

    #[inline]
    pub(super) fn push(&self, object: Ref<'_>) {
        let entry = &self.entries[self.live().len()];
        entry.object.set(Some(object));
        entry.recursions.set(0);
        self.top.set(self.top.get() + LockStack::ENTRY_SIZE);
    }

    /// How often the lock was entered beyond the first time, if it is on the stack.
    #[inline]
    pub(super) fn recursions(&self, object: Ref<'_>) -> Option<u32> {
        self.position(object).map(|index| self.entries[index].recursions.get())
    }

    /// Counts one more entry, if the lock is on the stack.
    pub(super) fn reenter(&self, object: Ref<'_>) -> bool {
        self.position(object).map(|index| self.entries[index].recursions.update(|count| count + 1)).is_some()
    }

    /// Counts one entry less, if the lock is on the stack.
    pub(super) fn leave_nested(&self, object: Ref<'_>) -> bool {
        self.position(object).map(|index| self.entries[index].recursions.update(|count| count - 1)).is_some()
    }

    /// Takes the lock off the stack, wherever it is, and returns its recursions.
    pub(super) fn remove(&self, object: Ref<'_>) -> Option<u32> {
        let index = self.position(object)?;
        let recursions = self.entries[index].recursions.get();
        for pair in self.live()[index..].windows(2) {
            pair[0].object.slot().set(pair[1].object.slot().load());
            pair[0].recursions.set(pair[1].recursions.get());
        }
        self.top.set(self.top.get() - LockStack::ENTRY_SIZE);
        Some(recursions)
    }

    pub(super) fn objects<'t>(&self, t: &'t Thread) -> impl Iterator<Item = Ref<'t>> {
        self.live().iter().filter_map(|entry| entry.object.get(t))
    }
}
