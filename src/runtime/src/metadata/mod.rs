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
