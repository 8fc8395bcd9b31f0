//! One worker of a copying collection.
//!
//! It keeps a stack of slots that point into the collected regions, and works depth first, so that children land
//! beside their parents. An object that cannot be copied, because its region is pinned or no region is free,
//! forwards to itself and is scanned where it stands.
//!
//! A worker with a limit on its time keeps a journal. The first to pass the limit makes all of them give up.

use std::mem;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use cortado_platform::{Addr, Bytes, clock};

use super::journal::Journal;
use super::young::{Evacuation, Patience, Tally};
use crate::header::Header;
use crate::layout::HEADER_SIZE;
use crate::scan::{self, ALL_ELEMENTS};
use crate::space::cards::{self, CARD_SIZE, CardSet};
use crate::space::{REGION_SIZE, Rank, RegionId, Role, Space};
use crate::{ObjRef, Shape, Slot};

const HEADER: Bytes = Bytes::new(HEADER_SIZE);
/// Small objects are copied in whole blocks, which may run past their ends.
const BLOCK: Bytes = Bytes::new(32);
const LARGEST_BLOCK_COPY: Bytes = Bytes::new(256);
/// The tasks between two looks at the time, and at whether another worker is idle.
const SHARING_INTERVAL: usize = 512;
/// Scanning cards collects this many tasks before it starts on them, so that their prefetches overlap.
const PREFETCH_DEPTH: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Generation {
    Young,
    Old,
}

/// The object that a slot is in.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Holder {
    YoungCopy,
    OldCopy,
    /// One that stays where it is, and is old or will be.
    Unmoved,
}

/// A slot to update, with its holder in the bits that alignment leaves free.
#[derive(Clone, Copy)]
pub struct Task(usize);

impl Task {
    const HOLDER_MASK: usize = 0b11;

    #[inline(always)]
    fn new(slot: Slot, holder: Holder) -> Task {
        Task(slot.address() | holder as usize)
    }

    #[inline(always)]
    fn slot(self) -> Slot {
        // SAFETY: it was made from a slot.
        unsafe { Slot::at(self.0 & !Task::HOLDER_MASK) }
    }

    #[inline(always)]
    fn is_in(self, holder: Holder) -> bool {
        self.0 & Task::HOLDER_MASK == holder as usize
    }
}

/// Time that a thread spends preempted does not count, but the processor's clock is slow to read.
struct Timer {
    wall: Instant,
    processor: Duration,
}

impl Timer {
    fn has_passed(&self, limit: Duration) -> bool {
        self.wall.elapsed() > limit && clock::thread_cpu_time() - self.processor > limit
    }
}

/// The region that a worker copies into.
#[derive(Default)]
struct Destination {
    region: Option<RegionId>,
    top: Addr,
    end: Addr,
    /// No further region is to be had in this pause.
    exhausted: bool,
}

impl Destination {
    fn close(&mut self, space: &Space) -> Option<RegionId> {
        let id = self.region.take()?;
        space.set_used(id, self.top - id.start());
        (self.top, self.end) = (Addr::NULL, Addr::NULL);
        Some(id)
    }
}

pub struct Evacuator<'a> {
    shared: &'a Evacuation<'a>,
    space: &'a Space,
    stack: Vec<Task>,
    /// By generation.
    destinations: [Destination; 2],
    tally: Tally,
    patience: Option<Patience>,
    timer: Option<Timer>,
    /// How much of the tally's bytes from eden the others know of.
    reported: Bytes,
    journal: Journal,
}

