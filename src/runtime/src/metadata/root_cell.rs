//! How metadata and code refer to objects: through cells at fixed addresses, which the collector updates.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{AcqRel, Acquire};

use cortado_heap::Slot;
use parking_lot::Mutex;

use super::{AtomicLow, compare_by_address};
use crate::{Ref, Thread};

/// The cells that may refer to young objects, so that a young collection need not visit them all.
static RECENT: Mutex<Vec<&'static RootCell>> = Mutex::new(Vec::new());

/// A reference that is written at most once, and is alive while its [`Domain`](super::Domain) is.
#[derive(Default)]
#[repr(C)]
pub struct RootCell {
    value: AtomicU32,
    /// The cell that the domain made before this one.
    pub(super) previous: AtomicLow<RootCell>,
}

impl RootCell {
    #[inline]
    pub fn get<'t>(&self, t: &'t Thread) -> Option<Ref<'t>> {
        Ref::load(t, self.slot())
    }

    /// Fills an empty cell. A cell that another thread has filled keeps its value.
    pub fn set(&'static self, value: Ref<'_>) {
        if self.value.compare_exchange(0, value.raw().raw(), AcqRel, Acquire).is_ok() {
            RECENT.lock().push(self);
        }
    }

    #[inline]
    pub fn slot(&self) -> Slot {
        // SAFETY: the collector keeps the cells of live domains current.
        unsafe { Slot::at(self.value.as_ptr() as usize) }
    }

    /// Where generated code loads the reference from.
    #[inline]
    pub fn address(&self) -> u32 {
        self.value.as_ptr() as usize as u32
    }
}

compare_by_address!(RootCell);

/// Visits the cells that may refer to young objects, and forgets those for which `keep` is false.
pub fn retain_recent_cells(mut keep: impl FnMut(Slot) -> bool) {
    RECENT.lock().retain(|cell| keep(cell.slot()));
}
