//! The collector, driven through its public interface by a machine that has no Java in it.

mod machine;
mod memory;
mod model;
mod references;

use cortado_heap::Config;
use cortado_platform::Bytes;

/// A heap of so many MiB that is checked around every collection.
fn verified(mib: usize) -> Config {
    Config { verify: std::num::NonZeroU32::new(1), ..Config::new(Bytes::mib(mib)) }
}
