//! Java's `31 * hash + element`, with products that do not wait for each other.

use std::arch::x86_64::*;

use bytemuck::{Pod, bytes_of, cast};

use crate::simd::{Avx2, read};

const LANES: usize = 8;
const STRIDE: usize = 4 * LANES;

/// The powers of 31.
const POWERS: [i32; STRIDE + 1] = {
    let mut powers = [0; STRIDE + 1];
    let mut exponent = 0;
    while exponent <= STRIDE {
        powers[exponent] = 31i32.wrapping_pow(exponent as u32);
        exponent += 1;
    }
    powers
};

#[inline(always)]
pub fn hash<T: Pod + Into<i32>>(initial: i32, elements: &[T]) -> i32 {
    if elements.len() >= LANES && Avx2::if_known().or_else(|| Avx2::for_bytes(elements.len())).is_some() {
        // SAFETY: the processor has the instructions.
        return unsafe { in_vectors(initial, elements) };
    }
    elements.iter().fold(initial, |hash, &element| hash.wrapping_mul(31).wrapping_add(element.into()))
}

/// Each lane sums every eighth element. What does not fill a vector is taken from the front, where reading too far is
/// safe, and is weighed as if zeros came before it.
#[target_feature(enable = "avx2")]
fn in_vectors<T: Pod + Into<i32>>(initial: i32, elements: &[T]) -> i32 {
    let times_power = |sums, exponent: usize| _mm256_mullo_epi32(sums, _mm256_set1_epi32(POWERS[exponent]));
    let (front, strides) = elements.as_rchunks::<STRIDE>();
    let (odd, vectors) = front.as_rchunks::<LANES>();

    let first = widen(elements.first_chunk().expect("there is a vector of elements"));
    let places =
        _mm256_add_epi32(_mm256_setr_epi32(-8, -7, -6, -5, -4, -3, -2, -1), _mm256_set1_epi32(odd.len() as i32));
    let moved_up = _mm256_andnot_si256(_mm256_srai_epi32(places, 31), _mm256_permutevar8x32_epi32(first, places));
    let start = _mm256_setr_epi32(0, 0, 0, 0, 0, 0, 0, initial.wrapping_mul(POWERS[odd.len()]));
    let mut sums = _mm256_add_epi32(moved_up, start);
    for vector in vectors {
        sums = _mm256_add_epi32(times_power(sums, LANES), widen(vector));
    }
    for stride in strides {
        let [a, b, c, d] = stride.as_chunks::<LANES>().0 else { unreachable!("a stride has four vectors") };
        let older = _mm256_add_epi32(times_power(widen(a), 3 * LANES), times_power(widen(b), 2 * LANES));
        let newer = _mm256_add_epi32(times_power(widen(c), LANES), widen(d));
        sums = _mm256_add_epi32(times_power(sums, STRIDE), _mm256_add_epi32(older, newer));
    }
    let weights: [i32; LANES] = std::array::from_fn(|lane| POWERS[LANES - 1 - lane]);
    cast::<_, [i32; LANES]>(_mm256_mullo_epi32(sums, cast(weights))).into_iter().fold(0, i32::wrapping_add)
}

#[inline]
#[target_feature(enable = "avx2")]
fn widen<T: Pod + Into<i32>>(vector: &[T; LANES]) -> __m256i {
    let (bytes, is_signed) = (bytes_of(vector), read::<T>(&[u8::MAX; 4], 0).into() < 0);
    match (size_of::<T>(), is_signed) {
        (1, true) => _mm256_cvtepi8_epi32(_mm_cvtsi64_si128(read(bytes, 0))),
        (1, false) => _mm256_cvtepu8_epi32(_mm_cvtsi64_si128(read(bytes, 0))),
        (2, true) => _mm256_cvtepi16_epi32(read(bytes, 0)),
        (2, false) => _mm256_cvtepu16_epi32(read(bytes, 0)),
        _ => read(bytes, 0),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hash_is_the_polynomial() {
        let mut random = fastrand::Rng::with_seed(1);
        for length in (0..200).rev() {
            let (initial, shorts) = (random.i32(..), Vec::from_iter((0..length).map(|_| random.i16(..))));
            let expected = shorts.iter().fold(initial, |hash, &unit| hash.wrapping_mul(31).wrapping_add(unit.into()));
            assert_eq!(hash(initial, &shorts), expected);
        }
    }
}
