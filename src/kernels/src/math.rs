//! The functions of `Math` that may be up to one unit in the last place off. The C library's are closer than that,
//! but for angles so large that it keeps too few bits of their distance from a multiple of π/2.

use crate::{Rows, rows};

pub const ROWS: &[Rows] = rows! {
    "java/lang/Math" {
        "sin" => sine, Pure;
        "cos" => cosine, Pure;
        "tan" => tangent, Pure;
        "exp" => exp, Pure;
        "log" => log, Pure;
        "pow" => power, Pure;
    }
};

unsafe extern "C" {
    safe fn sin(x: f64) -> f64;
    safe fn cos(x: f64) -> f64;
    safe fn tan(x: f64) -> f64;
    safe fn exp(x: f64) -> f64;
    safe fn log(x: f64) -> f64;
}

const LARGE_ANGLE: f64 = (1 << 26) as f64;

extern "C" fn sine(x: f64) -> f64 {
    if x.abs() < LARGE_ANGLE { sin(x) } else { libm::sin(x) }
}

extern "C" fn cosine(x: f64) -> f64 {
    if x.abs() < LARGE_ANGLE { cos(x) } else { libm::cos(x) }
}

extern "C" fn tangent(x: f64) -> f64 {
    if x.abs() < LARGE_ANGLE { tan(x) } else { libm::tan(x) }
}

/// C makes every power of 1, and the infinite ones of -1, equal 1. Java has NaN.
extern "C" fn power(base: f64, exponent: f64) -> f64 {
    match exponent {
        2.0 => base * base,
        _ if base.abs() == 1.0 && !exponent.is_finite() => f64::NAN,
        _ => base.powf(exponent),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Both lie very near a multiple of π/2.
    #[test]
    fn large_angles_are_reduced_exactly() {
        assert!((sine(7.340960437735089e288) / -2.533928040331252e-16 - 1.0).abs() < 2.0 * f64::EPSILON);
        assert!((tangent(7.51979987490865e25) / 6.337772834291266e16 - 1.0).abs() < 2.0 * f64::EPSILON);
    }
}
