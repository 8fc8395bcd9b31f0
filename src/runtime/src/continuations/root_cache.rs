//! Where the references are in frames that were frozen lately.
//!
//! Virtual threads yield in the same few places over and over, and decoding a frame's reference map costs more than
//! copying the frame. So each carrier remembers the answers, until any code is invalidated or freed.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Release};

use cortado_heap::Slot;
use cortado_platform::{Addr, Bytes};

use crate::frames::{Frame, Link};

const ENTRY_BITS: u32 = 8;
/// In older class files a subroutine makes the reference map depend on the frame's contents.
const FIRST_VERSION_WITHOUT_SUBROUTINES: u16 = 51;

/// A span of time in which no code was invalidated or freed.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Epoch(pub u32);

static EPOCH: AtomicU32 = AtomicU32::new(0);

impl Epoch {
    #[inline]
    pub fn now() -> Epoch {
        Epoch(EPOCH.load(Acquire))
    }
}

/// To be called after code has been invalidated, and when code or a method is freed.
pub(crate) fn code_has_changed() {
    EPOCH.fetch_add(1, Release);
}

/// The roots of all frames that stop at one place.
#[derive(Clone, Copy, Default)]
struct Entry {
    /// See [`Frame::place`]. It is never 0.
    place: u64,
    /// Bit `n` stands for a reference in the `n + 1`th word below the frame pointer.
    words: u64,
    /// What keeps the frame's classes loaded, if they can be unloaded.
    holder: Option<Slot>,
}

#[derive(Default)]
pub(crate) struct RootCache {
    epoch: Epoch,
    /// Empty on a thread that has frozen nothing.
    entries: Vec<Entry>,
}

impl RootCache {
    /// Forgets what may be out of date. Until the epoch that it returns ends, a frame that is found here is valid.
    #[inline]
    pub(super) fn refresh(&mut self) -> Epoch {
        let now = Epoch::now();
        if self.epoch != now || self.entries.is_empty() {
            *self = RootCache { epoch: now, entries: vec![Entry::default(); 1 << ENTRY_BITS] };
        }
        now
    }

    /// Visits the references in `frame`, and the root cells that keep its classes loaded. Returns false if its code
    /// has been invalidated.
    #[inline]
    pub(super) fn visit(&mut self, frame: &Frame, mut visit: impl FnMut(Slot)) -> bool {
        let place = frame.place();
        let entry = self.entry(place);
        if entry.place != place {
            return decode(frame, entry, &mut visit);
        }
        entry.visit(frame.fp, visit);
        true
    }

    /// Does the same and returns true, if `link` returns to a known place in compiled code. That is just its address.
    #[inline]
    pub(super) fn visit_compiled(&mut self, link: Link, visit: impl FnMut(Slot)) -> bool {
        let entry = self.entry(link.pc as u64);
        (entry.place == link.pc as u64).then(|| entry.visit(link.fp, visit)).is_some()
    }

    #[inline]
    fn entry(&mut self, place: u64) -> &mut Entry {
        &mut self.entries[(place.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (u64::BITS - ENTRY_BITS)) as usize]
    }
}

impl Entry {
    #[inline(always)]
    fn visit(&self, fp: Addr, mut visit: impl FnMut(Slot)) {
        let mut words = self.words;
        while words != 0 {
            let address = fp - Bytes::WORD * (words.trailing_zeros() as usize + 1);
            // SAFETY: another frame at this place had a reference there.
            visit(unsafe { Slot::at(address.get()) });
            words &= words - 1;
        }
        self.holder.into_iter().for_each(visit);
    }
}

/// Visits the roots the slow way, and fills `entry` if it can describe them.
#[cold]
fn decode(frame: &Frame, entry: &mut Entry, visit: &mut dyn FnMut(Slot)) -> bool {
    frame.blob.mark_frozen();
    let is_valid = frame.blob.optimized().is_none_or(|code| !code.is_invalid());
    let version = frame.bytecode().map(|state| state.data.method().pool().file.major_version());
    let mut fits = is_valid && version.is_none_or(|version| version >= FIRST_VERSION_WITHOUT_SUBROUTINES);
    let mut found = Entry { place: frame.place(), ..Entry::default() };
    frame.visit_roots(&mut |slot| {
        let bit = word_below(frame.fp, Addr::new(slot.address())).and_then(|word| 1u64.checked_shl(word));
        found.words |= bit.unwrap_or(0);
        fits &= bit.is_some();
        visit(slot);
    });
    frame.visit_classes(&mut |class| {
        if let Some(holder) = class.domain.keep_alive_slot() {
            fits &= *found.holder.get_or_insert(holder) == holder;
            visit(holder);
        }
    });
    if fits {
        *entry = found;
    }
    is_valid
}

/// How many whole words lie between `address` and `fp` above it, if it starts a word.
fn word_below(fp: Addr, address: Addr) -> Option<u32> {
    (address < fp && address.is_aligned(Bytes::WORD)).then(|| ((fp - address) / Bytes::WORD - 1) as u32)
}
