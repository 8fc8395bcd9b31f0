//! What items know a class file by.

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::CACHE;
use crate::Class;

/// Equal for equal class files of one JDK, whichever loader or file they come from.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Fingerprint([u64; 2]);

impl Fingerprint {
    /// A class that passes for another goes unverified, so the hash is a cryptographic one. `None` without a cache.
    pub(crate) fn of(bytes: &[u8]) -> Option<Fingerprint> {
        CACHE.as_ref()?;
        Some(Fingerprint(bytemuck::pod_read_unaligned(&Sha256::digest(bytes)[..size_of::<Fingerprint>()])))
    }

    /// The runtime image is part of every key, so the name of a class in it says enough.
    pub(crate) fn of_image_class(name: &[u8]) -> Option<Fingerprint> {
        CACHE.as_ref()?;
        Some(Fingerprint(bytemuck::cast(cortado_cache::content_hash(name))))
    }

    pub(super) fn words(self) -> [u64; 2] {
        self.0
    }

    /// For hash tables.
    pub(super) fn short(self) -> usize {
        self.0[0] as u32 as usize
    }
}

impl Class {
    /// `None` for arrays and primitives, and without a cache.
    pub fn fingerprint(&self) -> Option<Fingerprint> {
        self.pool()?.fingerprint
    }
}
