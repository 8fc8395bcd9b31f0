//! Private address space whose pages are committed and given back on demand.

use std::io;
use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::{Mutex, MutexGuard};
use rangemap::RangeSet;
use rustix::mm::{self, Advice, MapFlags, MprotectFlags};

use super::changes::Move;
use super::ledger::Owner;
use super::mapping::Mapping;
use crate::{Addr, Bytes};

/// What all reservations together have committed, and may.
static TOTAL: AtomicUsize = AtomicUsize::new(0);
static TOTAL_LIMIT: AtomicUsize = AtomicUsize::new(usize::MAX);

/// Reserved address space, unmapped on drop. Threads may share it.
///
/// ```
/// use cortado_platform::{Bytes, Owner, Reservation};
///
/// let space = Reservation::new(Owner("example"), Bytes::gib(1), Bytes::HUGE_PAGE)?;
/// space.commit(space.base(), Bytes::PAGE)?;
/// assert_eq!(space.committed(), Bytes::PAGE);
/// # std::io::Result::Ok(())
/// ```
#[derive(Debug)]
pub struct Reservation {
    mapping: Mapping,
    account: Mutex<Account>,
}

#[derive(Debug, Default)]
struct Account {
    pages: RangeSet<Addr>,
    committed: Bytes,
    limit: Option<Bytes>,
}

impl Account {
    fn uncommitted_in(&self, pages: &Range<Addr>) -> Bytes {
        self.pages.gaps(pages).map(|gap| gap.end - gap.start).sum()
    }
}

impl Drop for Account {
    fn drop(&mut self) {
        TOTAL.fetch_sub(self.committed.get(), Relaxed);
    }
}

impl Reservation {
    /// Reserves `size`, rounded up to pages, at any multiple of `alignment` (a power of two).
    pub fn new(owner: Owner, size: Bytes, alignment: Bytes) -> io::Result<Reservation> {
        Mapping::aligned(owner, size, alignment).map(Reservation::over)
    }

    /// Reserves `size` below [`LOW_LIMIT`](super::LOW_LIMIT), at a multiple of the huge page size.
    pub fn low(owner: Owner, size: Bytes) -> io::Result<Reservation> {
        Ok(Reservation::over(Mapping::low(owner, size, MapFlags::PRIVATE)?.named(owner)))
    }

    /// Commits `size` and never touches it. While it is held, no other commit can take the last of the memory.
    pub fn hold(size: Bytes) -> io::Result<Reservation> {
        let margin = Reservation::new(Owner("commit margin"), size, Bytes::PAGE)?;
        margin.commit(margin.base(), size).map(|()| margin)
    }

    fn over(mapping: Mapping) -> Reservation {
        Reservation { mapping, account: Mutex::default() }
    }

    /// The first address.
    #[inline]
    pub fn base(&self) -> Addr {
        self.mapping.base()
    }

    /// The address after the last.
    #[inline]
    pub fn end(&self) -> Addr {
        self.mapping.range().end
    }

    /// The size of the whole reservation.
    #[inline]
    pub fn size(&self) -> Bytes {
        self.mapping.size()
    }

    /// Whether `address` lies in the reservation.
    #[inline]
    pub fn contains(&self, address: Addr) -> bool {
        self.mapping.range().contains(&address)
    }

    /// How much is committed now.
    pub fn committed(&self) -> Bytes {
        self.account().committed
    }

    /// Whether the page of `address` is committed.
    pub fn is_committed(&self, address: Addr) -> bool {
        self.contains(address) && self.account().pages.contains(&address)
    }

