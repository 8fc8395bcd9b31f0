//! Memory for generated code, which is never writable and executable at one address.
//!
//! The same pages are mapped twice: executable in low space, and writable at an address that only this module
//! knows. Publishing code is then a copy, with no system call and no moment at which running code loses its
//! permission. A page counts in the resident size once for each view, so the writable view is dropped in
//! batches, and it is kept from forked children.

use std::io;
use std::sync::atomic::{AtomicUsize, Ordering};

use rustix::mm::{self, Advice, MapFlags, MprotectFlags, MremapFlags};

use super::ledger::Owner;
use super::mapping::Mapping;
use crate::{Addr, Bytes};

/// How much may be written before the writable view is dropped.
const ALIAS_BUDGET: Bytes = Bytes::kib(256);

/// Executable memory below [`LOW_LIMIT`](super::LOW_LIMIT). Pages cost nothing until they are written.
#[derive(Debug)]
pub struct CodeMapping {
    executable: Mapping,
    writable: Mapping,
    written_since_drop: AtomicUsize,
    high_water: AtomicUsize,
}

impl CodeMapping {
    /// Maps `size` bytes for code.
    pub fn new(owner: Owner, size: Bytes) -> io::Result<CodeMapping> {
        let executable = Mapping::low(owner, size, MapFlags::SHARED)?;
        let (base, size) = (executable.base().as_ptr(), executable.size());
        // SAFETY: with an old size of zero, `mremap` makes a fresh second view of shared pages and leaves the first
        // as it is. Both views are ours, and the advice changes no contents.
        let writable = unsafe {
            let writable = Mapping::adopt(owner, mm::mremap(base, 0, size.get(), MremapFlags::MAYMOVE)?, size);
            mm::mprotect(writable.base().as_ptr(), size.get(), MprotectFlags::READ | MprotectFlags::WRITE)?;
            mm::mprotect(base, size.get(), MprotectFlags::READ | MprotectFlags::EXEC)?;
            writable.advise(writable.base(), size, Advice::LinuxDontFork)?;
            writable
        };
        Ok(CodeMapping { executable, writable, written_since_drop: 0.into(), high_water: 0.into() })
    }

    /// The first executable address.
    #[inline]
    pub fn base(&self) -> Addr {
        self.executable.base()
    }

    /// The size of the mapping.
    #[inline]
    pub fn size(&self) -> Bytes {
        self.executable.size()
    }

    /// Whether `address` lies in the executable view.
    #[inline]
    pub fn contains(&self, address: Addr) -> bool {
        self.executable.range().contains(&address)
    }

    /// Puts `code` at the executable address `start`. Another thread may run it once it has read its address from a
    /// later release store.
    ///
    /// # Safety
    /// No thread may be running, reading or writing those bytes.
    pub unsafe fn write(&self, start: Addr, code: &[u8]) {
        let end = self.executable.part(start, Bytes::new(code.len())).end;
        // SAFETY: the target lies in our writable view, and the caller has it to itself.
        unsafe { std::ptr::copy_nonoverlapping(code.as_ptr(), self.alias(start).as_ptr(), code.len()) };
        let used = (end - self.base()).align_up(Bytes::PAGE);
        if self.high_water.fetch_max(used.get(), Ordering::Relaxed) < used.get() {
            self.executable.record_committed(used);
        }
        if self.written_since_drop.fetch_add(code.len(), Ordering::Relaxed) + code.len() >= ALIAS_BUDGET.get() {
            self.drop_alias_pages();
        }
    }

    /// Takes the writable view's pages out of the resident size now. The code stays.
    pub fn drop_alias_pages(&self) {
        self.written_since_drop.store(0, Ordering::Relaxed);
        // SAFETY: on a shared mapping this advice keeps the contents, even under a concurrent write.
        let _ = unsafe { self.writable.advise(self.writable.base(), self.size(), Advice::LinuxDontNeed) };
    }

    fn alias(&self, executable: Addr) -> Addr {
        self.writable.base() + (executable - self.base())
    }
}
