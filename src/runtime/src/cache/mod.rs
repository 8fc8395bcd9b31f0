//! The start-up cache: what one run keeps so that later ones start sooner. `-Xlog:cache` tells hits and misses.

mod boot_layer;
mod checked;
mod modules;
mod objects;

use std::hash::Hash;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::LazyLock;

pub(crate) use boot_layer::start_module_system;
pub(crate) use checked::{Fingerprint, save_checked_classes};
use cortado_cache::{Item, Key, Store};
use cortado_platform::{Addr, library};

use crate::{jdk, log, options};

static CACHE: LazyLock<Option<Cache>> = LazyLock::new(Cache::open);

/// The store, as far as it concerns this build of the VM and this JDK.
struct Cache {
    store: Store,
    /// The size and time of `libjvm.so` and of `lib/modules`, which are too large to hash at each start.
    identity: [(u64, i64, i64); 2],
}

impl Cache {
    fn open() -> Option<Cache> {
        let options = options::get();
        let store = options.use_cache.then(|| Store::of_user(options.cache_size))??;
        let stamp = |path: &Path| path.metadata().ok().map(|file| (file.len(), file.mtime(), file.mtime_nsec()));
        let vm = library::locate(Addr::of(&raw const CACHE))?.path;
        Some(Cache { store, identity: [stamp(&vm)?, stamp(&jdk::home().join("lib/modules"))?] })
    }

    fn key(&self, kind: &'static str, inputs: impl Hash) -> Key {
        Key::new(kind, (self.identity, jdk::release(), inputs))
    }

    fn read(&self, key: Key) -> Option<Item> {
        self.store.read(key).inspect_err(|miss| log!(Info, "cache", "miss {key}: {miss}")).ok()
    }

    fn write(&self, key: Key, contents: &impl serde::Serialize) {
        let bytes = postcard::to_allocvec(contents).expect("plain data can be serialized");
        match self.store.write(key, &bytes) {
            Ok(()) => log!(Info, "cache", "wrote {key}: {} bytes", bytes.len()),
            Err(error) => log!(Info, "cache", "did not write {key}: {error}"),
        }
    }
}
