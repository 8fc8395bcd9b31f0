//! Side tables: arrays in reserved memory, of which only the part in use is ever touched.

use std::io;
use std::marker::PhantomData;
use std::ops::{Index, Range};

use cortado_platform::{Addr, Bytes, Owner, Reservation};

/// Invariant: all zeros is a valid `T`, and `T` is written only through its atomics.
/// An entry that is not committed faults.
pub struct Table<T> {
    start: Addr,
    memory: Reservation,
    entries: PhantomData<T>,
}

impl<T: Sync> Table<T> {
    /// # Safety
    /// `T` meets the invariant of the type, and no index is ever `capacity` or more.
    pub unsafe fn reserve(owner: Owner, capacity: usize) -> io::Result<Table<T>> {
        let memory = Reservation::new(owner, Bytes::of::<T>() * capacity, Bytes::PAGE)?;
        Ok(Table { start: memory.base(), memory, entries: PhantomData })
    }

    /// Makes the first `count` entries usable.
    pub fn commit(&self, count: usize) -> io::Result<()> {
        self.memory.commit(self.start, Bytes::of::<T>() * count)
    }

    /// Asks for huge pages, but not for the part that a small heap uses.
    pub fn prefer_huge_pages(&self) {
        if self.memory.size() > Bytes::HUGE_PAGE {
            self.memory.advise_huge_pages(self.start + Bytes::HUGE_PAGE, self.memory.size() - Bytes::HUGE_PAGE);
        }
    }

    pub fn slice(&self, entries: Range<usize>) -> &[T] {
        assert!(entries.start <= entries.end && Bytes::of::<T>() * entries.end <= self.memory.size());
        // SAFETY: the entries lie in our reservation, and are valid by the invariant.
        unsafe { std::slice::from_raw_parts(self.start.as_ptr::<T>().add(entries.start), entries.len()) }
    }

    /// Zeroes whole pages of entries by giving their memory back.
    pub fn discard(&self, entries: Range<usize>) -> io::Result<()> {
        // SAFETY: zeros are valid, and nothing assumes that an atomic keeps its value.
        unsafe { self.memory.discard(self.start + Bytes::of::<T>() * entries.start, Bytes::of::<T>() * entries.len()) }
    }
}

impl<T> Index<usize> for Table<T> {
    type Output = T;

    #[inline(always)]
    fn index(&self, index: usize) -> &T {
        // SAFETY: the promise made to `reserve`.
        unsafe { &*self.start.as_ptr::<T>().add(index) }
    }
}