    /// Makes every page that the range touches readable and writable. Pages already committed keep their
    /// contents; the others read as zero.
    pub fn commit(&self, start: Addr, size: Bytes) -> io::Result<()> {
        let range = self.mapping.part(start, size);
        let pages = range.start.align_down(Bytes::PAGE)..range.end.align_up(Bytes::PAGE);
        let mut account = self.account();
        let committed = account.committed + account.uncommitted_in(&pages);
        if size == Bytes::ZERO || committed == account.committed {
            return Ok(());
        }
        let added = (committed - account.committed).get();
        if account.limit.is_some_and(|limit| committed > limit)
            || TOTAL.load(Relaxed) + added > TOTAL_LIMIT.load(Relaxed)
        {
            return Err(io::ErrorKind::OutOfMemory.into());
        }
        let access = MprotectFlags::READ | MprotectFlags::WRITE;
        // SAFETY: the pages are ours, and wider access invalidates no pointer.
        unsafe { mm::mprotect(pages.start.as_ptr(), (pages.end - pages.start).get(), access) }?;
        self.mapping.announce(Move::Commit, pages.start, committed - account.committed);
        TOTAL.fetch_add(added, Relaxed);
        account.pages.insert(pages);
        account.committed = committed;
        self.mapping.record_committed(committed);
        Ok(())
    }

    /// Gives whole pages back to the system and makes them inaccessible.
    ///
    /// # Safety
    /// Nothing may use the pages until they are committed again.
    pub unsafe fn uncommit(&self, start: Addr, size: Bytes) -> io::Result<()> {
        if size == Bytes::ZERO {
            return Ok(());
        }
        let pages = self.mapping.part(start, size);
        let mut account = self.account();
        // SAFETY: the pages are ours, and the caller has finished with them.
        unsafe {
            self.drop_pages(start, size)?;
            mm::mprotect(start.as_ptr(), size.get(), MprotectFlags::empty())?;
        }
        let released = size - account.uncommitted_in(&pages);
        self.mapping.announce(Move::Uncommit, start, released);
        TOTAL.fetch_sub(released.get(), Relaxed);
        account.committed -= released;
        account.pages.remove(pages);
        self.mapping.record_committed(account.committed);
        Ok(())
    }

    /// Gives whole pages back to the system but leaves them committed: they read as zero again.
    ///
    /// # Safety
    /// Nothing may rely on their contents.
    pub unsafe fn discard(&self, start: Addr, size: Bytes) -> io::Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.drop_pages(start, size) }.inspect(|()| self.mapping.announce(Move::Discard, start, size))
    }

    /// # Safety
    /// Nothing may rely on their contents.
    unsafe fn drop_pages(&self, start: Addr, size: Bytes) -> io::Result<()> {
        assert!(start.is_aligned(Bytes::PAGE) && size.is_aligned(Bytes::PAGE), "only whole pages can be given back");
        // SAFETY: the caller's promise.
        unsafe { self.mapping.advise(start, size, Advice::LinuxDontNeed) }
    }

    /// Asks for huge pages in a page-aligned range. The kernel is free to ignore this.
    pub fn advise_huge_pages(&self, start: Addr, size: Bytes) {
        self.hint(start, size, Advice::LinuxHugepage);
    }

    /// Asks for small pages in a page-aligned range, so that a sparsely used table stays small.
    pub fn advise_small_pages(&self, start: Addr, size: Bytes) {
        self.hint(start, size, Advice::LinuxNoHugepage);
    }

    /// Makes a committed, page-aligned range resident with one call, which is cheaper than a fault for each page.
    pub fn populate(&self, start: Addr, size: Bytes) {
        self.hint(start, size, Advice::LinuxPopulateWrite);
    }

    /// Makes commits fail beyond a total of `limit`, as they would on a machine that is out of memory.
    pub fn limit_commit(&self, limit: Option<Bytes>) {
        self.account().limit = limit;
    }

    /// The same for all reservations together.
    pub fn limit_all_commits(limit: Bytes) {
        TOTAL_LIMIT.store(limit.get(), Relaxed);
    }

    fn hint(&self, start: Addr, size: Bytes, advice: Advice) {
        // SAFETY: no hint changes contents. Older kernels refuse some, which costs only speed.
        let _ = unsafe { self.mapping.advise(start, size, advice) };
    }

    fn account(&self) -> MutexGuard<'_, Account> {
        self.account.lock()
    }
}
