//! A table that all threads add to, and that each reads without a lock.

use parking_lot::Mutex;
use rustc_hash::{FxBuildHasher, FxHashMap};

/// Values by address. An entry never changes and is never removed, so a thread may keep its own copy.
pub struct SharedTable<V: 'static>(Mutex<FxHashMap<usize, &'static V>>);

/// The entries of a [`SharedTable`] that one thread has seen.
pub struct Seen<V: 'static>(FxHashMap<usize, &'static V>);

impl<V> Default for Seen<V> {
    fn default() -> Self {
        Seen(FxHashMap::default())
    }
}

impl<V> SharedTable<V> {
    pub const fn new() -> Self {
        SharedTable(Mutex::new(FxHashMap::with_hasher(FxBuildHasher)))
    }

    #[inline]
    pub fn get(&self, seen: &mut Seen<V>, key: usize) -> Option<&'static V> {
        seen.0.get(&key).copied().or_else(|| self.fetch(seen, key))
    }

    #[cold]
    fn fetch(&self, seen: &mut Seen<V>, key: usize) -> Option<&'static V> {
        let value = *self.0.lock().get(&key)?;
        seen.0.insert(key, value);
        Some(value)
    }

    #[inline]
    pub fn get_or_add(&self, seen: &mut Seen<V>, key: usize, make: impl FnOnce() -> &'static V) -> &'static V {
        self.get(seen, key).unwrap_or_else(|| self.0.lock().entry(key).or_insert_with(make))
    }

    pub fn values(&self) -> Vec<&'static V> {
        self.0.lock().values().copied().collect()
    }
}
