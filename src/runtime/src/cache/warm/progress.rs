//! What this run has made of the saved plans, and what it has to add to them.

use std::sync::LazyLock;

use parking_lot::{Mutex, MutexGuard};
use rustc_hash::FxHashMap;

use super::directory::directory;
use super::needs::Hindrance;
use super::profiles::{self, EarlierReceivers};
use super::shelves::{self, Kind, Owner, SHELF};
use super::table::{Draft, MethodKey};
use super::waiting::Waiting;
use crate::cache::Cache;
use crate::code::{MethodData, tiering};
use crate::{MethodRef, boot, log};

/// A run writes nothing unless this share of its optimized methods have new code: a few differ in each run.
const NEWS_SHARE: usize = 24;

/// A run is *trivial* unless, once the VM has started, it optimizes this many methods of the boot loader or one other.
/// Looking for what such a program has saved would take longer than compiling it.
const FEWEST_LIBRARY_METHODS: usize = 24;

/// It is locked only in `Java`, before the directory, and never across a safepoint.
static PROGRESS: LazyLock<Mutex<Progress>> = LazyLock::new(Mutex::default);

/// A `u32` is the address of a method's data.
#[derive(Default)]
pub(super) struct Progress {
    pub waiting: FxHashMap<u32, Waiting>,
    /// The methods that have had baseline code.
    pub warmed: Vec<&'static MethodData>,
    /// The methods that the optimizer has asked about.
    pub recalled: FxHashMap<u32, &'static MethodData>,
    pub receivers: EarlierReceivers,
    /// The methods that have run saved code.
    restored: Vec<MethodKey>,
    /// The last compilation of each method, unless saved code has followed it. It outlasts the method's class.
    compiled: FxHashMap<MethodKey, Compiled>,
    /// The bytes of those plans.
    pub recorded_bytes: usize,
    /// Towards [`FEWEST_LIBRARY_METHODS`].
    weight: usize,
}

pub(super) struct Compiled {
    pub plan: Vec<u8>,
    /// Whether it says more than the saved one did.
    pub is_news: bool,
    /// Present if it names only the JDK: the methods whose profiles another program would have to borrow with it.
    pub parts: Option<Box<[MethodKey]>>,
}

pub(super) fn progress() -> MutexGuard<'static, Progress> {
    PROGRESS.lock()
}

impl Progress {
    /// The method has optimized code, which is saved code unless it has just been `compiled`.
    pub fn note_optimized(&mut self, method: MethodRef, compiled: Option<Compiled>) {
        if boot::has_reached(boot::Phase::Live) {
            self.weight += if method.holder().loader().is_boot() { 1 } else { FEWEST_LIBRARY_METHODS };
        }
        let method = MethodKey::of(method, &mut directory());
        self.restored.extend(compiled.is_none().then_some(method));
        self.recorded_bytes -= self.compiled.remove(&method).map_or(0, |older| older.plan.len());
        self.recorded_bytes += compiled.as_ref().map_or(0, |newer| newer.plan.len());
        self.compiled.extend(compiled.map(|compiled| (method, compiled)));
    }

    fn is_trivial(&self) -> bool {
        self.weight < FEWEST_LIBRARY_METHODS
    }

    pub fn forget_unloading(&mut self) {
        let is_dead = |data: &MethodData| data.method().holder().is_unloading();
        self.waiting.retain(|_, waiting| !is_dead(waiting.data));
        // Another class may come to have a dead one's key, and not meet what that did.
        self.waiting.values_mut().for_each(Waiting::start_over);
        self.warmed.retain(|data| !is_dead(data));
        self.recalled.extract_if(|_, data| is_dead(data)).for_each(|(_, data)| self.receivers.forget(data));
    }
}

