//! The start-up cache: what one run keeps so that later ones start sooner. `-Xlog:cache` tells hits and misses.

mod boot_layer;
mod checked;
mod fingerprint;
mod modules;
mod objects;
mod prebuilt;
pub mod warm;
mod writer;

use std::hash::Hash;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::LazyLock;

pub(crate) use boot_layer::start_module_system;
use cortado_cache::{Item, Key, Store};
use cortado_platform::{Addr, Bytes, library, machine, process, thread};
pub use fingerprint::Fingerprint;
pub(crate) use prebuilt::Prebuilt;
pub(crate) use writer::save_at_exit;

use crate::{jdk, log, options};

static CACHE: LazyLock<Option<Cache>> = LazyLock::new(Cache::open);

/// The store, as far as it concerns this build of the VM and this JDK.
struct Cache {
    store: Store,
    /// Stands for the two, which are too large to hash at each start.
    identity: Key,
}

/// The main class, or the name of the jar or of the host. It only decides what is kept together, and is not trusted.
fn program() -> impl Hash {
    let path = options::get().program().map(Into::into).or_else(|| std::env::current_exe().ok());
    path.and_then(|path| path.file_name().map(ToOwned::to_owned))
}

/// Has another processor read the items and the locale, in the order in which they are needed, while this one sets up
/// the heap and generates the interpreter. Whoever needs an item first reads it, or waits for it.
pub(crate) fn read_ahead() {
    const STACK: Bytes = Bytes::kib(256);
    const READERS: &[fn()] =
        &[prebuilt::read_ahead, process::preload_locale, boot_layer::read_ahead, checked::read_ahead, warm::read_ahead];
    if options::get().use_cache && machine::host_processors() > 1 {
        // It only saves time.
        let _ = thread::spawn(STACK, || READERS.iter().for_each(|read| read()));
    }
}

/// Whether a `release` file names a module that is not the JDK's.
fn lists_other_modules(release: &[u8]) -> bool {
    let lists = release.split(|&byte| byte == b'\n').filter_map(|line| line.strip_prefix(b"MODULES="));
    let mut names = lists.flat_map(|list| list.split(|byte| b"\" \r".contains(byte)));
    names.any(|name| !(name.is_empty() || name.starts_with(b"java.") || name.starts_with(b"jdk.")))
}

fn serialized(contents: &impl serde::Serialize) -> Vec<u8> {
    postcard::to_allocvec(contents).expect("plain data can be serialized")
}

impl Cache {
    fn open() -> Option<Cache> {
        let options = options::get();
        let store = options.use_cache.then(|| Store::of_user(options.cache_size))??;
        // The layers of a container image keep no fraction of a second.
        let stamp = |path: &Path| path.metadata().ok().map(|file| (file.len(), file.mtime()));
        let vm = library::locate(Addr::of(&raw const CACHE))?;
        // SAFETY: the library stays mapped. Its first page is constant, and holds the build ID, a hash of the rest.
        let build = unsafe { std::slice::from_raw_parts(vm.base.as_ptr::<u8>(), Bytes::PAGE.get()) };
        let (release, image) = (std::fs::read(jdk::home().join("release")).ok()?, jdk::home().join("lib/modules"));
        // A program that `jlink` has put there is rebuilt under one release, often with a fixed time.
        let changed = |file: std::fs::Metadata| (file.ino(), file.ctime(), file.ctime_nsec());
        let rebuilt = lists_other_modules(&release).then(|| image.metadata().ok().map(changed));
        let jdk = (release, stamp(&image)?, rebuilt);
        Some(Cache { store, identity: Key::new("identity", (build, stamp(&vm.path)?, jdk)) })
    }

    fn key(&self, kind: &'static str, inputs: impl Hash) -> Key {
        Key::new(kind, (self.identity, inputs))
    }

    fn read(&self, key: Key) -> Option<Item> {
        self.store.read(key).inspect_err(|miss| log!(Info, "cache", "miss {key}: {miss}")).ok()
    }

    fn write(&self, key: Key, contents: &impl serde::Serialize) {
        self.write_bytes(key, &serialized(contents));
    }

    fn write_bytes(&self, key: Key, bytes: &[u8]) {
        match self.store.write(key, bytes) {
            Ok(()) => log!(Info, "cache", "wrote {key}: {} bytes", bytes.len()),
            Err(error) => log!(Info, "cache", "did not write {key}: {error}"),
        }
    }
}
