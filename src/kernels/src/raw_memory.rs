//! Copying and filling memory that is named as `Unsafe` names it: the bulk operations of buffers and segments.

use cortado_platform::signal::catch_bus_error;

use crate::argument::{Instance, kernels};
use crate::{Rows, rows};

pub const ROWS: &[Rows] = rows! {
    "jdk/internal/misc/Unsafe" {
        "copyMemory0" => copy, Writes;
        "setMemory0" => fill, Writes;
    }
};

kernels! {
    /// Declines if a mapped file has been cut short, so that the method reports it.
    fn copy(_: Instance, source: Instance, from: i64, target: Instance, to: i64, length: usize) -> () {
        // SAFETY: the library has checked that there are so many bytes at both places, and a copy drops nothing.
        unsafe { catch_bus_error(|| target.address(to).copy_from(source.address(from), length)) }.ok()
    }

    fn fill(_: Instance, target: Instance, to: i64, length: usize, value: u8) -> () {
        // SAFETY: as above.
        unsafe { catch_bus_error(|| target.address(to).write_bytes(value, length)) }.ok()
    }
}
