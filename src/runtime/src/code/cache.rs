//! The code cache: one bounded mapping in low space, handed out in granules.
//!
//! ```text
//!  code      | machine code of a blob ... padding | *Blob |  next blob ...
//!  distances |   3   |   2   |   1   |   0   |               one byte for each granule
//! ```
//!
//! Each granule's byte says how far it is to the blob's last granule (or that it is at least 255), and that one ends
//! with the address of the [`Blob`]. So finding the blob of a program counter takes no lock, which suits signal
//! handlers and stack walks.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::atomic::{AtomicBool, AtomicU8};

use cortado_platform::{Addr, Bytes, CodeMapping, Owner, Reservation};
use parking_lot::{Mutex, RwLock};

use super::{Blob, BlobKind};
use crate::observe::code_names;
use crate::options;

/// Every blob starts at a multiple of this.
pub const CODE_ALIGNMENT: u32 = 32;
const TRAILER: u32 = size_of::<*const Blob>() as u32;
const DEFAULT_CAPACITY: Bytes = Bytes::mib(240);
const CAPACITIES: [Bytes; 2] = [Bytes::mib(1), Bytes::mib(512)];
/// Compiled methods leave this much for the stubs that the VM cannot do without.
const RESERVE: u32 = 256 << 10;

static CACHE: OnceLock<CodeCache> = OnceLock::new();
/// Whether code of an ordinary size has not fitted since code was last freed.
static IS_FULL: AtomicBool = AtomicBool::new(false);
/// Shared while a blob is half installed or half freed.
static CHANGING: RwLock<()> = RwLock::new(());

struct CodeCache {
    code: CodeMapping,
    distances: Reservation,
    space: Mutex<Space>,
}

/// Which addresses are taken. Free ranges never touch each other or `top`.
#[derive(Default)]
struct Space {
    top: u32,
    used: u32,
    /// Start and size.
    free: BTreeMap<u32, u32>,
    /// Size and start.
    free_by_size: BTreeSet<(u32, u32)>,
}

/// The bytes of the code cache that blobs hold, that have ever been touched, and that it may grow to.
#[derive(Clone, Copy, Debug)]
pub struct CodeUsage {
    pub used: Bytes,
    pub committed: Bytes,
    pub capacity: Bytes,
}

pub(super) fn reserve() -> io::Result<()> {
    let options = options::get();
    let capacity = options.reserved_code_cache_size.unwrap_or(DEFAULT_CAPACITY).clamp(CAPACITIES[0], CAPACITIES[1]);
    let code = CodeMapping::new(Owner("code"), capacity.align_up(Bytes::PAGE))?;
    let granules = Bytes::new(code.size().get() / CODE_ALIGNMENT as usize).align_up(Bytes::PAGE);
    let distances = Reservation::new(Owner("code index"), granules, Bytes::PAGE)?;
    distances.commit(distances.base(), granules)?;
    let space = Mutex::new(Space { top: code.base().get() as u32, ..Space::default() });
    _ = CACHE.set(CodeCache { code, distances, space });
    Ok(())
}

fn cache() -> &'static CodeCache {
    CACHE.get().expect("the code cache is reserved at boot")
}

/// Publishes `size` bytes of code, which `place` supplies once it is told their address. `None` if the cache is full.
pub fn install<'a>(size: u32, kind: BlobKind, place: impl FnOnce(u32) -> &'a [u8]) -> Option<&'static Blob> {
    let cache = cache();
    let (footprint, _changing) = (footprint(size), CHANGING.read_recursive());
    let end = (cache.code.base() + cache.code.size()).get() as u32;
    let limit = if kind.is_essential() { end } else { end - RESERVE };
    let start = cache.space.lock().take(footprint, limit);
    if start.is_none() && footprint < RESERVE / 4 {
        IS_FULL.store(true, Release);
    }
    let start = start?;
    let blob: &Blob = Box::leak(Box::new(Blob { start, size, kind, was_frozen: false.into() }));
    let code = place(start);
    assert_eq!(code.len(), size as usize);
    let trailer = (std::ptr::from_ref(blob) as usize).to_ne_bytes();
    // SAFETY: the range was free, so nothing runs or reads it.
    unsafe {
        cache.code.write(Addr::new(start as usize), code);
        cache.code.write(Addr::new((start + footprint - TRAILER) as usize), &trailer);
    }
    for (distance, granule) in (start..start + footprint).step_by(CODE_ALIGNMENT as usize).rev().enumerate() {
        cache.distance(granule).store(distance.min(u8::MAX.into()) as u8, Release);
    }
    code_names::installed(blob);
    Some(blob)
}

/// Returns a blob's space to the cache.
///
/// # Safety
/// No frame runs it, no entry or stub leads to it, and no reference to it is used again.
pub unsafe fn free(blob: &'static Blob) {
    let (cache, footprint, _changing) = (cache(), footprint(blob.size), CHANGING.read_recursive());
    // SAFETY: the caller's promise.
    unsafe { cache.code.write(Addr::new((blob.start + footprint - TRAILER) as usize), &[0; TRAILER as usize]) };
    crate::continuations::code_has_changed();
    code_names::freed(blob);
    cache.space.lock().give_back(blob.start, footprint);
    IS_FULL.store(false, Release);
    // SAFETY: `install` leaked it, and the caller has the last reference.
    drop(unsafe { Box::from_raw(std::ptr::from_ref(blob).cast_mut()) });
}