impl<'a> Evacuator<'a> {
    pub fn new(shared: &'a Evacuation<'a>, patience: Option<Patience>) -> Evacuator<'a> {
        let (destinations, tally, timer, reported, journal) = Default::default();
        let (space, stack) = (&shared.heap.space, Vec::with_capacity(1024));
        Evacuator { shared, space, stack, destinations, tally, patience, timer, reported, journal }
    }

    pub fn start_timer(&mut self) {
        self.timer = self.patience.map(|_| Timer { wall: Instant::now(), processor: clock::thread_cpu_time() });
    }

    /// Whether this worker or another has run out of time.
    pub fn gives_up(&mut self) -> bool {
        if let Some((timer, patience)) = self.timer.as_ref().zip(self.patience) {
            let more = self.tally.survived[0] - mem::replace(&mut self.reported, self.tally.survived[0]);
            let copied = Bytes::new(self.shared.copied.fetch_add(more.get(), Relaxed)) + more;
            if timer.has_passed(patience.time_after(copied) + self.tally.paging) {
                self.shared.has_given_up.store(true, Relaxed);
            }
        }
        self.shared.has_given_up.load(Relaxed)
    }

    pub fn update_root(&mut self, slot: Slot) {
        if self.space.rank_of_nullable(slot.load()).is_being_collected() {
            self.record(slot);
            self.update(slot);
        }
    }

    /// Notes what a slot outside the copies holds before it is updated.
    #[inline(always)]
    fn record(&mut self, slot: Slot) {
        // Another worker may have updated the slot, if it is a root that is visited twice.
        let before = slot.load();
        if self.patience.is_some() && self.space.rank_of_nullable(before) == Rank::MOVING {
            self.journal.updated.push((slot, before));
        }
    }

    /// Updates a slot at once, and returns the rank that its card would have to remember.
    #[inline(always)]
    fn update(&mut self, slot: Slot) -> Rank {
        let Some(object) = slot.load() else { return Rank::NONE };
        let rank = self.space.rank_of(object);
        if !rank.is_being_collected() {
            return rank;
        }
        if rank == Rank::LARGE {
            self.space.region(RegionId::of(object)).reached.fetch_add(1, Relaxed);
            return Rank::YOUNG;
        }
        let header = object.header();
        let copy = match header.destination(object) {
            Some(copy) => copy,
            None if rank == Rank::PINNED => self.leave_in_place(object, header),
            None => self.copy(object, header, RegionId::of(object)),
        };
        slot.set(Some(copy));
        // An object that stayed in place will be old.
        if self.space.rank_of(copy) == Rank::YOUNG { Rank::YOUNG } else { Rank::NONE }
    }

    #[inline(always)]
    fn copy(&mut self, object: ObjRef, header: Header, source: RegionId) -> ObjRef {
        let shape = header.shape();
        let size = self.shared.heap.size_with(object, shape);
        let was_old = self.shared.has_batches && self.space.region(source).role() == Role::Old;
        let stays_young = header.age() < self.shared.tenuring_threshold && !was_old;
        let generation = if stays_young && self.has_room(Generation::Young, size) {
            Generation::Young
        } else if self.has_room(Generation::Old, size) {
            Generation::Old
        } else {
            self.tally.ran_out = true;
            return self.leave_in_place(object, header);
        };
        let destination = &mut self.destinations[generation as usize];
        // SAFETY: the room is this worker's own, and becomes an object before anything reads it.
        let copy = unsafe { ObjRef::at(destination.top) };
        if !self.shared.is_parallel {
            object.set_header(Header::forwarding_to(copy));
        } else if let Err(theirs) = object.race_to_forward(header, Header::forwarding_to(copy)) {
            return theirs;
        }
        // SAFETY: a destination ends a block before its region does, and a page is committed past the last region.
        unsafe { copy_bytes(object.start() + HEADER, destination.top + HEADER, size - HEADER) };
        destination.top += size;
        if generation == Generation::Young {
            copy.set_header(header.older());
        } else {
            copy.set_header(header);
            self.space.starts.insert(copy);
        }
        if was_old {
            self.tally.copied_old += size;
        } else {
            self.tally.survived[usize::from(header.age() != 0)] += size;
        }
        if self.patience.is_some() {
            self.journal.copied.push(object);
        }
        self.scan_survivor(
            copy,
            shape,
            if generation == Generation::Old { Holder::OldCopy } else { Holder::YoungCopy },
        );
        copy
    }

    #[inline(always)]
    fn has_room(&mut self, generation: Generation, size: Bytes) -> bool {
        let destination = &self.destinations[generation as usize];
        destination.top + size <= destination.end || (!destination.exhausted && self.refill(generation, size))
    }

    #[cold]
    fn refill(&mut self, generation: Generation, size: Bytes) -> bool {
        let mut allocator = self.shared.heap.allocator.lock();
        let region = match generation {
            Generation::Young if REGION_SIZE * allocator.survivors.len() >= self.shared.survivor_capacity => None,
            Generation::Young => allocator.take_young(self.space, Role::Survivor).map(|(id, _)| id),
            Generation::Old => allocator.take_old(self.space, size + CARD_SIZE + BLOCK),
        };
        drop(allocator);
        let destination = &mut self.destinations[generation as usize];
        let Some(id) = region else {
            destination.exhausted = true;
            return false;
        };
        destination.close(self.space);
        // Another worker may be scanning the cards below, so nothing is added to the last of them.
        let top = self.space.used_part(id).end.align_up(CARD_SIZE);
        *destination = Destination { region, top, end: id.bounds().end - BLOCK, exhausted: false };
        if top == id.start() {
            self.journal.opened.push(id);
            // Giving up would not make up for the wait for a new huge page.
            let start = Instant::now();
            // SAFETY: the region is this worker's own.
            unsafe { top.as_ptr::<u8>().write_volatile(0) };
            self.tally.paging += start.elapsed();
        }
        true
    }

    #[cold]
    fn leave_in_place(&mut self, object: ObjRef, header: Header) -> ObjRef {
        if let Err(theirs) = object.race_to_forward(header, header.with_self_forwarding(true)) {
            return theirs;
        }
        self.tally.left_in_place.push(object);
        self.scan_survivor(object, header.shape(), Holder::Unmoved);
        object
    }

    #[inline(always)]
    fn scan_survivor(&mut self, object: ObjRef, shape: &Shape, holder: Holder) {
        if shape.is_simple {
            scan::for_each_near_field(object, shape, |slot| self.note(slot, holder));
        } else {
            self.scan_intricate(object, holder);
        }
    }

    #[inline(never)]
    fn scan_intricate(&mut self, object: ObjRef, holder: Holder) {
        let shared = self.shared;
        let weak = shared.discovery.discover(object, |it| shared.survivor_of(it).is_none(), &mut self.tally.discovered);
        shared.heap.for_each_slot(object, ALL_ELEMENTS, |slot| {
            if Some(slot) != weak {
                self.note(slot, holder);
            }
        });
    }

    /// Queues a slot if its object is being collected, and otherwise remembers it if need be.
    #[inline(always)]
    fn note(&mut self, slot: Slot, holder: Holder) {
        let Some(object) = slot.load() else { return };
        let rank = self.space.rank_of(object);
        if rank.is_being_collected() {
            scan::prefetch(object);
            self.stack.push(Task::new(slot, holder));
        } else if holder != Holder::YoungCopy {
            cards::remember(slot.address(), rank);
        }
    }

    /// Scans the cards of an old region, or of a part of a large object, that point into the collected regions.
    pub fn scan_cards(&mut self, set: &CardSet) {
        let heap = self.shared.heap;
        heap.for_each_carded_object(set, |object, run| {
            // An old reference holds its referent until a marking decides.
            heap.for_each_ranked_slot(object, run, |slot| self.note(slot, Holder::Unmoved));
            if self.stack.len() >= PREFETCH_DEPTH {
                self.drain();
            }
        });
    }

    /// Works until this worker has no task left, or gives up.
    fn drain(&mut self) {
        loop {
            for _ in 0..SHARING_INTERVAL {
                let Some(task) = self.stack.pop() else { return };
                if task.is_in(Holder::Unmoved) {
                    self.record(task.slot());
                }
                let rank = self.update(task.slot());
                if !task.is_in(Holder::YoungCopy) {
                    cards::remember(task.slot().address(), rank);
                }
            }
            if self.gives_up() {
                return self.stack.clear();
            }
            if self.shared.queue.has_idle_workers() {
                self.shared.queue.share(&mut self.stack);
            }
        }
    }

    /// Finishes this worker's own tasks, then helps the others until all are done.
    pub fn finish(mut self) {
        let queue = &self.shared.queue;
        loop {
            self.drain();
            queue.finish();
            let Some(stolen) = queue.wait() else { break };
            self.stack.extend(stolen);
        }
        self.destinations[Generation::Young as usize].close(self.space);
        let open = self.destinations[Generation::Old as usize].close(self.space);
        self.shared.heap.allocator.lock().open_old.extend(open);
        self.tally.journals.push(self.journal);
        self.shared.tally.lock().add(self.tally);
    }
}

/// # Safety
/// Both ranges are valid for `size` and a block more, and the second is not in use.
#[inline(always)]
unsafe fn copy_bytes(from: Addr, to: Addr, size: Bytes) {
    // SAFETY: the caller's promise.
    unsafe {
        if size > LARGEST_BLOCK_COPY {
            return std::ptr::copy_nonoverlapping(from.as_ptr::<u8>(), to.as_ptr(), size.get());
        }
        let mut done = Bytes::ZERO;
        loop {
            (to + done).write((from + done).read::<[u64; BLOCK.get() / 8]>());
            done += BLOCK;
            if done >= size {
                return;
            }
        }
    }
}
