//! What the optimizer may conclude from the classes that are linked. Only those can have instances.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Release};

use smallvec::SmallVec;

use super::{REGISTRY, Subject};
use crate::metadata::Low;
use crate::threads::stop_the_world;
use crate::{Class, ClassRef, MethodRef, Thread};

/// The concrete classes among a type and its subtypes: none, the address of the only one, or several.
#[derive(Default)]
pub struct ConcreteClasses(AtomicU32);

const NONE: u32 = 0;
const SEVERAL: u32 = 1;

impl ConcreteClasses {
    /// The caller is in `Java`, and keeps the result alive if it needs it past a safepoint.
    pub fn only(&self) -> Option<ClassRef> {
        let word = Some(self.0.load(Acquire)).filter(|&word| word != SEVERAL)?;
        // SAFETY: a class is taken out of its supertypes before it is unloaded.
        unsafe { Low::<Class>::target(word) }
    }
}

/// What linking one class changes.
struct Changes {
    class: ClassRef,
    supertypes: SmallVec<[ClassRef; 8]>,
    overridden: SmallVec<[MethodRef; 8]>,
}

impl Changes {
    fn of(class: ClassRef) -> Changes {
        let is_news = |it: &ClassRef| ![SEVERAL, class.address()].contains(&it.concrete.0.load(Acquire));
        let inherited = class.superclass().map_or(&[][..], Class::vtable).iter().zip(class.vtable());
        let replaced = inherited.map(|(old, new)| (old.get(), new.get())).filter(|(old, new)| old != new);
        Changes {
            class,
            supertypes: class.supertypes().filter(|it| !class.flags.is_abstract() && is_news(it)).collect(),
            overridden: replaced.map(|(old, _)| old).filter(|old| !old.is_overridden()).collect(),
        }
    }

    fn subjects(&self) -> impl Iterator<Item = Subject> {
        let classes = self.supertypes.iter().map(|class| class.address());
        classes.chain(self.overridden.iter().map(|method| method.address())).map(Subject::Metadata)
    }

    /// The registry is locked.
    fn apply(&self) {
        for ConcreteClasses(word) in self.supertypes.iter().map(|class| &class.concrete) {
            let is_first = [NONE, self.class.address()].contains(&word.load(Acquire));
            word.store(if is_first { self.class.address() } else { SEVERAL }, Release);
        }
        self.overridden.iter().for_each(|method| method.mark_overridden());
    }
}

/// Comes before the class counts as linked, and after its supertypes do.
pub(crate) fn add_to_hierarchy(t: &mut Thread, class: ClassRef) {
    if class.is_interface() {
        return;
    }
    let changes = Changes::of(class);
    let registry = REGISTRY.lock();
    if !changes.subjects().any(|subject| registry.dependents.contains_key(&subject)) {
        return changes.apply();
    }
    drop(registry);
    stop_the_world(Some(t), |world| {
        let mut registry = REGISTRY.lock();
        changes.apply();
        registry.break_subjects(world, &Vec::from_iter(changes.subjects()), &format!("{class} is linked"));
    });
}

/// The world is stopped, and the class is about to be unloaded.
pub(super) fn remove_from_hierarchy(class: ClassRef) {
    for ConcreteClasses(word) in class.supertypes().map(|supertype| &supertype.concrete) {
        _ = word.compare_exchange(class.address(), NONE, Release, Acquire);
    }
}
