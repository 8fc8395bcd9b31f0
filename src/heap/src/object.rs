//! References, the slots that hold them, and the object header.

use std::fmt;
use std::num::NonZeroU32;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicUsize};

use cortado_platform::Addr;

use crate::Shape;
use crate::layout::*;

static BASE: AtomicUsize = AtomicUsize::new(0);

/// The address that references are relative to. It is set when the heap is created.
#[inline(always)]
pub fn base() -> usize {
    // SAFETY: it is written before any thread uses the heap. Unlike an atomic load, this one can leave a loop.
    unsafe { *BASE.as_ptr() }
}

pub(crate) fn set_base(base: usize) {
    BASE.store(base, Relaxed);
}

/// A reference to an object. Null is `None`, which is 0.
///
/// Invariant: it names an object of the heap, and is not used after a collection that did not update it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(transparent)]
pub struct ObjRef(pub(crate) NonZeroU32);

/// Who says which thread holds an object's lock.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[repr(u32)]
pub enum LockState {
    Free = LOCK_FREE,
    Thin = LOCK_THIN,
    Monitor = LOCK_MONITOR,
}

impl ObjRef {
    /// # Safety
    /// `raw` is 0 or a current reference, and the result is not kept across a collection.
    #[inline(always)]
    pub const unsafe fn from_raw(raw: u32) -> Option<ObjRef> {
        match NonZeroU32::new(raw) {
            Some(raw) => Some(ObjRef(raw)),
            None => None,
        }
    }

    #[inline(always)]
    pub const fn raw(self) -> u32 {
        self.0.get()
    }

    /// The bits of a reference that may be null.
    #[inline(always)]
    pub fn raw_or_null(reference: Option<ObjRef>) -> u32 {
        reference.map_or(0, ObjRef::raw)
    }

    /// # Safety
    /// An object of the heap starts at `address`.
    #[inline(always)]
    pub(crate) unsafe fn at(address: Addr) -> ObjRef {
        // SAFETY: no object lies at the base.
        ObjRef(unsafe { NonZeroU32::new_unchecked(crate::space::word_of(address) as u32) })
    }

    #[inline(always)]
    pub(crate) fn start(self) -> Addr {
        Addr::new(self.address())
    }

    #[inline(always)]
    pub fn address(self) -> usize {
        base() + ((self.raw() as usize) << REFERENCE_SHIFT)
    }

    /// A pointer to the field or element `offset` bytes into the object.
    #[inline(always)]
    pub fn field<T>(self, offset: usize) -> *mut T {
        (self.address() + offset) as *mut T
    }

    /// # Safety
    /// The object has a reference field or element at `offset`.
    #[inline(always)]
    pub unsafe fn slot(self, offset: usize) -> Slot {
        // SAFETY: the caller's promise.
        unsafe { Slot::at(self.address() + offset) }
    }

    /// # Safety
    /// This is an array of references, and `index` is at most its length; only a smaller one may be accessed.
    #[inline(always)]
    pub unsafe fn element(self, index: usize) -> Slot {
        // SAFETY: the caller's promise.
        unsafe { self.slot(ARRAY_ELEMENTS_OFFSET + index * REFERENCE_SIZE) }
    }

    /// The lower half of the header: lock, age and identity hash.
    #[inline(always)]
    pub fn status<'a>(self) -> &'a AtomicU32 {
        // SAFETY: every object starts with a header, and the heap is never unmapped.
        unsafe { AtomicU32::from_ptr(self.field(STATUS_OFFSET)) }
    }

    /// The address of the object's class.
    #[inline(always)]
    pub fn class_word(self) -> u32 {
        // SAFETY: every object starts with a header.
        unsafe { self.field::<u32>(CLASS_OFFSET).read() }
    }

    #[inline(always)]
    pub fn shape<'a>(self) -> &'a Shape {
        // SAFETY: a class starts with its shape, and outlives its instances.
        unsafe { &*(self.class_word() as usize as *const Shape) }
    }

    /// The length of an array.
    #[inline(always)]
    pub fn array_length(self) -> u32 {
        debug_assert!(self.shape().is_array());
        self.length_word()
    }

    #[inline(always)]
    pub(crate) fn length_word(self) -> u32 {
        // SAFETY: the word after a header is always mapped, and in an array it is the length.
        unsafe { self.field::<u32>(ARRAY_LENGTH_OFFSET).read() }
    }

    pub fn lock_state(self) -> LockState {
        LockState::of(self.status().load(Acquire))
    }

    /// Moves the lock bits from `from` to `to`, or returns the other state that they were in.
    #[inline]
    pub fn change_lock_state(self, from: LockState, to: LockState) -> Result<(), LockState> {
        let change = |status| (status & LOCK_MASK == from as u32).then_some(status & !LOCK_MASK | to as u32);
        self.status().fetch_update(AcqRel, Acquire, change).map(drop).map_err(LockState::of)
    }

    /// The identity hash, if the object was ever asked for one.
    #[inline]
    pub fn existing_hash(self) -> Option<NonZeroU32> {
        NonZeroU32::new(self.status().load(Relaxed) >> HASH_SHIFT)
    }

    /// The identity hash. The first call takes it from the bits of `random`.
    #[inline]
    pub fn identity_hash(self, random: impl FnOnce() -> u32) -> u32 {
        if let Some(hash) = self.existing_hash() {
            return hash.get();
        }
        let hash = (random() & MAX_HASH).max(1);
        let install = |status| (status >> HASH_SHIFT == 0).then_some(status | hash << HASH_SHIFT);
        self.status().fetch_update(Relaxed, Relaxed, install).map_or_else(|status| status >> HASH_SHIFT, |_| hash)
    }
}

impl fmt::Debug for ObjRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "@{:#x}", self.raw())
    }
}

impl LockState {
    fn of(status: u32) -> LockState {
        match status & LOCK_MASK {
            LOCK_FREE => LockState::Free,
            LOCK_THIN => LockState::Thin,
            LOCK_MONITOR => LockState::Monitor,
            _ => unreachable!("a stale reference: the header says {LOCK_FORWARDED}, forwarded"),
        }
    }
}

/// The place of one reference: a field, an element, a word of a frame or a root cell.
///
/// Its own methods have no barriers. A slot in the heap is written through a [`Mutator`](crate::Mutator).
///
/// Invariant: the four bytes are aligned and writable, and hold null or a current reference.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[repr(transparent)]
pub struct Slot(NonNull<AtomicU32>);

// SAFETY: a slot is an address that is accessed only atomically.
unsafe impl Send for Slot {}
// SAFETY: as above.
unsafe impl Sync for Slot {}

impl Slot {
    /// # Safety
    /// `address` meets the invariant of the type for as long as the slot is used.
    #[inline(always)]
    pub const unsafe fn at(address: usize) -> Slot {
        // SAFETY: a writable address is not null.
        Slot(unsafe { NonNull::new_unchecked(address as *mut AtomicU32) })
    }

    #[inline(always)]
    pub fn address(self) -> usize {
        self.0.as_ptr() as usize
    }

    #[inline(always)]
    pub(crate) fn cell<'a>(self) -> &'a AtomicU32 {
        // SAFETY: the invariant of the type.
        unsafe { self.0.as_ref() }
    }

    #[inline(always)]
    pub fn load(self) -> Option<ObjRef> {
        // SAFETY: the invariant of the type.
        unsafe { ObjRef::from_raw(self.cell().load(Acquire)) }
    }

    /// Stores without barriers, which is right for a root.
    #[inline(always)]
    pub fn set(self, value: Option<ObjRef>) {
        self.cell().store(ObjRef::raw_or_null(value), Release);
    }
}
