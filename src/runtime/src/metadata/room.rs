//! Two fixed places for metadata that is saved with its addresses.
//!
//! A run reads what was saved into one room, and builds what it saves in the other.

use std::io;
use std::ops::Range;

use cortado_platform::{Addr, Bytes};

use super::chunks::{self, space};

const COUNT: usize = 2;
const SIZE: Bytes = Bytes::mib(96);
/// The rooms lie at the start of the reservation, if that is large enough to spare them.
const SPARING_RESERVATION: Bytes = Bytes::gib(1);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Room(Addr);

/// What the rooms take from the reservation.
pub(super) fn total_size(reserved: Bytes) -> Bytes {
    if reserved >= SPARING_RESERVATION { SIZE * COUNT } else { Bytes::ZERO }
}

impl Room {
    pub const SIZE: Bytes = SIZE;

    pub fn all() -> impl Iterator<Item = Room> {
        (0..total_size(space().size()).get()).step_by(SIZE.get()).map(|at| Room(space().base() + Bytes::new(at)))
    }

    pub fn start(self) -> Addr {
        self.0
    }

    /// Makes the first `size` bytes usable, and has `fill` write them. If it succeeds they stay for good, and
    /// otherwise the room is empty again.
    ///
    /// # Safety
    /// The room is empty, and no other thread uses it.
    pub unsafe fn fill<E: From<io::Error>>(
        self,
        size: Bytes,
        fill: impl FnOnce(&mut [u8]) -> Result<(), E>,
    ) -> Result<(), E> {
        if size > SIZE {
            return Err(io::Error::from(io::ErrorKind::FileTooLarge).into());
        }
        // A huge page costs less than a tenth of its small pages, so it pays to take one that is half used.
        let huge = (size + Bytes::HUGE_PAGE / 2).align_down(Bytes::HUGE_PAGE);
        let committed = huge.max(size.align_up(Bytes::PAGE));
        space().commit(self.0, committed)?;
        space().advise_huge_pages(self.0, huge);
        // Unlike populating it, touching a huge page does not keep other threads from changing their mappings.
        for page in (0..huge.get()).step_by(Bytes::HUGE_PAGE.get()) {
            // SAFETY: the byte is committed, and the caller has it to itself.
            unsafe { (self.0 + Bytes::new(page)).as_ptr::<u8>().write_volatile(0) };
        }
        space().populate(self.0, size.align_up(Bytes::PAGE));
        // SAFETY: the bytes are committed, and the caller has them to itself.
        let outcome = fill(unsafe { std::slice::from_raw_parts_mut(self.0.as_ptr(), size.get()) });
        match outcome {
            Ok(()) => chunks::use_first(self.0 + size..self.0 + committed),
            // SAFETY: nothing has come to point into the room.
            Err(_) => unsafe { self.clear() }?,
        }
        outcome
    }

    /// All of an empty room, zeroed.
    pub fn open(self) -> io::Result<Range<Addr>> {
        space().commit(self.0, SIZE)?;
        space().advise_huge_pages(self.0, SIZE);
        Ok(self.0..self.0 + SIZE)
    }

    /// # Safety
    /// Nothing uses what is in the room.
    pub unsafe fn clear(self) -> io::Result<()> {
        // SAFETY: the caller's promise.
        unsafe { space().uncommit(self.0, SIZE) }
    }
}
