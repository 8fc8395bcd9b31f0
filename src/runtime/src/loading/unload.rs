//! What the class model must forget when domains are unloaded, and the counts of classes.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use rustc_hash::FxHashSet;

use super::constraints;
use crate::log;
use crate::metadata::{Domain, for_each_domain};

static LOADED: AtomicU64 = AtomicU64::new(0);
static UNLOADED: AtomicU64 = AtomicU64::new(0);

/// Since the start of the VM, without arrays and primitives.
pub struct ClassCounts {
    pub loaded: u64,
    pub unloaded: u64,
}

pub fn class_counts() -> ClassCounts {
    ClassCounts { unloaded: UNLOADED.load(Relaxed), loaded: LOADED.load(Relaxed) }
}

pub(super) fn count_loaded_class() {
    LOADED.fetch_add(1, Relaxed);
}

/// The world is stopped, and `dead` are no longer among the domains.
pub(crate) fn forget_domains(dead: &[&'static Domain]) {
    let addresses: FxHashSet<usize> = dead.iter().map(|&domain| std::ptr::from_ref(domain) as usize).collect();
    constraints::forget(|domain| addresses.contains(&domain));
    crate::debugging::domains_unloaded(dead);

    let mut keys = FxHashSet::default();
    for class in dead.iter().flat_map(|domain| domain.classes()) {
        class.unlink();
        if class.display_offset().is_none() {
            keys.insert(class.address());
        }
        if !class.is_array() {
            UNLOADED.fetch_add(1, Relaxed);
            log!(Info, "class,unload", "unloading class {class}");
        }
    }
    // A live class can have asked about a dead one, whose address may be used again. It cannot know a dead selector:
    // a selector lives with an interface that the class implements.
    if !keys.is_empty() {
        for_each_domain(|domain| {
            domain.classes().iter().for_each(|class| class.lookup_table.forget(|key| keys.contains(&key)));
        });
    }
}
