//! Copying between bytes and `char`s. A last stride overlaps the one before, so few units are taken one by one.

use bytemuck::{cast, cast_slice};

use super::apart;
use crate::simd::{read, vectorized};

const STRIDE: usize = 8;
const HALF: usize = STRIDE / 2;
/// Long text is first taken in blocks, which the compiler makes wider vectors of.
const BLOCK: usize = 32;
const LONG: usize = 3 * BLOCK;

/// The starts of strides that cover `length` units, at least one stride's worth.
#[inline(always)]
fn strides(length: usize) -> impl Iterator<Item = usize> {
    let last = length - STRIDE;
    std::iter::successors(Some(0), move |&at| (at < last).then(|| last.min(at + STRIDE)))
}

/// The first and last half of a stride of fewer units than a whole one.
#[inline(always)]
fn halves<T: bytemuck::Pod>(units: &[T]) -> [[T; HALF]; 2] {
    let bytes = cast_slice(units);
    [read(bytes, 0), read(bytes, bytes.len() - size_of::<[T; HALF]>())]
}

#[inline(always)]
fn write_halves<T: Copy>(units: &mut [T], halves: [[T; HALF]; 2]) {
    let last = units.len() - HALF;
    units[..HALF].copy_from_slice(&halves[0]);
    units[last..].copy_from_slice(&halves[1]);
}

/// The `char`s as bytes, if none is above `LARGEST`.
#[inline(always)]
fn packed<const LARGEST: u16>(chars: [u16; STRIDE]) -> Option<[u8; STRIDE]> {
    use std::arch::x86_64::*;
    let chars: __m128i = cast(chars);
    // SAFETY: every x86-64 processor has SSE2.
    unsafe {
        let excess = _mm_and_si128(chars, _mm_set1_epi16(!LARGEST as i16));
        let fits = _mm_movemask_epi8(_mm_cmpeq_epi16(excess, _mm_setzero_si128())) == i32::from(u16::MAX);
        fits.then(|| _mm_cvtsi128_si64(_mm_packus_epi16(chars, chars)).to_le_bytes())
    }
}

#[inline(always)]
fn unpacked(bytes: [u8; STRIDE]) -> [u16; STRIDE] {
    use std::arch::x86_64::*;
    // SAFETY: every x86-64 processor has SSE2.
    cast(unsafe { _mm_unpacklo_epi8(_mm_cvtsi64_si128(i64::from_le_bytes(bytes)), _mm_setzero_si128()) })
}

/// Copies `char`s to as many bytes for as long as they are at most `LARGEST`, and counts them.
#[inline(always)]
pub fn narrow<const LARGEST: u16>(source: &[u16], target: &mut [u8]) -> usize {
    if source.len() < LONG {
        return narrow_by_strides::<LARGEST>(source, target);
    }
    apart(|| {
        let done = vectorized(
            source.len(),
            #[inline(always)]
            || narrow_by_blocks::<LARGEST>(source, target),
        );
        done + narrow_by_strides::<LARGEST>(&source[done..], &mut target[done..])
    })
}

#[inline(always)]
fn narrow_by_blocks<const LARGEST: u16>(source: &[u16], target: &mut [u8]) -> usize {
    let mut done = 0;
    for (chars, bytes) in source.as_chunks::<BLOCK>().0.iter().zip(target.as_chunks_mut::<BLOCK>().0) {
        if chars.iter().fold(0, |all, unit| all | unit) & !LARGEST != 0 {
            break;
        }
        *bytes = std::array::from_fn(|at| chars[at] as u8);
        done += BLOCK;
    }
    done
}

#[inline(always)]
fn narrow_by_strides<const LARGEST: u16>(source: &[u16], target: &mut [u8]) -> usize {
    let (target, mut done) = (&mut target[..source.len()], 0);
    if source.len() >= STRIDE {
        for at in strides(source.len()) {
            let Some(bytes) = packed::<LARGEST>(read(cast_slice(source), 2 * at)) else { break };
            target[at..][..STRIDE].copy_from_slice(&bytes);
            done = at + STRIDE;
        }
    } else if let Some(bytes) = (source.len() >= HALF).then(|| packed::<LARGEST>(cast(halves(source)))).flatten() {
        write_halves(target, cast(bytes));
        return source.len();
    }
    while let Some(&unit) = source.get(done).filter(|&&unit| unit <= LARGEST) {
        target[done] = unit as u8;
        done += 1;
    }
    done
}

/// Copies bytes to as many `char`s.
#[inline(always)]
pub fn widen(source: &[u8], target: &mut [u16]) {
    let target = &mut target[..source.len()];
    match source.len() {
        ..HALF => target.iter_mut().zip(source).take(HALF).for_each(|(to, &from)| *to = from.into()),
        HALF..STRIDE => write_halves(target, cast(unpacked(cast(halves(source))))),
        LONG.. => apart(|| {
            vectorized(
                source.len(),
                #[inline(always)]
                || target.iter_mut().zip(source).for_each(|(to, &from)| *to = from.into()),
            )
        }),
        length => strides(length).for_each(|at| target[at..][..STRIDE].copy_from_slice(&unpacked(read(source, at)))),
    }
}

/// Where bytes and `char`s first differ.
pub fn mismatch_across(bytes: &[u8], chars: &[u16]) -> Option<usize> {
    let blocks = bytes.as_chunks::<STRIDE>().0.iter().zip(chars.as_chunks::<STRIDE>().0);
    let same = STRIDE * blocks.take_while(|&(&bytes, &chars)| unpacked(bytes) == chars).count();
    Some(same + bytes[same..].iter().zip(&chars[same..]).position(|(&byte, &unit)| u16::from(byte) != unit)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn narrowing_stops_at_the_first_unfit_char_and_widening_undoes_it() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..4000 {
            let mut chars: Vec<u16> =
                (0..random.usize(..2 * LONG) >> random.u8(..4)).map(|_| random.u16(..0x100)).collect();
            let fit = random.usize(..=2 * chars.len()).min(chars.len());
            chars.iter_mut().skip(fit).step_by(3).for_each(|unit| *unit |= 0x100 << random.u8(..8));
            let (mut bytes, mut again) = (vec![0; chars.len()], vec![0; fit]);
            assert_eq!(narrow::<0xff>(&chars, &mut bytes), fit);
            widen(&bytes[..fit], &mut again);
            assert_eq!(again, chars[..fit]);
            assert_eq!(mismatch_across(&bytes, &chars), (fit < chars.len()).then_some(fit));
        }
    }
}
