//! Memory pools and their managers.

use std::sync::OnceLock;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use cortado_heap::{Totals, Usage};
use cortado_platform::Bytes;
use cortado_runtime::jdk::{errors, management as rows};
use cortado_runtime::metadata::{self, RootCell};
use cortado_runtime::{Handle, Loader, Thread, Throws, code, gc, options};

use super::attributes::UNKNOWN;

/// The heap's pools have the names by which monitoring libraries know their roles.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pool {
    Code,
    Metadata,
    Eden,
    Survivors,
    Old,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Manager {
    Code,
    Metadata,
    Young,
    Remark,
    Full,
}

/// A `MemoryUsage`.
#[derive(Clone, Copy, Default)]
pub struct Figures {
    initial: Bytes,
    pub used: Bytes,
    committed: Bytes,
    limit: Option<Bytes>,
}

/// The one bean of a pool or a manager, made on first use.
struct Bean(OnceLock<&'static RootCell>);

static POOL_BEANS: [Bean; Pool::ALL.len()] = [const { Bean(OnceLock::new()) }; _];
static MANAGER_BEANS: [Bean; Manager::ALL.len()] = [const { Bean(OnceLock::new()) }; _];
/// The most that the pools outside the heap were seen to use.
static SEEN_PEAKS: [AtomicUsize; 2] = [const { AtomicUsize::new(0) }; _];

impl Bean {
    fn get(&self, t: &mut Thread, make: impl FnOnce(&mut Thread) -> Throws<Handle>) -> Throws<Handle> {
        let cell = match self.0.get() {
            Some(cell) => cell,
            None => {
                let made = make(t)?;
                self.0.get_or_init(|| Loader::boot().domain.new_cell(Some(made.get(t))))
            }
        };
        Ok(cell.get(t).expect("the cell was filled when it was made").root(t))
    }

    fn is(&self, t: &Thread, object: &Handle) -> bool {
        self.0.get().is_some_and(|cell| cell.get(t) == Some(object.get(t)))
    }
}

impl Figures {
    pub fn to_java(self, t: &mut Thread) -> Throws<Handle> {
        // The figures are read at slightly different times, and the constructor insists on their order.
        let committed = self.committed.max(self.used);
        let limit = self.limit.map_or(UNKNOWN, |limit| limit.max(committed).get() as i64);
        let [initial, used, committed] = [self.initial, self.used, committed].map(|size| size.get() as i64);
        rows::MemoryUsage::new.construct(t, &[initial.into(), used.into(), committed.into(), limit.into()])
    }
}

impl Pool {
    pub const ALL: [Pool; 5] = [Pool::Code, Pool::Metadata, Pool::Eden, Pool::Survivors, Pool::Old];

    pub fn of(t: &mut Thread, bean: &Handle) -> Throws<Pool> {
        let found = Pool::ALL.into_iter().find(|&pool| POOL_BEANS[pool as usize].is(t, bean));
        found.ok_or_else(|| t.throw(&errors::IllegalArgumentException, "not a memory pool of this VM"))
    }

    fn is_heap(self) -> bool {
        !matches!(self, Pool::Code | Pool::Metadata)
    }

    fn bean(self, t: &mut Thread) -> Throws<Handle> {
        POOL_BEANS[self as usize].get(t, |t| {
            let name =
                t.new_string(["CodeCache", "Metaspace", "Eden Space", "Survivor Space", "Tenured Gen"][self as usize])?;
            // A threshold starts at zero if the pool can have one. The young spaces fill up as a matter of course.
            let threshold = |is_supported| if is_supported { 0 } else { UNKNOWN };
            let [usage, collection] = [!matches!(self, Pool::Eden | Pool::Survivors), self.is_heap()].map(threshold);
            rows::Pool::new.construct(t, &[(&name).into(), self.is_heap().into(), usage.into(), collection.into()])
        })
    }

    /// The pool's figures, with the heap's taken from `heap`.
    pub fn figures(self, heap: &Usage) -> Figures {
        let (used, committed, limit) = match self {
            Pool::Code => {
                let usage = code::usage();
                (usage.used, usage.committed, Some(usage.capacity))
            }
            Pool::Metadata => {
                let usage = metadata::usage();
                (usage.used, usage.committed, options::get().max_metaspace_size)
            }
            Pool::Eden => (heap.eden, heap.eden_committed, None),
            Pool::Survivors => (heap.survivors, heap.survivors_committed, None),
            Pool::Old => (heap.old, heap.old_committed(), Some(gc::heap().max_size())),
        };
        if !self.is_heap() {
            SEEN_PEAKS[self as usize].fetch_max(used.get(), Relaxed);
        }
        Figures { initial: Bytes::new(0), used, committed, limit }
    }

    pub fn reset_peak(self) {
        let none = Bytes::new(0);
        match self {
            Pool::Code | Pool::Metadata => SEEN_PEAKS[self as usize].store(0, Relaxed),
            Pool::Eden => gc::heap().reset_peak(|peak| (peak.eden, peak.eden_committed) = (none, none)),
            Pool::Survivors => gc::heap().reset_peak(|peak| (peak.survivors, peak.survivors_committed) = (none, none)),
            Pool::Old => gc::heap().reset_peak(|peak| (peak.old, peak.committed) = (none, none)),
        }
    }
}

impl Manager {
    pub const ALL: [Manager; 5] = [Manager::Code, Manager::Metadata, Manager::Young, Manager::Remark, Manager::Full];

    pub fn of(t: &Thread, bean: &Handle) -> Option<Manager> {
        Manager::ALL.into_iter().find(|&manager| MANAGER_BEANS[manager as usize].is(t, bean))
    }

    pub fn name(self) -> &'static str {
        ["CodeCacheManager", "Metaspace Manager", "Cortado Young", "Cortado Remark", "Cortado Full"][self as usize]
    }

    /// `None` unless it is a collector.
    pub fn totals(self) -> Option<Totals> {
        let statistics = gc::heap().statistics();
        match self {
            Manager::Code | Manager::Metadata => None,
            Manager::Young => Some(statistics.young),
            Manager::Remark => Some(statistics.remarks),
            Manager::Full => Some(statistics.full),
        }
    }

    pub fn manages(self, pool: Pool) -> bool {
        match self {
            Manager::Code => pool == Pool::Code,
            Manager::Metadata => pool == Pool::Metadata,
            Manager::Remark => pool == Pool::Old,
            Manager::Young | Manager::Full => pool.is_heap(),
        }
    }

    pub fn bean(self, t: &mut Thread) -> Throws<Handle> {
        MANAGER_BEANS[self as usize].get(t, |t| {
            let constructor = match self.totals() {
                None => &rows::Manager::new,
                Some(_) if Loader::boot().find(t, rows::Collector::CLASS.name.as_bytes())?.is_some() => {
                    &rows::Collector::new
                }
                Some(_) => &rows::PlainCollector::new,
            };
            let name = t.new_string(self.name())?;
            constructor.construct(t, &[(&name).into()])
        })
    }
}

