//! Finding the live objects of a snapshot of the heap, while the program runs or while it is stopped.
//!
//! The snapshot is a set of whole regions. Objects elsewhere are newer or tenured, and count as alive. While the program
//! runs, its barrier logs each reference that it overwrites, so no path that the snapshot had is lost.
//!
//! The work is done in short slices. Between two, all that is left of it is in the queue, so any thread can do the
//! next one: a worker, a mutator that is allocating too fast, or a pause.

use std::mem;
use std::num::NonZeroU64;

use cortado_platform::Bytes;
use parking_lot::Mutex;

use crate::cycle::Extent;
use crate::references::{Discovered, Discovery, Trace};
use crate::space::cards::CardSet;
use crate::space::{Rank, RegionId, Role, Space};
use crate::work::{Claims, WorkQueue};
use crate::{Heap, Kind, ObjRef, Scope, Slot, mutator, scan};

/// The tasks that one slice does.
const SLICE: usize = 4096;
/// The elements of an array that one task scans, and the objects that this counts as.
const ARRAY_STEP: usize = 1024;
const ARRAY_STEP_COST: usize = 128;
/// How many objects are being fetched ahead of the one that is scanned.
const LOOKAHEAD: usize = 16;
const LIVE_CACHE_SIZE: usize = 64;
/// Fewer stacks than this are not worth waking another worker for.
const STACKS_PER_WORKER: usize = 64;

/// An object to mark and scan; or a marked array, and the element to go on from.
/// It is one word, because a load that spans two recent stores stalls.
#[derive(Clone, Copy)]
struct Task(NonZeroU64);

impl Task {
    #[inline(always)]
    fn new(object: ObjRef, first_element: usize) -> Task {
        Task(NonZeroU64::from(object.0) | (first_element as u64) << u32::BITS)
    }

    #[inline(always)]
    fn object(self) -> ObjRef {
        // SAFETY: it was made from a reference, and nothing in the snapshot moves.
        unsafe { ObjRef::from_raw(self.0.get() as u32).unwrap_unchecked() }
    }

    #[inline(always)]
    fn first_element(self) -> usize {
        (self.0.get() >> u32::BITS) as usize
    }
}

/// Which soft references a marking may clear.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SoftPolicy {
    LongUnused,
    All,
}

pub struct Marking {
    pub extent: Extent,
    /// Where tenured regions that are not in the snapshot may refer to it.
    pub cards: Vec<CardSet>,
    scanned_cards: Claims,
    queue: WorkQueue<Task>,
    discovery: Discovery,
    discovered: Mutex<Discovered>,
}

impl Marking {
    /// Takes a snapshot of the regions that are not young, and marks the roots. The world is stopped.
    pub fn begin(heap: &Heap, soft: SoftPolicy, extent: Extent) -> Marking {
        let space = &heap.space;
        let written = heap.written.lock().snapshot();
        let is_left_out = |id| extent == Extent::Recent && !space.is_recent(id);
        let cards = written.filter(|set| heap.has_cards(set.region) && is_left_out(set.region)).collect();
        for (id, region) in
            space.regions().filter(|&(id, it)| it.role() != Role::LargeRest && space.rank(id) == Rank::NONE)
        {
            region.forget_live();
            space.set_in_snapshot(id, !is_left_out(id));
            region.count_snapshot();
        }
        let mut allocator = heap.allocator.lock();
        allocator.open_old.clear();
        let soft_life =
            heap.config.soft_life_per_mib.as_millis() as usize * (allocator.pool.available() / Bytes::mib(1));
        drop(allocator);
        let soft_deadline = match soft {
            SoftPolicy::LongUnused => heap.host.soft_clock().saturating_sub(soft_life as i64),
            SoftPolicy::All => i64::MAX,
        };
        while mutator::take_full_log().is_some() {}

        let discovery = Discovery { fields: heap.host.reference_fields(), soft_deadline };
        let (scanned_cards, queue, discovered) = Default::default();
        let marking = Marking { extent, cards, scanned_cards, queue, discovery, discovered };
        // The loaders that own roots may be among what is left out.
        let scope = if extent == Extent::Whole { Scope::Strong } else { Scope::All };
        marking.mark_from(heap, |marker| heap.global_roots(scope, &mut |slot| marker.mark_slot(slot)));
        marking.mark_from_stacks(heap, |stack, mark| {
            heap.host.stack_roots(stack, mark);
            heap.host.stack_classes(stack, mark);
        });
        marking
    }

