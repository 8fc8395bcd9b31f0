//! The unit of unloading: all classes of one loader, or one weak hidden class.

use std::any::Any;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::sync::atomic::{AtomicBool, AtomicU32};

use cortado_heap::Slot;
use parking_lot::Mutex;
use rustc_hash::FxHashSet;

use super::{Arena, AtomicLow, RootCell, compare_by_address, retain_recent_cells};
use crate::{ClassRef, MethodRef, Ref, Thread};

static DOMAINS: Mutex<Vec<&'static Domain>> = Mutex::new(Vec::new());

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Lifetime {
    /// The boot, platform and application loaders.
    Permanent,
    Unloadable,
}

pub struct Domain {
    lifetime: Lifetime,
    /// The loader, or the mirror of the hidden class. The domain lives while this object is reachable.
    holder: &'static RootCell,
    /// While not 0, the domain lives whatever its holder does: a class is being defined in it.
    pins: AtomicU32,
    is_unloading: AtomicBool,
    newest_cell: AtomicLow<RootCell>,
    contents: Mutex<Contents>,
    pub arena: Arena,
}

#[derive(Default)]
struct Contents {
    classes: Vec<ClassRef>,
    /// The bodies that agents have given to methods of those classes.
    successors: Vec<MethodRef>,
    /// The addresses of the domains that this one keeps alive.
    needs: FxHashSet<usize>,
    owned: Vec<Box<dyn Any + Send + Sync>>,
}

/// Keeps a domain alive, and its cells roots.
pub struct Pin(&'static Domain);

impl Domain {
    /// A domain without a holder. It is unloaded if it has none when the pin is dropped.
    pub fn create(lifetime: Lifetime) -> (&'static Domain, Pin) {
        let domain = Domain::new(lifetime, Arena::default());
        DOMAINS.lock().push(domain);
        (domain, Pin(domain))
    }

    /// A domain that the collector does not know, for classes that are built only to be saved.
    pub(crate) fn unlisted(arena: Arena) -> &'static Domain {
        Domain::new(Lifetime::Permanent, arena)
    }

    fn new(lifetime: Lifetime, arena: Arena) -> &'static Domain {
        let holder = arena.allocate(RootCell::default());
        let newest_cell = AtomicLow::empty();
        newest_cell.set(Some(holder));
        let (pins, contents) = (AtomicU32::new(1), Mutex::default());
        Box::leak(Box::new(Domain { lifetime, holder, pins, is_unloading: false.into(), newest_cell, contents, arena }))
    }

    pub fn is_permanent(&self) -> bool {
        self.lifetime == Lifetime::Permanent
    }

    /// Whether the cells are roots of a full marking. Those of other domains are traced from the holder.
    pub fn is_root(&self) -> bool {
        self.is_permanent() || self.pins.load(Acquire) > 0
    }

    /// True during the pause that frees the domain, while everything forgets it.
    pub(crate) fn is_unloading(&self) -> bool {
        self.is_unloading.load(Acquire)
    }

    pub fn holder(&self) -> &'static RootCell {
        self.holder
    }

    /// The slot to mark in order to keep this domain loaded, unless it is permanent.
    pub fn keep_alive_slot(&self) -> Option<Slot> {
        (!self.is_permanent()).then(|| self.holder.slot())
    }

    pub fn new_cell(&self, value: Option<Ref<'_>>) -> &'static RootCell {
        let cell = self.arena.allocate(RootCell::default());
        self.adopt_cell(cell);
        if let Some(value) = value {
            cell.set(value);
        }
        cell
    }

    /// Makes a root of a cell that lies in this domain's arena. Each cell is adopted once.
    pub fn adopt_cell(&self, cell: &'static RootCell) {
        let _serialized = self.contents.lock();
        cell.previous.set(self.newest_cell.get());
        self.newest_cell.set(Some(cell));
    }

    /// All cells, the holder's included.
    pub fn cells(&self) -> impl Iterator<Item = Slot> + use<> {
        std::iter::successors(self.newest_cell.get(), |cell| cell.previous.get()).map(RootCell::slot)
    }

    /// Keeps `other` loaded for as long as this domain is.
    pub fn keep_alive(&self, t: &Thread, other: &Domain) {
        if other.is_permanent() || self == other {
            return;
        }
        if self.contents.lock().needs.insert(std::ptr::from_ref(other) as usize) {
            self.new_cell(Ref::load_weak(t, other.holder.slot()));
        }
    }

    /// Keeps an ordinary Rust value until the domain is unloaded.
    pub fn own<T: Any + Send + Sync>(&self, value: T) -> &'static T {
        if self.is_permanent() {
            return self.arena.allocate(value);
        }
        let value = Box::new(value);
        let address = std::ptr::from_ref::<T>(&value);
        self.contents.lock().owned.push(value);
        // SAFETY: the box is neither dropped nor changed before the domain is.
        unsafe { &*address }
    }

    /// Runs `action` if the domain is unloaded, before its memory is used again. The world is stopped then.
    pub fn on_unload(&self, action: impl FnOnce() + Send + Sync + 'static) {
        struct OnDrop<F: FnOnce()>(Option<F>);

        impl<F: FnOnce()> Drop for OnDrop<F> {
            fn drop(&mut self) {
                self.0.take().into_iter().for_each(|action| action());
            }
        }

        if !self.is_permanent() {
            self.own(OnDrop(Some(action)));
        }
    }

    pub(crate) fn add_class(&self, class: ClassRef) {
        self.contents.lock().classes.push(class);
        crate::warm::class_defined(class);
    }

    pub(crate) fn add_successor(&self, method: MethodRef) {
        self.contents.lock().successors.push(method);
    }

    pub(crate) fn successors(&self) -> Vec<MethodRef> {
        self.contents.lock().successors.clone()
    }

    /// The methods of the classes defined here, and every body that has replaced one.
    pub(crate) fn methods(&self) -> impl Iterator<Item = MethodRef> + use<> {
        self.classes().into_iter().flat_map(|class| class.methods()).chain(self.successors())
    }

    /// The classes defined here, array classes too, oldest first.
    pub fn classes(&self) -> Vec<ClassRef> {
        self.contents.lock().classes.clone()
    }
}

