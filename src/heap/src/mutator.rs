//! The part of a thread that the heap owns: its allocation buffer and its barriers.
//!
//! Generated code allocates like this. `top` and `end` are in the units of a reference, and the
//! buffer is already zeroed:
//!
//! ```text
//! object = top;  next = top + size / 8;  if next > end { slow path };  top = next;  write the header
//! ```
//!
//! It stores a reference like this:
//!
//! ```text
//! if marking != 0 && (old = *slot) != null {
//!     if log_room == 0 { Mutator::log_overwritten(mutator, old) } else { log[--log_room] = old }
//! }
//! *slot = value;  if card(slot) != CARD_DIRTY { card(slot) = summary(slot) = CARD_DIRTY }
//! ```
//!
//! The test keeps threads from fighting over a cache line of cards. Neither barrier reaches a safepoint.

use std::cell::Cell;
use std::mem::offset_of;
use std::ptr;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64};

use cortado_platform::{Addr, Bytes};
use parking_lot::Mutex;

use crate::layout::*;
use crate::space::{Contents, cards};
use crate::{Kind, ObjRef, Slot};

const LOG_CAPACITY: usize = 1024;
type Log = [u32; LOG_CAPACITY];

/// Full logs of overwritten references, on their way to the marker.
static FULL_LOGS: Mutex<Vec<Box<Log>>> = Mutex::new(Vec::new());

/// Only its thread uses a mutator, except for the collector while that thread is stopped.
#[repr(C)]
pub struct Mutator {
    pub(crate) top: Cell<u64>,
    pub(crate) end: Cell<u64>,
    pub(crate) marking: AtomicBool,
    log_room: Cell<usize>,
    log: Cell<*mut Log>,
    /// The end of the claim on eden, and what lies between `end` and it.
    pub(crate) limit: Cell<u64>,
    pub(crate) contents: Cell<Contents>,
    pub(crate) last_claim: Cell<Bytes>,
    /// The bytes ever claimed and not given up.
    pub(crate) claimed: AtomicU64,
}

// SAFETY: the log is owned, and nothing in a mutator belongs to an OS thread.
unsafe impl Send for Mutator {}

impl Mutator {
    /// A `u64`.
    pub const TOP_OFFSET: usize = offset_of!(Mutator, top);
    /// A `u64`.
    pub const END_OFFSET: usize = offset_of!(Mutator, end);
    /// A byte.
    pub const MARKING_OFFSET: usize = offset_of!(Mutator, marking);
    /// A `u64`.
    pub const LOG_ROOM_OFFSET: usize = offset_of!(Mutator, log_room);
    /// A pointer to `u32`s.
    pub const LOG_OFFSET: usize = offset_of!(Mutator, log);

    pub const fn new() -> Mutator {
        Mutator {
            top: Cell::new(0),
            end: Cell::new(0),
            marking: AtomicBool::new(false),
            log_room: Cell::new(0),
            log: Cell::new(ptr::null_mut()),
            limit: Cell::new(0),
            contents: Cell::new(Contents::Garbage),
            last_claim: Cell::new(Bytes::ZERO),
            claimed: AtomicU64::new(0),
        }
    }

    /// Takes `size` zeroed bytes from the buffer, if it has them, and writes a header for `class_word`.
    ///
    /// # Safety
    /// `class_word` is the address of a shape, and `size` the size that the collector will compute for the object.
    /// What that size depends on, such as an array's length, is written before the next safepoint.
    #[inline(always)]
    pub unsafe fn allocate(&self, class_word: u32, size: usize) -> Option<ObjRef> {
        let top = self.top.get();
        let next = top + (size >> REFERENCE_SHIFT) as u64;
        if next > self.end.get() {
            return None;
        }
        self.top.set(next);
        // SAFETY: the buffer is this thread's own part of the heap.
        unsafe {
            let object = ObjRef::from_raw(top as u32)?;
            object.field::<u32>(CLASS_OFFSET).write(class_word);
            Some(object)
        }
    }

    #[inline(always)]
    pub fn is_marking(&self) -> bool {
        self.marking.load(Relaxed)
    }

    /// Stores into a slot of the heap, with release ordering.
    #[inline]
    pub fn store(&self, slot: Slot, value: Option<ObjRef>) {
        if self.is_marking() {
            self.keep_alive(slot.load());
        }
        slot.set(value);
        cards::dirty(slot.address());
    }