    /// Marks the classes of the code that is running now, lest it be freed with them. The world is stopped.
    pub fn mark_running_code(&self, heap: &Heap) {
        if self.extent == Extent::Whole {
            self.mark_from_stacks(heap, |stack, mark| heap.host.stack_classes(stack, mark));
        }
    }

    fn mark_from_stacks(&self, heap: &Heap, roots: impl Fn(usize, &mut dyn FnMut(Slot)) + Sync) {
        let (count, claims) = (heap.host.stack_count(), Claims::default());
        let job = || {
            self.mark_from(heap, |marker| {
                while let Some(stack) = claims.next_below(count) {
                    roots(stack, &mut |slot| marker.mark_slot(slot));
                }
            });
        };
        heap.gang.run(heap.config.workers.min(count / STACKS_PER_WORKER), job, &job);
    }

    fn mark_from(&self, heap: &Heap, sources: impl FnOnce(&mut Marker)) {
        let mut marker = Marker::new(heap, self, Vec::new());
        sources(&mut marker);
        self.queue.push(marker.stack);
    }

    /// Does one slice, if there is one that nobody else is doing. `is_alone` says that no other thread is marking.
    pub fn do_slice(&self, heap: &Heap, is_alone: bool) -> bool {
        self.queue.begin();
        let mut has_worked = false;
        self.mark_from(heap, |marker| {
            for log in std::iter::from_fn(mutator::take_full_log).take(16) {
                log.for_each(|object| marker.mark_unless_marked(Some(object)));
                has_worked = true;
            }
            if let Some(set) = self.scanned_cards.next(&self.cards) {
                marker.scan_cards(set);
                has_worked = true;
            }
        });
        self.queue.finish();
        self.queue.steal().map(|stack| self.work_on(heap, stack, is_alone)).is_some() || has_worked
    }

    fn work_on(&self, heap: &Heap, stack: Vec<Task>, is_alone: bool) {
        let mut marker = Marker::new(heap, self, stack);
        marker.run(is_alone);
        self.discovered.lock().append(&mut marker.discovered);
        self.queue.share(&mut marker.stack);
        self.queue.push(marker.stack);
        self.queue.finish();
    }

    /// Whether nothing is left but what the mutators' own logs hold.
    pub fn is_drained(&self) -> bool {
        !mutator::has_full_logs() && self.scanned_cards.count() >= self.cards.len() && self.queue.is_done()
    }

    fn drain(&self, heap: &Heap, workers: usize) {
        let job = || std::iter::from_fn(|| self.queue.wait()).for_each(|stack| self.work_on(heap, stack, workers == 1));
        heap.gang.run(workers, job, &job);
    }

    /// Marks all that is left, settles the references and unloads dead classes. The world is stopped.
    pub fn complete(&self, heap: &Heap, workers: usize) {
        self.drain(heap, workers);
        let discovered = mem::take(&mut *self.discovered.lock());
        heap.settle_references(&self.discovery, discovered, &Completed { heap, marking: self, workers });
        if self.extent == Extent::Whole {
            heap.host.unload_classes(&|object| heap.space.is_marked_or_new(object));
        }
    }
}

struct Completed<'a> {
    heap: &'a Heap,
    marking: &'a Marking,
    workers: usize,
}

impl Trace for Completed<'_> {
    fn survivor(&self, object: ObjRef) -> Option<ObjRef> {
        self.heap.space.is_marked_or_new(object).then_some(object)
    }

    fn revive(&self, referents: Vec<Slot>) -> Discovered {
        self.marking.mark_from(self.heap, |marker| referents.into_iter().for_each(|slot| marker.mark_slot(slot)));
        self.marking.drain(self.heap, self.workers);
        mem::take(&mut self.marking.discovered.lock())
    }
}

/// The state of one slice.
struct Marker<'a> {
    heap: &'a Heap,
    space: &'a Space,
    discovery: &'a Discovery,
    stack: Vec<Task>,
    discovered: Discovered,
}

