//! Pauses: which collections one is made of, and when memory has run out.

mod evacuator;
mod full;
mod journal;
mod young;

use std::num::NonZeroU32;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use cortado_platform::{Bytes, clock};

use crate::cycle::{Extent, Phase};
use crate::policy::{Policy, Sample};
use crate::space::cards::CARD_SIZE;
use crate::space::{REGION_SIZE, Rank, regions_for};
use crate::{Cause, Collection, Exhausted, Heap, Mode, Report};
use full::Effort;
use young::GaveUp;
pub use young::{Orders, Patience, Tally};

/// A full collection is futile if it leaves less than the first share of the heap free, and the next comes within the
/// second share of its length. A few in a row end in an error.
const FUTILE_SHARE_OF_HEAP: usize = 32;
const FUTILE_SHARE_OF_TIME: u32 = 8;
const MOST_FUTILE_COLLECTIONS: u32 = 3;

/// What only a pause reads and writes.
pub struct Collector {
    pub policy: Policy,
    pauses: u32,
    futile_collections: u32,
    /// If the heap runs out before this, the last full collection was futile.
    futile_until: Option<Instant>,
}

impl Collector {
    pub fn new(policy: Policy) -> Collector {
        Collector { policy, pauses: 0, futile_collections: 0, futile_until: None }
    }
}

/// Collections on purpose, to bring faults out.
pub struct Stress {
    interval: NonZeroU32,
    allocations: AtomicU32,
    pauses: AtomicU32,
}

impl Stress {
    pub fn new(interval: NonZeroU32) -> Stress {
        Stress { interval, allocations: AtomicU32::new(0), pauses: AtomicU32::new(0) }
    }

    /// Whether this allocation is to fail. The attempt after it succeeds.
    pub fn strikes(&self) -> bool {
        self.allocations.fetch_add(1, Relaxed) % self.interval.saturating_add(1) == self.interval.get()
    }

