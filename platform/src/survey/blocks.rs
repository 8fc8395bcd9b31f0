//! Blocks from `malloc` that a survey lists under an owner of their own.

use std::collections::BTreeMap;
use std::ffi::c_void;

use parking_lot::{Mutex, MutexGuard};

use super::Claims;
use crate::{Addr, Bytes, Owner};

const SHARDS: usize = 16;
/// Each arena of `malloc` has ranges of this size to itself, so threads that share none seldom share a shard.
const SHARD_STRIDE: Bytes = Bytes::mib(64);

/// `realloc` and `free` for one owner. Blocks of less than a page are not recorded, and count as `malloc`'s.
#[derive(Debug)]
pub struct Blocks {
    owner: Owner,
    shards: [Mutex<BTreeMap<Addr, Bytes>>; SHARDS],
}

impl Blocks {
    /// No blocks yet.
    pub const fn new(owner: Owner) -> Blocks {
        Blocks { owner, shards: [const { Mutex::new(BTreeMap::new()) }; _] }
    }

    /// As `realloc`.
    ///
    /// # Safety
    /// `block` is null or a live block from `malloc`.
    #[inline]
    pub unsafe fn reallocate(&self, block: *mut c_void, size: Bytes) -> *mut c_void {
        if block.is_null() && size < Bytes::PAGE {
            // SAFETY: it takes any size.
            return unsafe { libc::malloc(size.get()) };
        }
        // SAFETY: the caller's promise.
        unsafe { self.reallocate_recorded(block, size) }
    }

    /// # Safety
    /// As for [`Blocks::reallocate`].
    unsafe fn reallocate_recorded(&self, block: *mut c_void, size: Bytes) -> *mut c_void {
        // SAFETY: the caller's promise.
        let (old_size, new) = unsafe { (self.forget(block), libc::realloc(block, size.get())) };
        match (new.is_null(), old_size) {
            (false, _) if size >= Bytes::PAGE => _ = self.shard(new).insert(Addr::of(new), size),
            (true, Some(old_size)) if size != Bytes::ZERO => _ = self.shard(block).insert(Addr::of(block), old_size),
            _ => {}
        }
        new
    }

    /// As `free`.
    ///
    /// # Safety
    /// As for [`Blocks::reallocate`].
    #[inline]
    pub unsafe fn free(&self, block: *mut c_void) {
        // SAFETY: the caller's promise.
        unsafe {
            self.forget(block);
            libc::free(block);
        }
    }

    /// Claims the blocks. They lie in `malloc`'s memory, so this comes after [`Claims::recognize_the_rest`].
    pub fn add_to(&self, claims: &mut Claims) {
        for shard in &self.shards {
            shard.lock().iter().for_each(|(&start, &size)| claims.add(start..start + size, self.owner));
        }
    }

    /// # Safety
    /// As for [`Blocks::reallocate`].
    #[inline]
    unsafe fn forget(&self, block: *mut c_void) -> Option<Bytes> {
        // SAFETY: the caller's promise.
        let is_large = !block.is_null() && unsafe { libc::malloc_usable_size(block) } >= Bytes::PAGE.get();
        is_large.then(|| self.shard(block).remove(&Addr::of(block)))?
    }

    fn shard(&self, block: *mut c_void) -> MutexGuard<'_, BTreeMap<Addr, Bytes>> {
        self.shards[Addr::of(block).get() / SHARD_STRIDE.get() % SHARDS].lock()
    }
}
