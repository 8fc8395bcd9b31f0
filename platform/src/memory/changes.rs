//! Telling an observer when pages move between the states of the [module's diagram](super).

use std::sync::OnceLock;

use super::Owner;
use crate::{Addr, Bytes};

/// An arrow of the diagram.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Move {
    /// The pages became usable.
    Commit,
    /// They went back to the system, and are inaccessible.
    Uncommit,
    /// They went back to the system, and read as zero.
    Discard,
}

/// One move of a range of pages.
#[derive(Clone, Copy, Debug)]
pub struct Change {
    /// What happened.
    pub what: Move,
    /// Whose pages they are.
    pub owner: Owner,
    /// The first address of the range.
    pub start: Addr,
    /// How much of the range has moved.
    pub size: Bytes,
}

static OBSERVER: OnceLock<fn(Change)> = OnceLock::new();

/// Names the one function that hears of each later change. It must not reserve or commit memory.
pub fn observe(observer: fn(Change)) {
    OBSERVER.get_or_init(|| observer);
}

pub(super) fn announce(change: impl FnOnce() -> Change) {
    if let Some(observer) = OBSERVER.get() {
        observer(change());
    }
}
