//! What happens when a mutator's buffer cannot serve an allocation.
//!
//! ```text
//!   a mutator's claim on eden:  | objects | zeros      | not zeroed yet |
//!                                        top          end             limit
//! ```
//!
//! A claim is large, so that the lock is seldom taken. It is zeroed a window at a time, so that the zeros are
//! still in the cache when the objects are written.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use cortado_platform::{Addr, Bytes};

use crate::layout::{CLASS_OFFSET, REFERENCE_SHIFT};
use crate::space::{
    Contents, GROUP, Index, LARGE_OBJECT, Pool, REGION_SIZE, Rank, RegionId, Role, Space, cards, word_of,
};
use crate::{Heap, Kind, Mutator, ObjRef, Shape, base, scan};

const ZEROING_WINDOW: Bytes = Bytes::kib(16);
/// A claim doubles with each refill, so a thread that seldom allocates holds little.
const FIRST_CLAIM: Bytes = Bytes::kib(2);
pub const LARGEST_CLAIM: Bytes = Bytes::kib(256);
/// A larger object that does not fit gets a claim of its own, and the buffer is kept.
const LARGEST_WASTE: Bytes = Bytes::kib(4);
const REGIONS_ZEROED_PER_WORKER: usize = 3;
/// From this size on an object would push more out of the cache than it gains from being in it.
const UNCACHED_OBJECT: Bytes = Bytes::mib(2);
/// The workers fetch new memory for an object of such a size. A larger one may well stay mostly untouched.
const PREFAULTED_OBJECTS: Range<Bytes> = Bytes::mib(4)..Bytes::mib(64);

/// How much may be allocated before the next pause.
#[derive(Clone, Copy, Default)]
pub struct Allowance {
    pub small: Bytes,
    pub large: Bytes,
}

/// Which regions are free, and which are being filled.
pub struct Allocator {
    pub pool: Pool,
    pub allowance: Allowance,
    /// What has been taken of the allowance.
    pub taken: Allowance,
    /// When a mutator first found eden full.
    pub filled_at: Option<Instant>,
    /// The regions of eden, in order. The last is being filled.
    pub eden: Vec<RegionId>,
    last_of_eden_holds: Contents,
    pub survivors: Vec<RegionId>,
    /// Large primitive arrays that young collections may free.
    pub young_large: Vec<RegionId>,
    /// Old regions with room left.
    pub open_old: Vec<RegionId>,
}

impl Allocator {
    pub fn new(pool: Pool) -> Allocator {
        Allocator {
            pool,
            allowance: Allowance::default(),
            taken: Allowance::default(),
            filled_at: None,
            eden: Vec::new(),
            last_of_eden_holds: Contents::Garbage,
            survivors: Vec::new(),
            young_large: Vec::new(),
            open_old: Vec::new(),
        }
    }

    /// Takes a region for eden or for survivors.
    pub fn take_young(&mut self, space: &Space, role: Role) -> Option<(RegionId, Contents)> {
        let (id, contents) = self.pool.take(space, role)?;
        space.set_rank(id, Rank::YOUNG);
        // Nobody reads these cards but the barrier, whose test then always goes the same way.
        cards::dirty_all(id.bounds());
        (if role == Role::Eden { &mut self.eden } else { &mut self.survivors }).push(id);
        Some((id, contents))
    }

    /// Takes an old region with `room` to spare. Whoever has finished with it may put it back in `open_old`.
    pub fn take_old(&mut self, space: &Space, room: Bytes) -> Option<RegionId> {
        if let Some(id) = self.open_old.pop_if(|id| space.region(*id).used() + room <= REGION_SIZE) {
            return Some(id);
        }
        let (id, _) = self.pool.take(space, Role::Old)?;
        self.open_old.pop();
        space.starts.clear(id);
        space.region(id).set_index(Index::Starts);
        Some(id)
    }

