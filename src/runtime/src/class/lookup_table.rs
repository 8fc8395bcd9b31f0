//! A small hash table in each class, filled on demand, that answers what the vtable and the display cannot: which
//! method a [`Selector`](crate::linking::Selector) selects, and whether the class is a subtype of an interface.
//!
//! Keys are addresses of metadata, and so multiples of 8. Readers take no lock:
//!
//! ```text
//! mask = table.mask;  at = key & mask;  entries = table.entries
//! loop { if entries[at].key == key { return entries[at].value };  if entries[at].key == 0 { miss };  at = (at + 8) & mask }
//! ```
//!
//! A larger array is published before its mask, and the mask is read first, so the worst that a race does is miss.
//! Old arrays stay in the arena, which at most doubles the size.

use std::mem::offset_of;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use parking_lot::Mutex;

use crate::metadata::{Arena, Low};

/// Serializes all writers. Each key is added once, so they are rare.
static WRITER: Mutex<()> = Mutex::new(());
const FIRST_CAPACITY: usize = 4;
/// With this many entries for each key, and [`SMALL`] more, a table puts up with collisions.
const SPARSEST: usize = 4;
const SMALL: usize = 32;

#[repr(C)]
pub struct LookupTable {
    /// The byte offset of the last entry.
    mask: AtomicU32,
    entries: AtomicU32,
    length: AtomicU32,
}

#[derive(bytemuck::Zeroable)]
#[repr(C, align(8))]
pub struct Entry {
    key: AtomicU32,
    value: AtomicU32,
}

impl Entry {
    pub const KEY_OFFSET: usize = offset_of!(Entry, key);
    pub const VALUE_OFFSET: usize = offset_of!(Entry, value);
}

impl LookupTable {
    /// A `u32`.
    pub const MASK_OFFSET: usize = offset_of!(LookupTable, mask);
    /// A `u32` address.
    pub const ENTRIES_OFFSET: usize = offset_of!(LookupTable, entries);

    pub(super) fn new(arena: &Arena) -> LookupTable {
        let entries = Low::new(&arena.zeroed::<Entry>(1)[0]).address();
        LookupTable { mask: AtomicU32::new(0), entries: AtomicU32::new(entries), length: AtomicU32::new(0) }
    }

    #[inline]
    fn entries(&self) -> &[Entry] {
        let capacity = self.mask.load(Acquire) as usize / size_of::<Entry>() + 1;
        // SAFETY: the array is at least as large as any mask that was read before it, and lives with the class.
        unsafe { std::slice::from_raw_parts(self.entries.load(Acquire) as usize as *const Entry, capacity) }
    }

    /// The entries in the order in which `key` is searched.
    #[inline]
    fn probe(entries: &[Entry], key: u32) -> impl Iterator<Item = &Entry> {
        let start = key as usize / size_of::<Entry>();
        (start..start + entries.len()).map(move |index| &entries[index & (entries.len() - 1)])
    }

    #[inline]
    pub fn get(&self, key: u32) -> Option<u32> {
        let mut keyed = Self::probe(self.entries(), key).map(|entry| (entry.key.load(Acquire), entry));
        let (found, entry) = keyed.find(|&(found, _)| found == key || found == 0)?;
        (found == key).then(|| entry.value.load(Relaxed))
    }

    /// Adds the pair unless the key is there, and returns the key's value. `arena` is that of the class.
    pub(crate) fn insert(&self, arena: &Arena, key: u32, value: u32) -> u32 {
        let _writer = WRITER.lock();
        if let Some(earlier) = self.get(key) {
            return earlier;
        }
        let length = self.length.fetch_add(1, Relaxed) as usize + 1;
        let old = self.entries();
        // At most half full, so that even a reader with an old mask finds an empty entry or wraps around. Generated
        // code leaves what follows the first probe to a stub, so the table also grows to keep keys apart.
        let is_crowded = |capacity: usize| {
            let first_place = |key: u32| key as usize / size_of::<Entry>() % capacity;
            let collides = || Self::pairs(old).any(|(other, _)| first_place(other) == first_place(key));
            capacity < 2 * length || capacity < SPARSEST * length + SMALL && collides()
        };
        if is_crowded(old.len()) {
            let mut larger = std::iter::successors(Some((2 * old.len()).max(FIRST_CAPACITY)), |it| Some(2 * it));
            let new = arena.zeroed::<Entry>(larger.find(|&it| !is_crowded(it)).expect("the capacities have no end"));
            Self::pairs(old).for_each(|(key, value)| Self::place(new, key, value));
            self.entries.store(Low::new(&new[0]).address(), Release);
            self.mask.store((size_of_val(new) - size_of::<Entry>()) as u32, Release);
        }
        Self::place(self.entries(), key, value);
        value
    }

    /// Drops the pairs whose key `is_stale`. No other thread may use the table meanwhile.
    pub(crate) fn forget(&self, is_stale: impl Fn(u32) -> bool) {
        let entries = self.entries();
        if Self::pairs(entries).any(|(key, _)| is_stale(key)) {
            let kept: Vec<_> = Self::pairs(entries).filter(|&(key, _)| !is_stale(key)).collect();
            entries.iter().for_each(|entry| entry.key.store(0, Relaxed));
            kept.iter().for_each(|&(key, value)| Self::place(entries, key, value));
            self.length.store(kept.len() as u32, Relaxed);
        }
    }

    pub(crate) fn keys(&self) -> impl Iterator<Item = u32> {
        Self::pairs(self.entries()).map(|pair| pair.0)
    }

    fn pairs(entries: &[Entry]) -> impl Iterator<Item = (u32, u32)> {
        entries.iter().map(|entry| (entry.key.load(Relaxed), entry.value.load(Relaxed))).filter(|pair| pair.0 != 0)
    }

    fn place(entries: &[Entry], key: u32, value: u32) {
        let free = Self::probe(entries, key).find(|entry| entry.key.load(Relaxed) == 0).expect("the table has room");
        free.value.store(value, Relaxed);
        free.key.store(key, Release);
    }
}
