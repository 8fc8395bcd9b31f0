//! What the processor can do beyond SSE2.

use std::sync::LazyLock;

/// Instruction sets, in the groups that code generators choose between.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Default)]
pub struct Features {
    /// AVX2, FMA, F16C, BMI1, BMI2 and `lzcnt`: the x86-64-v3 level.
    pub avx2: bool,
}

macro_rules! all_detected {
    ($($name:tt)*) => { $(std::arch::is_x86_feature_detected!($name))&&* };
}

static HOST: LazyLock<Features> =
    LazyLock::new(|| Features { avx2: all_detected!("avx2" "fma" "f16c" "bmi1" "bmi2" "lzcnt" "popcnt") });

impl Features {
    /// The features of this processor.
    ///
    /// Each `cpuid` traps to the hypervisor, so this shares the standard library's one round of questions with the
    /// crates that ask for themselves. Code that runs at every start should stick to SSE2 and not ask at all.
    #[inline]
    pub fn host() -> Features {
        *HOST
    }

    /// The same, if [`Features::host`] has been called.
    #[inline]
    pub fn if_known() -> Option<Features> {
        LazyLock::get(&HOST).copied()
    }
}