    /// Claims at least `needed` of eden, and up to `wanted`.
    fn claim(&mut self, space: &Space, needed: Bytes, wanted: Bytes) -> Option<(Range<Addr>, Contents)> {
        let id = match self.eden.last() {
            Some(&id) if space.region(id).used() + needed <= REGION_SIZE => id,
            _ if self.taken.small >= self.allowance.small => {
                self.filled_at.get_or_insert_with(Instant::now);
                return None;
            }
            _ => {
                let (id, contents) = self.take_young(space, Role::Eden)?;
                self.taken.small += REGION_SIZE;
                self.last_of_eden_holds = contents;
                id
            }
        };
        let start = space.used_part(id).end;
        let end = (start + wanted.max(needed)).min(id.bounds().end);
        space.set_used(id, end - id.start());
        Some((start..end, self.last_of_eden_holds))
    }
}

fn address_of(word: u64) -> Addr {
    Addr::new(base() + ((word as usize) << REFERENCE_SHIFT))
}

/// # Safety
/// The range is the caller's own part of the heap.
unsafe fn zero(range: Range<Addr>, contents: Contents) {
    /// For more, the C library uses a string instruction, which is slower on some processors.
    const PIECE: Bytes = Bytes::kib(1);
    if contents == Contents::Garbage {
        for at in (range.start.get()..range.end.get()).step_by(PIECE.get()).map(Addr::new) {
            // SAFETY: the caller's promise.
            unsafe { at.as_ptr::<u8>().write_bytes(0, PIECE.min(range.end - at).get()) };
        }
    }
}

/// Zeroes a range that starts at a region, without reading it into the cache.
///
/// # Safety
/// The range is the caller's own part of the heap, and so is the rest of its last cache line.
unsafe fn zero_uncached(range: Range<Addr>) {
    use std::arch::x86_64::{__m128i, _mm_setzero_si128, _mm_sfence, _mm_stream_si128};
    // SAFETY: the caller's promise; every x86-64 processor has SSE2; and the fence orders the stores like others.
    unsafe {
        for line in (range.start.get()..range.end.get()).step_by(size_of::<[__m128i; 4]>()) {
            (0..4).for_each(|part| _mm_stream_si128((line as *mut __m128i).add(part), _mm_setzero_si128()));
        }
        _mm_sfence();
    }
}

impl Heap {
    /// Allocates a zeroed object, or returns `None` if a [collection](Heap::collect) must come first.
    ///
    /// # Safety
    /// As for [`Mutator::allocate`].
    pub unsafe fn allocate(&self, mutator: &Mutator, class_word: u32, size: Bytes) -> Option<ObjRef> {
        if self.stress.as_ref().is_some_and(|stress| stress.strikes()) {
            return None;
        }
        let start = if size >= LARGE_OBJECT {
            // SAFETY: the caller's promise.
            self.allocate_large(unsafe { &*(class_word as usize as *const Shape) }, size)?
        } else if self.config.pretenure_size.is_some_and(|threshold| size > threshold) {
            self.allocate_old(size)?
        } else if address_of(mutator.top.get()) + size > address_of(mutator.limit.get()) && size > LARGEST_WASTE {
            self.assist(size);
            let (claim, contents) = self.claim(size, size)?;
            // SAFETY: the claim is ours.
            unsafe { zero(claim.clone(), contents) };
            claim.start
        } else {
            self.make_room_in_buffer(mutator, size)?;
            // SAFETY: the caller's promise.
            return unsafe { mutator.allocate(class_word, size.get()) };
        };
        mutator.claimed.fetch_add(size.get() as u64, Relaxed);
        // SAFETY: the memory is ours, and the header makes it an object.
        unsafe {
            (start + Bytes::new(CLASS_OFFSET)).write(class_word);
            Some(ObjRef::at(start))
        }
    }

    fn claim(&self, needed: Bytes, wanted: Bytes) -> Option<(Range<Addr>, Contents)> {
        self.allocator.lock().claim(&self.space, needed, wanted)
    }

