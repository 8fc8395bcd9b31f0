//! The remainder of floating-point numbers, for which the processor has no quick instruction.

/// A leaf: `frem`, on bits.
pub extern "C" fn of_float_bits(dividend: u32, divisor: u32) -> u64 {
    of_floats(f32::from_bits(dividend), f32::from_bits(divisor)).to_bits().into()
}

/// A leaf: `drem`, on bits.
pub extern "C" fn of_double_bits(dividend: u64, divisor: u64) -> u64 {
    of_doubles(f64::from_bits(dividend), f64::from_bits(divisor)).to_bits()
}

/// `frem`. A remainder is exact, so narrowing it loses nothing.
#[inline]
pub fn of_floats(dividend: f32, divisor: f32) -> f32 {
    of_doubles(dividend.into(), divisor.into()) as f32
}

/// `drem`. One division beats `fmod`'s loop over the bits, as long as the quotient has room for its fraction.
#[inline]
pub fn of_doubles(dividend: f64, divisor: f64) -> f64 {
    const LARGEST_QUOTIENT: f64 = (1u64 << (f64::MANTISSA_DIGITS - 1)) as f64;
    let (x, y) = (dividend.abs(), divisor.abs());
    match x / y {
        _ if x < y => dividend,
        quotient if quotient < LARGEST_QUOTIENT => {
            // The quotient may have been rounded up to a whole number. Both steps are exact either way.
            let rest = y.mul_add(-(quotient as i64 as f64), x);
            (if rest < 0.0 { rest + y } else { rest }).copysign(dividend)
        }
        _ => dividend % divisor,
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn remainder_is_that_of_c() {
        let mut random = fastrand::Rng::with_seed(1);
        let special = [0.0, -0.0, 1.0, f64::NAN, f64::INFINITY, f64::MAX, f64::MIN_POSITIVE, f64::from_bits(3)];
        for _ in 0..200_000 {
            let y = [f64::from_bits(random.u64(..)), random.f64(), special[random.usize(..8)]][random.usize(..3)];
            let multiple = y * (random.i64(..) >> random.u32(..64)) as f64;
            let xs = [multiple, multiple.next_down(), multiple * random.f64(), special[random.usize(..8)]];
            for x in xs {
                let (ours, theirs) = (super::of_doubles(x, y), x % y);
                assert!(ours.to_bits() == theirs.to_bits() || (ours.is_nan() && theirs.is_nan()), "{x:e} % {y:e}");
            }
        }
    }
}
