//! How much the compilers have done so far, for `CompilationMXBean` and `jstat`.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

static NANOS: AtomicU64 = AtomicU64::new(0);
static COUNT: AtomicU64 = AtomicU64::new(0);

/// Runs one compilation, and adds its time to the total.
pub fn measure<R>(compile: impl FnOnce() -> R) -> R {
    let start = Instant::now();
    let result = compile();
    NANOS.fetch_add(start.elapsed().as_nanos() as u64, Relaxed);
    COUNT.fetch_add(1, Relaxed);
    result
}

pub fn count() -> u64 {
    COUNT.load(Relaxed)
}

pub fn total() -> Duration {
    Duration::from_nanos(NANOS.load(Relaxed))
}
