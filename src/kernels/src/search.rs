//! Searching, comparing and hashing slices. Java's strings are mostly short, so each function is quick to start.

use std::arch::x86_64::{__m128i, _mm_cmpeq_epi8, _mm_cmpeq_epi16, _mm_movemask_epi8};

use bytemuck::{Pod, cast, cast_slice, pod_read_unaligned};

use crate::vectorized;

const VECTOR: usize = size_of::<__m128i>();

/// One bit for each byte of the elements that are equal in two vectors.
#[inline(always)]
fn equal_bytes<T>(a: [u8; VECTOR], b: [u8; VECTOR]) -> u32 {
    // SAFETY: every x86-64 processor has SSE2.
    unsafe {
        let equal =
            if size_of::<T>() == 1 { _mm_cmpeq_epi8(cast(a), cast(b)) } else { _mm_cmpeq_epi16(cast(a), cast(b)) };
        _mm_movemask_epi8(equal) as u32
    }
}

#[inline(always)]
fn read<W: Pod>(bytes: &[u8], at: usize) -> W {
    pod_read_unaligned(&bytes[at..at + size_of::<W>()])
}

/// The first position that `hits` reports, given the start of each vector in `length` bytes, at least one vector's
/// worth. The last vector overlaps the one before.
#[inline(always)]
fn first_hit(length: usize, mut at: usize, hits: impl Fn(usize) -> u32) -> Option<usize> {
    loop {
        let start = at.min(length - VECTOR);
        if let found @ 1.. = hits(start) {
            return Some(start + found.trailing_zeros() as usize);
        }
        at += VECTOR;
        if at >= length {
            return None;
        }
    }
}

/// Where two slices first differ, within the shorter.
#[inline(always)]
pub fn mismatch(a: &[u8], b: &[u8]) -> Option<usize> {
    const STRIDE: usize = 64;
    let length = a.len().min(b.len());
    let (a, b) = (&a[..length], &b[..length]);
    // Two words that may overlap cover all of a short slice.
    let in_two_words = |last: usize, difference: &dyn Fn(usize) -> u64| {
        let (at, bits) = [(0, difference(0)), (last, difference(last))].into_iter().find(|&(_, bits)| bits != 0)?;
        Some(at + bits.trailing_zeros() as usize / 8)
    };
    match length {
        0..4 => a.iter().zip(b).position(|(a, b)| a != b),
        4..8 => in_two_words(length - 4, &|at| (read::<u32>(a, at) ^ read::<u32>(b, at)).into()),
        8..VECTOR => in_two_words(length - 8, &|at| read::<u64>(a, at) ^ read::<u64>(b, at)),
        _ => {
            let strides = a.as_chunks::<STRIDE>().0.iter().zip(b.as_chunks::<STRIDE>().0);
            let equal = vectorized(
                length / 2,
                #[inline(always)]
                || strides.take_while(|(a, b)| a == b).count(),
            );
            first_hit(length, equal * STRIDE, |at| equal_bytes::<u8>(read(a, at), read(b, at)) ^ 0xffff)
        }
    }
}

/// Where `wanted`, a byte or a `char`, first is.
#[inline(always)]
pub fn position<T: Pod + Eq>(units: &[T], wanted: T) -> Option<usize> {
    let bytes: &[u8] = cast_slice(units);
    if bytes.len() < VECTOR {
        return units.iter().position(|&unit| unit == wanted);
    }
    let pattern = repeated(wanted);
    first_hit(bytes.len(), 0, |at| equal_bytes::<T>(read(bytes, at), pattern)).map(|at| at / size_of::<T>())
}

#[inline(always)]
fn repeated<T: Pod>(unit: T) -> [u8; VECTOR] {
    read(cast_slice(&[unit; VECTOR]), 0)
}

/// Where `needle` first starts. Only places at which its first and last unit both match are looked at closely.
#[inline(always)]
pub fn find<T: Pod + Eq, N: Copy + Into<T>>(haystack: &[T], needle: &[N]) -> Option<usize> {
    let (Some(&first), Some(&last)) = (needle.first(), needle.last()) else { return Some(0) };
    let (starts, unit) = (haystack.len().checked_sub(needle.len())? + 1, size_of::<T>());
    let matches = |start: usize| haystack[start..].iter().zip(needle).all(|(&found, &wanted)| found == wanted.into());
    if starts * unit < VECTOR {
        return (0..starts).find(|&start| matches(start));
    }
    let (bytes, to_last): (&[u8], _) = (cast_slice(haystack), (needle.len() - 1) * unit);
    let (firsts, lasts) = (repeated::<T>(first.into()), repeated::<T>(last.into()));
    let found = first_hit(starts * unit, 0, |at| {
        let mut hits = equal_bytes::<T>(read(bytes, at), firsts) & equal_bytes::<T>(read(bytes, at + to_last), lasts);
        while hits != 0 && !matches((at + hits.trailing_zeros() as usize) / unit) {
            hits &= hits - 1;
        }
        hits
    });
    found.map(|at| at / unit)
}

