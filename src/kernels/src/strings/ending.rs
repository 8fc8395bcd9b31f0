//! Searching a few bytes without a branch.

use std::arch::x86_64::__m128i;

use cortado_heap::layout::ARRAY_ELEMENTS_OFFSET;

use crate::argument::Array;
use crate::simd::{Sse2, Vectors};

/// At most a vector of a `byte[]`, in the vector that ends where it does. That takes in what lies before, which may be
/// the array's header, so no branch depends on the length.
pub struct Ending {
    vector: __m128i,
    length: usize,
}

const _: () = assert!(ARRAY_ELEMENTS_OFFSET >= Sse2::BYTES);

impl Ending {
    #[inline(always)]
    pub fn of(array: Array<u8>, from: i32, end: i32) -> Option<Ending> {
        let length = Some(end.wrapping_sub(from) as u32 as usize).filter(|&length| length <= Sse2::BYTES)?;
        let start = array.exact_part(from, length as i32)?;
        // SAFETY: the bytes are part of the array, whose header is as long as a vector.
        Some(Ending { vector: unsafe { start.add(length).cast::<__m128i>().sub(1).read_unaligned() }, length })
    }

    /// The first byte that has its bit set in `hits`, which has one for each byte of the vector.
    #[inline(always)]
    fn first_of(&self, hits: u32) -> Option<usize> {
        Some(hits >> (Sse2::BYTES - self.length)).filter(|&own| own != 0).map(|own| own.trailing_zeros() as usize)
    }

    #[inline(always)]
    pub fn position(&self, wanted: u8) -> Option<usize> {
        self.first_of(Sse2.equal::<u8>(self.vector, Sse2.repeat(wanted)))
    }

    #[inline(always)]
    pub fn first_negative(&self) -> Option<usize> {
        self.first_of(Sse2.signs(self.vector))
    }
}