/// The blob of a program counter or return address. `None` if it lies outside generated code.
///
/// Within the cache, `pc` must be one that a thread is at or will return to.
#[inline]
pub fn blob_at(pc: usize) -> Option<&'static Blob> {
    let cache = CACHE.get().filter(|cache| cache.code.contains(Addr::new(pc)))?;
    let mut granule = pc as u32 & !(CODE_ALIGNMENT - 1);
    loop {
        let distance = cache.distance(granule).load(Acquire);
        granule += u32::from(distance) * CODE_ALIGNMENT;
        if distance < u8::MAX {
            // SAFETY: a blob's last granule ends with its address, and pages that were never written read as null.
            return unsafe { Addr::new((granule + CODE_ALIGNMENT - TRAILER) as usize).read::<*const Blob>().as_ref() };
        }
    }
}

impl Blob {
    /// Visits all code, by address. Baseline code that was discarded may have outlived its method.
    pub(crate) fn for_each(mut visit: impl FnMut(&Blob)) {
        let (_unchanging, space) = (CHANGING.write(), cache().space.lock());
        let mut address = cache().code.base().get() as u32;
        while address < space.top {
            address += space.free.get(&address).copied().unwrap_or_else(|| {
                let blob = blob_at(address as usize).expect("what is not free is a blob");
                visit(blob);
                footprint(blob.size)
            });
        }
    }
}

/// Whether `address` may be that of some code.
pub fn contains(address: u32) -> bool {
    (cache().code.base().get() as u32..cache().space.lock().top).contains(&address)
}

pub(super) fn is_full() -> bool {
    IS_FULL.load(Acquire)
}

pub fn usage() -> CodeUsage {
    let cache = cache();
    let space = cache.space.lock();
    let committed = (Addr::new(space.top as usize) - cache.code.base()).align_up(Bytes::PAGE);
    CodeUsage { used: Bytes::new(space.used as usize), committed, capacity: cache.code.size() }
}

fn footprint(size: u32) -> u32 {
    (size + TRAILER).next_multiple_of(CODE_ALIGNMENT)
}

impl CodeCache {
    #[inline]
    fn distance(&self, address: u32) -> &AtomicU8 {
        let granule = (Addr::new(address as usize) - self.code.base()).get() / CODE_ALIGNMENT as usize;
        // SAFETY: there is a committed byte for each granule of the mapping.
        unsafe { AtomicU8::from_ptr((self.distances.base() + Bytes::new(granule)).as_ptr()) }
    }
}

impl Space {
    /// The best fit among the free ranges, or else fresh space below `limit`.
    fn take(&mut self, size: u32, limit: u32) -> Option<u32> {
        let start = if let Some(&(room, start)) = self.free_by_size.range((size, 0)..).next() {
            self.unlist(start, room);
            if room > size {
                self.list(start + size, room - size);
            }
            start
        } else {
            let top = self.top.checked_add(size).filter(|&top| top <= limit)?;
            std::mem::replace(&mut self.top, top)
        };
        self.used += size;
        Some(start)
    }

    fn give_back(&mut self, mut start: u32, size: u32) {
        self.used -= size;
        let mut end = start + size;
        if let Some((&before, &room)) = self.free.range(..start).next_back().filter(|(at, room)| *at + *room == start) {
            self.unlist(before, room);
            start = before;
        }
        if let Some(&room) = self.free.get(&end) {
            self.unlist(end, room);
            end += room;
        }
        if end == self.top { self.top = start } else { self.list(start, end - start) }
    }

    fn list(&mut self, start: u32, size: u32) {
        self.free.insert(start, size);
        self.free_by_size.insert((size, start));
    }

    fn unlist(&mut self, start: u32, size: u32) {
        self.free.remove(&start);
        self.free_by_size.remove(&(size, start));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_never_overlap_and_all_space_comes_back() {
        const LIMIT: u32 = 1 << 16;
        let mut random = fastrand::Rng::with_seed(1);
        let (mut space, mut taken) = (Space::default(), Vec::<(u32, u32)>::new());
        for _ in 0..5000 {
            let size = random.u32(1..40) * CODE_ALIGNMENT;
            if random.u8(..5) < 3
                && let Some(start) = space.take(size, LIMIT)
            {
                assert!(start + size <= LIMIT);
                assert!(taken.iter().all(|&(other, length)| start + size <= other || other + length <= start));
                taken.push((start, size));
            } else if !taken.is_empty() {
                let (start, size) = taken.swap_remove(random.usize(..taken.len()));
                space.give_back(start, size);
            }
        }
        taken.into_iter().for_each(|(start, size)| space.give_back(start, size));
        assert_eq!((space.top, space.used, space.free.len()), (0, 0, 0));
    }
}
