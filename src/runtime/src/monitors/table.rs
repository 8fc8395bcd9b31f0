//! The side table of monitors, by identity hash.
//!
//! A header becomes `Monitor` only while its shard is locked, and `Free` again only while the world is stopped. So a
//! monitor that a thread has found stays valid until that thread's next safepoint, and an `Arc` keeps it beyond.

use std::ptr::NonNull;
use std::sync::Arc;

use cortado_heap::{LockState, ObjRef, Slot};
use cortado_platform::fence;
use hashbrown::HashTable;
use parking_lot::{Mutex, MutexGuard};

use super::{Monitor, Owner};
use crate::threads::World;
use crate::{Ref, Thread};

type Shard = HashTable<Arc<Monitor>>;

static SHARDS: [Mutex<Shard>; 32] = [const { Mutex::new(HashTable::new()) }; _];

/// Spreads an identity hash over all the bits that the hash table looks at.
fn spread(object: ObjRef) -> u64 {
    u64::from(object.existing_hash().map_or(0, |hash| hash.get())).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

fn rehash(monitor: &Arc<Monitor>) -> u64 {
    spread(monitor.raw_object())
}

fn shard_of(object: Ref<'_>) -> MutexGuard<'static, Shard> {
    SHARDS[(spread(object.raw()) >> u32::BITS) as usize % SHARDS.len()].lock()
}

fn search(shard: &Shard, object: Ref<'_>) -> Option<Arc<Monitor>> {
    shard.find(spread(object.raw()), |monitor| monitor.raw_object() == object.raw()).cloned()
}

/// The monitor of `object`, if it has one.
fn look_up(object: Ref<'_>) -> Option<Arc<Monitor>> {
    (object.raw().lock_state() == LockState::Monitor).then(|| search(&shard_of(object), object))?
}

/// The monitor of `object`, if it has one. If `t` is its anonymous owner, it is `t`'s own from now on.
#[inline]
pub(super) fn find<'t>(t: &'t Thread, object: Ref<'_>) -> Option<&'t Monitor> {
    let monitor = t.locks.recent.find(object).or_else(|| {
        look_up(object).map(|monitor| NonNull::from(&*monitor)).inspect(|&monitor| t.locks.recent.add(object, monitor))
    })?;
    // SAFETY: monitors are freed only at a safepoint, which ends `'t` and empties `recent`.
    let monitor = unsafe { monitor.as_ref() };
    monitor.claim(t);
    Some(monitor)
}

/// The monitor of `object`, which is made if there is none. If `t` holds the lock, it owns the monitor.
pub(super) fn inflate(t: &Thread, object: Ref<'_>) -> Arc<Monitor> {
    t.identity_hash(object);
    let mut shard = shard_of(object);
    let monitor = search(&shard, object).unwrap_or_else(|| {
        let monitor = Arc::new(Monitor::new(object, mark_inflated(t, object)));
        shard.insert_unique(rehash(&monitor), monitor.clone(), rehash);
        monitor
    });
    monitor.claim(t);
    monitor
}

/// Sets the header's bits to `Monitor`, and returns the owner that the monitor starts with.
fn mark_inflated(t: &Thread, object: Ref<'_>) -> Option<Owner> {
    let header = object.raw();
    loop {
        if header.change_lock_state(LockState::Free, LockState::Monitor).is_ok() {
            return None;
        }
        if header.change_lock_state(LockState::Thin, LockState::Monitor).is_ok() {
            // Another thread's unlock is one instruction, but not an atomic one: it may have read `Thin` just before,
            // and write `Free` over our change. The fence lets that happen now or never.
            if t.locks.stack.recursions(object).is_none() {
                fence::heavy();
            }
            if header.lock_state() == LockState::Monitor {
                return Some(Owner::ANONYMOUS);
            }
        }
    }
}

pub(super) fn for_each(mut visit: impl FnMut(&Monitor)) {
    SHARDS.iter().for_each(|shard| shard.lock().iter().for_each(|monitor| visit(monitor)));
}

/// Frees the monitors that nobody holds or waits for. A collection starts with this, so that they keep nothing alive.
pub fn deflate_idle(world: &World<'_>) {
    let mut freed = false;
    for shard in &SHARDS {
        let mut shard = shard.lock();
        shard.retain(|monitor| {
            let idle = Arc::strong_count(monitor) == 1 && monitor.is_idle();
            if idle {
                let deflated = monitor.raw_object().change_lock_state(LockState::Monitor, LockState::Free);
                assert!(deflated.is_ok(), "an object with a monitor says so in its header");
                freed = true;
            }
            !idle
        });
        if shard.len() <= shard.capacity() / 4 {
            shard.shrink_to_fit(rehash);
        }
    }
    if freed {
        world.threads().for_each(|thread| thread.locks.recent.clear());
    }
}

/// Visits the objects of all monitors, and the threads that wait for them. The world must be stopped.
pub fn for_each_root(mut visit: impl FnMut(Slot)) {
    for_each(|monitor| monitor.for_each_root(&mut visit));
    visit(super::unmounted::TO_UNBLOCK.lock().slot());
}
