//! Writing the cache when the VM ends.
//!
//! That is left to a copy of the process, so a program's exit waits only for the `fork`.

use std::time::Duration;

use cortado_platform::Owner;
use cortado_platform::detach::{self, Caller};

use super::{CACHE, Cache, boot_layer, checked, prebuilt, warm};
use crate::logging::{self, Level};
use crate::{log, options};

/// The copy may wait for a lock that no thread of its own holds.
const TIME_LIMIT: Duration = Duration::from_secs(60);

/// What the copy does without.
const HEAP: &[Owner] = &[Owner("Java heap"), Owner("collector tables")];

/// A kind of item. Both functions run with the Java threads halted.
struct Saver {
    /// Whether this run has learned enough to be worth a write. The program waits for the answer.
    is_due: fn() -> bool,
    /// It may run in the copy, which has no other thread. It must not stop the world or read an object.
    save: fn(&Cache),
}

const SAVERS: &[Saver] = &[
    // Before the twins of prebuilt classes are made, which it would take for loaded ones.
    Saver { is_due: warm::is_due, save: warm::save },
    Saver { is_due: boot_layer::is_due, save: boot_layer::save },
    Saver { is_due: checked::is_due, save: checked::save },
    Saver { is_due: prebuilt::is_due, save: prebuilt::save },
];

/// The Java threads are halted for good.
pub(crate) fn save_at_exit() {
    let Some(cache) = CACHE.as_ref() else { return };
    let due: Vec<_> = SAVERS.iter().filter(|saver| (saver.is_due)()).collect();
    if due.is_empty() {
        return;
    }
    if let Err(error) = cache.store.prepare() {
        return log!(Info, "cache", "did not write to {}: {error}", cache.store.folder().display());
    }
    let save = || due.iter().for_each(|saver| (saver.save)(cache));
    let options = options::get();
    let caller = if options.properties.get("sun.java.launcher").is_some() { Caller::Exits } else { Caller::LivesOn };
    // The copy has nowhere to log to.
    let is_background = options.write_cache_in_background && !logging::enabled(Level::Info, "cache");
    // SAFETY: no saver reads an object.
    if !is_background || unsafe { detach::run(caller, HEAP, TIME_LIMIT, save) }.is_err() {
        save();
    }
}
