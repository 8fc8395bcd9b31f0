//! `jobject`: the address of a root slot, with its kind in the bits that an address leaves free.
//!
//! ```text
//!  63      48 47                      2 1    0
//! |  stamp   |   address of the slot   | kind |
//! ```
//!
//! Only the checker sets or reads the stamp, by which it tells a reference from an earlier one in the same slot.

use cortado_heap::Slot;

use crate::{Ref, Thread};

const KIND_MASK: u64 = JObject::KIND_MASK;
const STAMP_SHIFT: u32 = 48;
const ADDRESS_MASK: u64 = (1 << STAMP_SHIFT) - 1 - KIND_MASK;

/// A reference as native code holds it. It may be null.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
#[repr(transparent)]
pub struct JObject(pub u64);

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum ReferenceKind {
    Local = 0,
    Weak = 1,
    Global = 2,
    /// A local reference whose slot belongs to the VM, so that deleting it does nothing: a static method's class.
    Lent = 3,
}

impl JObject {
    pub const KIND_MASK: u64 = 3;
    pub const NULL: JObject = JObject(0);

    #[inline(always)]
    pub fn new(slot: Slot, kind: ReferenceKind) -> JObject {
        JObject(slot.address() as u64 | kind as u64)
    }

    #[inline(always)]
    pub fn is_null(self) -> bool {
        self.0 == 0
    }

    #[inline(always)]
    pub fn kind(self) -> ReferenceKind {
        match self.0 & KIND_MASK {
            0 => ReferenceKind::Local,
            1 => ReferenceKind::Weak,
            2 => ReferenceKind::Global,
            _ => ReferenceKind::Lent,
        }
    }

    #[inline(always)]
    pub fn address(self) -> usize {
        (self.0 & ADDRESS_MASK) as usize
    }

    /// # Safety
    /// The reference is not null, and is live for as long as the slot is used.
    #[inline(always)]
    pub unsafe fn slot(self) -> Slot {
        // SAFETY: a live reference names a root slot.
        unsafe { Slot::at(self.address()) }
    }

    /// The object, unless the reference is null or has been cleared.
    ///
    /// # Safety
    /// The reference is null or live.
    #[inline(always)]
    pub unsafe fn resolve(self, t: &Thread) -> Option<Ref<'_>> {
        if self.is_null() {
            return None;
        }
        // SAFETY: the caller's promise.
        let slot = unsafe { self.slot() };
        if self.kind() == ReferenceKind::Weak { Ref::load_weak(t, slot) } else { Ref::load(t, slot) }
    }

    #[inline(always)]
    pub fn stamp(self) -> u16 {
        (self.0 >> STAMP_SHIFT) as u16
    }

    #[inline(always)]
    pub fn with_stamp(self, stamp: u16) -> JObject {
        JObject(self.0 & (ADDRESS_MASK | KIND_MASK) | u64::from(stamp) << STAMP_SHIFT)
    }
}
