//! What this run has made of the saved plans, and what it has to add to them.

use std::borrow::Cow;
use std::sync::LazyLock;

use parking_lot::{Mutex, MutexGuard};
use rustc_hash::FxHashMap;

use super::directory::directory;
use super::needs::Hindrance;
use super::plan::Plan;
use super::profiles::EarlierReceivers;
use super::shelves::{self, Kind, Owner, SHELF};
use super::table::{Draft, MethodKey, Table};
use crate::cache::Cache;
use crate::code::{MethodData, tiering};
use crate::{ClassRef, log};

/// A run that has compiled fewer methods than this share of those that it was given writes nothing: a few differ in
/// each run.
const NEWS_SHARE: usize = 24;

/// It is locked only in `Java`, before the directory, and never across a safepoint.
static PROGRESS: LazyLock<Mutex<Progress>> = LazyLock::new(Mutex::default);

/// Methods are keyed by the address of their data.
#[derive(Default)]
pub(super) struct Progress {
    pub waiting: FxHashMap<u32, Waiting>,
    /// The methods that have had baseline code.
    pub warmed: Vec<&'static MethodData>,
    /// The methods that the optimizer has asked about.
    pub recalled: FxHashMap<u32, &'static MethodData>,
    pub receivers: EarlierReceivers,
    /// The last code of each method that has had any. It outlasts the method's class.
    pub plans: FxHashMap<MethodKey, Kept>,
    /// The bytes of those that this run has recorded.
    pub recorded_bytes: usize,
    pub restored: usize,
}

/// A plan whose method has been called.
pub(super) struct Waiting {
    pub data: &'static MethodData,
    pub bytes: &'static [u8],
    /// Read at the first attempt.
    pub plan: Option<Plan<'static>>,
    /// How many of its classes, and then of its needs, have been seen to be there.
    pub met: usize,
    pub hindrance: Option<Hindrance>,
}

pub(super) struct Kept {
    pub plan: Cow<'static, [u8]>,
    /// Whether it says more than the saved one did.
    pub is_news: bool,
    /// The methods whose profiles go with it, if it is fit for all programs.
    pub shared: Option<Box<[MethodKey]>>,
}

pub(super) fn progress() -> MutexGuard<'static, Progress> {
    PROGRESS.lock()
}

impl Progress {
    pub fn forget(&mut self, is_dead: impl Fn(ClassRef) -> bool) {
        let is_dead = |data: &MethodData| is_dead(data.method().holder());
        self.waiting.retain(|_, waiting| !is_dead(waiting.data));
        // Another class may come to have a dead one's key, and not meet what that did.
        self.waiting.values_mut().for_each(|waiting| waiting.met = 0);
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
    let news = progress.plans.values().filter(|kept| kept.is_news).count();
    for Waiting { data, hindrance, .. } in progress.waiting.values() {
        if let Some(Hindrance::NotYet(why)) = hindrance {
            log!(Debug, "cache", "miss {:?}: {why}", data.method());
        }
    }
    let (restored, compiled) = (progress.restored, progress.plans.len().saturating_sub(progress.restored));
    log!(Info, "cache", "{restored} methods ran saved code, and {compiled} were compiled");
    SHELF.owner == Owner::Jdk || news > progress.plans.len() / NEWS_SHARE
}

pub(in crate::cache) fn save(cache: &Cache) {
    let (progress, mut directory) = (progress(), directory());
    let lasts = |reason| tiering::optimizer().is_some_and(|optimizer| optimizer.is_lasting_trap(reason));
    let mut snapshot = |data: &&MethodData| {
        Some((MethodKey::of(data.method(), &mut directory), progress.receivers.snapshot(data, &mut directory, lasts)?))
    };
    let snapshots: FxHashMap<_, _> = progress.recalled.values().filter_map(&mut snapshot).collect();
    let (old_plans, old_profiles) = (SHELF.plans, SHELF.profiles());

    let (mut plans, mut profiles) = (Draft::default(), Draft::default());
    progress.plans.iter().for_each(|(&key, kept)| plans.add(key, &kept.plan));
    snapshots.iter().for_each(|(&key, profile)| profiles.add(key, profile));
    if SHELF.owner == Owner::Program {
        plans.inherit(old_plans, |class| directory.find(class).is_some());
    }
    profiles.inherit(old_profiles, |class| directory.find(class).is_some());
    for data in progress.warmed.iter().filter(|data| tiering::has_repaid_compilation(data)) {
        plans.add(MethodKey::of(data.method(), &mut directory), &[]);
    }
    // Whoever finds the plans finds profiles too.
    shelves::write(cache, Kind::Profiles, Owner::Program, &profiles);
    shelves::write(cache, Kind::Plans, Owner::Program, &plans);
    share(cache, &progress, &snapshots);
}

/// Adds to the JDK's items the code that they have nothing for.
fn share(cache: &Cache, progress: &Progress, snapshots: &FxHashMap<MethodKey, Vec<u8>>) {
    let old = |kind| shelves::open(kind, Owner::Jdk).unwrap_or(Table::default());
    let (old_plans, mut plans, mut profiles) = (old(Kind::Plans), Draft::default(), Draft::default());
    let fit = progress.plans.iter().filter_map(|(&key, kept)| Some((key, &kept.plan, kept.shared.as_ref()?)));
    let news: Vec<_> = fit.filter(|&(key, ..)| old_plans.get(key).is_none()).collect();
    if news.is_empty() {
        return;
    }
    plans.inherit(old_plans, |_| true);
    profiles.inherit(old(Kind::Profiles), |_| true);
    for (key, plan, methods) in news {
        plans.add(key, plan);
        methods.iter().filter_map(|key| snapshots.get_key_value(key)).for_each(|(&key, it)| profiles.add(key, it));
    }
    shelves::write(cache, Kind::Profiles, Owner::Jdk, &profiles);
    shelves::write(cache, Kind::Plans, Owner::Jdk, &plans);
}
