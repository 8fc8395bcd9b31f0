//! The on-disk store of the start-up cache. It does not know what it stores.
//!
//! An item is one file, named after its [`Key`]. It is written under another name and then renamed, so that a reader
//! sees all of it or nothing, and it carries a checksum against damage. Whatever goes wrong is only a [`Miss`].

#![forbid(unsafe_code)]

mod key;
mod store;

pub use key::{Key, content_hash, short_hash};
pub use store::{DEFAULT_LIMIT, Item, Listing, Miss, Store, Unread, cache_home, check_home};
