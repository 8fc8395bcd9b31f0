//! Objects, allocation and garbage collection. It knows neither bytecode nor frames: a [`Host`] does.
//!
//! One generational collector works on a heap of equal regions:
//!
//! | module | job |
//! | --- | --- |
//! | `layout`, `object`, `header`, `shape`, `scan` | what an object looks like |
//! | `mutator`, `allocation` | what the program's threads do: allocation and barriers |
//! | `space` | regions, free memory, cards and bitmaps |
//! | `collect` | pauses: copying and taking it back, promotion in place, full compaction |
//! | `marking`, `cycle` | collecting the old generation while the program runs |
//! | `references` | soft, weak, final and phantom references |
//! | `policy` | every size and threshold |

mod allocation;
mod census;
mod collect;
mod config;
mod cycle;
mod header;
mod heap;
mod host;
pub mod layout;
mod marking;
mod mutator;
mod object;
mod policy;
mod references;
mod scan;
mod shape;
mod space;
mod statistics;
mod verify;
mod work;

pub use config::{Config, Mode};
pub use heap::{Exhausted, Heap};
pub use host::{Budget, Host, ReferenceFields, Scope};
pub use mutator::{Mutator, dirty_cards};
pub use object::{LockState, ObjRef, Slot, base};
pub use shape::{Kind, Run, Shape, Special, Strength};
pub use space::MAX_HEAP_SIZE;
pub use statistics::{Cause, Collection, Report, Statistics, Totals, Usage};
