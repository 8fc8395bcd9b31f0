//! The one reservation for metadata, handed to arenas in chunks whose sizes are powers of two.

use std::io;
use std::sync::OnceLock;

use cortado_platform::{Addr, Bytes, Owner, Reservation};
use parking_lot::Mutex;

const LARGEST_RESERVATION: Bytes = Bytes::gib(1);
const SMALLEST_RESERVATION: Bytes = Bytes::mib(64);
const COMMIT_STEP: Bytes = Bytes::kib(128);
/// Class definitions stop this far before the end, so that the classes that are loaded can still link and run.
const HEADROOM: Bytes = Bytes::mib(32);

static SPACE: OnceLock<Reservation> = OnceLock::new();
static STATE: Mutex<State> =
    Mutex::new(State { cut: Bytes::ZERO, used: Bytes::ZERO, free: [const { Vec::new() }; u32::BITS as usize] });

struct State {
    /// How much of the reservation was ever cut into chunks.
    cut: Bytes,
    used: Bytes,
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
                SPACE.get_or_init(|| space);
                return Ok(());
            }
            Err(error) if size == SMALLEST_RESERVATION => return Err(error),
            Err(_) => size = size / 2,
        }
    }
}

fn space() -> &'static Reservation {
    SPACE.get().expect("metadata space is reserved at boot")
}

pub fn usage() -> Usage {
    Usage { used: STATE.lock().used, committed: space().committed(), reserved: space().size() }
}

/// Whether another class may be defined, under the user's `limit` too.
pub(crate) fn has_room(limit: Option<Bytes>) -> bool {
    let capacity = space().size() - HEADROOM;
    STATE.lock().used < limit.map_or(capacity, |limit| limit.min(capacity))
}

impl Chunk {
    pub fn take(at_least: Bytes) -> Chunk {
        let size = Bytes::new(at_least.get().next_power_of_two());
        let mut state = STATE.lock();
        state.used += size;
        let start = state.reuse(size).or_else(|| state.cut(size));
        let start = start.unwrap_or_else(|| crate::fatal(format_args!("no memory is left for class metadata")));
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

    fn cut(&mut self, size: Bytes) -> Option<Addr> {
        let (space, end) = (space(), self.cut + size);
        if end > space.size() {
            return None;
        }
        let (committed, needed) = (self.cut.align_up(COMMIT_STEP), end.align_up(COMMIT_STEP));
        if needed > committed {
            space.commit(space.base() + committed, needed - committed).ok()?;
            space.populate(space.base() + committed, needed - committed);
        }
        Some(space.base() + std::mem::replace(&mut self.cut, end))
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
