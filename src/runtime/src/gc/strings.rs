//! The table of interned strings, which keeps none of them alive.
//!
//! Each shard lists its young strings apart, so that a young collection need not visit the others.

use std::hash::BuildHasher;

use cortado_heap::{Scope, Slot};
use hashbrown::HashTable;
use parking_lot::Mutex;
use rustc_hash::FxBuildHasher;

use super::heap;
use crate::object::Chars;
use crate::thread::Root;
use crate::{Ref, Thread};

const SHARD_COUNT: usize = 8;
static SHARDS: [Mutex<Shard>; SHARD_COUNT] =
    [const { Mutex::new(Shard { young: HashTable::new(), old: HashTable::new() }) }; _];

struct Shard {
    young: HashTable<Entry>,
    old: HashTable<Entry>,
}

struct Entry {
    hash: u32,
    string: Root,
}

/// Spreads a hash over all the bits that the table looks at.
fn spread(hash: u32) -> u64 {
    u64::from(hash) << u32::BITS | u64::from(hash)
}

fn insert(table: &mut HashTable<Entry>, entry: Entry) {
    table.insert_unique(spread(entry.hash), entry, |entry| spread(entry.hash));
}

/// `String.intern`.
pub fn intern<'t>(t: &'t Thread, string: Ref<'t>) -> Ref<'t> {
    find_or_add(t, string.chars(), Some(string)).unwrap_or(string)
}

/// The interned string with these characters, if there is one.
pub fn find_interned<'t>(t: &'t Thread, chars: Chars<'_>) -> Option<Ref<'t>> {
    find_or_add(t, chars, None)
}

/// Adds `new` if it finds nothing.
fn find_or_add<'t>(t: &'t Thread, chars: Chars<'_>, new: Option<Ref<'t>>) -> Option<Ref<'t>> {
    let whole_hash = FxBuildHasher.hash_one(chars);
    let hash = whole_hash as u32;
    let shard = &mut *SHARDS[(whole_hash >> u32::BITS) as usize % SHARD_COUNT].lock();
    let is_equal =
        |entry: &Entry| entry.hash == hash && entry.string.get(t).is_some_and(|other| other.chars() == chars);
    let found = shard.young.find(spread(hash), is_equal).or_else(|| shard.old.find(spread(hash), is_equal));
    found.and_then(|entry| Ref::load_weak(t, entry.string.slot())).or_else(|| {
        insert(&mut shard.young, Entry { hash, string: Root::new(Some(new?)) });
        new
    })
}

/// Shows the entries to the collector, and drops those that it clears.
pub fn sweep(scope: Scope, visit: &mut dyn FnMut(Slot)) {
    let mut sweep_table = |table: &mut HashTable<Entry>| {
        table.retain(|entry| {
            visit(entry.string.slot());
            entry.string.slot().load().is_some()
        });
    };
    for shard in &SHARDS {
        let Shard { young, old } = &mut *shard.lock();
        if scope != Scope::Young {
            sweep_table(old);
            shrink(old, old.len());
        }
        let demand = young.len();
        sweep_table(young);
        let is_old = |entry: &mut Entry| entry.string.slot().load().is_some_and(|string| !heap().is_young(string));
        young.extract_if(is_old).for_each(|entry| insert(old, entry));
        shrink(young, demand);
    }
}

fn shrink(table: &mut HashTable<Entry>, demand: usize) {
    if table.capacity() > 4 * demand {
        table.shrink_to(2 * demand, |entry| spread(entry.hash));
    }
}
