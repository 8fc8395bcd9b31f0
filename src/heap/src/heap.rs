//! The heap as a whole: its parts, its limits and the memory that it gives back.
//!
//! Locks are taken in the order of the fields.

use std::io;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::time::{Duration, Instant};

use cortado_platform::Bytes;
use parking_lot::{Mutex, MutexGuard, RwLock};

use crate::allocation::{Allocator, LARGEST_CLAIM};
use crate::collect::{Collector, Stress};
use crate::cycle::{Background, Phase, TICK, Written};
use crate::policy::{Occupancy, Policy};
use crate::references::PendingList;
use crate::space::{MAX_HEAP_SIZE, Pool, REGION_SIZE, Rank, RegionId, Space};
use crate::verify::POISON;
use crate::work::Gang;
use crate::{Budget, Config, Host, Mode, Mutator, ObjRef, Scope, Slot, Statistics};

/// Fewer regions than this leave no room to collect in.
const MIN_HEAP_SIZE: Bytes = Bytes::mib(2);

/// Asking how large the process is takes longer than a short pause.
const BUDGET_LIFE: Duration = Duration::from_millis(5);

/// What there is no more of.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Exhausted {
    /// The heap is at its maximum size.
    Heap,
    /// The process is at its container's limit.
    Container,
    /// The system refused to commit memory.
    Commit,
}

pub struct Heap {
    pub(crate) config: Config,
    pub(crate) host: &'static dyn Host,
    pub(crate) space: Space,
    pub(crate) phase: RwLock<Phase>,
    pub(crate) collector: Mutex<Collector>,
    pub(crate) written: Mutex<Written>,
    /// When the host was last asked, and what a container then left for the heap.
    share: Mutex<Option<(Instant, Option<Bytes>)>>,
    pub(crate) allocator: Mutex<Allocator>,
    pub(crate) statistics: Mutex<Statistics>,
    last_given_back: Mutex<Instant>,
    pub(crate) background: Background,
    pub(crate) gang: Gang,
    pub(crate) pending: PendingList,
    pub(crate) stress: Option<Stress>,
    pub(crate) largest_claim: Bytes,
    pub(crate) is_marking: AtomicBool,
    pub(crate) epoch: AtomicU64,
    /// See [`Policy::assist_rate`].
    pub(crate) assist_rate: AtomicUsize,
    pub(crate) assist_debt: AtomicUsize,
}

