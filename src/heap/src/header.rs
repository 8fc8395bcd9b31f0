//! The collector's use of the header: ages and forwarding.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crate::layout::{LOCK_FORWARDED, LOCK_MASK};
use crate::{ObjRef, Shape};

/// The object could not be moved, and counts as its own copy.
const SELF_FORWARDED: u64 = 1 << 2;
const AGE_SHIFT: u32 = 3;
pub const MAX_AGE: u32 = 15;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Header(u64);

impl Header {
    pub fn bits(self) -> u64 {
        self.0
    }

    #[inline(always)]
    pub fn forwarding_to(copy: ObjRef) -> Header {
        Header(u64::from(copy.raw()) << u32::BITS | u64::from(LOCK_FORWARDED))
    }

    /// Where the object with this header is now, if this pause has reached it.
    #[inline(always)]
    pub fn destination(self, object: ObjRef) -> Option<ObjRef> {
        if self.0 as u32 & LOCK_MASK == LOCK_FORWARDED {
            // SAFETY: `forwarding_to` put a reference there.
            unsafe { ObjRef::from_raw((self.0 >> u32::BITS) as u32) }
        } else {
            (self.0 & SELF_FORWARDED != 0).then_some(object)
        }
    }

    pub fn with_self_forwarding(self, forwarded: bool) -> Header {
        Header(self.0 & !SELF_FORWARDED | if forwarded { SELF_FORWARDED } else { 0 })
    }

    /// The shape in a header that does not forward to a copy.
    #[inline(always)]
    pub fn shape<'a>(self) -> &'a Shape {
        // SAFETY: a class starts with its shape, and outlives its instances.
        unsafe { &*((self.0 >> u32::BITS) as usize as *const Shape) }
    }

    #[inline(always)]
    pub fn age(self) -> u32 {
        self.0 as u32 >> AGE_SHIFT & MAX_AGE
    }

    /// The age stops at [`MAX_AGE`].
    #[inline(always)]
    pub fn older(self) -> Header {
        Header(self.0 + (u64::from(self.age() < MAX_AGE) << AGE_SHIFT))
    }
}

impl ObjRef {
    #[inline(always)]
    fn header_cell<'a>(self) -> &'a AtomicU64 {
        // SAFETY: every object starts with a header, and the heap is never unmapped.
        unsafe { AtomicU64::from_ptr(self.field(0)) }
    }

    #[inline(always)]
    pub(crate) fn header(self) -> Header {
        Header(self.header_cell().load(Relaxed))
    }

    #[inline(always)]
    pub(crate) fn set_header(self, header: Header) {
        self.header_cell().store(header.0, Relaxed);
    }

    /// Replaces the header `seen`, or returns where the worker that came first has put the object.
    #[inline(always)]
    pub(crate) fn race_to_forward(self, seen: Header, new: Header) -> Result<(), ObjRef> {
        match self.header_cell().compare_exchange(seen.0, new.0, Relaxed, Relaxed) {
            Ok(_) => Ok(()),
            Err(found) => Err(Header(found).destination(self).expect("only forwarding changes a header in a pause")),
        }
    }
}
