//! The two kinds of key, and their vectors. All moves and masks work on 32-bit words, two of which make a `long`.

use std::arch::x86_64::*;
use std::ops::{Add, BitXor};

use bytemuck::{Pod, cast, cast_slice};

use crate::simd::read;

pub const WORDS: usize = 8;

pub trait Key: Pod + Ord + Add<Output = Self> + BitXor<Output = Self> {
    const ZERO: Self;
    const ONE: Self;
    const MAX: Self;
    const LANES: usize = size_of::<__m256i>() / size_of::<Self>();
    const WORDS_PER_LANE: usize = WORDS / Self::LANES;
}

macro_rules! keys {
    ($($key:ty),*) => {$(
        impl Key for $key {
            const ZERO: Self = 0;
            const ONE: Self = 1;
            const MAX: Self = <$key>::MAX;
        }
    )*};
}

keys!(i32, i64);

#[inline(always)]
pub fn repeat<K: Key>(key: K) -> __m256i {
    read(cast_slice(&[key; WORDS]), 0)
}

/// The vector with `word(n)` as its nth word.
#[inline(always)]
pub fn from_words(word: impl Fn(usize) -> i32) -> __m256i {
    cast::<[i32; WORDS], _>(std::array::from_fn(word))
}

/// All ones in the lanes where `a` is greater.
#[inline]
#[target_feature(enable = "avx2")]
pub fn greater<K: Key>(a: __m256i, b: __m256i) -> __m256i {
    if K::LANES == WORDS { _mm256_cmpgt_epi32(a, b) } else { _mm256_cmpgt_epi64(a, b) }
}

/// The lesser and the greater key of each lane.
#[inline]
#[target_feature(enable = "avx2")]
pub fn order<K: Key>(a: __m256i, b: __m256i) -> (__m256i, __m256i) {
    if K::LANES == WORDS {
        return (_mm256_min_epi32(a, b), _mm256_max_epi32(a, b));
    }
    let swapped = greater::<K>(a, b);
    (_mm256_blendv_epi8(a, b, swapped), _mm256_blendv_epi8(b, a, swapped))
}
