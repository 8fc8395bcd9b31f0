//! Bump allocation of metadata. Nothing is freed, and no destructor runs, before the whole arena is dropped.

use std::alloc::Layout;
use std::mem::MaybeUninit;
use std::ops::Range;

use bytemuck::Zeroable;
use cortado_platform::{Addr, Bytes};
use parking_lot::Mutex;

use super::chunks::{CHUNK_ALIGNMENT, Chunk};

/// Most arenas hold one small hidden class, so chunks start small and grow with the arena.
const FIRST_CHUNK: Bytes = Bytes::kib(1);
const LARGEST_CHUNK: Bytes = Bytes::kib(64);

#[derive(Default)]
pub struct Arena(Mutex<Chunks>);

#[derive(Default)]
struct Chunks {
    top: Addr,
    end: Addr,
    total: Bytes,
    owned: Vec<Chunk>,
}

impl Arena {
    /// An arena that fills `room`, which is zeroed, before it takes any chunk.
    pub(crate) fn over(room: Range<Addr>) -> Arena {
        Arena(Mutex::new(Chunks { top: room.start, end: room.end, ..Chunks::default() }))
    }

    /// What is left of that room. `None` if it was too small.
    pub(crate) fn room_left(&self) -> Option<Bytes> {
        let chunks = self.0.lock();
        chunks.owned.is_empty().then(|| chunks.end - chunks.top)
    }

    /// Zeroed memory.
    pub fn allocate_bytes(&self, layout: Layout) -> Addr {
        let (size, alignment) = (Bytes::new(layout.size()), Bytes::new(layout.align()));
        let mut chunks = self.0.lock();
        let start = chunks.top.align_up(alignment);
        if !start.is_null() && start + size <= chunks.end {
            chunks.top = start + size;
            return start;
        }
        assert!(alignment <= CHUNK_ALIGNMENT);
        let chunk = Chunk::take(size.max((chunks.total / 2).clamp(FIRST_CHUNK, LARGEST_CHUNK)));
        let start = chunk.start;
        if chunk.size - size > chunks.end - chunks.top {
            (chunks.top, chunks.end) = (start + size, start + chunk.size);
        }
        chunks.total += chunk.size;
        chunks.owned.push(chunk);
        start
    }

    pub fn allocate<T>(&self, value: T) -> &'static T {
        self.uninitialized(1)[0].write(value)
    }

    pub fn zeroed<T: Zeroable>(&self, count: usize) -> &'static [T] {
        // SAFETY: fresh memory is zeroed, which is a valid `T`.
        unsafe { self.uninitialized(count).assume_init_ref() }
    }

    pub fn copy<T: Copy>(&self, values: &[T]) -> &'static [T] {
        self.uninitialized(values.len()).write_copy_of_slice(values)
    }

    /// A slice of `count` values, each made from its index.
    pub fn build<T>(&self, count: usize, mut make: impl FnMut(usize) -> T) -> &'static [T] {
        let values = self.uninitialized(count);
        values.iter_mut().enumerate().for_each(|(index, value)| _ = value.write(make(index)));
        // SAFETY: every value was just written.
        unsafe { values.assume_init_ref() }
    }

    fn uninitialized<T>(&self, count: usize) -> &'static mut [MaybeUninit<T>] {
        if count == 0 {
            return &mut [];
        }
        let start = self.allocate_bytes(Layout::array::<T>(count).expect("a class file bounds every count"));
        // SAFETY: the memory is fresh, aligned and large enough, and lives as long as the arena.
        unsafe { std::slice::from_raw_parts_mut(start.as_ptr(), count) }
    }
}
