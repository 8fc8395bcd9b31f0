//! The functions of `Math` that may be up to one unit in the last place off. The C library's are closer than that.

use crate::{Rows, rows};

pub const ROWS: &[Rows] = rows! {
    "java/lang/Math" {
        "sin" => sin, Pure;
        "cos" => cos, Pure;
        "tan" => tan, Pure;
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

/// C makes every power of 1, and the infinite ones of -1, equal 1. Java has NaN.
extern "C" fn power(base: f64, exponent: f64) -> f64 {
    match exponent {
        2.0 => base * base,
        _ if base.abs() == 1.0 && !exponent.is_finite() => f64::NAN,
        _ => base.powf(exponent),
    }
}
