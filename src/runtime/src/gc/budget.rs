//! The memory of the whole process, of which the heap gets what is left.
//!
//! The rest grows in many small steps that cannot fail. So its three great consumers, classes, threads and native
//! blocks, ask here now and then whether there is a margin for those steps, and throw `OutOfMemoryError` if not.

use std::sync::LazyLock;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use cortado_heap::{Budget, Cause};
use cortado_platform::{Bytes, Reservation, machine, process};

use super::exhaustion::{self, Consumer, Resource};
use super::{collect, heap};
use crate::{Thread, Throws, metadata, options};

/// How much a consumer may take between two looks.
const STEP: Bytes = Bytes::kib(512);
/// What the system must still be willing to commit. It is less than the heap leaves.
const COMMIT_MARGIN: Bytes = Bytes::mib(4);
/// The metadata of the JDK's own start is not watched.
static METADATA_AT_LAST_LOOK: AtomicUsize = AtomicUsize::new(Bytes::mib(2).get());
static NATIVE_BLOCKS_SINCE_LOOK: AtomicUsize = AtomicUsize::new(0);

static CONTAINER_LIMIT: LazyLock<Option<Bytes>> =
    LazyLock::new(|| Some(memory()).filter(|&limit| limit < machine::host_memory()));

/// The machine's memory, or the container's.
pub(super) fn memory() -> Bytes {
    if options::get().use_container_support { machine::memory() } else { machine::host_memory() }
}

pub(super) fn of_container() -> Option<Budget> {
    Some(Budget { limit: (*CONTAINER_LIMIT)?, resident: process::unreclaimable_size()? })
}

/// Whether a container has room for `size` more, if need be after a collection.
fn container_has_room(t: &mut Thread, size: Bytes) -> bool {
    // The heap stops at twice this margin, so a full heap leaves the others some room.
    let fits = || {
        of_container().is_none_or(|budget| size <= budget.limit.saturating_sub(budget.resident + budget.margin() / 2))
    };
    fits() || {
        collect(t, Cause::NativeMemory);
        heap().give_back_all();
        fits()
    }
}

pub(super) fn before_more_metadata(t: &mut Thread) -> Throws<()> {
    let used = metadata::usage().used.get();
    let last = METADATA_AT_LAST_LOOK.load(Relaxed);
    if used < last + STEP.get() {
        return Ok(());
    }
    METADATA_AT_LAST_LOOK.store(used, Relaxed);
    let lacking = if !container_has_room(t, Bytes::ZERO) {
        Resource::Container(Consumer::Classes)
    } else if Reservation::hold(COMMIT_MARGIN).is_err() {
        Resource::Commit(Consumer::Classes)
    } else {
        return Ok(());
    };
    // The next definition looks again, unless it is one of the few that reporting the error takes.
    METADATA_AT_LAST_LOOK.store(used - STEP.get() * 7 / 8, Relaxed);
    Err(exhaustion::throw(t, lacking))
}

/// Classes have been unloaded.
pub(super) fn metadata_has_shrunk() {
    METADATA_AT_LAST_LOOK.fetch_min(metadata::usage().used.get(), Relaxed);
}

pub fn before_thread_start(t: &mut Thread) -> Throws<()> {
    if container_has_room(t, Bytes::ZERO) {
        return Ok(());
    }
    Err(exhaustion::throw(t, Resource::Container(Consumer::Threads)))
}

/// Before Java code allocates a direct buffer or another block outside the heap.
pub fn before_native_block(t: &mut Thread, size: Bytes) -> Throws<()> {
    if CONTAINER_LIMIT.is_none()
        || NATIVE_BLOCKS_SINCE_LOOK.fetch_add(size.min(STEP).get(), Relaxed) + size.min(STEP).get() < STEP.get()
    {
        return Ok(());
    }
    if !container_has_room(t, size) {
        return Err(exhaustion::throw(t, Resource::Container(Consumer::NativeBlocks)));
    }
    NATIVE_BLOCKS_SINCE_LOOK.store(0, Relaxed);
    Ok(())
}
