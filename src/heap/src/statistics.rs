//! What the heap tells logs and management beans.

use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use cortado_platform::Bytes;

use crate::Heap;
use crate::space::{REGION_SIZE, RegionId};

/// Why the world was stopped.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Cause {
    /// An object of this size could not be allocated.
    Allocation(Bytes),
    /// `System.gc()`.
    Explicit,
    /// Class metadata has grown enough to look for classes to unload.
    MetadataGrowth,
    /// Class metadata is at its limit.
    MetadataLimit,
    /// It still is, so soft references must go too.
    LastResort,
    /// There is no room for something outside the heap.
    NativeMemory,
    /// The concurrent marking is ready to end.
    Remark,
    /// The program has gone quiet.
    Idle,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Collection {
    Young,
    /// The young generation was promoted where it stood.
    InPlace,
    /// A young collection that also began a concurrent marking.
    ConcurrentStart,
    /// A young collection that also emptied some old regions.
    Mixed,
    Remark,
    Full,
}

/// The bytes that objects take, dead or alive.
#[derive(Clone, Copy, Default, Debug)]
pub struct Usage {
    pub eden: Bytes,
    pub survivors: Bytes,
    /// Large objects too.
    pub old: Bytes,
    /// The memory that the heap holds, in use or not.
    pub committed: Bytes,
    /// The parts of that which are set aside for eden and for survivors.
    pub eden_committed: Bytes,
    pub survivors_committed: Bytes,
}

impl Usage {
    pub fn used(&self) -> Bytes {
        self.eden + self.survivors + self.old
    }

    /// The part of `committed` that the young spaces do not have.
    pub fn old_committed(&self) -> Bytes {
        self.committed.saturating_sub(self.eden_committed + self.survivors_committed).max(self.old)
    }

    fn max(self, other: Usage) -> Usage {
        Usage {
            eden: self.eden.max(other.eden),
            survivors: self.survivors.max(other.survivors),
            old: self.old.max(other.old),
            committed: self.committed.max(other.committed),
            eden_committed: self.eden_committed.max(other.eden_committed),
            survivors_committed: self.survivors_committed.max(other.survivors_committed),
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Report {
    /// How many collections came before it.
    pub number: u64,
    pub collection: Collection,
    pub cause: Cause,
    pub before: Usage,
    pub after: Usage,
    pub start: Instant,
    pub duration: Duration,
}

/// The collections of one kind so far.
#[derive(Clone, Copy, Default, Debug)]
pub struct Totals {
    pub count: u64,
    pub time: Duration,
    pub last: Option<Report>,
}

#[derive(Clone, Copy, Default, Debug)]
pub struct Statistics {
    /// Every pause that empties eden, but for full ones.
    pub young: Totals,
    pub remarks: Totals,
    pub full: Totals,
    /// The most that each figure has been.
    pub peak: Usage,
}

impl Statistics {
    pub fn collections(&self) -> u64 {
        self.young.count + self.remarks.count + self.full.count
    }
}

impl Heap {
    pub fn usage(&self) -> Usage {
        let allocator = self.allocator.lock();
        let used = |ids: &[RegionId]| ids.iter().map(|&id| self.space.region(id).used()).sum();
        let mut usage =
            Usage { eden: used(&allocator.eden), survivors: used(&allocator.survivors), ..Usage::default() };
        usage.old = self.space.used() - usage.eden - usage.survivors;
        let (pool, eden) = (&allocator.pool, REGION_SIZE * allocator.eden.len());
        let promised = allocator.allowance.small.saturating_sub(eden).min(pool.available());
        usage.eden_committed = eden + promised;
        usage.survivors_committed = REGION_SIZE * allocator.survivors.len();
        let floor =
            if self.statistics.lock().collections() == 0 { self.config.initial_size } else { self.config.min_size };
        usage.committed = pool.resident().max(pool.in_use() + promised).max(floor).min(self.max_size());
        usage
    }

    pub fn statistics(&self) -> Statistics {
        let now = self.usage();
        let statistics = *self.statistics.lock();
        Statistics { peak: statistics.peak.max(now), ..statistics }
    }

    /// Lets `reset` lower the peaks, which then start again from the present usage.
    pub fn reset_peak(&self, reset: impl FnOnce(&mut Usage)) {
        reset(&mut self.statistics.lock().peak);
    }

    /// How many times the program has been given a new eden. If it has changed, a failed allocation may try again.
    pub fn epoch(&self) -> u64 {
        self.epoch.load(Relaxed)
    }

    pub(crate) fn report(&self, mut report: Report) {
        let mut statistics = self.statistics.lock();
        report.number = statistics.collections();
        statistics.peak = statistics.peak.max(report.before).max(report.after);
        let totals = match report.collection {
            Collection::Remark => &mut statistics.remarks,
            Collection::Full => &mut statistics.full,
            _ => &mut statistics.young,
        };
        *totals = Totals { count: totals.count + 1, time: totals.time + report.duration, last: Some(report) };
        drop(statistics);
        self.host.collected(&report);
    }
}
