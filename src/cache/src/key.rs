//! The names of items.

use std::fmt;
use std::hash::Hash;

use xxhash_rust::xxh3::{Xxh3, xxh3_64, xxh3_128};

/// A kind of item, with a digest of everything that its contents depend on.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Key {
    kind: &'static str,
    pub(crate) digest: u128,
}

const DIGEST_DIGITS: usize = 32;

impl Key {
    /// `kind` is a lower-case word.
    pub fn new(kind: &'static str, inputs: impl Hash) -> Key {
        let mut hasher = Xxh3::new();
        (kind, inputs).hash(&mut hasher);
        Key { kind, digest: hasher.digest128() }
    }

    /// The kind in a file name that starts with a key. The store leaves all other files alone.
    pub(crate) fn kind_of(file_name: &str) -> Option<&str> {
        let (kind, rest) = file_name.split_once('-')?;
        let (digest, suffix) = rest.split_at_checked(DIGEST_DIGITS)?;
        let is_ours = digest.bytes().all(|digit| digit.is_ascii_hexdigit()) && suffix.starts_with(".cortado");
        is_ours.then_some(kind)
    }
}

/// The file name.
impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{:0DIGEST_DIGITS$x}.cortado", self.kind, self.digest)
    }
}

/// Stands for `bytes` inside an item.
pub fn content_hash(bytes: &[u8]) -> u128 {
    xxh3_128(bytes)
}

/// The same for a few plain values, whose hash takes no longer to make than to look up.
pub fn short_hash(bytes: &[u8]) -> u64 {
    xxh3_64(bytes)
}
