//! Loader constraints (JVMS 5.3.4): loaders whose classes pass each other a type must mean the same class by its name.

use std::sync::Arc;

use cortado_classfile::ClassFile;
use cortado_classfile::descriptor::binary_name;
use parking_lot::Mutex;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::Loader;
use super::origin::kind_of;
use crate::jdk::errors;
use crate::metadata::{AtomicLow, Domain};
use crate::{Class, ClassRef, Thread, Thrown, Throws};

/// For one name: each constrained loader, by the address of its domain, with the class that it has to give.
/// Loaders that must agree share one cell.
type Agreements = FxHashMap<usize, Arc<AtomicLow<Class>>>;

/// Also held while a loader learns a name, so that a check and a definition cannot cross.
static CONSTRAINTS: Mutex<FxHashMap<Box<[u8]>, Agreements>> = Mutex::new(FxHashMap::with_hasher(FxBuildHasher));

fn key(domain: &Domain) -> usize {
    std::ptr::from_ref(domain) as usize
}

/// Makes two loaders agree on a class name, unless they differ already.
pub(crate) fn constrain(name: &[u8], loaders: [&Loader; 2]) -> bool {
    let mut constraints = CONSTRAINTS.lock();
    let agreements = constraints.entry(name.into()).or_default();
    let cells = loaders.map(|loader| agreements.get(&key(loader.domain)).cloned());
    let [first, second] = [0, 1].map(|i| loaders[i].find_loaded(name).or_else(|| cells[i].as_ref()?.get()));
    if first.is_some() && second.is_some() && first != second {
        return false;
    }
    let shared = cells.iter().flatten().next().cloned().unwrap_or_default();
    shared.set(first.or(second));
    if let Some(merged) = cells[1].as_ref().filter(|cell| !Arc::ptr_eq(cell, &shared)) {
        agreements.values_mut().filter(|cell| Arc::ptr_eq(cell, merged)).for_each(|cell| *cell = shared.clone());
    }
    agreements.extend(loaders.map(|loader| (key(loader.domain), shared.clone())));
    true
}

/// Enters `class` in the dictionary of `loader`, and returns the class that is there afterwards.
pub(super) fn record(t: &mut Thread, loader: &'static Loader, class: ClassRef) -> Throws<ClassRef> {
    loader.require_approval(t, class);
    let constraints = CONSTRAINTS.lock();
    let cell = constraints.get(class.name()).and_then(|agreements| agreements.get(&key(loader.domain)));
    let required = cell.filter(|_| loader.find_loaded(class.name()).is_none()).map(|cell| cell.set_once(class));
    let Some(required) = required.filter(|&required| required != class) else {
        return Ok(loader.insert(class));
    };
    drop(constraints);
    Err(throw_violation(t, loader, class.kind_name(), required))
}

/// Fails if `loader` is bound to a class of that name, and so may not define one of its own.
pub(super) fn check_new(t: &mut Thread, loader: &Loader, file: ClassFile<'_>) -> Throws<()> {
    let required = CONSTRAINTS.lock().get(file.name()).and_then(|all| all.get(&key(loader.domain))?.get());
    let required = required.filter(|_| loader.find_loaded(file.name()).is_none());
    required.map_or(Ok(()), |required| Err(throw_violation(t, loader, kind_of(file.flags()), required)))
}

fn throw_violation(t: &mut Thread, loader: &Loader, kind: &str, required: ClassRef) -> Thrown {
    let message = format!(
        "loader constraint violation: loader {} wants to load {kind} {name}. \
         A different {} with the same name was previously loaded by {}. ({})",
        loader.name_and_id(t),
        required.kind_name(),
        required.loader().name_and_id(t),
        required.origin(t),
        name = binary_name(required.name()),
    );
    t.throw(&errors::LinkageError, message)
}

pub(super) fn forget(is_dead: impl Fn(usize) -> bool) {
    CONSTRAINTS.lock().retain(|_, agreements| {
        agreements.retain(|&loader, cell| {
            if cell.get().is_some_and(|class| is_dead(key(class.domain))) {
                cell.set(None);
            }
            !is_dead(loader)
        });
        !agreements.is_empty()
    });
}
