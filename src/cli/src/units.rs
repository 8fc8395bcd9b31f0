//! Sizes and times, as people read them.

use std::time::Duration;

pub const KIB: f64 = 1024.0;
pub const MIB: f64 = KIB * KIB;

pub fn size(bytes: u64) -> String {
    bytesize::ByteSize(bytes).to_string()
}

pub fn millis(duration: Duration) -> String {
    format!("{:.1} ms", duration.as_secs_f64() * 1e3)
}
