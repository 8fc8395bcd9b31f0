//! What the thread dump needs of the heap: the locks of `java.util.concurrent`, and the virtual threads that wait
//! for a lock. No list has either, so both take a search of all objects.

use rustc_hash::FxHashMap;

use super::World;
use super::inspect::{self, Snapshot};
use super::object::{self, Status};
use crate::jdk::threads::{JavaThread, VirtualThread};
use crate::{Handle, Ref, Thread, gc, monitors};

/// The `java.util.concurrent` locks that are held, by the id of the holder.
pub fn owned_synchronizers(t: &mut Thread) -> FxHashMap<i64, Vec<Handle>> {
    let mut owned = FxHashMap::<_, Vec<_>>::default();
    for lock in gc::find_objects(t, |object| inspect::synchronizer_owner(object).is_some()) {
        if let Some(owner) = inspect::synchronizer_owner(lock.get(t)) {
            owned.entry(object::id(owner)).or_default().push(lock);
        }
    }
    owned
}

/// Whether a virtual thread may be a link of a deadlock. Most of a million parked ones are not.
fn may_wait_for_lock(thread: Ref<'_>) -> bool {
    thread.read_ref(&JavaThread::parkBlocker).and_then(inspect::synchronizer_owner).is_some()
        || thread.read_ref(&VirtualThread::carrierThread).is_some_and(|it| object::status(it) == Status::Blocked)
        || object::unmounted_status(thread) == Some(Status::Blocked)
}

/// Adds the virtual threads that wait for a lock to the snapshots of the platform threads, and names them as the
/// owners of the monitors that their frames hold.
pub(super) fn add_waiting_virtual_threads(world: &World<'_>, all: &mut Vec<Snapshot>) {
    let t = world.caller();
    let mut waiting = Vec::new();
    gc::for_each_reachable(world, |it| {
        waiting.extend((VirtualThread::CLASS.is(it.class()) && may_wait_for_lock(it)).then_some(it))
    });
    let (holders, first) = (monitors::holders(world), all.len());
    all.extend(waiting.into_iter().filter_map(|thread| {
        let (status, activity, _) = inspect::activity_in(world, thread)?;
        let mut snapshot = Snapshot::of_virtual(thread.root(t), status, activity);
        snapshot.find_owner(t, &holders);
        Some(snapshot)
    }));
    let held = |it: &Snapshot| {
        let locks = it.activity.locked.iter().filter(|lock| lock.is_held);
        locks.map(|lock| (lock.object.get(t).raw(), it.thread.get(t))).collect::<Vec<_>>()
    };
    let virtual_holders: FxHashMap<_, _> = all[first..].iter().flat_map(held).collect();
    for snapshot in all.iter_mut().filter(|it| it.status == Status::Blocked) {
        if let Some(holder) = snapshot.activity.blocker.as_ref().and_then(|it| virtual_holders.get(&it.get(t).raw())) {
            snapshot.owner = Some(holder.root(t));
        }
    }
}
