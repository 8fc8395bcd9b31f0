//! Memory for the class files of the runtime image, which are never unloaded.
//!
//! They are read, and not used where the image is mapped. The kernel maps 64 KiB around each page that is touched, so
//! the few hundred scattered classes of a boot would make three times their size resident.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use cortado_platform::{Addr, Bytes, Owner, Reservation};
use parking_lot::Mutex;

const STEP: Bytes = Bytes::kib(128);

pub(super) struct Shelf {
    space: Reservation,
    used: Mutex<Bytes>,
}

impl Shelf {
    pub fn new(capacity: Bytes) -> io::Result<Shelf> {
        Ok(Shelf {
            space: Reservation::new(Owner("boot classes"), capacity.align_up(STEP), Bytes::PAGE)?,
            used: Mutex::default(),
        })
    }

    pub fn read(&'static self, file: &File, offset: usize, size: usize) -> io::Result<&'static [u8]> {
        // SAFETY: `take` hands out each committed byte once.
        let bytes = unsafe { std::slice::from_raw_parts_mut(self.take(Bytes::new(size))?.as_ptr(), size) };
        file.read_exact_at(bytes, offset as u64).map(|()| &*bytes)
    }

    fn take(&self, size: Bytes) -> io::Result<Addr> {
        let mut used = self.used.lock();
        let (committed, needed) = (used.align_up(STEP), (*used + size).align_up(STEP));
        if needed > self.space.size() {
            return Err(io::ErrorKind::OutOfMemory.into());
        }
        if needed > committed {
            self.space.commit(self.space.base() + committed, needed - committed)?;
            self.space.populate(self.space.base() + committed, needed - committed);
        }
        *used += size;
        Ok(self.space.base() + *used - size)
    }
}