    /// Returns what the slot held, which is `expected` if the store took place.
    pub fn compare_exchange(&self, slot: Slot, expected: Option<ObjRef>, value: Option<ObjRef>) -> Option<ObjRef> {
        match slot.cell().compare_exchange(ObjRef::raw_or_null(expected), ObjRef::raw_or_null(value), SeqCst, SeqCst) {
            Ok(_) => {
                cards::dirty(slot.address());
                self.keep_alive(expected)
            }
            // SAFETY: a slot holds a current reference.
            Err(found) => unsafe { ObjRef::from_raw(found) },
        }
    }

    pub fn swap(&self, slot: Slot, value: Option<ObjRef>) -> Option<ObjRef> {
        let old = slot.cell().swap(ObjRef::raw_or_null(value), SeqCst);
        cards::dirty(slot.address());
        // SAFETY: a slot holds a current reference.
        self.keep_alive(unsafe { ObjRef::from_raw(old) })
    }

    /// Reads a slot that does not keep its object alive: a referent, or an entry of a weak table.
    #[inline]
    pub fn load_weak(&self, slot: Slot) -> Option<ObjRef> {
        self.keep_alive(slot.load())
    }

    /// Tells a marking in progress that `object` is alive, and returns it.
    #[inline]
    pub fn keep_alive(&self, object: Option<ObjRef>) -> Option<ObjRef> {
        if let Some(object) = object.filter(|_| self.is_marking()) {
            self.log_overwritten(object);
        }
        object
    }

    /// The slow path of the barrier before a store.
    pub extern "C" fn log_overwritten(&self, old: ObjRef) {
        if self.log_room.get() == 0 {
            self.flush_log();
            self.log.set(Box::into_raw(Box::new([0; LOG_CAPACITY])));
            self.log_room.set(LOG_CAPACITY);
        }
        self.log_room.set(self.log_room.get() - 1);
        // SAFETY: a mutator with room owns a log.
        unsafe { (*self.log.get())[self.log_room.get()] = old.raw() };
    }

    /// Hands the log to the marker. Its unused entries are null.
    pub(crate) fn flush_log(&self) {
        self.log_room.set(0);
        let log = self.log.replace(ptr::null_mut());
        if !log.is_null() {
            // SAFETY: it came from `Box::into_raw`, and this was the only pointer to it.
            FULL_LOGS.lock().push(unsafe { Box::from_raw(log) });
        }
    }

    /// Copies `count` references. The ranges may overlap, and no reference is ever seen torn.
    ///
    /// # Safety
    /// `from` and `to` each start `count` adjacent slots, and `to` lies in the heap.
    pub unsafe fn copy_references(&self, from: Slot, to: Slot, count: usize) {
        // SAFETY: the caller's promise.
        let nth = |first: Slot, index: usize| unsafe { Slot::at(first.address() + index * REFERENCE_SIZE) };
        if self.is_marking() {
            (0..count).for_each(|index| _ = self.keep_alive(nth(to, index).load()));
        }
        // SAFETY: the caller's promise. On x86-64 `memmove` splits aligned data only at multiples of four bytes.
        unsafe { ptr::copy(from.address() as *const u32, to.address() as *mut u32, count) };
        dirty_cards(to.address(), count * REFERENCE_SIZE);
    }

    /// Copies all but the header of `original` into `clone`.
    ///
    /// # Safety
    /// Both have the same class and `size`, and nothing has been stored in `clone` yet.
    pub unsafe fn copy_object(&self, original: ObjRef, clone: ObjRef, size: usize) {
        let (from, to) = (original.field::<u8>(HEADER_SIZE), clone.field::<u8>(HEADER_SIZE));
        // SAFETY: the caller's promise.
        unsafe { ptr::copy_nonoverlapping(from, to, size - HEADER_SIZE) };
        if original.shape().kind() != Kind::PrimitiveArray {
            dirty_cards(clone.address(), size);
        }
    }
}

impl Default for Mutator {
    fn default() -> Mutator {
        Mutator::new()
    }
}

/// The barrier after references were written anywhere in the `size` bytes of the heap at `address`.
#[inline]
pub fn dirty_cards(address: usize, size: usize) {
    if size > 0 {
        cards::dirty_all(Addr::new(address)..Addr::new(address + size));
    }
}

/// Takes a log that a mutator has handed over, and returns the references in it.
pub(crate) fn take_full_log() -> Option<impl Iterator<Item = ObjRef>> {
    let log: Box<[u32]> = FULL_LOGS.lock().pop()?;
    // SAFETY: those that may have moved are young, and the marker looks no further than their region's number.
    Some(log.into_iter().filter_map(|raw| unsafe { ObjRef::from_raw(raw) }))
}

pub(crate) fn has_full_logs() -> bool {
    !FULL_LOGS.lock().is_empty()
}
