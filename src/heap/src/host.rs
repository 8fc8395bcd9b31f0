//! What the heap asks of the virtual machine around it.

use cortado_platform::Bytes;

use crate::{Mutator, ObjRef, Report, Slot, Special};

/// Which roots a collection needs.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Scope {
    /// Every root that may hold a young object. Roots known to hold only old ones may be left out.
    Young,
    /// Every root, because old objects are moving too.
    All,
    /// The roots that keep objects alive: not those that [`Host::owned_roots`] visits.
    Strong,
}

/// Where the fields of `java.lang.ref.Reference` lie.
#[derive(Clone, Copy, Default, Debug)]
pub struct ReferenceFields {
    pub referent: usize,
    pub next: usize,
    pub discovered: usize,
    /// `SoftReference.timestamp`.
    pub timestamp: usize,
}

/// How much memory the whole process may have, and has.
#[derive(Clone, Copy, Debug)]
pub struct Budget {
    pub limit: Bytes,
    pub resident: Bytes,
}

impl Budget {
    /// What the heap leaves unused: the rest of the process grows between two looks, and a full collection needs tables.
    pub fn margin(&self) -> Bytes {
        self.limit / 10 + Bytes::mib(8)
    }
}

/// The runtime, as the collector sees it.
///
/// The first three methods are called on any thread, also while the program runs, and while objects are half
/// moved: they may read the object they are given, but no other.
pub trait Host: Sync {
    /// The whole size of a special object, in bytes, if it has more than its declared fields. It never changes.
    /// Another thread may be overwriting the header.
    fn special_size(&self, special: Special, object: ObjRef) -> Option<usize>;

    /// Visits the references in a special object that are not among its declared fields.
    fn special_slots(&self, special: Special, object: ObjRef, visit: &mut dyn FnMut(Slot));

    /// Visits the roots that count only while this object is alive: the root cells of a loader's classes.
    fn owned_roots(&self, special: Special, object: ObjRef, visit: &mut dyn FnMut(Slot));

    fn reference_fields(&self) -> ReferenceFields;

    /// `SoftReference.clock`, in milliseconds.
    fn soft_clock(&self) -> i64;

    /// The limit that a container sets, if one does.
    fn budget(&self) -> Option<Budget>;

    /// Gives back what the rest of the process can spare. The heap has just done the same.
    fn trim(&self);

    /// Stops every mutator, runs `pause` and resumes them. Only the heap's own thread calls this.
    fn stop_the_world(&self, pause: &mut dyn FnMut());

    // The rest is called in a pause, by the thread that began it.

    fn mutators(&self, visit: &mut dyn FnMut(&Mutator));

    /// Visits the roots that belong to no thread. Each holds the object's new place as soon as `visit` returns.
    /// Any root may be written again until the pause ends.
    fn roots(&self, scope: Scope, visit: &mut dyn FnMut(Slot));

    fn stack_count(&self) -> usize;

    /// Visits the roots of one thread. Any worker of the pause may call this and the next.
    fn stack_roots(&self, stack: usize, visit: &mut dyn FnMut(Slot));

    /// Visits the roots that keep the classes of a thread's running code loaded. A marking needs them at its end too:
    /// a thread can enter code that names a class which no snapshot reached, and no barrier hears of that.
    fn stack_classes(&self, stack: usize, visit: &mut dyn FnMut(Slot));

    /// Visits the slots that keep nothing alive. `visit` clears those whose objects died.
    fn weak_roots(&self, scope: Scope, visit: &mut dyn FnMut(Slot));

    /// Drops the classes whose holders died. Nothing has moved since they were marked.
    fn unload_classes(&self, is_alive: &dyn Fn(ObjRef) -> bool);

    /// A collection has ended, and the heap is in order again.
    fn collected(&self, report: &Report);
}
