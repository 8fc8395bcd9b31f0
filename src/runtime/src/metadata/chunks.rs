//! The one reservation for metadata, handed to arenas in chunks whose sizes are powers of two.
//!
//! ```text
//! | rooms | a gap | small pages | huge pages ... |
//! ```

use std::io;
use std::ops::Range;
use std::sync::OnceLock;

use cortado_platform::{Addr, Bytes, Owner, Reservation};
use parking_lot::Mutex;

use super::room;

const LARGEST_RESERVATION: Bytes = Bytes::gib(1);
const SMALLEST_RESERVATION: Bytes = Bytes::mib(64);
const POPULATE_STEP: Bytes = Bytes::kib(128);
/// A start from the cache needs no more than this, and should not pay for a huge page.
const SMALL_PAGES: Bytes = Bytes::kib(512);
pub(super) const CHUNK_ALIGNMENT: Bytes = Bytes::new(64);
/// Class definitions stop this far before the end, so that the classes that are loaded can still link and run.
const HEADROOM: Bytes = Bytes::mib(32);

static SPACE: OnceLock<Reservation> = OnceLock::new();
static STATE: Mutex<State> = Mutex::new(State {
    cut: Bytes::ZERO,
    spare: Addr::NULL..Addr::NULL,
    used: Bytes::ZERO,
    kept: Bytes::ZERO,
    free: [const { Vec::new() }; u32::BITS as usize],
});

struct State {
    /// Where the part of the reservation starts that was never cut.
    cut: Bytes,
    /// Committed memory that is cut first.
    spare: Range<Addr>,
    /// By chunks.
    used: Bytes,
    /// All else that is not to be had.
    kept: Bytes,
    /// Zeroed chunks, by the logarithm of their size.
    free: [Vec<Addr>; u32::BITS as usize],
}

/// Zeroed memory, given back on drop.
pub(super) struct Chunk {
    pub start: Addr,
    pub size: Bytes,
}

#[derive(Clone, Copy)]
pub struct Usage {
    pub used: Bytes,
    pub committed: Bytes,
    pub reserved: Bytes,
}

/// Reserves as much as the low addresses allow: a host program may have taken some of them.
pub(crate) fn reserve() -> io::Result<()> {
    let mut size = LARGEST_RESERVATION;
    loop {
        match Reservation::low(Owner("metadata"), size) {
            Ok(space) => {
                let huge = room::total_size(size) + Bytes::HUGE_PAGE;
                space.advise_huge_pages(space.base() + huge, size - huge);
                let mut state = STATE.lock();
                (state.cut, state.kept) = (huge - SMALL_PAGES, huge - SMALL_PAGES);
                SPACE.get_or_init(|| space);
                return Ok(());
            }
            Err(error) if size == SMALLEST_RESERVATION => return Err(error),
            Err(_) => size = size / 2,
        }
    }
}

pub(super) fn space() -> &'static Reservation {
    SPACE.get().expect("metadata space is reserved at boot")
}

pub fn usage() -> Usage {
    Usage { used: STATE.lock().used, committed: space().committed(), reserved: space().size() }
}

/// Whether `address` may be that of some metadata.
pub(crate) fn contains(address: u32) -> bool {
    space().is_committed(Addr::new(address as usize))
}

/// Whether another class may be defined, under the user's `limit` too.
pub(crate) fn has_room(limit: Option<Bytes>) -> bool {
    let state = STATE.lock();
    state.used + state.kept < space().size() - HEADROOM && limit.is_none_or(|limit| state.used < limit)
}

/// Hands over zeroed, committed memory that would otherwise be wasted.
pub(super) fn use_first(spare: Range<Addr>) {
    STATE.lock().spare = spare;
}

/// Memory for a class file that is never unloaded. It does not count against the user's limit.
pub(crate) fn take_for_good(size: usize) -> &'static mut [u8] {
    let mut state = STATE.lock();
    state.kept += Bytes::new(size);
    let start = state.cut(Bytes::new(size), Bytes::WORD).unwrap_or_else(|| exhausted());
    // SAFETY: each committed byte is cut once, and these are never given back.
    unsafe { std::slice::from_raw_parts_mut(start.as_ptr(), size) }
}

fn exhausted() -> ! {
    crate::fatal(format_args!("no memory is left for class metadata"))
}

impl Chunk {
    pub fn take(at_least: Bytes) -> Chunk {
        let size = Bytes::new(at_least.get().next_power_of_two());
        let mut state = STATE.lock();
        state.used += size;
        let start = state.reuse(size).or_else(|| state.cut(size, CHUNK_ALIGNMENT)).unwrap_or_else(|| exhausted());
        Chunk { start, size }
    }
}

impl State {
    /// A free chunk, split from a larger one if need be.
    fn reuse(&mut self, size: Bytes) -> Option<Addr> {
        let wanted = size.get().ilog2() as usize;
        let found = (wanted..self.free.len()).find(|&class| !self.free[class].is_empty())?;
        let start = self.free[found].pop()?;
        (wanted..found).for_each(|class| self.free[class].push(start + Bytes::new(1 << class)));
        Some(start)
    }

    fn cut(&mut self, size: Bytes, alignment: Bytes) -> Option<Addr> {
        let spare = self.spare.start.align_up(alignment);
        if !spare.is_null() && spare + size <= self.spare.end {
            self.spare.start = spare + size;
            return Some(spare);
        }
        let (space, start) = (space(), self.cut.align_up(alignment));
        let end = start + size;
        if end > space.size() {
            return None;
        }
        let (populated, touched) = (self.cut.align_up(POPULATE_STEP), end.align_up(POPULATE_STEP));
        if touched > populated {
            // The kernel uses a huge page only where all of it is committed.
            space.commit(space.base() + populated, touched.align_up(Bytes::HUGE_PAGE) - populated).ok()?;
            space.populate(space.base() + populated, touched - populated);
        }
        self.cut = end;
        Some(space.base() + start)
    }
}

impl Drop for Chunk {
    fn drop(&mut self) {
        let end = self.start + self.size;
        let pages = self.start.align_up(Bytes::PAGE)..end.align_down(Bytes::PAGE);
        // SAFETY: the chunk is ours, and its arena is gone.
        unsafe {
            let zero = |from: Addr, to: Addr| from.as_ptr::<u8>().write_bytes(0, (to - from).get());
            if pages.start < pages.end && space().discard(pages.start, pages.end - pages.start).is_ok() {
                zero(self.start, pages.start);
                zero(pages.end, end);
            } else {
                zero(self.start, end);
            }
        }
        let mut state = STATE.lock();
        state.used -= self.size;
        state.free[self.size.get().ilog2() as usize].push(self.start);
    }
}