impl Heap {
    /// Creates the heap. References have one base, so no earlier heap may be used after this.
    pub fn create(mut config: Config, host: &'static dyn Host) -> io::Result<&'static Heap> {
        config.max_size = config.max_size.align_up(REGION_SIZE).clamp(MIN_HEAP_SIZE, MAX_HEAP_SIZE);
        config.workers = config.workers.max(1);
        config.stress = config.stress.filter(|_| config.mode != Mode::Never);
        let space = Space::reserve(&config)?;
        let mut pool = Pool::new(config.max_size);
        pool.commit(&space, config.initial_size.clamp(MIN_HEAP_SIZE, config.max_size))?;
        let policy = Policy::new(&config);
        let heap = Box::leak(Box::new(Heap {
            host,
            space,
            phase: RwLock::default(),
            largest_claim: (policy.eden_size() / 16).align_up(Bytes::PAGE).min(LARGEST_CLAIM),
            collector: Mutex::new(Collector::new(policy)),
            allocator: Mutex::new(Allocator::new(pool)),
            written: Mutex::default(),
            share: Mutex::default(),
            statistics: Mutex::default(),
            last_given_back: Mutex::new(Instant::now()),
            background: Background::default(),
            gang: Gang::new("GC Worker"),
            pending: PendingList::default(),
            stress: config.stress.map(Stress::new),
            is_marking: AtomicBool::new(false),
            epoch: AtomicU64::new(0),
            assist_rate: AtomicUsize::new(0),
            assist_debt: AtomicUsize::new(0),
            config,
        }));
        if heap.config.mode == Mode::Never {
            heap.apply_limits();
        }
        let allowance = heap.collector.lock().policy.allowance(heap.occupancy(), false);
        heap.allocator.lock().allowance = allowance;
        Ok(heap)
    }

    pub fn config(&self) -> &Config {
        &self.config
    }

    pub fn max_size(&self) -> Bytes {
        self.config.max_size
    }

    /// Prepares a mutator that [`Host::mutators`] will visit from now on. No pause may come between the two.
    pub fn attach(&self, mutator: &Mutator) {
        mutator.marking.store(self.is_marking.load(Relaxed), Relaxed);
    }

    /// Takes back what a mutator holds, before [`Host::mutators`] stops visiting it. No pause may come between.
    pub fn detach(&self, mutator: &Mutator) {
        mutator.retire_buffer();
        mutator.flush_log();
        mutator.marking.store(false, Relaxed);
    }

    /// Keeps an object where it is until [`unpin`](Heap::unpin). It does not keep it alive, nor hold up a pause.
    pub fn pin(&self, object: ObjRef) {
        self.space.region(RegionId::of(object)).pins.fetch_add(1, Relaxed);
    }

    pub fn unpin(&self, object: ObjRef) {
        _ = self.space.region(RegionId::of(object)).pins.fetch_update(Relaxed, Relaxed, |pins| pins.checked_sub(1));
    }

    /// Whether a root that holds this object belongs to [`Scope::Young`]. It may be asked while roots are visited.
    #[inline]
    pub fn is_young(&self, object: ObjRef) -> bool {
        matches!(self.space.rank_of(object), Rank::YOUNG | Rank::LARGE)
    }

    /// Makes commits fail beyond `limit`, as they do on a machine that is out of memory.
    pub fn limit_commit(&self, limit: Option<Bytes>) {
        self.space.limit_commit(limit);
    }

    pub(crate) fn roots(&self, scope: Scope, visit: &mut dyn FnMut(Slot)) {
        (0..self.host.stack_count()).for_each(|stack| self.host.stack_roots(stack, visit));
        self.global_roots(scope, visit);
    }

    pub(crate) fn global_roots(&self, scope: Scope, visit: &mut dyn FnMut(Slot)) {
        visit(self.pending.head());
        self.host.roots(scope, visit);
    }

    pub(crate) fn update_weak_roots(&self, scope: Scope, survivor: impl Fn(ObjRef) -> Option<ObjRef>) {
        self.host.weak_roots(scope, &mut |slot| slot.set(slot.load().and_then(&survivor)));
    }

    /// The threads that mark while the program runs, not counting mutators that assist.
    pub(crate) fn markers(&self) -> usize {
        self.config.workers.div_ceil(4)
    }

    pub(crate) fn free_region(&self, pool: &mut Pool, id: RegionId) {
        if self.config.verify.is_some() {
            // SAFETY: nothing refers to the region any more.
            unsafe { id.start().as_ptr::<u8>().write_bytes(POISON, self.space.region(id).used().get()) };
        }
        pool.free(&self.space, id);
    }

    pub(crate) fn occupancy(&self) -> Occupancy {
        let allocator = self.allocator.lock();
        let young_large = allocator.young_large.iter().map(|&id| REGION_SIZE * self.space.region(id).span()).sum();
        let (in_use, limit) = (allocator.pool.in_use(), allocator.pool.limit());
        let old = in_use - REGION_SIZE * (allocator.eden.len() + allocator.survivors.len());
        Occupancy { in_use, old, limit, young_large }
    }

    /// Limits the heap to its maximum, or to what the rest of the process leaves of a container's memory.
    /// Says whether there is a container.
    pub(crate) fn apply_limits(&self) -> bool {
        let mut share = self.share.lock();
        let pool = &mut self.allocator.lock().pool;
        share.take_if(|(time, _)| time.elapsed() > BUDGET_LIFE);
        let (_, left) = share.get_or_insert_with(|| {
            let others = |budget: Budget| budget.resident.saturating_sub(pool.resident()) + budget.margin();
            (Instant::now(), self.host.budget().map(|budget| budget.limit.saturating_sub(others(budget))))
        });
        pool.set_limit(self.config.max_size, Exhausted::Heap);
        if let Some(left) = left.filter(|&left| left < self.config.max_size) {
            pool.set_limit(left.max(MIN_HEAP_SIZE), Exhausted::Container);
            while pool.resident() > pool.limit() && pool.give_back_one(&self.space) {}
        }
        left.is_some()
    }

    /// Once a tick, gives back the free memory that has not been needed for a few.
    pub(crate) fn give_back_surplus(&self) {
        let mut last = self.last_given_back.lock();
        if last.elapsed() < TICK {
            return;
        }
        *last = Instant::now();
        drop(last);
        let needed = self.allocator.lock().pool.take_peak_demand();
        self.give_back_down_to(needed);
    }

    /// Gives back all memory that is free, in the heap and outside it.
    pub fn give_back_all(&self) {
        self.give_back_down_to(Bytes::ZERO);
        self.host.trim();
    }

    pub(crate) fn give_back_down_to(&self, resident: Bytes) {
        if !self.config.uncommit {
            return;
        }
        let floor = resident.max(self.config.min_size) + Bytes::HUGE_PAGE;
        let mut allocator = self.allocator.lock();
        while allocator.pool.resident() >= floor && allocator.pool.give_back_one(&self.space) {
            // No mutator waits for more than one page.
            MutexGuard::bump(&mut allocator);
        }
    }
}