/// Whether to write. It also tells the log how the run has fared.
pub(in crate::cache) fn is_due() -> bool {
    if !super::is_on() {
        return false;
    }
    let progress = progress();
    for waiting in progress.waiting.values() {
        if let Some(Hindrance::NotYet(why)) = waiting.hindrance {
            log!(Debug, "cache", "miss {:?}: {why}", waiting.data.method());
        }
    }
    let (restored, compiled) = (progress.restored.len(), progress.compiled.len());
    log!(Info, "cache", "{restored} methods ran saved code, and {compiled} were optimized");
    let news = progress.compiled.values().filter(|compiled| compiled.is_news).count();
    SHELF.owner == Owner::Jdk || !progress.is_trivial() && news > (restored + compiled) / NEWS_SHARE
}

/// The items are opened again, since a copy of the process has no open files. They may have become newer.
pub(in crate::cache) fn save(cache: &Cache) {
    let (progress, mut directory) = (progress(), directory());
    if progress.is_trivial() {
        // With an item of its own, it borrows nothing.
        return shelves::write(cache, Kind::Plans, Owner::Program, &Draft::default());
    }
    let lasts = |reason| tiering::optimizer().is_some_and(|optimizer| optimizer.is_lasting_trap(reason));
    let mut snapshot = |data: &&MethodData| {
        Some((MethodKey::of(data.method(), &mut directory), progress.receivers.snapshot(data, &mut directory, lasts)?))
    };
    let snapshots: FxHashMap<_, _> = progress.recalled.values().filter_map(&mut snapshot).collect();
    let [old_plans, old_profiles] = [Kind::Plans, Kind::Profiles].map(|kind| shelves::open(kind, SHELF.owner));

    let (mut plans, mut profiles) = (Draft::default(), Draft::default());
    progress.compiled.iter().for_each(|(&method, compiled)| plans.add(method, &compiled.plan));
    snapshots.iter().for_each(|(&method, profile)| profiles.add(method, profile));
    match SHELF.owner {
        Owner::Program => plans.inherit(old_plans.as_ref(), |class| directory.find(class).is_some()),
        Owner::Jdk => {
            let borrowed = |&method: &MethodKey| Some((method, old_plans.as_ref()?.get(method)?.read()?));
            progress.restored.iter().filter_map(borrowed).for_each(|(method, plan)| plans.add(method, plan));
        }
    }
    profiles.inherit(old_profiles.as_ref(), |class| directory.find(class).is_some());
    progress.warmed.iter().for_each(|data| plans.add(MethodKey::of(data.method(), &mut directory), Vec::new()));
    // Whoever finds the plans finds profiles too.
    shelves::write(cache, Kind::Profiles, Owner::Program, &profiles);
    shelves::write(cache, Kind::Plans, Owner::Program, &plans);
    share(cache, &progress, &snapshots);
}

/// Adds to the JDK's items the code that they have nothing for.
///
/// Borrowed code keeps a program from making a profile of its own, so the borrowed one decides how the method is
/// inlined there. That is harmless only if it shows a single way through: the program takes it too, or deoptimizes.
fn share(cache: &Cache, progress: &Progress, snapshots: &FxHashMap<MethodKey, Vec<u8>>) {
    let old_plans = shelves::open(Kind::Plans, Owner::Jdk);
    let fit = progress.compiled.iter().filter_map(|(&method, it)| Some((method, &it.plan, it.parts.as_ref()?)));
    let is_single_minded = |part| snapshots.get(part).is_none_or(|profile| profiles::has_one_path(profile));
    let fit = fit.filter(|(_, _, parts)| parts.iter().all(is_single_minded));
    let news: Vec<_> = fit.filter(|&(method, ..)| old_plans.as_ref().and_then(|it| it.get(method)).is_none()).collect();
    if news.is_empty() {
        return;
    }
    let (mut plans, mut profiles) = (Draft::default(), Draft::default());
    plans.inherit(old_plans.as_ref(), |_| true);
    profiles.inherit(shelves::open(Kind::Profiles, Owner::Jdk).as_ref(), |_| true);
    for (method, plan, parts) in news {
        plans.add(method, plan);
        parts.iter().filter_map(|part| snapshots.get_key_value(part)).for_each(|(&part, it)| profiles.add(part, it));
    }
    shelves::write(cache, Kind::Profiles, Owner::Jdk, &profiles);
    shelves::write(cache, Kind::Plans, Owner::Jdk, &plans);
}
