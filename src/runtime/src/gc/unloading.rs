//! Which classes stay loaded, and when to look for those that need not.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use cortado_heap::{Cause, ObjRef, Special};
use cortado_platform::Bytes;

use super::{budget, collect, exhaustion};
use crate::metadata::{self, Domain};
use crate::{Loader, Thread, Throws, code, object, options};

const LEAST_THRESHOLD: Bytes = Bytes::mib(24);
/// The size of metadata that starts the next search for dead classes. A program can fill metadata and hardly
/// touch the heap.
static THRESHOLD: AtomicUsize = AtomicUsize::new(LEAST_THRESHOLD.get());

/// Whether a domain lives whatever its holder does.
pub(super) fn is_root(domain: &Domain) -> bool {
    domain.is_root() || !options::get().class_unloading
}

/// The unloadable domain of a loader, or of the mirror of a weak hidden class.
pub(super) fn domain_held_by(special: Special, holder: ObjRef) -> Option<&'static Domain> {
    let domain = match special {
        Special::Loader => Loader::existing(holder)?.domain,
        Special::Mirror => object::mirrored_class(holder)?.domain,
    };
    (domain.keep_alive_slot()?.load() == Some(holder)).then_some(domain)
}

pub(super) fn unload(is_alive: &dyn Fn(ObjRef) -> bool) {
    let has_live_holder = |domain: &Domain| is_root(domain) || domain.holder().slot().load().is_some_and(is_alive);
    // SAFETY: the collector calls this in a pause, at the end of a marking.
    unsafe { metadata::unload_dead_domains(has_live_holder, |dead| code::forget_domains(dead)) };
    crate::continuations::code_has_changed();
    raise_threshold();
}

fn raise_threshold() {
    let used = metadata::usage().used;
    THRESHOLD.store((used + used / 2).max(LEAST_THRESHOLD).get(), Relaxed);
}

/// Unloads classes if metadata has grown, or if `has_room` is false; throws `OutOfMemoryError` if it still is.
pub fn before_class_definition(t: &mut Thread, has_room: impl Fn() -> bool) -> Throws<()> {
    if metadata::usage().used.get() > THRESHOLD.load(Relaxed) {
        raise_threshold();
        collect(t, Cause::MetadataGrowth);
    }
    budget::before_more_metadata(t)?;
    // The first of these spares soft references.
    for cause in [Cause::MetadataLimit, Cause::LastResort] {
        if has_room() {
            return Ok(());
        }
        collect(t, cause);
    }
    if has_room() { Ok(()) } else { Err(exhaustion::throw(t, exhaustion::Resource::Metadata)) }
}
