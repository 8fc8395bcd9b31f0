//! Profiles and optimized code that are kept between runs.
//!
//! Each compilation leaves a *plan*: the classes that it saw, the constants that it found resolved, the classes that
//! it found initialized, and, if all its addresses have symbols and none of its values is private, the code.
//!
//! ```text
//!   first call --> waiting --(its needs are met)--> the saved code is checked, relocated and published
//!                     |                        \--> or the method is compiled at once, from its saved profile
//!                     +--(hot before that)--------> compiled as in any run
//! ```
//!
//! A waiting method runs in the lower tiers and comes here whenever its count of calls runs out, so all of this
//! happens on the program's threads, at the entry of a method. Published code is like any other.

mod directory;
mod needs;
mod plan;
mod privacy;
mod profiles;
mod progress;
mod record;
mod relocate;
mod restore;
mod shelves;
mod table;
mod waiting;
pub(crate) mod witness;

use std::sync::LazyLock;
use std::time::Instant;

use parking_lot::Mutex;

pub(crate) use self::directory::class_defined;
use self::directory::{ClassKey, directory};
use self::needs::Hindrance;
pub use self::plan::Form;
use self::privacy::Privacy;
pub use self::profiles::Seen;
use self::progress::{Compiled, progress};
pub(super) use self::progress::{is_due, save};
pub use self::record::{CodeField, Compilation, Sighting};
use self::shelves::{Owner, SHELF};
use self::table::{Entry, MOST_BYTES, MethodKey};
use self::waiting::Waiting;
pub use self::witness::{Look, watch};
use super::CACHE;
use crate::code::{MethodData, TypeCell, tiering};
use crate::{ClassRef, MethodRef, Ref, Thread, debugging, log, options, outln, recording, speculation};

/// It is locked only in `Java`, and never across a safepoint.
static PRIVACY: LazyLock<Mutex<Privacy>> = LazyLock::new(Mutex::default);

/// How far a method's plan has come.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Step {
    Waits,
    Restored,
    /// The method is to be compiled now.
    IsDue,
}

static IS_WANTED: LazyLock<bool> = LazyLock::new(|| {
    let options = options::get();
    let is_stressed =
        options.stress_optimizer || options.stress_deoptimization.is_some() || options.stress_safepoints.is_some();
    let is_inspected = options.print_assembly || options.print_inlining || !options.print_ir.is_empty();
    options.cache_code && tiering::wants_optimizer() && !is_stressed && !is_inspected && CACHE.is_some()
});

fn is_on() -> bool {
    *IS_WANTED && !debugging::has_agent() && !speculation::may_redefine()
}

pub(super) fn read_ahead() {
    if is_on() {
        LazyLock::force(&SHELF);
    }
}

/// The instruction sets and options that decide where code may run, and which kernels it calls.
fn target() -> u32 {
    macro_rules! detected {
        ($($name:tt)*) => { [$(std::arch::is_x86_feature_detected!($name)),*] };
    }
    let features = detected!("ssse3" "sse4.1" "sse4.2" "popcnt" "avx" "avx2" "fma" "f16c" "bmi1" "bmi2" "lzcnt" "adx"
        "aes" "pclmulqdq" "sha" "vaes" "avx512f" "avx512bw" "avx512vl" "avx512dq");
    let choices = [options::get().use_avx >= 2, options::get().implicit_null_checks];
    features.into_iter().chain(choices).fold(0, |word, has| word << 1 | u32::from(has))
}

fn key_of(method: MethodRef) -> MethodKey {
    MethodKey::of(method, &mut directory())
}

/// The loaded class with this key. It stays loaded up to the thread's next safepoint.
fn find_class(t: &Thread, key: ClassKey) -> Option<ClassRef> {
    let class = directory().find(key)?;
    class.domain.keep_alive_slot().is_none_or(|holder| Ref::load_weak(t, holder).is_some()).then_some(class)
}

