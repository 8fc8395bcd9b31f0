//! Names for classes that hold from one run to the next.
//!
//! A key covers the bytes of a class, the keys of its supertypes, and which of those have its loader. So two classes
//! with one key have the same members, layout, vtable and place in the hierarchy. Within a run each key names one
//! class: further definitions of the same bytes are numbered.

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::ClassRef;

/// It is locked only in `Java`, and never across a safepoint.
static DIRECTORY: Mutex<Directory> = Mutex::new(Directory::EMPTY);

#[derive(
    Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug, Serialize, Deserialize, bytemuck::Pod, bytemuck::Zeroable,
)]
#[repr(transparent)]
pub(super) struct ClassKey(#[serde(with = "postcard::fixint::le")] pub u64);

pub(super) struct Directory {
    /// The classes that may have no key yet, in the order of their definition.
    arrivals: Vec<ClassRef>,
    by_address: FxHashMap<u32, ClassKey>,
    by_key: FxHashMap<ClassKey, ClassRef>,
    /// How often a key was already taken.
    repeats: FxHashMap<ClassKey, u64>,
}

pub(super) fn directory() -> parking_lot::MutexGuard<'static, Directory> {
    DIRECTORY.lock()
}

pub(crate) fn class_defined(class: ClassRef) {
    DIRECTORY.lock().arrivals.push(class);
}

fn digest(words: &[u64]) -> ClassKey {
    ClassKey(cortado_cache::short_hash(bytemuck::cast_slice(words)))
}

impl Directory {
    const EMPTY: Directory = Directory {
        arrivals: Vec::new(),
        by_address: FxHashMap::with_hasher(rustc_hash::FxBuildHasher),
        by_key: FxHashMap::with_hasher(rustc_hash::FxBuildHasher),
        repeats: FxHashMap::with_hasher(rustc_hash::FxBuildHasher),
    };

    pub fn key(&mut self, class: ClassRef) -> ClassKey {
        self.catch_up();
        self.enter(class)
    }

    /// The class may be garbage: see [`super::find_class`].
    pub fn find(&mut self, key: ClassKey) -> Option<ClassRef> {
        self.catch_up();
        self.by_key.get(&key).copied()
    }

    /// The class that starts at `address`, if one does.
    pub fn class_at(&mut self, address: u32) -> Option<ClassRef> {
        self.catch_up();
        self.by_address.get(&address).map(|key| self.by_key[key])
    }

    pub fn forget_unloading(&mut self) {
        self.arrivals.retain(|class| !class.is_unloading());
        for (_, class) in self.by_key.extract_if(|_, class| class.is_unloading()) {
            self.by_address.remove(&class.address());
        }
    }

    #[inline]
    fn catch_up(&mut self) {
        for position in 0..self.arrivals.len() {
            self.enter(self.arrivals[position]);
        }
        self.arrivals.clear();
    }

    /// Supertypes have arrived earlier, so the recursion is shallow.
    fn enter(&mut self, class: ClassRef) -> ClassKey {
        if let Some(&known) = self.by_address.get(&class.address()) {
            return known;
        }
        let mut key = self.describe(class);
        if self.by_key.contains_key(&key) {
            key = digest(&[key.0, *self.repeats.entry(key).and_modify(|count| *count += 1).or_default()]);
        }
        self.by_address.insert(class.address(), key);
        self.by_key.insert(key, class);
        key
    }

    fn describe(&mut self, class: ClassRef) -> ClassKey {
        if let Some(component) = class.component() {
            return digest(&[self.enter(component).0]);
        }
        if class.is_primitive() {
            return digest(&[class.basic_type().letter().into()]);
        }
        let standing =
            [class.loader().is_boot().into(), class.loader().is_privileged().into(), class.traits.bits().into()];
        let mut words = smallvec::SmallVec::<[u64; 32]>::from_slice(&standing);
        words.extend(class.fingerprint().expect("there is a cache").words());
        words.extend(class.superclass().into_iter().chain(class.interfaces()).map(|supertype| self.enter(supertype).0));
        // Overriding stops at the edge of a run-time package.
        words.extend(class.ancestry().map(|ancestor| u64::from(ancestor.shares_package_with(class))));
        digest(&words)
    }
}
