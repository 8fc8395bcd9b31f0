//! The numbers that generated code shares with the collector.
//!
//! ```text
//!  base + SUMMARY_OFFSET   base + CARD_TABLE_OFFSET      base           base + NULL_GUARD
//!  | one byte per region   | one card per 512 heap bytes | inaccessible | regions ...
//!
//!  header  | 63..32 class | 31..8 identity hash | 7 unused | 6..3 age | 2 self-forwarded | 1..0 lock |
//!  object  | header | fields ...
//!  array   | header | length | padding | elements ...
//! ```

/// A reference is the distance of its object from the heap base, in units of `1 << REFERENCE_SHIFT` bytes.
pub const REFERENCE_SHIFT: u32 = 3;
/// Objects start at, and their sizes are, multiples of this.
pub const OBJECT_ALIGNMENT: usize = 1 << REFERENCE_SHIFT;
pub const REFERENCE_SIZE: usize = size_of::<u32>();
/// How far from the base a reference can reach.
pub const ADDRESSABLE_BYTES: usize = 1 << (u32::BITS + REFERENCE_SHIFT);
/// An access through null traps when its offset is below this.
pub const NULL_GUARD: usize = 2 << 20;

pub const HEADER_SIZE: usize = 8;
/// The header's lower half: lock, age and identity hash. It is 0 in a new object.
pub const STATUS_OFFSET: usize = 0;
/// The header's upper half: the address of the class, which starts with its [`Shape`](crate::Shape).
pub const CLASS_OFFSET: usize = 4;
pub const ARRAY_LENGTH_OFFSET: usize = 8;
pub const ARRAY_ELEMENTS_OFFSET: usize = 16;

pub const LOCK_MASK: u32 = 0b11;
pub const LOCK_FREE: u32 = 0;
pub const LOCK_THIN: u32 = 1;
pub const LOCK_MONITOR: u32 = 2;
/// Seen only during a collection: the class half holds the reference to the copy.
pub(crate) const LOCK_FORWARDED: u32 = 3;
pub const HASH_SHIFT: u32 = 8;
/// The largest identity hash. 0 stands for none yet.
pub const MAX_HASH: u32 = u32::MAX >> HASH_SHIFT;

pub const CARD_SHIFT: u32 = 9;
/// Where the card of the heap's first byte lies, relative to the base.
pub const CARD_TABLE_OFFSET: i32 = -((ADDRESSABLE_BYTES >> CARD_SHIFT) as i32);
pub const REGION_SHIFT: u32 = 19;
/// Where the byte lies that says whether any card of the first region is not clean.
pub const SUMMARY_OFFSET: i32 = CARD_TABLE_OFFSET - (ADDRESSABLE_BYTES >> REGION_SHIFT) as i32;
/// What a store of a reference writes to the card of its slot, and to the summary of its region.
pub const CARD_DIRTY: u8 = 1;

/// The size of an array of `length` elements of `1 << element_shift` bytes each.
pub const fn array_size(element_shift: u32, length: u32) -> usize {
    (ARRAY_ELEMENTS_OFFSET + ((length as usize) << element_shift)).next_multiple_of(OBJECT_ALIGNMENT)
}
