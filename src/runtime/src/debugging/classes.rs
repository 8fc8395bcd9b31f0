//! The turns in a class's life that agents follow: it is prepared, redefined and unloaded.
//!
//! A debugger sets its breakpoints while it hears that a class is prepared. So until it has heard, only the thread
//! that tells it may initialize the class. Any other would run past them.
//!
//! An agent knows a method or a field by its address, and may keep that for longer than the class is loaded, as
//! profilers do. So the addresses of unloaded members are remembered until a member of the same kind lies there again.

use std::ptr;

use parking_lot::{Condvar, Mutex};
use rustc_hash::{FxBuildHasher, FxHashSet};

use super::{Detail, Event, is_debuggable, listener, marks, post, wants};
use crate::metadata::Domain;
use crate::threads::World;
use crate::{ClassRef, Field, Method, MethodRef, Thread};

/// The classes that agents are hearing of, each with the serial number of the thread that tells them.
static PREPARING: Mutex<Vec<(ClassRef, u64)>> = Mutex::new(Vec::new());
static PREPARED: Condvar = Condvar::new();

static UNLOADED_METHODS: Unloaded = Unloaded::new();
static UNLOADED_FIELDS: Unloaded = Unloaded::new();

/// The addresses of members of one kind.
struct Unloaded(Mutex<FxHashSet<usize>>);

impl Unloaded {
    const fn new() -> Unloaded {
        Unloaded(Mutex::new(FxHashSet::with_hasher(FxBuildHasher)))
    }

    fn add<T: 'static>(&self, members: impl IntoIterator<Item = &'static T>) {
        self.0.lock().extend(members.into_iter().map(|member| ptr::from_ref(member).addr()));
    }

    fn remove<T: 'static>(&self, members: impl IntoIterator<Item = &'static T>) {
        let mut addresses = self.0.lock();
        members.into_iter().for_each(|member| _ = addresses.remove(&ptr::from_ref(member).addr()));
    }

    fn has<T>(&self, member: *const T) -> bool {
        self.0.lock().contains(&member.addr())
    }
}

/// The answer holds until the next safepoint.
pub fn is_unloaded_method(method: *const Method) -> bool {
    UNLOADED_METHODS.has(method)
}

/// The answer holds until the next safepoint.
pub fn is_unloaded_field(field: *const Field) -> bool {
    UNLOADED_FIELDS.has(field)
}

/// Agents may come to know of these methods.
pub(super) fn methods_made(methods: impl IntoIterator<Item = MethodRef>) {
    UNLOADED_METHODS.remove(methods);
}

fn is_preparation_followed() -> bool {
    is_debuggable() || wants(Event::ClassPrepare)
}

/// The class has been verified. `publish` makes it linked, and tells whether this thread was the first to do so.
#[inline]
pub(crate) fn prepare_class(t: &mut Thread, class: ClassRef, publish: impl FnOnce() -> bool) {
    if listener().is_some() {
        methods_made(class.methods());
        UNLOADED_FIELDS.remove(class.fields());
    }
    if !is_preparation_followed() {
        publish();
        return;
    }
    let mut preparing = PREPARING.lock();
    if publish() {
        preparing.push((class, t.life.serial));
        drop(preparing);
        marks::class_linked(class);
        post(t, Event::ClassPrepare, &[Detail::Class(class)]);
        PREPARING.lock().retain(|it| it.0 != class);
        PREPARED.notify_all();
    }
}

/// The class is linked, and is about to be initialized.
#[inline]
pub(crate) fn await_preparation(t: &mut Thread, class: ClassRef) {
    if is_preparation_followed() {
        let own = t.life.serial;
        let is_with_other =
            |preparing: &mut Vec<(ClassRef, u64)>| preparing.iter().any(|it| it.0 == class && it.1 != own);
        if is_with_other(&mut PREPARING.lock()) {
            t.blocking(|| PREPARED.wait_while(&mut PREPARING.lock(), is_with_other));
            t.hold_if_asked();
        }
    }
}

pub(crate) fn class_redefined(world: &World<'_>, class: ClassRef) {
    if !UNLOADED_METHODS.0.lock().is_empty() {
        methods_made(class.bodies());
    }
    marks::clear_breakpoints(world, class);
}

/// The world is stopped.
pub(crate) fn domains_unloaded(dead: &[&'static Domain]) {
    if listener().is_some() {
        UNLOADED_METHODS.add(dead.iter().flat_map(|domain| domain.methods()));
        UNLOADED_FIELDS.add(dead.iter().flat_map(|domain| domain.classes()).flat_map(|class| class.fields()));
    }
}