/// The pools of one manager, or all.
pub fn pools(t: &mut Thread, manager: Option<&Handle>) -> Throws<Handle> {
    let manager = manager.and_then(|bean| Manager::of(t, bean));
    let pools: Vec<_> = Pool::ALL.into_iter().filter(|&pool| manager.is_none_or(|it| it.manages(pool))).collect();
    let class = rows::PoolBean::CLASS.load(t)?;
    t.build_array(class, pools, |t, pool| pool.bean(t).map(Some))
}

/// The managers of one pool, or all.
pub fn managers(t: &mut Thread, pool: Option<&Handle>) -> Throws<Handle> {
    let pool = pool.map(|bean| Pool::of(t, bean)).transpose()?;
    let managers: Vec<_> = Manager::ALL.into_iter().filter(|it| pool.is_none_or(|pool| it.manages(pool))).collect();
    let class = rows::ManagerBean::CLASS.load(t)?;
    t.build_array(class, managers, |t, manager| manager.bean(t).map(Some))
}

pub fn pool_usage(t: &mut Thread, pool: &Handle) -> Throws<Handle> {
    Pool::of(t, pool)?.figures(&gc::heap().usage()).to_java(t)
}

pub fn peak_usage(t: &mut Thread, pool: &Handle) -> Throws<Handle> {
    let pool = Pool::of(t, pool)?;
    let mut figures = pool.figures(&gc::heap().statistics().peak);
    if let Some(seen) = SEEN_PEAKS.get(pool as usize) {
        figures.used = Bytes::new(seen.load(Relaxed));
    }
    figures.to_java(t)
}

/// What the pool held after its last collection. Only the heap is collected.
pub fn collection_usage(t: &mut Thread, pool: &Handle) -> Throws<Option<Handle>> {
    let pool = Pool::of(t, pool)?;
    let reports = Manager::ALL.into_iter().filter(|it| it.manages(pool)).filter_map(|it| it.totals()?.last);
    let after = reports.max_by_key(|report| report.number).map(|report| report.after).unwrap_or_default();
    pool.is_heap().then(|| pool.figures(&after).to_java(t)).transpose()
}

pub fn total_usage(t: &mut Thread, is_heap: bool) -> Throws<Handle> {
    let heap = gc::heap();
    let usage = heap.usage();
    let figures = if is_heap {
        let (initial, limit) = (heap.config().initial_size, Some(heap.max_size()));
        Figures { initial, used: usage.used(), committed: usage.committed, limit }
    } else {
        let [code, metadata] = [Pool::Code, Pool::Metadata].map(|pool| pool.figures(&usage));
        let limit = code.limit.zip(metadata.limit).map(|(code, metadata)| code + metadata);
        Figures { used: code.used + metadata.used, committed: code.committed + metadata.committed, limit, ..code }
    };
    figures.to_java(t)
}
