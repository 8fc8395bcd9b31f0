//! The record of which owner holds which mapping, and how much of it is committed.

use std::collections::BTreeMap;

use parking_lot::{Mutex, MutexGuard};

use crate::{Addr, Bytes};

/// Whom a mapping serves, such as `Owner("heap")`. Reports show it, and so does `/proc/PID/maps` on kernels
/// that name anonymous mappings.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Owner(pub &'static str);

/// One live mapping.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MappingRecord {
    /// Whom it serves.
    pub owner: Owner,
    /// Its first address.
    pub base: Addr,
    /// The address space that it takes.
    pub reserved: Bytes,
    /// How much of it may be resident.
    pub committed: Bytes,
}

static RECORDS: Mutex<BTreeMap<Addr, MappingRecord>> = Mutex::new(BTreeMap::new());

pub(super) fn records() -> MutexGuard<'static, BTreeMap<Addr, MappingRecord>> {
    RECORDS.lock()
}

/// All live mappings, by address.
pub fn ledger() -> Vec<MappingRecord> {
    records().values().copied().collect()
}
