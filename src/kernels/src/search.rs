//! Searching and comparing slices. Java's strings are mostly short, so each function is quick to start.

use bytemuck::{Pod, cast_slice};

use crate::simd::{Sse2, Vectors, read, with_vectors};

/// The first position that `hits` reports, given the start of each vector in `length` bytes, at least one vector's
/// worth. The last vector overlaps the one before.
#[inline(always)]
fn first_hit<V: Vectors>(length: usize, hits: impl Fn(usize) -> u32) -> Option<usize> {
    let (mut at, last) = (0, length - V::BYTES);
    while at < last {
        if let found @ 1.. = hits(at) {
            return Some(at + found.trailing_zeros() as usize);
        }
        at += V::BYTES;
    }
    Some(hits(last)).filter(|&found| found != 0).map(|found| last + found.trailing_zeros() as usize)
}

/// Where two slices first differ, within the shorter.
#[inline(always)]
pub fn mismatch(a: &[u8], b: &[u8]) -> Option<usize> {
    #[inline(always)]
    fn in_two_words<W: Pod + Into<u64>>(a: &[u8], b: &[u8]) -> Option<usize> {
        let in_word = |at: usize| match read::<W>(a, at).into() ^ read::<W>(b, at).into() {
            0 => None,
            bits => Some(at + bits.trailing_zeros() as usize / 8),
        };
        in_word(0).or_else(|| in_word(a.len() - size_of::<W>()))
    }

    #[inline(always)]
    fn in_vectors<V: Vectors>(vectors: V, a: &[u8], b: &[u8]) -> Option<usize> {
        let (all, b) = (u32::MAX >> (32 - V::BYTES), &b[..a.len()]);
        first_hit::<V>(
            a.len(),
            #[inline(always)]
            |at| vectors.equal::<u8>(read(a, at), read(b, at)) ^ all,
        )
    }

    let length = a.len().min(b.len());
    let (a, b) = (&a[..length], &b[..length]);
    match length {
        0..4 => a.iter().zip(b).position(|(a, b)| a != b),
        4..8 => in_two_words::<u32>(a, b),
        8..Sse2::BYTES => in_two_words::<u64>(a, b),
        _ => with_vectors!(length, |vectors| in_vectors(vectors, a, b)),
    }
}

/// Where `wanted`, a byte or a `char`, first is.
#[inline(always)]
pub fn position<T: Pod + Eq>(units: &[T], wanted: T) -> Option<usize> {
    #[inline(always)]
    fn in_vectors<V: Vectors, T: Pod>(vectors: V, bytes: &[u8], wanted: T) -> Option<usize> {
        let pattern = vectors.repeat(wanted);
        first_hit::<V>(
            bytes.len(),
            #[inline(always)]
            |at| vectors.equal::<T>(read(bytes, at), pattern),
        )
    }

    let bytes: &[u8] = cast_slice(units);
    if bytes.len() < Sse2::BYTES {
        return units.iter().position(|&unit| unit == wanted);
    }
    with_vectors!(bytes.len(), |vectors| in_vectors(vectors, bytes, wanted)).map(|at| at / size_of::<T>())
}

/// Where the first byte is that has its sign bit set.
#[inline(always)]
pub fn first_negative(bytes: &[u8]) -> Option<usize> {
    #[inline(always)]
    fn in_vectors<V: Vectors>(vectors: V, bytes: &[u8]) -> Option<usize> {
        first_hit::<V>(
            bytes.len(),
            #[inline(always)]
            |at| vectors.signs(read(bytes, at)),
        )
    }

    if bytes.len() < Sse2::BYTES {
        return bytes.iter().position(|byte| !byte.is_ascii());
    }
    with_vectors!(bytes.len(), |vectors| in_vectors(vectors, bytes))
}

/// Where `needle` first starts. Only places at which its first and last unit both match are looked at closely.
#[inline(always)]
pub fn find<T: Pod + Eq, N: Copy + Into<T>>(haystack: &[T], needle: &[N]) -> Option<usize> {
    #[inline(always)]
    fn starts_with<T: Pod + Eq, N: Copy + Into<T>>(text: &[T], needle: &[N]) -> bool {
        text.iter().zip(needle).all(|(&found, &wanted)| found == wanted.into())
    }

    #[inline(always)]
    fn in_vectors<V: Vectors, T: Pod + Eq, N: Copy + Into<T>>(
        vectors: V,
        haystack: &[T],
        needle: &[N],
    ) -> Option<usize> {
        let (bytes, last, unit): (&[u8], _, _) = (cast_slice(haystack), needle.len() - 1, size_of::<T>());
        let (firsts, lasts) = (vectors.repeat::<T>(needle[0].into()), vectors.repeat::<T>(needle[last].into()));
        let ends = &bytes[last * unit..];
        let found = first_hit::<V>(
            ends.len(),
            #[inline(always)]
            |at| {
                let mut hits = vectors.equal::<T>(read(bytes, at), firsts) & vectors.equal::<T>(read(ends, at), lasts);
                while hits != 0 && !starts_with(&haystack[(at + hits.trailing_zeros() as usize) / unit..], needle) {
                    hits &= hits - 1;
                }
                hits
            },
        );
        found.map(|at| at / unit)
    }

    let starts = haystack.len().checked_sub(needle.len())? + 1;
    match starts * size_of::<T>() {
        bytes @ Sse2::BYTES.. if !needle.is_empty() => {
            with_vectors!(bytes, |vectors| in_vectors(vectors, haystack, needle))
        }
        _ => (0..starts).find(|&start| starts_with(&haystack[start..], needle)),
    }
}

/// How many leading elements satisfy `test`, which is simple enough for the compiler to apply to whole vectors.
#[inline(always)]
pub fn count_while<T: Copy>(units: &[T], test: impl Fn(T) -> bool) -> usize {
    const STRIDE: usize = 16;

    #[inline(always)]
    fn all_pass<T: Copy>(stride: &[T; STRIDE], test: impl Fn(T) -> bool) -> bool {
        stride.iter().fold(true, |all, &unit| all & test(unit))
    }

    let mut passed = 0;
    while units[passed..].first_chunk().is_some_and(
        #[inline(always)]
        |stride| all_pass(stride, &test),
    ) {
        passed += STRIDE;
    }
    if units.len() - passed < STRIDE && units.last_chunk().is_some_and(|stride| all_pass(stride, &test)) {
        return units.len();
    }
    passed + units[passed..].iter().take_while(|&&unit| test(unit)).count()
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
            let signed: Vec<u8> = text.iter().map(|&unit| if unit == 1 { 0x80 } else { 0x7f }).collect();
            assert_eq!(first_negative(&signed), (at < text.len()).then_some(at));
        }
    }
}
