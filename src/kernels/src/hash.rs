//! Java's `31 * hash + element`, with products that do not wait for each other.

use crate::simd::Avx2;

const LANES: usize = 8;
const STRIDE: usize = 4 * LANES;

/// The powers of 31, descending to 1, and then zeros to fill a vector.
const WEIGHTS: [i32; 2 * STRIDE + LANES] = {
    let mut weights = [0; 2 * STRIDE + LANES];
    let mut exponent = 0;
    while exponent < 2 * STRIDE {
        weights[2 * STRIDE - 1 - exponent] = 31i32.wrapping_pow(exponent as u32);
        exponent += 1;
    }
    weights
};

/// `N` weights, from 31 to the power of `exponent` down.
#[inline(always)]
fn weights<const N: usize>(exponent: usize) -> &'static [i32; N] {
    WEIGHTS[2 * STRIDE - 1 - exponent..].first_chunk().expect("the table is long enough")
}

/// Adds the products of each lane to `sums`.
#[inline(always)]
fn add_products<T: Copy + Into<i32>>(sums: &mut [i32; LANES], elements: &[T; LANES], factors: &[i32; LANES]) {
    *sums = std::array::from_fn(|lane| sums[lane].wrapping_add(elements[lane].into().wrapping_mul(factors[lane])));
}

#[inline(always)]
pub fn hash<T: Copy + Into<i32>>(initial: i32, elements: &[T]) -> i32 {
    match Avx2::if_known().or_else(|| Avx2::for_bytes(elements.len())).filter(|_| elements.len() >= LANES) {
        Some(avx2) => avx2.run(
            #[inline(always)]
            move || in_vectors(initial, elements),
        ),
        None => elements.iter().fold(initial, |hash, &element| hash.wrapping_mul(31).wrapping_add(element.into())),
    }
}

/// There is at least a vector of elements. What does not fill a stride is taken from the front, where it is safe to
/// read too far.
#[inline(always)]
fn in_vectors<T: Copy + Into<i32>>(initial: i32, elements: &[T]) -> i32 {
    let total = |sums: [i32; LANES]| sums.into_iter().fold(0, i32::wrapping_add);
    let (front, strides) = elements.as_rchunks::<STRIDE>();
    let (odd, vectors) = front.as_rchunks::<LANES>();
    let mut sums = [0; LANES];
    if let Some((first, exponent)) = elements.first_chunk::<LANES>().zip(front.len().checked_sub(1)) {
        let factors = weights::<LANES>(exponent);
        let kept = std::array::from_fn(|lane| if (lane as i32) < odd.len() as i32 { factors[lane] } else { 0 });
        add_products(&mut sums, first, &kept);
    }
    for (from_end, vector) in vectors.iter().rev().enumerate() {
        add_products(&mut sums, vector, weights((from_end + 1) * LANES - 1));
    }
    let of_front = initial.wrapping_mul(weights::<1>(front.len())[0]).wrapping_add(total(sums));
    if strides.is_empty() {
        return of_front;
    }
    // Each lane sums every 32nd element.
    let (mut rows, [step]) = ([[0i32; LANES]; STRIDE / LANES], *weights(STRIDE));
    let mut scale = 1i32;
    for stride in strides {
        for (row, vector) in rows.iter_mut().zip(stride.as_chunks::<LANES>().0) {
            *row = std::array::from_fn(|lane| row[lane].wrapping_mul(step).wrapping_add(vector[lane].into()));
        }
        scale = scale.wrapping_mul(step);
    }
    sums = [0; LANES];
    for (number, row) in rows.iter().enumerate() {
        add_products::<i32>(&mut sums, row, weights(STRIDE - 1 - number * LANES));
    }
    of_front.wrapping_mul(scale).wrapping_add(total(sums))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hash_is_the_polynomial() {
        let mut random = fastrand::Rng::with_seed(1);
        for length in LANES..200 {
            let (initial, shorts) = (random.i32(..), Vec::from_iter((0..length).map(|_| random.i16(..))));
            let expected = shorts.iter().fold(initial, |hash, &unit| hash.wrapping_mul(31).wrapping_add(unit.into()));
            assert_eq!([hash(initial, &shorts), in_vectors(initial, &shorts)], [expected; 2]);
        }
    }
}