/// How many leading elements satisfy `test`, which is simple enough for the compiler to apply to whole vectors.
#[inline(always)]
pub fn count_while<T: Copy>(units: &[T], test: impl Fn(T) -> bool) -> usize {
    const STRIDE: usize = 16;
    let all_pass = |stride: &[T; STRIDE]| stride.iter().fold(true, |all, &unit| all & test(unit));
    let passed = STRIDE * units.as_chunks().0.iter().take_while(|stride| all_pass(stride)).count();
    if units.len() - passed < STRIDE && units.last_chunk().is_some_and(all_pass) {
        return units.len();
    }
    passed + units[passed..].iter().take_while(|&&unit| test(unit)).count()
}

/// Java's `31 * hash + element` over all elements. Each lane of a vector sums every 32nd of them.
#[inline(always)]
pub fn hash<T: Copy + Into<i32>>(initial: i32, elements: &[T]) -> i32 {
    const LANES: usize = 32;
    const WEIGHTS: [i32; LANES + 1] = {
        let mut weights = [1i32; LANES + 1];
        let mut lane = LANES;
        while lane > 0 {
            weights[lane - 1] = weights[lane].wrapping_mul(31);
            lane -= 1;
        }
        weights
    };
    /// Adds up to `LANES` elements at once, with products that do not wait for each other.
    #[inline(always)]
    fn add<T: Copy + Into<i32>>(hash: i32, elements: &[T]) -> i32 {
        let (scale, weights) = WEIGHTS[LANES - elements.len()..].split_first().expect("a weight for the hash");
        let terms = elements.iter().zip(weights).map(|(&element, weight)| element.into().wrapping_mul(*weight));
        terms.fold(hash.wrapping_mul(*scale), i32::wrapping_add)
    }
    let (strides, rest) = elements.as_chunks::<LANES>();
    if strides.is_empty() {
        return add(initial, rest);
    }
    vectorized(
        4 * elements.len(),
        #[inline(always)]
        || {
            let mut lanes = [0; LANES];
            lanes[LANES - 1] = initial;
            for stride in strides {
                lanes =
                    std::array::from_fn(|lane| lanes[lane].wrapping_mul(WEIGHTS[0]).wrapping_add(stride[lane].into()));
            }
            add(add::<i32>(0, &lanes), rest)
        },
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Few distinct values, so that near misses are common. The `char`s differ in one byte only.
    fn samples() -> impl Iterator<Item = (Vec<u8>, Vec<u16>, fastrand::Rng)> {
        (0..4000).map(|seed| {
            let mut random = fastrand::Rng::with_seed(seed);
            let longest = [20, 80, 600][seed as usize % 3];
            let bytes: Vec<u8> = (0..random.usize(..longest)).map(|_| random.u8(..3)).collect();
            let chars = bytes.iter().map(|&byte| [0, 0x100, 1][usize::from(byte)]).collect();
            (bytes, chars, random)
        })
    }

    #[test]
    fn mismatch_finds_the_first_difference() {
        for (bytes, _, mut random) in samples() {
            let (mut other, at) = (bytes.clone(), random.usize(..=bytes.len()));
            other.iter_mut().skip(at).step_by(5).for_each(|byte| *byte ^= 0x80);
            assert_eq!(mismatch(&bytes, &other), (at < bytes.len()).then_some(at));
        }
    }

    #[test]
    fn searches_agree_with_plain_loops() {
        for (bytes, chars, mut random) in samples() {
            let needle: Vec<u8> = (0..random.usize(1..7)).map(|_| random.u8(..2)).collect();
            let wide: Vec<u16> = needle.iter().map(|&byte| byte.into()).collect();
            assert_eq!(find(&bytes, &needle), bytes.windows(needle.len()).position(|window| window == needle));
            assert_eq!(find(&chars, &needle), chars.windows(wide.len()).position(|window| window == wide));

            let (mut text, at) = (vec![0x100u16; chars.len()], random.usize(..=chars.len()));
            text.iter_mut().skip(at).step_by(3).for_each(|unit| *unit = 1);
            assert_eq!(position(&text, 1), (at < text.len()).then_some(at));
            assert_eq!(count_while(&text, |unit| unit != 1), at);
        }
    }

    #[test]
    fn hash_is_the_polynomial() {
        for (_, chars, mut random) in samples() {
            let initial = random.i32(..);
            let expected = chars.iter().fold(initial, |hash, &unit| hash.wrapping_mul(31).wrapping_add(unit.into()));
            assert_eq!(hash(initial, &chars), expected);
        }
    }
}
