//! The products of `BigInteger`. Its magnitudes are `int`s, most significant first; the work is done in 64-bit limbs,
//! least significant first.

use cortado_classfile::BasicType;
use cortado_heap::layout::ARRAY_LENGTH_OFFSET;
use cortado_platform::Bytes;
use cortado_runtime::{Class, Thread, gc};
use smallvec::{SmallVec, smallvec};

use crate::argument::{Array, kernels};
use crate::simd::vectorized;
use crate::{Rows, rows};

pub const ROWS: &[Rows] = rows! {
    "java/math/BigInteger" {
        "implMultiplyToLen" => multiply, WritesArray(b'I');
        "implSquareToLen" => square, WritesArray(b'I');
        "implMontgomeryMultiply" => montgomery_multiply, WritesArray(b'I');
        "implMontgomerySquare" => montgomery_square, WritesArray(b'I');
    }
};

/// Longer numbers are multiplied by Karatsuba's method or Toom's, in pieces.
type Limbs = SmallVec<[u64; 136]>;
type Magnitude = Array<u32>;

kernels! {
    fn multiply(x: Magnitude, x_length: i32, y: Magnitude, y_length: i32, into: Magnitude) -> Magnitude {
        let (x, y, length) = (limbs(x, x_length)?, limbs(y, y_length)?, x_length.checked_add(y_length)?);
        let into = if into.part(0, length).is_some() { into } else { allocate(length)? };
        store(&with_mulx(#[inline(always)] || product(&x, &y)), into, length)
    }

    fn square(x: Magnitude, length: i32, into: Magnitude, square_length: i32) -> Magnitude {
        let x = limbs(x, length).filter(|_| length.checked_mul(2) == Some(square_length))?;
        store(&with_mulx(#[inline(always)] || square_of(&x)), into, square_length)
    }

    fn montgomery_multiply(a: Magnitude, b: Magnitude, modulus: Magnitude, length: i32, inverse: u64, into: Magnitude) -> Magnitude {
        let (a, b, modulus) = (limbs(a, length)?, limbs(b, length)?, limbs(modulus, length)?);
        store(&with_mulx(#[inline(always)] || reduce(product(&a, &b), &modulus, inverse))[modulus.len()..], into, length)
    }

    fn montgomery_square(a: Magnitude, modulus: Magnitude, length: i32, inverse: u64, into: Magnitude) -> Magnitude {
        let (a, modulus) = (limbs(a, length)?, limbs(modulus, length)?);
        store(&with_mulx(#[inline(always)] || reduce(square_of(&a), &modulus, inverse))[modulus.len()..], into, length)
    }
}

#[inline(always)]
fn with_mulx<R>(work: impl FnOnce() -> R) -> R {
    vectorized(usize::MAX, work)
}

/// An `int[]`, unless that would take a collection.
fn allocate(length: i32) -> Option<Magnitude> {
    let class = Class::primitive_array(BasicType::Int);
    let size = class.shape.array_size(length.try_into().ok()?);
    // SAFETY: a kernel runs on an attached thread; the size is that of such an array, whose length is written at once.
    unsafe {
        let mutator = &Thread::current()?.as_ref().mutator;
        let from_buffer = mutator.allocate(class.address(), size);
        let array = from_buffer.or_else(|| gc::heap().allocate(mutator, class.address(), Bytes::new(size)))?;
        array.field::<i32>(ARRAY_LENGTH_OFFSET).write(length);
        Some(Array::new(array))
    }
}

#[inline(always)]
fn limbs(magnitude: Magnitude, length: i32) -> Option<Limbs> {
    let (odd, pairs) = magnitude.part(0, length).filter(|ints| !ints.is_empty())?.as_rchunks();
    let mut limbs = Limbs::new();
    limbs.extend(pairs.iter().rev().map(|&[high, low]| u64::from(high) << 32 | u64::from(low)));
    limbs.extend(odd.first().map(|&top| u64::from(top)));
    Some(limbs)
}

/// Writes the `length` least significant `int`s of `limbs`.
#[inline(always)]
fn store(limbs: &[u64], into: Magnitude, length: i32) -> Option<Magnitude> {
    let ints: &[u32] = bytemuck::cast_slice(limbs);
    into.part_mut(0, length)?.iter_mut().rev().zip(ints).for_each(|(to, &from)| *to = from);
    Some(into)
}

/// `sum += factor * limbs`, over the length of `limbs`. Returns the carry.
#[inline(always)]
fn add_multiple(sum: &mut [u64], limbs: &[u64], factor: u64) -> u64 {
    const STRIDE: usize = 4;
    let ((sums, sum), (strides, limbs)) = (sum[..limbs.len()].as_chunks_mut::<STRIDE>(), limbs.as_chunks::<STRIDE>());
    let mut carry = 0;
    // Each of the two additions in a stride is one unbroken chain of carries.
    for (sums, limbs) in sums.iter_mut().zip(strides) {
        let products: [(u64, u64); STRIDE] = std::array::from_fn(|index| limbs[index].carrying_mul(factor, 0));
        let (mut row, mut first, mut second) = (*sums, false, false);
        for (limb, (low, _)) in row.iter_mut().zip(products) {
            (*limb, first) = limb.carrying_add(low, first);
        }
        let top = products[STRIDE - 1].1 + u64::from(first);
        for (index, limb) in row.iter_mut().enumerate() {
            (*limb, second) = limb.carrying_add(if index == 0 { carry } else { products[index - 1].1 }, second);
        }
        (*sums, carry) = (row, top + u64::from(second));
    }
    for (sum, &limb) in sum.iter_mut().zip(limbs) {
        (*sum, carry) = limb.carrying_mul_add(factor, *sum, carry);
    }
    carry
}

#[inline(always)]
fn product(x: &[u64], y: &[u64]) -> Limbs {
    let mut product: Limbs = smallvec![0; x.len() + y.len()];
    let sum = &mut product[..];
    for (row, &factor) in x.iter().enumerate() {
        sum[row + y.len()] = add_multiple(&mut sum[row..], y, factor);
    }
    product
}

/// Computes each product of two different limbs once, and doubles them.
#[inline(always)]
fn square_of(x: &[u64]) -> Limbs {
    let mut square: Limbs = smallvec![0; 2 * x.len()];
    let sum = &mut square[..];
    for (row, &factor) in x.iter().enumerate() {
        sum[row + x.len()] = add_multiple(&mut sum[2 * row + 1..], &x[row + 1..], factor);
    }
    let (mut shifted_out, mut carry) = (0, false);
    for (pair, &limb) in sum.as_chunks_mut::<2>().0.iter_mut().zip(x) {
        let (mixed, total): (u128, u128);
        mixed = bytemuck::cast(*pair);
        (total, carry) = (mixed << 1 | shifted_out).carrying_add(u128::from(limb) * u128::from(limb), carry);
        (*pair, shifted_out) = (bytemuck::cast(total), mixed >> 127);
    }
    square
}

/// Montgomery's reduction: adds multiples of `modulus` until the lower half is zero. The result is the upper half.
#[inline(always)]
fn reduce(mut number: Limbs, modulus: &[u64], negated_inverse: u64) -> Limbs {
    let (sum, length, mut overflow) = (&mut number[..], modulus.len(), false);
    for row in 0..length {
        let factor = sum[row].wrapping_mul(negated_inverse);
        let carry = add_multiple(&mut sum[row..], modulus, factor);
        (sum[row + length], overflow) = sum[row + length].carrying_add(carry, overflow);
    }
    let result = &mut sum[length..];
    if overflow || result.iter().rev().ge(modulus.iter().rev()) {
        let mut borrow = false;
        for (limb, &subtrahend) in result.iter_mut().zip(modulus) {
            (*limb, borrow) = limb.borrowing_sub(subtrahend, borrow);
        }
    }
    number
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Limbs of all ones make the longest carries.
    fn number(random: &mut fastrand::Rng, length: usize) -> Limbs {
        (0..length).map(|_| if random.bool() { u64::MAX } else { random.u64(..) }).collect()
    }

    fn remainder(limbs: &[u64], divisor: u64) -> u128 {
        limbs.iter().rev().fold(0, |rest, &limb| (rest << 64 | u128::from(limb)) % u128::from(divisor))
    }

    #[test]
    fn products_and_squares_have_the_right_remainders() {
        let mut random = fastrand::Rng::with_seed(1);
        for round in 0..500 {
            let (x, y) = (number(&mut random, 1 + round % 19), number(&mut random, 1 + round % 7));
            let divisor = random.u64(1 << 63..);
            let expected = remainder(&x, divisor) * remainder(&y, divisor) % u128::from(divisor);
            assert_eq!(remainder(&product(&x, &y), divisor), expected);
            assert_eq!(square_of(&x), product(&x, &x));
        }
    }

    #[test]
    fn reduction_divides_by_the_radix() {
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..500 {
            let modulus = random.u64(1 << 63..) | 1;
            let newton = |inverse: u64, _| inverse.wrapping_mul(2u64.wrapping_sub(modulus.wrapping_mul(inverse)));
            let whole = product(&[random.u64(..modulus)], &[random.u64(..modulus)]);
            let reduced = reduce(whole.clone(), &[modulus], (0..6).fold(1, newton).wrapping_neg());
            assert!(reduced[1] < modulus);
            assert_eq!(remainder(&reduced, modulus), remainder(&whole, modulus));
        }
    }
}
