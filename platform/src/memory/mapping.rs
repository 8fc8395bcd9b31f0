//! A range of address space that is in the ledger and is unmapped on drop, and the ways to place one.

use std::ffi::c_void;
use std::io;
use std::ops::Range;

use rustix::mm::{self, Advice, MapFlags, ProtFlags};

use super::changes::{self, Change, Move};
use super::ledger::{MappingRecord, Owner, records};
use crate::{Addr, Bytes};

/// Every address below this fits a sign-extended 32-bit immediate.
pub const LOW_LIMIT: Addr = Addr::new(1 << 31);

/// The search for low space starts above where a fixed-address executable is loaded.
const LOW_START: Addr = Addr::new(1 << 26);
const LOW_STEP: Bytes = Bytes::mib(16);

/// Invariant: this value alone owns `base..base + size`; both ends are page-aligned.
#[derive(Debug)]
pub(super) struct Mapping {
    base: Addr,
    size: Bytes,
}

impl Mapping {
    /// Takes ownership of a fresh mapping.
    ///
    /// # Safety
    /// The pages must be mapped, and belong to nothing else.
    pub unsafe fn adopt(owner: Owner, base: *mut c_void, size: Bytes) -> Mapping {
        let (base, size) = (Addr::of(base), size.align_up(Bytes::PAGE));
        records().insert(base, MappingRecord { owner, base, reserved: size, committed: Bytes::ZERO });
        Mapping { base, size }
    }

    /// Inaccessible pages at any multiple of `alignment`.
    pub fn aligned(owner: Owner, size: Bytes, alignment: Bytes) -> io::Result<Mapping> {
        let alignment = alignment.max(Bytes::PAGE);
        let size = whole_pages(size)?;
        let padded = size.get().checked_add((alignment - Bytes::PAGE).get()).ok_or(io::ErrorKind::OutOfMemory)?;
        let start = map_inaccessible(Addr::NULL, Bytes::new(padded), MapFlags::PRIVATE)?;
        let base = start.align_up(alignment);
        // SAFETY: the two ends are parts of our fresh mapping, and what remains belongs to nothing else.
        unsafe {
            unmap(start..base);
            unmap(base + size..start + Bytes::new(padded));
            Ok(Mapping::adopt(owner, base.as_ptr(), size).named(owner))
        }
    }

    /// Inaccessible pages at exactly `base`. Fails if any of them is taken.
    pub fn at(owner: Owner, base: Addr, size: Bytes, sharing: MapFlags) -> io::Result<Mapping> {
        let size = whole_pages(size)?;
        let placed = map_inaccessible(base, size, sharing | MapFlags::FIXED_NOREPLACE)?;
        // SAFETY: the mapping is fresh.
        let mapping = unsafe { Mapping::adopt(owner, placed.as_ptr(), size) };
        // Kernels before 4.17 take the address as a mere hint.
        if placed == base { Ok(mapping) } else { Err(io::ErrorKind::AlreadyExists.into()) }
    }

    /// Inaccessible pages below [`LOW_LIMIT`]. `MAP_32BIT` would offer only half of that space.
    pub fn low(owner: Owner, size: Bytes, sharing: MapFlags) -> io::Result<Mapping> {
        let mut base = LOW_START;
        while base < LOW_LIMIT && size <= LOW_LIMIT - base {
            let ours = records().range(..base + size).next_back().map(|(_, record)| record.base + record.reserved);
            if let Some(end) = ours.filter(|&end| end > base) {
                base = end.align_up(Bytes::HUGE_PAGE);
                continue;
            }
            match Mapping::at(owner, base, size, sharing) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => base += LOW_STEP,
                result => return result,
            }
        }
        Err(io::Error::new(io::ErrorKind::OutOfMemory, format!("no room for {size} below 2G")))
    }

    /// Shows the owner in `/proc/PID/maps`, where the kernel can.
    pub fn named(self, owner: Owner) -> Mapping {
        super::name(self.range(), owner);
        self
    }

    #[inline]
    pub fn base(&self) -> Addr {
        self.base
    }

    #[inline]
    pub fn size(&self) -> Bytes {
        self.size
    }

    #[inline]
    pub fn range(&self) -> Range<Addr> {
        self.base..self.base + self.size
    }

    /// Checks that a range lies inside this mapping.
    pub fn part(&self, start: Addr, size: Bytes) -> Range<Addr> {
        let end = self.range().end;
        assert!(self.base <= start && start <= end && size <= end - start, "{size} at {start:?} is outside {self:?}");
        start..start + size
    }

    /// Gives the kernel advice about whole pages of this mapping.
    ///
    /// # Safety
    /// If the advice discards contents, nothing may rely on them.
    pub unsafe fn advise(&self, start: Addr, size: Bytes, advice: Advice) -> io::Result<()> {
        // SAFETY: the range is ours; the rest is the caller's promise.
        Ok(unsafe { mm::madvise(self.part(start, size).start.as_ptr(), size.get(), advice) }?)
    }

    pub fn announce(&self, what: Move, start: Addr, size: Bytes) {
        changes::announce(|| Change { what, owner: records()[&self.base].owner, start, size });
    }

    pub fn record_committed(&self, committed: Bytes) {
        records().entry(self.base).and_modify(|record| record.committed = committed);
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        records().remove(&self.base);
        // SAFETY: this value alone owns the pages.
        unsafe { unmap(self.range()) }
    }
}

fn whole_pages(size: Bytes) -> io::Result<Bytes> {
    size.get().checked_next_multiple_of(Bytes::PAGE.get()).map(Bytes::new).ok_or(io::ErrorKind::OutOfMemory.into())
}

fn map_inaccessible(base: Addr, size: Bytes, flags: MapFlags) -> io::Result<Addr> {
    // SAFETY: no caller passes `MAP_FIXED`, so no existing mapping is replaced.
    let start =
        unsafe { mm::mmap_anonymous(base.as_ptr(), size.get(), ProtFlags::empty(), flags | MapFlags::NORESERVE) }?;
    Ok(Addr::of(start))
}

/// # Safety
/// The caller must own the pages.
unsafe fn unmap(pages: Range<Addr>) {
    if !pages.is_empty() {
        // SAFETY: the caller's promise. A failure (the limit on mappings) only leaks address space.
        let _ = unsafe { mm::munmap(pages.start.as_ptr(), (pages.end - pages.start).get()) };
    }
}
