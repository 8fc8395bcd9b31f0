//! The monitors that a thread has used lately. They save looking in the table, and generated code locks them itself:
//!
//! ```text
//! enter:  lock cmpxchg owner: 0 -> the thread's name;  held += 1
//! exit:   if owner != the thread's name or recursions != 0 { slow }
//!         held -= 1;  xchg owner, 0;  if needs_wake { slow, which only wakes }
//! ```
//!
//! Each entry has its own copy of the object, so that a search does not touch memory that other threads write.

use std::cell::Cell;
use std::mem::offset_of;
use std::ptr::NonNull;

use cortado_heap::Slot;

use super::Monitor;
use crate::thread::Root;
use crate::{Ref, Thread};

const CAPACITY: usize = 4;

#[derive(Default)]
struct Entry {
    object: Root,
    monitor: Cell<Option<NonNull<Monitor>>>,
}

/// It is emptied whenever monitors are freed.
#[derive(Default)]
pub struct RecentMonitors {
    entries: [Entry; CAPACITY],
    oldest: Cell<usize>,
}

impl RecentMonitors {
    /// Where, from the thread, the `u64` is that stands for it as an owner.
    pub const NAME_OFFSET: usize = offset_of!(Thread, locks.owner);
    /// Where, from the thread, the `u32` count of its monitors is.
    pub const HELD_OFFSET: usize = offset_of!(Thread, locks.inflated);
    /// Where in a monitor its `u64` owner, its `u32` count of nested entries and its flag are.
    pub const OWNER_OFFSET: usize = offset_of!(Monitor, owner);
    pub const RECURSIONS_OFFSET: usize = offset_of!(Monitor, recursions);
    pub const NEEDS_WAKE_OFFSET: usize = offset_of!(Monitor, needs_wake);

    /// Where, from the thread, each object and the address of its monitor are.
    pub fn entry_offsets() -> impl Iterator<Item = (usize, usize)> {
        let entries = (0..CAPACITY).map(|index| offset_of!(Thread, locks.recent.entries) + index * size_of::<Entry>());
        entries.map(|entry| (entry + offset_of!(Entry, object), entry + offset_of!(Entry, monitor)))
    }

    #[inline]
    pub(super) fn find(&self, object: Ref<'_>) -> Option<NonNull<Monitor>> {
        self.entries.iter().find(|entry| entry.object.slot().load() == Some(object.raw()))?.monitor.get()
    }

    pub(super) fn add(&self, object: Ref<'_>, monitor: NonNull<Monitor>) {
        let entry = &self.entries[self.oldest.replace((self.oldest.get() + 1) % CAPACITY)];
        entry.object.set(Some(object));
        entry.monitor.set(Some(monitor));
    }

    pub(super) fn clear(&self) {
        self.entries.iter().for_each(|entry| entry.object.set(None));
    }

    pub(super) fn for_each_root(&self, visit: impl FnMut(Slot)) {
        self.entries.iter().map(|entry| entry.object.slot()).for_each(visit);
    }
}
