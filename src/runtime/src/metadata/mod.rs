//! Memory for classes and everything that hangs off them.
//!
//! It all lies below 2 GiB, so generated code names any of it with a 32-bit operand. A [`Domain`] owns what is
//! unloaded together. References into it are `'static` by a convention: the domain lives while one of its
//! instances, mirrors or frames is reachable, or its loader is, and code that holds metadata holds one of those.

mod arena;
mod chunks;
mod domain;
mod low;
mod room;
mod root_cell;

pub use arena::Arena;
pub use chunks::{Usage, usage};
pub(crate) use chunks::{contains, has_room, reserve, take_for_good};
pub use domain::{Domain, Lifetime, for_each_domain, unload_dead_domains};
pub use low::{AtomicLow, Low};
pub(crate) use room::Room;
pub use root_cell::{RootCell, retain_recent_cells};

/// Each value of these types exists once, so it is compared and hashed by its address.
macro_rules! compare_by_address {
    ($($type:ty),*) => {$(
        impl PartialEq for $type {
            #[inline]
            fn eq(&self, other: &Self) -> bool {
                std::ptr::eq(self, other)
            }
        }

        impl Eq for $type {}

        impl std::hash::Hash for $type {
            fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
                std::ptr::hash(self, state);
            }
        }
    )*};
}

pub(crate) use compare_by_address;