compare_by_address!(Domain);

impl Drop for Pin {
    fn drop(&mut self) {
        self.0.pins.fetch_sub(1, AcqRel);
    }
}

/// `visit` must not create a domain.
pub fn for_each_domain(mut visit: impl FnMut(&'static Domain)) {
    DOMAINS.lock().iter().for_each(|domain| visit(domain));
}

/// Frees every domain that is no root and for which `is_alive` is false. Before that, `forget` is shown them, and
/// must drop every pointer to them from outside the class model: compiled code, profiles, caches.
///
/// # Safety
/// The world is stopped, a full marking has just ended, and `is_alive` tells whether it reached the holder.
pub unsafe fn unload_dead_domains(is_alive: impl Fn(&Domain) -> bool, forget: impl FnOnce(&[&'static Domain])) {
    let dead: Vec<_> = DOMAINS.lock().extract_if(.., |domain| !domain.is_root() && !is_alive(domain)).collect();
    if dead.is_empty() {
        return;
    }
    dead.iter().for_each(|domain| domain.is_unloading.store(true, Release));
    forget(&dead);
    crate::loading::forget_domains(&dead);
    dead.iter().flat_map(|domain| domain.cells()).for_each(|cell| cell.set(None));
    retain_recent_cells(|cell| cell.load().is_some());
    for domain in dead {
        // SAFETY: it was leaked by `create`, and nothing refers to it any more.
        drop(unsafe { Box::from_raw(std::ptr::from_ref(domain).cast_mut()) });
    }
}
