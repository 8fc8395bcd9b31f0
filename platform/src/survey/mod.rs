//! Who holds a process's memory. The process says whom its address ranges serve, and the kernel what is resident.
//!
//! ```text
//!   in the process                                     there, or in a tool of the same user
//!   the ledger, loaded libraries  --+
//!   what the program adds         --+--> Claims --+--> Survey
//!   malloc's and pthreads' marks  --+             |
//!                                  /proc/PID/smaps and pagemap
//! ```
//!
//! Every resident page is counted once, so the owners add up to the kernel's figure. What nobody claims is
//! [`UNKNOWN`]. Nothing is recorded for a survey while the program runs, but for the ledger and [`Blocks`].
//!
//! ```
//! use cortado_platform::survey::{Claims, Survey};
//! use cortado_platform::{Bytes, Owner, Reservation};
//!
//! let table = Reservation::new(Owner("table"), Bytes::mib(64), Bytes::PAGE)?;
//! table.commit(table.base(), Bytes::mib(8))?;
//! table.populate(table.base(), Bytes::mib(1));
//!
//! let mut claims = Claims::known();
//! claims.recognize_the_rest()?;
//! let survey = Survey::take(std::process::id(), &claims)?;
//! let (_, sizes) = survey.by_kind().into_iter().find(|&(kind, _)| kind == "table").unwrap();
//! assert_eq!((sizes.reserved, sizes.committed), (Bytes::mib(64), Bytes::mib(8)));
//! # std::io::Result::Ok(())
//! ```

mod blocks;
mod c_library;
mod claims;
mod join;
mod kernel;
mod table;

pub use blocks::Blocks;
pub use claims::{Claims, Holder, ThreadStack};
pub use join::{Part, Sizes, Survey, UNKNOWN};
pub use kernel::{KernelMapping, PageMap, for_each_mapping};
