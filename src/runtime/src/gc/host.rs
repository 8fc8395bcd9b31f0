//! What the collector needs to know of the VM: its roots, and the objects that are more than their fields.

use std::ptr::NonNull;

use cortado_heap::{Budget, Cause, Collection, Host, Mutator, ObjRef, ReferenceFields, Report, Scope, Slot, Special};
use cortado_platform::{Bytes, allocator};
use parking_lot::RwLock;

use super::{budget, heap, references, strings, unloading};
use crate::debugging::{self, Event};
use crate::metadata::{for_each_domain, retain_recent_cells};
use crate::threads::{self, World};
use crate::{Thread, frames, log, monitors, native, object};

pub struct Runtime;

/// A thread that is stopped. One worker of the pause at a time looks at it.
struct Stopped(NonNull<Thread>);

// SAFETY: the thread does not run, and the heap hands each stack to one worker.
unsafe impl Send for Stopped {}
// SAFETY: as above.
unsafe impl Sync for Stopped {}

/// Empty between pauses.
static STOPPED: RwLock<Vec<Stopped>> = RwLock::new(Vec::new());

/// Runs a pause of the collector, which agents hear of.
pub fn with_world<R>(world: &World<'_>, pause: impl FnOnce() -> R) -> R {
    debugging::post_in_pause(Event::CollectionStart);
    let result = with_stacks(world, pause);
    debugging::post_in_pause(Event::CollectionFinish);
    result
}

/// Lets the heap see the stopped threads while `work` runs.
pub fn with_stacks<R>(world: &World<'_>, work: impl FnOnce() -> R) -> R {
    monitors::deflate_idle(world);
    STOPPED.write().extend(world.threads().map(|thread| Stopped(thread.into())));
    let result = work();
    STOPPED.write().clear();
    result
}

fn with_stopped(stack: usize, visit: impl FnOnce(&Thread)) {
    // SAFETY: a thread is listed only while `with_stacks` borrows the world.
    visit(unsafe { STOPPED.read()[stack].0.as_ref() });
}

impl Host for Runtime {
    fn special_size(&self, special: Special, object: ObjRef) -> Option<usize> {
        match special {
            Special::Mirror => Some(object::mirror_size(object)),
            Special::Loader => None,
        }
    }

    fn special_slots(&self, special: Special, object: ObjRef, visit: &mut dyn FnMut(Slot)) {
        match special {
            Special::Mirror => object::static_references(object).for_each(visit),
            Special::Loader => {}
        }
    }

    fn owned_roots(&self, special: Special, object: ObjRef, visit: &mut dyn FnMut(Slot)) {
        if let Some(domain) = unloading::domain_held_by(special, object) {
            domain.cells().for_each(visit);
        }
    }

    fn reference_fields(&self) -> ReferenceFields {
        references::fields()
    }

    fn soft_clock(&self) -> i64 {
        references::soft_clock()
    }

    fn budget(&self) -> Option<Budget> {
        budget::of_container()
    }

    fn trim(&self) {
        allocator::trim();
    }

    fn stop_the_world(&self, pause: &mut dyn FnMut()) {
        threads::stop_the_world(None, |world| with_world(world, pause));
    }

    fn mutators(&self, visit: &mut dyn FnMut(&Mutator)) {
        (0..self.stack_count()).for_each(|stack| with_stopped(stack, |thread| visit(&thread.mutator)));
    }

    fn roots(&self, scope: Scope, visit: &mut dyn FnMut(Slot)) {
        monitors::for_each_root(&mut *visit);
        native::GLOBALS.visit_roots(scope, visit);
        if scope == Scope::Young {
            retain_recent_cells(|cell| {
                visit(cell);
                cell.load().is_some_and(|object| heap().is_young(object))
            });
        } else {
            for_each_domain(|domain| {
                if scope == Scope::All || unloading::is_root(domain) {
                    domain.cells().for_each(&mut *visit);
                }
            });
        }
    }

    fn stack_count(&self) -> usize {
        STOPPED.read().len()
    }

    fn stack_roots(&self, stack: usize, visit: &mut dyn FnMut(Slot)) {
        with_stopped(stack, |thread| {
            thread.for_each_root(&mut *visit);
            frames::visit_roots(thread, visit);
        });
    }

    fn stack_classes(&self, stack: usize, visit: &mut dyn FnMut(Slot)) {
        with_stopped(stack, |thread| {
            for frame in frames::frames(thread) {
                frame.visit_classes(&mut |class| class.domain.keep_alive_slot().into_iter().for_each(&mut *visit));
            }
        });
    }

    fn weak_roots(&self, scope: Scope, visit: &mut dyn FnMut(Slot)) {
        strings::sweep(scope, visit);
        if scope != Scope::Young {
            native::WEAK_GLOBALS.shrink();
        }
        native::WEAK_GLOBALS.visit_roots(scope, visit);
    }

    fn unload_classes(&self, is_alive: &dyn Fn(ObjRef) -> bool) {
        unloading::unload(is_alive);
    }

    fn collected(&self, report: &Report) {
        references::after_collection();
        log_collection(report);
        crate::recording::collected(report);
        if let Some(observer) = OBSERVER.get() {
            observer(report);
        }
    }
}

type Observer = Box<dyn Fn(&Report) + Send + Sync>;

static OBSERVER: std::sync::OnceLock<Observer> = std::sync::OnceLock::new();

/// Names the one function that hears of each collection. It is called while the world is still stopped.
pub fn observe(observer: impl Fn(&Report) + Send + Sync + 'static) {
    OBSERVER.get_or_init(|| Box::new(observer));
}

/// In the words that monitoring tools know.
pub fn describe_cause(cause: Cause) -> &'static str {
    match cause {
        Cause::Allocation(_) | Cause::Remark => "Allocation Failure",
        Cause::Explicit => "System.gc()",
        Cause::MetadataGrowth | Cause::MetadataLimit => "Metadata GC Threshold",
        Cause::LastResort => "Metadata GC Clear Soft References",
        Cause::NativeMemory => "Container Memory Limit",
        Cause::Idle => "Idle",
    }
}

pub fn describe_collection(collection: Collection) -> &'static str {
    match collection {
        Collection::Young => "Young (Normal)",
        Collection::InPlace => "Young (In Place)",
        Collection::ConcurrentStart => "Young (Concurrent Start)",
        Collection::Mixed => "Young (Mixed)",
        Collection::Remark => "Remark",
        Collection::Full => "Full",
    }
}

/// One line in the form that tools for HotSpot's logs read.
fn log_collection(report: &Report) {
    let kind = describe_collection(report.collection);
    let cause = match report.collection {
        Collection::Remark => String::new(),
        _ => format!(" ({})", describe_cause(report.cause)),
    };
    let mib = |size: Bytes| size / Bytes::mib(1);
    let Report { number, before, after, .. } = report;
    let spaces = [
        ("Eden", before.eden, after.eden),
        ("Survivor", before.survivors, after.survivors),
        ("Old", before.old, after.old),
    ];
    for (space, before, after) in spaces {
        log!(Info, "gc,heap", "GC({number}) {space}: {}K->{}K", before / Bytes::kib(1), after / Bytes::kib(1));
    }
    let (before, after, committed) = (mib(before.used()), mib(after.used()), mib(after.committed));
    let millis = report.duration.as_secs_f64() * 1e3;
    log!(Info, "gc", "GC({number}) Pause {kind}{cause} {before}M->{after}M({committed}M) {millis:.3}ms");
}
