//! The lives of global and weak global references, and the search for leaks among them.
//!
//! A slot's stamp counts its uses: it is odd while the slot holds a reference, and that reference carries it.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU16, AtomicU64};

use cortado_runtime::native::{BLOCK_SIZE, JObject, ReferenceKind, SLOT_SIZE};
use rustc_hash::{FxHashMap, FxHashSet};

use super::fault::{Checked, Fault, Kind};
use super::shared::{Seen, SharedTable};
use super::site::Site;

/// A cache is filled in a few calls. A site leaks if references from this many different calls are left at the end,
const LEAKING_CALLS: usize = 100;
/// or this many references in all.
const LEAKING_REFERENCES: usize = 10_000;

#[derive(Default)]
struct Life {
    created: AtomicU64,
    deleted: AtomicU64,
}

#[derive(Default)]
pub struct Record {
    stamp: AtomicU16,
    /// The native call that made the reference.
    epoch: AtomicU64,
    /// Those of the latest two references.
    lives: [Life; 2],
}

impl Record {
    fn life(&self, stamp: u16) -> &Life {
        &self.lives[usize::from(stamp / 2 % 2)]
    }
}

type Block = [Record; BLOCK_SIZE / SLOT_SIZE];

/// By the number of a block of slots in the address space.
static BLOCKS: SharedTable<Block> = SharedTable::new();

#[derive(Default)]
pub struct KnownGlobals(Seen<Block>);

fn place(reference: JObject) -> (usize, usize) {
    (reference.address() / BLOCK_SIZE, reference.address() % BLOCK_SIZE / SLOT_SIZE)
}

pub fn kind_name(kind: ReferenceKind) -> &'static str {
    match kind {
        ReferenceKind::Local | ReferenceKind::Lent => "local",
        ReferenceKind::Global => "global",
        ReferenceKind::Weak => "weak global",
    }
}

impl KnownGlobals {
    #[inline]
    pub fn stamp(&mut self, reference: JObject, site: Site, epoch: u64) -> JObject {
        let (block, index) = place(reference);
        let fresh = || &*Box::leak(Box::new(std::array::from_fn(|_| Record::default())));
        let record = &BLOCKS.get_or_add(&mut self.0, block, fresh)[index];
        let stamp = record.stamp.load(Relaxed) | 1;
        record.life(stamp).created.store(site.0, Relaxed);
        record.epoch.store(epoch, Relaxed);
        record.stamp.store(stamp, Release);
        reference.with_stamp(stamp)
    }

    /// The record of a reference that is live.
    #[inline]
    pub fn check(&mut self, reference: JObject) -> Checked<&'static Record> {
        let (block, index) = place(reference);
        match BLOCKS.get(&mut self.0, block).map(|block| &block[index]).filter(|_| reference.stamp() % 2 == 1) {
            Some(record) if record.stamp.load(Acquire) == reference.stamp() => Ok(record),
            Some(record) => Err(stale(reference, record)),
            None => Err(Kind::InvalidReference.fault(format_args!("is an invalid reference ({:#x})", reference.0))),
        }
    }
}

impl Record {
    #[inline]
    pub fn deleted(&self, site: Site) {
        let stamp = self.stamp.load(Relaxed);
        self.life(stamp).deleted.store(site.0, Relaxed);
        self.stamp.store(stamp.wrapping_add(1), Release);
    }

    pub fn created(&self) -> Site {
        Site(self.life(self.stamp.load(Relaxed)).created.load(Relaxed))
    }
}

#[cold]
fn stale(reference: JObject, record: &Record) -> Box<Fault> {
    let fault = Kind::StaleReference
        .fault(format_args!("is a {} reference that was already deleted", kind_name(reference.kind())));
    if record.stamp.load(Relaxed).wrapping_sub(reference.stamp()) >= 2 * record.lives.len() as u16 {
        return fault;
    }
    let life = record.life(reference.stamp());
    fault.after("created", Site(life.created.load(Relaxed))).after("deleted", Site(life.deleted.load(Relaxed)))
}

pub fn leaks() -> impl Iterator<Item = Box<Fault>> {
    let mut sites: FxHashMap<Site, (usize, FxHashSet<u64>)> = FxHashMap::default();
    for record in BLOCKS.values().into_iter().flatten().filter(|record| record.stamp.load(Acquire) % 2 == 1) {
        let (references, calls) = sites.entry(record.created()).or_default();
        *references += 1;
        calls.insert(record.epoch.load(Relaxed));
    }
    sites.into_iter().filter_map(|(site, (references, calls))| {
        let calls = calls.len();
        let message = format_args!("leak: {references} references from {calls} native calls were never deleted");
        (calls >= LEAKING_CALLS || references >= LEAKING_REFERENCES).then(|| Kind::Leak.fault(message).blaming(site))
    })
}