    fn make_room_in_buffer(&self, mutator: &Mutator, size: Bytes) -> Option<()> {
        if address_of(mutator.top.get()) + size > address_of(mutator.limit.get()) {
            let wanted = (mutator.last_claim.get() * 2).clamp(FIRST_CLAIM, self.largest_claim);
            let (claim, contents) = self.claim(size, wanted)?;
            mutator.retire_buffer();
            mutator.top.set(word_of(claim.start) as u64);
            mutator.end.set(mutator.top.get());
            mutator.limit.set(word_of(claim.end) as u64);
            mutator.contents.set(contents);
            mutator.last_claim.set(wanted);
            mutator.claimed.fetch_add((claim.end - claim.start).get() as u64, Relaxed);
        }
        // Stress and pretenuring need to see the allocations that they apply to.
        let window = match self.config.pretenure_size {
            _ if self.stress.is_some() => Bytes::ZERO,
            Some(threshold) => threshold.align_down(Bytes::WORD).min(ZEROING_WINDOW),
            None => ZEROING_WINDOW,
        };
        let zeroed = address_of(mutator.end.get());
        let end = (address_of(mutator.top.get()) + size + window).clamp(zeroed, address_of(mutator.limit.get()));
        // SAFETY: the range is in the mutator's claim, past its objects.
        unsafe { zero(zeroed..end, mutator.contents.get()) };
        mutator.end.set(word_of(end) as u64);
        self.assist(end - zeroed);
        Some(())
    }

    fn allocate_old(&self, size: Bytes) -> Option<Addr> {
        self.assist(size);
        let mut allocator = self.allocator.lock();
        if allocator.taken.large >= allocator.allowance.large {
            return None;
        }
        let id = allocator.take_old(&self.space, size)?;
        let start = self.space.used_part(id).end;
        self.space.set_used(id, start + size - id.start());
        allocator.open_old.push(id);
        allocator.taken.large += size;
        // SAFETY: the memory is ours, and the caller writes a header before the next pause.
        unsafe {
            zero(start..start + size, Contents::Garbage);
            self.space.starts.insert(ObjRef::at(start));
        }
        Some(start)
    }

    fn allocate_large(&self, shape: &Shape, size: Bytes) -> Option<Addr> {
        self.assist(size);
        // A container's budget counts all of the heap as resident, and may have shrunk since the last pause.
        let is_prefaulted = size >= PREFAULTED_OBJECTS.start && (self.apply_limits() || size < PREFAULTED_OBJECTS.end);
        let mut allocator = self.allocator.lock();
        if allocator.taken.large >= allocator.allowance.large {
            return None;
        }
        let (head, contents) = allocator.pool.take_large(&self.space, size)?;
        allocator.taken.large += REGION_SIZE * contents.len();
        // It refers to nothing, so a young collection can tell that it is dead at no cost but its cards.
        if shape.kind() == Kind::PrimitiveArray {
            self.space.set_rank(head, Rank::YOUNG);
            allocator.young_large.push(head);
        }
        drop(allocator);
        let parts: Vec<_> = head
            .span(contents.len())
            .zip(contents)
            .filter(|&(_, it)| it == Contents::Garbage || is_prefaulted)
            .collect();
        // Two workers would each fetch the same huge page, and one would throw it away.
        let pages: Vec<_> = parts.chunk_by(|(one, _), (next, _)| one.index() / GROUP == next.index() / GROUP).collect();
        // One processor cannot use all the bandwidth of memory.
        let workers = self.config.workers.min(parts.len() / REGIONS_ZEROED_PER_WORKER);
        self.gang.for_each(workers, &pages, |page| {
            // SAFETY: the regions are ours.
            page.iter().for_each(|&(id, contents)| unsafe {
                match contents {
                    Contents::Zeros => self.space.populate(id),
                    Contents::Garbage if size >= UNCACHED_OBJECT => zero_uncached(self.space.used_part(id)),
                    Contents::Garbage => zero(self.space.used_part(id), contents),
                }
            });
        });
        Some(head.start())
    }
}

impl Mutator {
    /// Gives up the rest of the claim on eden.
    pub(crate) fn retire_buffer(&self) {
        let unused = address_of(self.top.replace(0))..address_of(self.limit.replace(0));
        self.end.set(0);
        self.claimed.fetch_sub((unused.end - unused.start).get() as u64, Relaxed);
        // SAFETY: the rest of the claim is this mutator's own.
        unsafe { scan::write_gap(unused) };
    }

    /// The part of the claim on eden that holds no object yet.
    pub fn unused(&self) -> Bytes {
        Bytes::new((self.limit.get().saturating_sub(self.top.get()) as usize) << REFERENCE_SHIFT)
    }

    /// All that this mutator has ever allocated. Another thread gets an estimate.
    pub fn allocated(&self) -> Bytes {
        Bytes::new(self.claimed.load(Relaxed) as usize).saturating_sub(self.unused())
    }
}
