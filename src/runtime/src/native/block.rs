//! Root slots at fixed addresses, in aligned blocks so that a slot's address leads to its number.

use std::mem::offset_of;
use std::ops::Range;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use cortado_heap::Slot;
use rustc_hash::FxHashMap;

/// Slots follow one another up to the next multiple of this.
pub const BLOCK_SIZE: usize = 1024;
pub const SLOT_SIZE: usize = size_of::<AtomicU32>();
const SLOTS_PER_BLOCK: usize = BLOCK_SIZE / SLOT_SIZE - 1;

/// Set in a block's number while a slot of it may hold a young object.
const RECENT: u32 = 1 << 31;

#[repr(C, align(1024))]
struct Block {
    /// Coming first, this keeps the end of one block from being the first slot of the next.
    number: AtomicU32,
    slots: [AtomicU32; SLOTS_PER_BLOCK],
}

const _: () = assert!(size_of::<Block>() == BLOCK_SIZE && align_of::<Block>() == BLOCK_SIZE);

/// A sequence of slots. A slot's position is its index in the sequence.
#[derive(Default)]
#[expect(clippy::vec_box, reason = "slots must not move when the vector grows")]
pub struct Blocks(Vec<Box<Block>>);

impl Blocks {
    pub const fn new() -> Blocks {
        Blocks(Vec::new())
    }

    pub fn capacity(&self) -> usize {
        self.0.len() * SLOTS_PER_BLOCK
    }

    /// Adds null slots, and returns their positions.
    pub fn grow(&mut self) -> Range<usize> {
        let start = self.capacity();
        self.0.push(Box::new(Block {
            number: AtomicU32::new(self.0.len() as u32),
            slots: [const { AtomicU32::new(0) }; SLOTS_PER_BLOCK],
        }));
        start..self.capacity()
    }

    /// Frees the blocks all of whose slots are in `free`, and takes those out of it. Positions change.
    pub fn release(&mut self, free: &mut Vec<Slot>) {
        let block_of = |slot: &Slot| slot.address() & !(BLOCK_SIZE - 1);
        let mut counts: FxHashMap<usize, usize> = FxHashMap::default();
        free.iter().for_each(|slot| *counts.entry(block_of(slot)).or_default() += 1);
        let is_needed = |block: usize| counts.get(&block) != Some(&SLOTS_PER_BLOCK);
        free.retain(|slot| is_needed(block_of(slot)));
        free.shrink_to_fit();
        self.0.retain(|block| is_needed(&raw const **block as usize));
        self.0.iter_mut().zip(0..).for_each(|(block, number)| *block.number.get_mut() = number | RECENT);
    }

    pub fn slot(&self, position: usize) -> Slot {
        let cell = &self.0[position / SLOTS_PER_BLOCK].slots[position % SLOTS_PER_BLOCK];
        // SAFETY: the block lives as long as its owner, who shows the slots in use to the collector.
        unsafe { Slot::at(cell.as_ptr() as usize) }
    }

    pub fn slots(&self, positions: Range<usize>) -> impl Iterator<Item = Slot> {
        positions.map(|position| self.slot(position))
    }

    /// Has [`Blocks::retain_recent`] visit the slot.
    ///
    /// # Safety
    /// The slot is in a block that still exists.
    #[inline]
    pub unsafe fn note_recent(slot: Slot) {
        // SAFETY: the caller's promise, and blocks are aligned to their size.
        let number = &unsafe { &*((slot.address() & !(BLOCK_SIZE - 1)) as *const Block) }.number;
        if number.load(Relaxed) & RECENT == 0 {
            number.fetch_or(RECENT, Relaxed);
        }
    }

    /// Visits the slots of the blocks that have a recent one. `visit` tells whether a slot is still recent.
    pub fn retain_recent(&self, mut visit: impl FnMut(Slot) -> bool) {
        for (index, block) in self.0.iter().enumerate().filter(|(_, block)| block.number.load(Relaxed) & RECENT != 0) {
            let slots = self.slots(index * SLOTS_PER_BLOCK..(index + 1) * SLOTS_PER_BLOCK);
            if slots.filter(|&slot| visit(slot)).count() == 0 {
                block.number.fetch_and(!RECENT, Relaxed);
            }
        }
    }

    /// The position of the slot at `address`, if it is one of these. Any address may be asked about.
    pub fn find(&self, address: usize) -> Option<usize> {
        let number = self.0.iter().position(|block| &raw const **block as usize == address & !(BLOCK_SIZE - 1))?;
        let offset = (address % BLOCK_SIZE).checked_sub(offset_of!(Block, slots))?;
        Some(number * SLOTS_PER_BLOCK + offset / SLOT_SIZE)
    }

    /// How many slots come before `address`.
    ///
    /// # Safety
    /// `address` is that of a slot or of the end of a block, and that block still exists.
    #[inline]
    pub unsafe fn position(address: usize) -> usize {
        let start = (address - 1) & !(BLOCK_SIZE - 1);
        // SAFETY: the caller's promise, and blocks are aligned to their size.
        let number = unsafe { &*(start as *const Block) }.number.load(Relaxed) & !RECENT;
        number as usize * SLOTS_PER_BLOCK + (address - start - offset_of!(Block, slots)) / SLOT_SIZE
    }
}
