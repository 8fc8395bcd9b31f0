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
/// What a new thread counts as. Its stack grows later.
const THREAD: Bytes = Bytes::kib(64);

/// The most metadata that a look has allowed. What unloading frees is used again. The JDK's own start is not watched.
static METADATA_ALLOWED: AtomicUsize = AtomicUsize::new(Bytes::mib(3).get());
/// What threads and native blocks have taken since a look last found room.
static TAKEN: AtomicUsize = AtomicUsize::new(0);

/// Whether the process may run out of memory before the machine does.
static IS_LIMITED: LazyLock<bool> = LazyLock::new(|| CONTAINER_LIMIT.is_some() || may_be_refused());
static CONTAINER_LIMIT: LazyLock<Option<Bytes>> =
    LazyLock::new(|| Some(memory()).filter(|&limit| limit < machine::host_memory()));

fn may_be_refused() -> bool {
    options::get().commit_limit.is_some() || machine::refuses_commits()
}

/// The machine's memory, or the container's.
pub(super) fn memory() -> Bytes {
    if options::get().use_container_support { machine::memory() } else { machine::host_memory() }
}

pub(super) fn of_container() -> Option<Budget> {
    Some(Budget { limit: (*CONTAINER_LIMIT)?, resident: process::unreclaimable_size()? })
}

/// What keeps the process from growing by `size`, if anything does.
fn lack(consumer: Consumer, size: Bytes) -> Option<Resource> {
    // The heap stops at twice this margin, so a full heap leaves the others some room.
    let left = |budget: Budget| budget.limit.saturating_sub(budget.resident + budget.margin() / 2);
    if of_container().is_some_and(|budget| left(budget) <= size) {
        return Some(Resource::Container(consumer));
    }
    (may_be_refused() && Reservation::hold(COMMIT_MARGIN).is_err()).then_some(Resource::Commit(consumer))
}

fn require_room(t: &mut Thread, consumer: Consumer, size: Bytes) -> Throws<()> {
    lack(consumer, size).map_or(Ok(()), |lacking| Err(exhaustion::throw(t, lacking)))
}

fn reclaim(t: &mut Thread) {
    collect(t, Cause::NativeMemory);
    heap().give_back_all();
}

pub(super) fn before_more_metadata(t: &mut Thread) -> Throws<()> {
    let is_allowed = || metadata::usage().used.get() <= METADATA_ALLOWED.load(Relaxed);
    if is_allowed() {
        return Ok(());
    }
    if lack(Consumer::Classes, Bytes::ZERO).is_some() {
        reclaim(t);
        if is_allowed() {
            return Ok(());
        }
        require_room(t, Consumer::Classes, Bytes::ZERO)?;
    }
    METADATA_ALLOWED.fetch_max((metadata::usage().used + STEP).get(), Relaxed);
    Ok(())
}

#[inline]
fn before_taking(t: &mut Thread, consumer: Consumer, size: Bytes) -> Throws<()> {
    let counted = size.min(STEP).get();
    let is_due = *IS_LIMITED && TAKEN.fetch_add(counted, Relaxed) + counted >= STEP.get();
    if is_due { make_room(t, consumer, size) } else { Ok(()) }
}

fn make_room(t: &mut Thread, consumer: Consumer, size: Bytes) -> Throws<()> {
    if lack(consumer, size).is_some() {
        reclaim(t);
        require_room(t, consumer, size)?;
    }
    TAKEN.store(0, Relaxed);
    Ok(())
}

pub fn before_thread_start(t: &mut Thread) -> Throws<()> {
    // A limit on commits charges the whole stack at once, so each thread needs a look.
    before_taking(t, Consumer::Threads, if may_be_refused() { STEP } else { THREAD })
}

/// Before Java code allocates a direct buffer or another block outside the heap.
#[inline]
pub fn before_native_block(t: &mut Thread, size: Bytes) -> Throws<()> {
    before_taking(t, Consumer::NativeBlocks, size)
}
