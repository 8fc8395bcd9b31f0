//! The choice between SSE2, which every processor has, and AVX2.

use std::arch::x86_64::*;

use bytemuck::{Pod, cast_slice, pod_read_unaligned};
use cortado_x64::Features;

/// A size of vectors.
pub trait Vectors: Copy {
    type Vector: Pod;
    const BYTES: usize = size_of::<Self::Vector>();

    /// One bit for each byte of the elements that are equal. `T` is a byte or a `char`.
    fn equal<T>(self, a: Self::Vector, b: Self::Vector) -> u32;

    /// The sign bit of each byte.
    fn signs(self, bytes: Self::Vector) -> u32;

    #[inline(always)]
    fn repeat<T: Pod>(self, unit: T) -> Self::Vector {
        read(cast_slice(&[unit; size_of::<__m256i>()]), 0)
    }
}

#[derive(Clone, Copy)]
pub struct Sse2;

/// Shows that the processor has AVX2 and BMI.
#[derive(Clone, Copy)]
pub struct Avx2(());

impl Vectors for Sse2 {
    type Vector = __m128i;

    #[inline(always)]
    fn signs(self, bytes: __m128i) -> u32 {
        // SAFETY: every x86-64 processor has SSE2.
        unsafe { _mm_movemask_epi8(bytes) as u32 }
    }

    #[inline(always)]
    fn equal<T>(self, a: __m128i, b: __m128i) -> u32 {
        // SAFETY: every x86-64 processor has SSE2.
        unsafe {
            _mm_movemask_epi8(if size_of::<T>() == 1 { _mm_cmpeq_epi8(a, b) } else { _mm_cmpeq_epi16(a, b) }) as u32
        }
    }
}

impl Vectors for Avx2 {
    type Vector = __m256i;

    #[inline(always)]
    fn signs(self, bytes: __m256i) -> u32 {
        // SAFETY: `self` exists.
        unsafe { _mm256_movemask_epi8(bytes) as u32 }
    }

    #[inline(always)]
    fn equal<T>(self, a: __m256i, b: __m256i) -> u32 {
        // SAFETY: `self` exists.
        unsafe {
            _mm256_movemask_epi8(if size_of::<T>() == 1 { _mm256_cmpeq_epi8(a, b) } else { _mm256_cmpeq_epi16(a, b) })
                as u32
        }
    }
}

impl Avx2 {
    /// Asking the processor is slow the first time, so that is left until there are enough bytes to gain from it.
    #[inline(always)]
    pub fn for_bytes(bytes: usize) -> Option<Avx2> {
        const WORTHWHILE: usize = 96;
        (bytes >= WORTHWHILE && Features::host().avx2).then_some(Avx2(()))
    }

    /// For any number of bytes, once someone has asked.
    #[inline(always)]
    pub fn if_known() -> Option<Avx2> {
        Features::if_known().is_some_and(|features| features.avx2).then_some(Avx2(()))
    }

    /// Runs `work`, which must be inlined, compiled for these instructions.
    #[inline(always)]
    pub fn run<R>(self, work: impl FnOnce() -> R) -> R {
        #[target_feature(enable = "avx2,bmi1,bmi2")]
        fn with_avx2<R>(work: impl FnOnce() -> R) -> R {
            work()
        }
        // SAFETY: `self` exists.
        unsafe { with_avx2(work) }
    }
}

/// Runs `work`, which the compiler vectorizes, with the best instructions for this many bytes.
#[inline(always)]
pub fn vectorized<R>(bytes: usize, work: impl FnOnce() -> R) -> R {
    match Avx2::for_bytes(bytes) {
        Some(avx2) => avx2.run(work),
        None => work(),
    }
}

/// Evaluates `$work` with `$vectors` as the best [`Vectors`] for this many bytes.
macro_rules! with_vectors {
    ($bytes:expr, |$vectors:ident| $work:expr) => {
        match ($crate::simd::Avx2::for_bytes($bytes), $crate::simd::Sse2) {
            (Some($vectors), _) => $vectors.run(
                #[inline(always)]
                move || $work,
            ),
            (None, $vectors) => $work,
        }
    };
}
pub(crate) use with_vectors;

#[inline(always)]
pub fn read<W: Pod>(bytes: &[u8], at: usize) -> W {
    pod_read_unaligned(&bytes[at..][..size_of::<W>()])
}
