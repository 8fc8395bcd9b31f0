//! A table that all threads add to, and that each mostly reads without a lock.

use parking_lot::Mutex;
use rustc_hash::{FxBuildHasher, FxHashMap};

/// Values by address. An entry never changes and is never removed, so a thread may keep its own copy.
pub struct SharedTable<V: 'static>(Mutex<FxHashMap<usize, &'static V>>);

const CACHE_BITS: u32 = 8;

/// The entries of a [`SharedTable`] that one thread has used last, each in the place that its key hashes to.
pub struct Seen<V: 'static>([(usize, Option<&'static V>); 1 << CACHE_BITS]);

impl<V> Default for Seen<V> {
    fn default() -> Self {
        Seen([(0, None); _])
    }
}

impl<V> Seen<V> {
    #[inline(always)]
    fn place(&mut self, key: usize) -> &mut (usize, Option<&'static V>) {
        /// Two to the 64th over the golden ratio.
        const SPREAD: usize = 0x9e37_79b9_7f4a_7c15;
        &mut self.0[key.wrapping_mul(SPREAD) >> (usize::BITS - CACHE_BITS)]
    }
}

impl<V> SharedTable<V> {
    pub const fn new() -> Self {
        SharedTable(Mutex::new(FxHashMap::with_hasher(FxBuildHasher)))
    }

    #[inline(always)]
    pub fn get(&self, seen: &mut Seen<V>, key: usize) -> Option<&'static V> {
        let &mut (cached, value) = seen.place(key);
        if cached == key { value } else { self.fetch(seen, key) }
    }

    #[cold]
    fn fetch(&self, seen: &mut Seen<V>, key: usize) -> Option<&'static V> {
        let value = *self.0.lock().get(&key)?;
        *seen.place(key) = (key, Some(value));
        Some(value)
    }

    #[inline]
    pub fn get_or_add(&self, seen: &mut Seen<V>, key: usize, make: impl FnOnce() -> &'static V) -> &'static V {
        self.get(seen, key).unwrap_or_else(|| self.0.lock().entry(key).or_insert_with(make))
    }

    pub fn entries(&self) -> Vec<(usize, &'static V)> {
        self.0.lock().iter().map(|(&key, &value)| (key, value)).collect()
    }
}