impl<'a> Marker<'a> {
    fn new(heap: &'a Heap, marking: &'a Marking, stack: Vec<Task>) -> Marker<'a> {
        Marker { heap, space: &heap.space, discovery: &marking.discovery, stack, discovered: Discovered::default() }
    }

    #[inline(always)]
    fn mark(&mut self, object: ObjRef) {
        // Its bit is looked at only when that has been fetched too.
        if self.space.is_in_snapshot(RegionId::of(object)) {
            self.stack.push(Task::new(object, 0));
        }
    }

    #[inline(always)]
    fn mark_slot(&mut self, slot: Slot) {
        if let Some(object) = slot.load() {
            self.mark(object);
        }
    }

    fn scan_cards(&mut self, set: &CardSet) {
        let heap = self.heap;
        heap.for_each_carded_object(set, |object, run| {
            heap.for_each_slot(object, scan::elements_within(object, run), |slot| self.mark_unless_marked(slot.load()));
        });
    }

    /// For an object that has probably been marked.
    #[inline(always)]
    fn mark_unless_marked(&mut self, object: Option<ObjRef>) {
        if let Some(object) = object.filter(|&object| !self.space.is_marked_or_new(object)) {
            self.stack.push(Task::new(object, 0));
        }
    }

    fn run(&mut self, is_alone: bool) {
        // Sums live bytes by region, to spare most objects an atomic addition.
        let mut live = [(RegionId::FIRST, Bytes::ZERO); LIVE_CACHE_SIZE];
        let mut ahead = [None; LOOKAHEAD];
        let (mut first, mut end, mut cost) = (0, 0, 0);
        while cost < SLICE {
            while end - first < LOOKAHEAD
                && let Some(task) = self.stack.pop()
            {
                scan::prefetch(task.object());
                scan::prefetch_line(self.space.marks.location(task.object().start()));
                ahead[end % LOOKAHEAD] = Some(task);
                end += 1;
            }
            let Some(task) = ahead[first % LOOKAHEAD].take() else { break };
            (first, cost) = (first + 1, cost + 1);
            if task.first_element() == 0 && !self.space.marks.claim(task.object(), is_alone) {
                continue;
            }
            let size = self.scan(task, &mut cost);
            let id = RegionId::of(task.object());
            let entry = &mut live[id.index() % LIVE_CACHE_SIZE];
            if entry.0 != id {
                let (evicted, sum) = mem::replace(entry, (id, Bytes::ZERO));
                self.space.region(evicted).add_live(sum);
            }
            entry.1 += size;
        }
        self.stack.extend(ahead.into_iter().flatten());
        live.into_iter()
            .filter(|(_, sum)| *sum != Bytes::ZERO)
            .for_each(|(id, sum)| self.space.region(id).add_live(sum));
    }

    /// Marks what an object refers to, and returns the size to count as alive.
    #[inline(always)]
    fn scan(&mut self, task: Task, cost: &mut usize) -> Bytes {
        let (object, first_element) = (task.object(), task.first_element());
        let shape = object.shape();
        if let Some(holder) = shape.holder {
            self.mark_unless_marked(holder.load());
        }
        if shape.is_simple {
            scan::for_each_near_field(object, shape, |slot| self.mark_slot(slot));
        } else {
            *cost += self.scan_intricate(object, first_element);
        }
        if first_element == 0 { self.heap.size_with(object, shape) } else { Bytes::ZERO }
    }

    /// Returns the extra cost.
    #[inline(never)]
    fn scan_intricate(&mut self, object: ObjRef, first_element: usize) -> usize {
        let heap = self.heap;
        let (elements, mut cost) = (first_element..first_element + ARRAY_STEP, 0);
        match object.shape().kind() {
            Kind::ReferenceArray if elements.end < object.length_word() as usize => {
                self.stack.push(Task::new(object, elements.end));
                cost = ARRAY_STEP_COST;
            }
            Kind::Special(special) => heap.host.owned_roots(special, object, &mut |slot| self.mark_slot(slot)),
            _ => {}
        }
        let weak = self.discovery.discover(object, |it| !heap.space.is_marked_or_new(it), &mut self.discovered);
        heap.for_each_slot(object, elements, |slot| {
            if Some(slot) != weak {
                self.mark_slot(slot);
            }
        });
        cost
    }
}