    fn next_step(&self) -> Step {
        match self.pauses.fetch_add(1, Relaxed) % 64 {
            63 => Step::Full,
            7 | 37 => Step::InPlace,
            13 | 28 | 50 | 55 => Step::GiveUp,
            3 | 35 => Step::BeginCycle(Extent::Whole),
            11 | 19 | 27 | 43 | 51 | 57 => Step::BeginCycle(Extent::Recent),
            _ => Step::AsPlanned,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Step {
    AsPlanned,
    InPlace,
    GiveUp,
    BeginCycle(Extent),
    Full,
}

/// One stop of the world.
struct Pause<'a> {
    heap: &'static Heap,
    cause: Cause,
    phase: &'a mut Phase,
    collector: &'a mut Collector,
}

impl Heap {
    /// Collects. The caller has stopped every mutator.
    ///
    /// # Errors
    /// The cause is an allocation, and there is no room for it even now.
    pub fn collect(&'static self, cause: Cause) -> Result<(), Exhausted> {
        if self.config.mode == Mode::Never {
            return if matches!(cause, Cause::Allocation(_)) {
                Err(self.allocator.lock().pool.what_limits())
            } else {
                Ok(())
            };
        }
        let (mut phase, mut collector) = (self.phase.write(), self.collector.lock());
        self.host.mutators(&mut |mutator| {
            mutator.retire_buffer();
            mutator.last_claim.set(mutator.last_claim.get() / 4);
        });
        self.apply_limits();
        let outcome = Pause { heap: self, cause, phase: &mut phase, collector: &mut collector }.run();

        let (policy, occupancy) = (&mut collector.policy, self.occupancy());
        let is_concurrent = matches!(*phase, Phase::Marking(_) | Phase::Sweeping(_));
        self.assist_rate
            .store(if is_concurrent { policy.assist_rate(occupancy, phase.has_batches()) } else { 0 }, Relaxed);
        let mut allocator = self.allocator.lock();
        if allocator.eden.is_empty() {
            policy.pause_ended(occupancy);
            allocator.allowance = policy.allowance(occupancy, phase.has_batches());
            allocator.taken.small = Bytes::ZERO;
        }
        if cause != Cause::Remark {
            allocator.taken.large = Bytes::ZERO;
            self.epoch.fetch_add(1, Relaxed);
        }
        drop(allocator);
        if cause == Cause::Explicit {
            self.give_back_down_to(occupancy.in_use + policy.eden_size());
            self.host.trim();
        }
        self.background.notify(self, cause, is_concurrent);
        outcome
    }
}

impl Pause<'_> {
    fn run(&mut self) -> Result<(), Exhausted> {
        self.phase.advance();
        let is_concurrent = self.heap.config.mode == Mode::Concurrent;
        if self.cause == Cause::MetadataGrowth {
            self.collector.policy.ask_for_whole_marking();
        }
        match self.cause {
            Cause::Allocation(size) => return self.make_room(size),
            Cause::Remark => self.remark(),
            Cause::Idle if self.phase.has_batches() => _ = self.collect_young(Step::AsPlanned),
            Cause::Idle | Cause::MetadataGrowth if is_concurrent => {
                _ = self.collect_young(Step::BeginCycle(Extent::Whole))
            }
            Cause::Idle | Cause::MetadataGrowth | Cause::MetadataLimit | Cause::NativeMemory | Cause::Explicit => {
                _ = self.collect_fully(Effort::Normal)
            }
            Cause::LastResort => _ = self.collect_fully(Effort::LastResort),
        }
        Ok(())
    }

    fn make_room(&mut self, size: Bytes) -> Result<(), Exhausted> {
        let heap = self.heap;
        let began = Instant::now();
        let step = heap.stress.as_ref().map_or(Step::AsPlanned, Stress::next_step);
        if matches!(self.phase, Phase::Marking(marking) if marking.is_drained()) {
            self.remark();
        }
        let ran_out = self.collect_young(step);

        let has_room = |spare: Bytes| {
            let pool = &mut heap.allocator.lock().pool;
            pool.find(&heap.space, regions_for(size)).is_some()
                && pool.available() >= size.align_up(REGION_SIZE) + spare
        };
        let occupancy = heap.occupancy();
        let is_due = heap.config.mode == Mode::StopTheWorld && self.collector.policy.wants_old_collection(occupancy);
        if step != Step::Full && !is_due && has_room(if ran_out { occupancy.limit / 10 } else { REGION_SIZE }) {
            return Ok(());
        }
        let comfortable = occupancy.limit / FUTILE_SHARE_OF_HEAP;
        let was_futile = self.collector.futile_until.take().is_some_and(|until| began < until);
        self.collector.futile_collections = if was_futile { self.collector.futile_collections + 1 } else { 0 };
        if self.collector.futile_collections == 0 {
            self.collect_fully(Effort::Normal);
            if has_room(comfortable) {
                return Ok(());
            }
        }
        let took = self.collect_fully(Effort::LastResort);
        let is_tight = !has_room(comfortable);
        if (is_tight && self.collector.futile_collections >= MOST_FUTILE_COLLECTIONS) || !has_room(Bytes::ZERO) {
            return Err(heap.allocator.lock().pool.give_up());
        }
        self.collector.futile_until =
            (is_tight && heap.stress.is_none()).then(|| Instant::now() + took / FUTILE_SHARE_OF_TIME);
        Ok(())
    }

    /// Does one collection, reports it, and returns how long it took.
    fn reported(&mut self, collect: impl FnOnce(&mut Self) -> Option<Collection>) -> Duration {
        let heap = self.heap;
        let verifies = heap.config.verify.is_some_and(|interval| self.collector.pauses % interval == 0);
        self.collector.pauses = self.collector.pauses.wrapping_add(1);
        if verifies {
            heap.verify(self.phase);
        }
        let (before, start) = (heap.usage(), Instant::now());
        let collection = collect(self);
        let duration = start.elapsed();
        if let Some(collection) = collection {
            if verifies {
                heap.verify(self.phase);
            }
            heap.report(Report {
                number: 0,
                collection,
                cause: self.cause,
                before,
                after: heap.usage(),
                start,
                duration,
            });
        }
        duration
    }

    fn remark(&mut self) {
        self.reported(|pause| {
            pause.heap.remark(pause.phase, &mut pause.collector.policy).then_some(Collection::Remark)
        });
    }

    fn collect_fully(&mut self, effort: Effort) -> Duration {
        self.reported(|pause| {
            pause.heap.abandon_cycle(pause.phase);
            pause.heap.collect_fully(effort);
            pause.collector.policy.collected_fully(pause.heap.occupancy());
            Some(Collection::Full)
        })
    }

    /// Empties eden, and says whether some object found no room to be copied to.
    fn collect_young(&mut self, step: Step) -> bool {
        let heap = self.heap;
        let mut ran_out = false;
        self.reported(|pause| {
            let (policy, eden) = (&pause.collector.policy, heap.usage().eden);
            let stopping = heap.allocator.lock().filled_at.take().map_or(Duration::ZERO, |time| time.elapsed());
            let begins_cycle = heap.config.mode == Mode::Concurrent
                && matches!(pause.phase, Phase::Idle)
                && (matches!(step, Step::BeginCycle(_)) || policy.wants_old_collection(heap.occupancy()));
            // A pause that large objects brought about should free some of them.
            let is_mostly_small = eden >= heap.allocator.lock().taken.large;
            let is_planned = policy.promotes_in_place(eden, pause.phase, heap.occupancy()) && is_mostly_small;
            let in_place = (is_planned && pause.cause != Cause::Idle && step != Step::GiveUp) || step == Step::InPlace;

            let copied = if in_place { None } else { pause.copy_young(step, begins_cycle, stopping) };
            let policy = &mut pause.collector.policy;
            let collection = match copied {
                Some((collection, tally)) => {
                    ran_out = tally.ran_out;
                    collection
                }
                None => {
                    policy.promoted_in_place(heap.promote_in_place(pause.phase));
                    Collection::InPlace
                }
            };
            if !begins_cycle {
                return Some(collection);
            }
            let extent = match step {
                Step::BeginCycle(extent) => extent,
                _ => policy.next_extent(CARD_SIZE * heap.written.lock().count(&heap.space)),
            };
            policy.marking_began(heap.occupancy(), extent, pause.cause == Cause::Idle);
            heap.begin_cycle(pause.phase, extent);
            Some(Collection::ConcurrentStart)
        });
        ran_out
    }

    /// Copies what is alive in the young generation and in the next batches, unless that takes too long.
    fn copy_young(&mut self, step: Step, promotes_all: bool, stopping: Duration) -> Option<(Collection, Tally)> {
        let (heap, policy) = (self.heap, &mut self.collector.policy);
        let usage = heap.usage();
        let mut orders = policy.orders(self.phase, heap.occupancy());
        if promotes_all {
            orders.tenuring_threshold = 0;
        }
        if step == Step::GiveUp && heap.config.mode == Mode::Concurrent {
            orders.patience = Some(Patience::NONE);
        } else if self.cause == Cause::Idle {
            orders.patience = None;
        }
        // Time that this thread spends preempted would not be any less with another size of eden.
        let start = clock::thread_cpu_time();
        let tally = match heap.evacuate(&orders) {
            Ok(tally) => tally,
            Err(GaveUp(cards)) => {
                self.phase.sweep_later(cards.into_iter());
                policy.gave_up();
                return None;
            }
        };
        let (pause, workers) = ((clock::thread_cpu_time() - start).saturating_sub(tally.paging), orders.workers);
        policy.copied(&Sample { eden: usage.eden, survivors: usage.survivors, stopping, pause, workers }, &tally);
        if let Phase::Compacting(batches) = self.phase {
            batches.retain(|&(rank, _)| rank > orders.last_rank);
        }
        self.phase.advance();
        Some((if orders.last_rank > Rank::YOUNG { Collection::Mixed } else { Collection::Young }, tally))
    }
}
