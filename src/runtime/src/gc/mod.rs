//! The runtime's side of garbage collection: the one heap, allocation, and starting a pause.

mod budget;
mod exhaustion;
mod host;
mod references;
mod settings;
mod strings;
mod unloading;

use std::sync::OnceLock;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

pub use budget::{before_native_block, before_thread_start};
pub use cortado_heap::Cause;
use cortado_heap::layout::ARRAY_LENGTH_OFFSET;
use cortado_heap::{Exhausted, Heap, Mutator, ObjRef};
use cortado_platform::{Bytes, allocator};
pub use exhaustion::library_started;
pub(crate) use exhaustion::throw_spare_error;
pub use host::{describe_cause, describe_collection, observe};
pub use references::{clear_referent, referent_is, register_finalizer, take_pending, wait_for_pending};
pub use strings::{find_interned, intern};
pub use unloading::before_class_definition;

use crate::{ClassRef, Handle, Ref, Thread, Throws, log, threads};

static HEAP: OnceLock<&'static Heap> = OnceLock::new();
static ALLOCATED_BY_DEPARTED: AtomicUsize = AtomicUsize::new(0);

pub fn initialize() -> Result<(), String> {
    let config = settings::from_options()?;
    let size = config.max_size;
    if let Some(limit) = crate::options::get().commit_limit {
        cortado_platform::Reservation::limit_all_commits(limit);
    }
    allocator::fill_reserve();
    let heap = Heap::create(config, &host::Runtime)
        .map_err(|error| format!("Could not reserve enough space for a heap of {size}: {error}"))?;
    log!(Info, "gc", "Using Cortado");
    HEAP.get_or_init(|| heap);
    Ok(())
}

#[inline]
pub fn heap() -> &'static Heap {
    HEAP.get().expect("the heap is created at boot")
}

pub fn attach(mutator: &Mutator) {
    heap().attach(mutator);
}

pub fn detach(mutator: &Mutator) {
    ALLOCATED_BY_DEPARTED.fetch_add(mutator.allocated().get(), Relaxed);
    heap().detach(mutator);
}

/// All that the threads which have ended had allocated.
pub fn allocated_by_departed() -> Bytes {
    Bytes::new(ALLOCATED_BY_DEPARTED.load(Relaxed))
}

/// A zeroed object.
///
/// # Safety
/// `size` is what the collector will compute for the object, once the caller has written what that depends on.
/// It does so before the next safepoint.
#[inline]
pub unsafe fn allocate(t: &mut Thread, class: ClassRef, size: usize) -> Throws<Handle> {
    let size = Bytes::new(size).align_up(Bytes::WORD);
    // SAFETY: the caller's promise; and no safepoint comes between the allocation and the handle.
    unsafe {
        let object = match t.mutator.allocate(class.address(), size.get()) {
            Some(object) => object,
            None => allocate_slowly(t, class, size)?,
        };
        Ok(Ref::new(t, object).root(t))
    }
}

#[inline]
pub fn allocate_array(t: &mut Thread, class: ClassRef, length: u32) -> Throws<Handle> {
    // SAFETY: the size is that of such an array, and the length is written at once.
    unsafe {
        let array = allocate(t, class, class.shape.array_size(length))?;
        array.get(t).raw().field::<u32>(ARRAY_LENGTH_OFFSET).write(length);
        Ok(array)
    }
}

/// # Safety
/// As for [`allocate`].
unsafe fn allocate_slowly(t: &mut Thread, class: ClassRef, size: Bytes) -> Throws<ObjRef> {
    let heap = heap();
    if allocator::take_shortage() {
        return Err(exhaustion::throw(t, exhaustion::Resource::Commit(exhaustion::Consumer::Vm)));
    }
    loop {
        // Several threads may fail at once, and only the first has to collect.
        let epoch = heap.epoch();
        // SAFETY: the caller's promise.
        if let Some(object) = unsafe { heap.allocate(&t.mutator, class.address(), size) } {
            return Ok(object);
        }
        exhaustion::refuse_if_reporting(t)?;
        // Until the object exists, nothing else need keep its class loaded.
        let _class = class.mirror_cell().get(t).map(|mirror| mirror.root(t));
        let outcome: Result<(), Exhausted> = threads::stop_the_world(Some(t), |world| {
            host::with_world(
                world,
                || if heap.epoch() == epoch { heap.collect(Cause::Allocation(size)) } else { Ok(()) },
            )
        });
        // After a shortage there may be memory for it again.
        allocator::fill_reserve();
        if let Err(what) = outcome {
            return Err(exhaustion::throw(t, exhaustion::Resource::Heap(what)));
        }
    }
}

/// Collects, for a cause other than a failed allocation.
pub fn collect(t: &mut Thread, cause: Cause) {
    _ = threads::stop_the_world(Some(t), |world| host::with_world(world, || heap().collect(cause)));
}

/// Visits each reachable object once. A Java thread has stopped the world.
pub fn for_each_reachable<'w>(world: &threads::World<'w>, mut visit: impl FnMut(Ref<'w>)) {
    let t = world.caller();
    // SAFETY: nothing moves while the world is stopped.
    host::with_stacks(world, || heap().for_each_reachable(|object| visit(unsafe { Ref::new(t, object) })));
}

/// Every reachable object that `is_wanted`. The world is stopped for the whole search.
pub fn find_objects(t: &mut Thread, is_wanted: impl Fn(Ref<'_>) -> bool) -> Vec<Handle> {
    threads::stop_the_world(Some(t), |world| {
        let t = world.caller();
        let mut found = Vec::new();
        for_each_reachable(world, |object| found.extend(is_wanted(object).then_some(object)));
        found.into_iter().map(|object| object.root(t)).collect()
    })
}

/// Keeps an object where it is until [`unpin`]. The caller keeps it alive.
#[inline]
pub fn pin(object: Ref<'_>) {
    heap().pin(object.raw());
}

#[inline]
pub fn unpin(object: Ref<'_>) {
    heap().unpin(object.raw());
}

/// The size of an object, header included.
#[inline]
pub fn size_of(object: Ref<'_>) -> Bytes {
    heap().size_of(object.raw())
}
