//! Bitonic networks, which sort as many keys as fit in the registers.
//!
//! The key of rank `r` ends in vector `r % N` and lane `r / N`. The network compares near ranks most often, so most of
//! its steps are between whole vectors and move nothing across lanes.

use std::arch::x86_64::*;

use super::keys::{Key, from_words, order, repeat};

pub const MOST_VECTORS: usize = 16;

#[inline]
#[target_feature(enable = "avx2")]
pub fn sort<K: Key>(keys: &mut [K]) {
    match keys.len().div_ceil(K::LANES) {
        0..=2 => sort_in::<K, 2>(keys),
        3..=4 => sort_in::<K, 4>(keys),
        5..=8 => sort_in::<K, 8>(keys),
        _ => sort_in::<K, MOST_VECTORS>(keys),
    }
}

#[target_feature(enable = "avx2")]
fn sort_in<K: Key, const N: usize>(keys: &mut [K]) {
    let words = _mm256_set1_epi32((keys.len() * K::WORDS_PER_LANE) as i32);
    let mut vectors = [repeat(K::MAX); N];
    for (number, vector) in vectors.iter_mut().enumerate() {
        let first = number * K::LANES;
        let present = _mm256_cmpgt_epi32(words, from_words(|word| (first * K::WORDS_PER_LANE + word) as i32));
        // SAFETY: the mask has only words of `keys`, and no other is accessed.
        let loaded = unsafe { _mm256_maskload_epi32(keys.as_ptr().wrapping_add(first).cast(), present) };
        *vector = _mm256_blendv_epi8(*vector, loaded, present);
    }
    // Each row merges sorted runs into ones twice as long: it mirrors their ranks, then halves the distance.
    macro_rules! merges {
        ($($mirror:literal $($distance:literal)*;)*) => {$(
            if $mirror < N * K::LANES {
                compare::<K, N, $mirror>(&mut vectors);
                $(compare::<K, N, $distance>(&mut vectors);)*
            }
        )*};
    }
    merges! { 1; 3 1; 7 2 1; 15 4 2 1; 31 8 4 2 1; 63 16 8 4 2 1; 127 32 16 8 4 2 1; }
    let sorted: &[K] = bytemuck::cast_slice(&vectors);
    let (columns, rest) = keys.as_chunks_mut::<N>();
    for (lane, column) in (0..K::LANES).zip(&mut *columns) {
        *column = std::array::from_fn(|number| sorted[number * K::LANES + lane]);
    }
    for (key, number) in rest.iter_mut().zip(0..N) {
        *key = sorted[number * K::LANES + columns.len() % K::LANES];
    }
}

/// Puts the keys of each two ranks that differ in just `BITS` in order.
#[inline]
#[target_feature(enable = "avx2")]
fn compare<K: Key, const N: usize, const BITS: usize>(vectors: &mut [__m256i; N]) {
    let word_bits = BITS / N * K::WORDS_PER_LANE;
    let partners = from_words(|word| (word ^ word_bits) as i32);
    let is_higher = from_words(|word| -i32::from(word > word ^ word_bits));
    for first in 0..N {
        let second = first ^ (BITS % N);
        if first > second {
            continue;
        }
        let (lesser, greater) = order::<K>(vectors[first], _mm256_permutevar8x32_epi32(vectors[second], partners));
        vectors[second] = _mm256_permutevar8x32_epi32(_mm256_blendv_epi8(greater, lesser, is_higher), partners);
        vectors[first] = _mm256_blendv_epi8(lesser, greater, is_higher);
    }
}
