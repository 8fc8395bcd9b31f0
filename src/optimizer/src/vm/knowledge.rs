//! What one compilation works out and the next can use.

use std::rc::Rc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Release};

use cortado_runtime::ClassRef;
use cortado_runtime::metadata::RootCell;
use rustc_hash::FxHashMap;

use crate::builder::{Flow, Intrinsic};

/// Counts unloadings, after each of which an address may come to mean something else.
static UNLOADINGS: AtomicU32 = AtomicU32::new(0);

pub fn note_unloading() {
    UNLOADINGS.fetch_add(1, Release);
}

/// All is keyed by the addresses of metadata.
#[derive(Default)]
pub struct Knowledge {
    unloadings: u32,
    pub(super) flows: FxHashMap<u32, Option<Rc<Flow>>>,
    pub(super) intrinsics: FxHashMap<u32, Option<Intrinsic>>,
    /// By the class that spells a type, and where it does.
    pub(super) declared: FxHashMap<(u32, usize), ClassRef>,
    /// The cell that was made for the object at an offset in another cell's object.
    pub(super) cells: FxHashMap<(u32, i64), &'static RootCell>,
}

impl Knowledge {
    pub(super) fn current(&mut self) -> &mut Knowledge {
        let unloadings = UNLOADINGS.load(Acquire);
        if self.unloadings != unloadings {
            *self = Knowledge { unloadings, ..Knowledge::default() };
        }
        self
    }

    /// Gives back the memory of all that can be worked out again.
    pub fn shrink(&mut self) {
        *self =
            Knowledge { unloadings: self.unloadings, cells: std::mem::take(&mut self.cells), ..Knowledge::default() };
    }
}
