//! The lives of global and weak global references, and the search for leaks among them.
//!
//! A slot's stamp counts its uses: it is odd while the slot holds a reference, and that reference carries it.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU16, AtomicU64};

use cortado_platform::scan;
use cortado_runtime::native::{BLOCK_SIZE, JObject, ReferenceKind, SLOT_SIZE};
use rustc_hash::{FxHashMap, FxHashSet};

use super::fault::{Checked, Fault, Kind};
use super::shared::{Seen, SharedTable};
use super::site::Site;

/// References are lost if no word of memory holds them any more. A library may well lose the few that it needs for
/// good, so a site leaks only if it has lost some in this many different native calls,
const LOSING_CALLS: usize = 10;
/// or has lost this many in all.
const LOST_REFERENCES: usize = 1000;
/// References that are still held are a cache, unless this many different native calls have added to it.
const GROWING_CALLS: usize = 10_000;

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

/// The references from one site.
#[derive(Default)]
struct Tally {
    references: usize,
    calls: FxHashSet<u64>,
}

impl Tally {
    fn by_site<'r>(records: impl Iterator<Item = &'r Record>) -> FxHashMap<Site, Tally> {
        let mut sites = FxHashMap::<Site, Tally>::default();
        for record in records {
            let tally = sites.entry(record.created()).or_default();
            tally.references += 1;
            tally.calls.insert(record.epoch.load(Relaxed));
        }
        sites
    }

    fn is_too_many_to_lose(&self) -> bool {
        self.calls.len() >= LOSING_CALLS || self.references >= LOST_REFERENCES
    }

    fn fault(&self, site: Site, rest: &str) -> Box<Fault> {
        let (references, calls) = (self.references, self.calls.len());
        Kind::Leak
            .fault(format_args!(
                "leak: {references} references from {calls} native calls were never deleted, and {rest}"
            ))
            .blaming(site)
    }
}

pub fn leaks() -> impl Iterator<Item = Box<Fault>> {
    let slots = BLOCKS
        .entries()
        .into_iter()
        .flat_map(|(block, records)| (0..).zip(records).map(move |(index, it)| ((block, index), it)));
    let mut live: FxHashMap<_, _> = slots.filter(|(_, record)| record.stamp.load(Acquire) % 2 == 1).collect();
    let mut suspects = Tally::by_site(live.values().copied());
    suspects.retain(|_, tally| tally.is_too_many_to_lose());
    let strike_off = |word| {
        let found = Some(JObject(word)).filter(|it| it.stamp() % 2 == 1 && it.kind() != ReferenceKind::Local);
        if let Some(reference) =
            found.filter(|&it| live.get(&place(it)).is_some_and(|record| record.stamp.load(Relaxed) == it.stamp()))
        {
            live.remove(&place(reference));
        }
    };
    let scanned = if suspects.is_empty() { None } else { scan::for_each_word(strike_off) };
    let lost = scanned.map(|()| Tally::by_site(live.into_values())).unwrap_or_default();
    let judge = move |(site, all): (Site, Tally)| match lost.get(&site).filter(|lost| lost.is_too_many_to_lose()) {
        Some(lost) => Some(lost.fault(site, "nothing holds them any more")),
        None => (all.calls.len() >= GROWING_CALLS).then(|| all.fault(site, "their number keeps growing")),
    };
    suspects.into_iter().filter_map(judge)
}
