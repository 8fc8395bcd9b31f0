//! The products of `BigInteger`. Its magnitudes are `int`s, most significant first; the work is done in 64-bit limbs,
//! least significant first.

use cortado_classfile::BasicType;
use cortado_heap::layout::ARRAY_LENGTH_OFFSET;
use cortado_platform::Bytes;
use cortado_runtime::{Class, Thread, gc};
use smallvec::SmallVec;

use crate::argument::{Array, kernels};
use crate::simd::vectorized;
use crate::{Rows, rows};

pub const ROWS: &[Rows] = rows! {
    "java/math/BigInteger" {
        "implMultiplyToLen" => multiply, WritesArray(Int);
        "implSquareToLen" => square, WritesArray(Int);
        "implMontgomeryMultiply" => montgomery_multiply, WritesArray(Int);
        "implMontgomerySquare" => montgomery_square, WritesArray(Int);
    }
};

type Magnitude = Array<u32>;

kernels! {
    fn multiply(x: Magnitude, x_length: i32, y: Magnitude, y_length: i32, into: Magnitude) -> Magnitude {
        let (x, y, length) = (ints(x, x_length)?, ints(y, y_length)?, x_length.checked_add(y_length)?);
        let into = if into.part(0, length).is_some() { into } else { allocate(length)? };
        with_limbs([x, y], limb_count(x) + limb_count(y), |[x, y], sum| {
            product(sum, x, y);
            store(sum, into, length)
        })
    }

    fn square(x: Magnitude, length: i32, into: Magnitude, square_length: i32) -> Magnitude {
        let x = ints(x, length).filter(|_| length.checked_mul(2) == Some(square_length))?;
        with_limbs([x], 2 * limb_count(x), |[x], sum| {
            square_of(sum, x);
            store(sum, into, square_length)
        })
    }

    fn montgomery_multiply(a: Magnitude, b: Magnitude, modulus: Magnitude, length: i32, inverse: u64, into: Magnitude) -> Magnitude {
        let factors = [ints(a, length)?, ints(b, length)?, ints(modulus, length)?];
        with_limbs(factors, 2 * limb_count(factors[0]), |[a, b, modulus], sum| {
            product(sum, a, b);
            store(reduce(sum, modulus, inverse), into, length)
        })
    }

    fn montgomery_square(a: Magnitude, modulus: Magnitude, length: i32, inverse: u64, into: Magnitude) -> Magnitude {
        let factors = [ints(a, length)?, ints(modulus, length)?];
        with_limbs(factors, 2 * limb_count(factors[0]), |[a, modulus], sum| {
            square_of(sum, a);
            store(reduce(sum, modulus, inverse), into, length)
        })
    }
}

/// Runs `work` on `numbers` as limbs, and on `room` more limbs that are zero.
#[inline(always)]
fn with_limbs<const N: usize, R>(
    numbers: [&[u32]; N],
    room: usize,
    work: impl FnOnce([&[u64]; N], &mut [u64]) -> R,
) -> R {
    // Enough for 2048 bits. Far longer numbers are multiplied by Karatsuba's method or Toom's, in pieces.
    let mut buffer = SmallVec::<[u64; 160]>::new();
    buffer.resize(numbers.iter().map(|ints| limb_count(ints)).sum::<usize>() + room, 0);
    let mut rest = &mut buffer[..];
    let numbers = numbers.map(|ints| {
        let limbs = rest.split_off_mut(..limb_count(ints)).expect("they were counted");
        bytemuck::cast_slice_mut(limbs)
            .iter_mut()
            .zip(ints.iter().rev())
            .for_each(|(to, &from): (&mut u32, _)| *to = from);
        &*limbs
    });
    work(numbers, rest)
}

fn limb_count(ints: &[u32]) -> usize {
    ints.len().div_ceil(2)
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
fn ints(magnitude: Magnitude, length: i32) -> Option<&'static [u32]> {
    magnitude.part(0, length).filter(|ints| !ints.is_empty())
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

/// `sum` starts as zero.
fn product(sum: &mut [u64], x: &[u64], y: &[u64]) {
    with_mulx(
        #[inline(always)]
        move || {
            for (row, &factor) in x.iter().enumerate() {
                sum[row + y.len()] = add_multiple(&mut sum[row..], y, factor);
            }
        },
    );
}

/// Computes each product of two different limbs once, and doubles them.
fn square_of(sum: &mut [u64], x: &[u64]) {
    with_mulx(
        #[inline(always)]
        || {
            for (row, &factor) in x.iter().enumerate() {
                sum[row + x.len()] = add_multiple(&mut sum[2 * row + 1..], &x[row + 1..], factor);
            }
        },
    );
    let (mut shifted_out, mut carry) = (0, false);
    for (pair, &limb) in sum.as_chunks_mut::<2>().0.iter_mut().zip(x) {
        let (mixed, total): (u128, u128);
        mixed = bytemuck::cast(*pair);
        (total, carry) = (mixed << 1 | shifted_out).carrying_add(u128::from(limb) * u128::from(limb), carry);
        (*pair, shifted_out) = (bytemuck::cast(total), mixed >> 127);
    }
}

/// Montgomery's reduction: adds multiples of `modulus` until the lower half is zero, and gives the upper half.
fn reduce<'a>(sum: &'a mut [u64], modulus: &[u64], negated_inverse: u64) -> &'a [u64] {
    let length = modulus.len();
    let overflow = with_mulx(
        #[inline(always)]
        || {
            let mut overflow = false;
            for row in 0..length {
                let factor = sum[row].wrapping_mul(negated_inverse);
                let carry = add_multiple(&mut sum[row..], modulus, factor);
                (sum[row + length], overflow) = sum[row + length].carrying_add(carry, overflow);
            }
            overflow
        },
    );
    let result = &mut sum[length..];
    if overflow || result.iter().rev().ge(modulus.iter().rev()) {
        let mut borrow = false;
        for (limb, &subtrahend) in result.iter_mut().zip(modulus) {
            (*limb, borrow) = limb.borrowing_sub(subtrahend, borrow);
        }
    }
    result
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Limbs of all ones make the longest carries.
    fn number(random: &mut fastrand::Rng, length: usize) -> Vec<u64> {
        (0..length).map(|_| if random.bool() { u64::MAX } else { random.u64(..) }).collect()
    }

    fn times(x: &[u64], y: &[u64]) -> Vec<u64> {
        let mut sum = vec![0; x.len() + y.len()];
        product(&mut sum, x, y);
        sum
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
            assert_eq!(remainder(&times(&x, &y), divisor), expected);
            let mut square = vec![0; 2 * x.len()];
            square_of(&mut square, &x);
            assert_eq!(square, times(&x, &x));
        }
    }

    #[test]
    fn reduction_divides_by_the_radix() {
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..500 {
            let modulus = random.u64(1 << 63..) | 1;
            let newton = |inverse: u64, _| inverse.wrapping_mul(2u64.wrapping_sub(modulus.wrapping_mul(inverse)));
            let whole = times(&[random.u64(..modulus)], &[random.u64(..modulus)]);
            let mut reduced = whole.clone();
            reduce(&mut reduced, &[modulus], (0..6).fold(1, newton).wrapping_neg());
            assert!(reduced[1] < modulus);
            assert_eq!(remainder(&reduced, modulus), remainder(&whole, modulus));
        }
    }
}