/// Whether an earlier run has compiled the method, which is about to run for the first time. It reaches no safepoint.
pub(crate) fn is_known(data: &'static MethodData) -> bool {
    if !is_on() || SHELF.plans.is_none() {
        return false;
    }
    let Some(entry) = SHELF.plan(key_of(data.method())) else { return false };
    if !entry.is_empty() {
        progress().waiting.insert(data.address(), Waiting::new(data, entry));
    }
    true
}

/// Takes the method's plan, if it has one, as far as it can go now.
pub(crate) fn advance(t: &mut Thread, data: &'static MethodData) -> Option<Step> {
    if !is_on() || data.optimization.code_size() != 0 {
        return None;
    }
    // Other threads see no plan meanwhile.
    let mut waiting = progress().waiting.remove(&data.address())?;
    let (method, started) = (data.method(), Instant::now());
    match waiting.attempt(t) {
        Ok(Some(size)) => {
            log!(Debug, "cache", "hit {method:?}: {size} bytes of code, after {} calls", data.calls.count());
            recording::compiled(method, "optimized", started, size);
            if options::get().print_compilation {
                outln!("optimized {method:?}, {size} bytes from the cache");
            }
            progress().note_optimized(method, None);
            Some(Step::Restored)
        }
        Ok(None) => Some(Step::IsDue),
        Err(Hindrance::Never(why)) => {
            log!(Debug, "cache", "miss {method:?}: {why}");
            (SHELF.owner == Owner::Program).then_some(Step::IsDue)
        }
        Err(Hindrance::NotYet(_)) => {
            progress().waiting.insert(data.address(), waiting);
            Some(Step::Waits)
        }
    }
}

pub(crate) fn note_baseline(data: &'static MethodData) {
    if is_on() {
        progress().warmed.push(data);
    }
}

/// The optimizer is about to look at the method's profile, which this adds the saved one to.
pub fn recall(_: &Thread, method: MethodRef) {
    if !is_on() || method.bytecode().is_none() {
        return;
    }
    let mut progress = progress();
    if method.code.data().is_some_and(|data| progress.recalled.contains_key(&data.address())) {
        return;
    }
    let has_own = method.code.data().and_then(MethodData::profile).is_some();
    // Another program's habits count only where borrowed code has kept this one's from being seen.
    let saved =
        SHELF.profile(key_of(method)).filter(|_| SHELF.owner == Owner::Program || !has_own).and_then(Entry::read);
    if has_own || saved.is_some() {
        witness::unwatched(|| {
            let data = MethodData::of(method);
            progress.recalled.insert(data.address(), data);
            saved.into_iter().for_each(|saved| progress.receivers.take_in(data, &saved));
        });
    }
}

/// The classes stay loaded up to the thread's next safepoint.
pub fn receivers(t: &Thread, cell: &TypeCell) -> Seen {
    progress().receivers.merged(cell, |key| find_class(t, key))
}

/// Keeps a plan of the compilation, whose code has just been published for calls of its method.
pub fn record(t: &Thread, compilation: &Compilation<'_>) {
    let Some(code) = compilation.blob.optimized() else { return };
    if !is_on() || progress().recorded_bytes > MOST_BYTES {
        return;
    }
    let recorded = record::record(t, compilation, &mut PRIVACY.lock());
    if let Some(why) = recorded.obstacle {
        log!(Debug, "cache", "will not save the code of {:?}: {why}", code.method);
    }
    let had_plan = SHELF.plan(key_of(code.method)).is_some_and(|entry| !entry.is_empty());
    let is_for_all = recorded.obstacle.is_none() && recorded.names_only_the_jdk && compilation.is_specialized;
    let compiled = Compiled {
        is_news: recorded.obstacle.is_none() || !had_plan,
        parts: is_for_all.then(|| compilation.inlined_elsewhere.iter().copied().map(key_of).collect()),
        plan: recorded.plan,
    };
    progress().note_optimized(code.method, Some(compiled));
}

/// Classes are being unloaded. The world is stopped.
pub(crate) fn forget_unloading() {
    progress().forget_unloading();
    directory().forget_unloading();
    *PRIVACY.lock() = Privacy::default();
}
