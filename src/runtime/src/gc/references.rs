//! `java.lang.ref`: the pending list, the clock of soft references, and finalizers.

use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::Relaxed;

use cortado_heap::ReferenceFields;
use parking_lot::{Condvar, Mutex};

use super::heap;
use crate::jdk::references::{Finalizer, Reference, SoftReference};
use crate::{Handle, Ref, Thread, Throws, logging};

/// The Reference Handler thread waits here.
static PENDING: (Mutex<()>, Condvar) = (Mutex::new(()), Condvar::new());
/// The milliseconds from the start of the VM to the last collection.
static SOFT_CLOCK: AtomicI64 = AtomicI64::new(0);

/// A class that is not loaded has no instances, so its offsets do not matter.
pub(super) fn fields() -> ReferenceFields {
    Reference::CLASS.loaded().map_or_else(ReferenceFields::default, |_| ReferenceFields {
        referent: Reference::referent.offset(),
        next: Reference::next.offset(),
        discovered: Reference::discovered.offset(),
        timestamp: SoftReference::CLASS.loaded().map_or(0, |_| SoftReference::timestamp.offset()),
    })
}

pub(super) fn soft_clock() -> i64 {
    SOFT_CLOCK.load(Relaxed)
}

/// The world is stopped.
pub(super) fn after_collection() {
    if let Some(statics) = SoftReference::CLASS.loaded().and_then(|class| class.mirror_cell().slot().load()) {
        SOFT_CLOCK.store(logging::start_time().elapsed().as_millis() as i64, Relaxed);
        // SAFETY: the mirror holds this static `long`.
        unsafe { statics.field::<i64>(SoftReference::clock.offset()).write(soft_clock()) };
    }
    if heap().has_pending_references() {
        let _waiter_is_asleep = PENDING.0.lock();
        PENDING.1.notify_all();
    }
}

/// Returns when some reference waits to be enqueued.
pub fn wait_for_pending(t: &mut Thread) {
    t.blocking(|| PENDING.1.wait_while(&mut PENDING.0.lock(), |()| !heap().has_pending_references()));
}

/// Takes the references that wait to be enqueued. They are linked through their `discovered` fields.
pub fn take_pending(t: &Thread) -> Option<Ref<'_>> {
    // SAFETY: the head of the list is a root, so it is current.
    heap().take_pending_references(&t.mutator).map(|head| unsafe { Ref::new(t, head) })
}

/// `Reference.refersTo`, which must not keep the referent alive.
pub fn referent_is(reference: Ref<'_>, object: Option<Ref<'_>>) -> bool {
    reference.slot(&Reference::referent).load() == object.map(Ref::raw)
}

/// `Reference.clear`, which must not keep the referent alive either, and so has no barrier.
pub fn clear_referent(reference: Ref<'_>) {
    reference.slot(&Reference::referent).set(None);
}

/// Has `finalize` called when the object is no longer reachable.
pub fn register_finalizer(t: &mut Thread, object: &Handle) -> Throws<()> {
    Finalizer::register.call(t, &[object.into()]).map(drop)
}
