//! What the heap asks of the virtual machine around it.

use crate::{ObjRef, Slot, Special};

/// The runtime, as the collector sees it.
pub trait Host: Sync {
    /// The whole size of a special object, in bytes. It never changes.
    fn special_size(&self, special: Special, object: ObjRef) -> usize;

    /// Visits the references of a special object that are not among its declared fields.
    fn special_slots(&self, special: Special, object: ObjRef, visit: &mut dyn FnMut(Slot));
}
