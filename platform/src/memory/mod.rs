//! Address space and memory. Every mapping passes through here and has a named [`Owner`].
//!
//! ```text
//!              reserve               commit                 first touch
//!   unmapped ----------> reserved ----------> committed ----------------> resident
//!            <----------          <----------           <----------------
//!               drop                uncommit                 discard
//! ```
//!
//! Reserved pages fault on any access and cost only address space. Committed pages read as zero
//! until they are written.

mod changes;
mod code;
mod file;
mod ledger;
mod mapping;
mod names;
mod published;
mod reservation;

pub use changes::{Change, Move, observe};
pub use code::CodeMapping;
pub use file::MappedFile;
pub use ledger::{MappingRecord, Owner, ledger};
pub use mapping::LOW_LIMIT;
pub(crate) use names::{can_name, name};
pub use published::PublishedFile;
pub use reservation::Reservation;
