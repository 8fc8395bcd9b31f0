//! The life of optimized code: what it assumes, and what happens when that stops being true.
//!
//! ```text
//!   publish --> live --(a guard failed)--> retired: no call enters it, but its frames go on
//!                 |                           |
//!                 +--(an assumption broke)--> invalid: its frames deoptimize --(no frame is left)--> freed
//! ```
//!
//! An assumption is checked when its code is published and is broken only under the same lock. If code depends on it,
//! that happens with the world stopped, so no thread sees the new state and the old code together.

mod hierarchy;
mod history;

use std::sync::LazyLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use cortado_classfile::{Bci, Opcode};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

pub use self::hierarchy::ConcreteClasses;
pub(crate) use self::hierarchy::add_to_hierarchy;
pub use self::history::History;
use crate::code::{self, Blob, MethodData, tiering};
use crate::jdk::invoke::CallSite;
use crate::metadata::{Domain, RootCell};
use crate::optimized::{OptimizedCode, redirect_invalid_frames};
use crate::threads::{World, stop_the_world};
use crate::{Class, ClassRef, Handle, MethodRef, Thread, options, outln};

/// Dead code is looked for once there is this much of it, since that stops the world.
const SWEEP_BYTES: usize = 512 << 10;
/// A call site whose target has changed under optimized code this often is no longer taken for a constant.
const MOST_RETARGETS: u8 = 2;
const MOST_REMEMBERED_SITES: usize = 1 << 16;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Assumption {
    /// All instances of `of` are of just the class `is`.
    OnlyClass {
        of: ClassRef,
        is: ClassRef,
    },
    NeverOverridden(MethodRef),
    /// Made, for each method whose body is used, only once an agent [may redefine](may_redefine) classes.
    NeverReplaced(MethodRef),
    /// No `static final` field of the class is set through `Unsafe` or JNI.
    NeverPatched(ClassRef),
    CallSiteTarget {
        site: &'static RootCell,
        target: &'static RootCell,
    },
}

/// What an assumption is about: the address of a class or method, or the identity hash of a call site.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Subject {
    Metadata(u32),
    Body(u32),
    Finals(u32),
    CallSite(u32),
}

struct Published {
    blob: &'static Blob,
    data: &'static MethodData,
    osr: Option<Bci>,
    subjects: Vec<Subject>,
    is_retired: bool,
}

#[derive(Default)]
struct Registry {
    /// By the start of the blob.
    code: FxHashMap<u32, Published>,
    dependents: FxHashMap<Subject, Vec<u32>>,
    /// By the address of the method's data, and the loop.
    osr_entries: FxHashMap<(u32, Bci), u32>,
    retargets: FxHashMap<Subject, u8>,
    /// The bytes of code that were retired since the last sweep.
    retired_bytes: usize,
}

static REGISTRY: LazyLock<Mutex<Registry>> = LazyLock::new(Mutex::default);

impl Assumption {
    pub(crate) fn holds(self, t: &Thread) -> bool {
        match self {
            Assumption::OnlyClass { of, is } => of.concrete.only() == Some(is),
            Assumption::NeverOverridden(method) => !method.is_overridden(),
            Assumption::NeverReplaced(method) => {
                method.code.successor().is_none() && !method.code.data().is_some_and(|it| it.optimization.marks.any())
            }
            Assumption::NeverPatched(class) => class.pool().is_none_or(|pool| pool.rely_on_final_statics()),
            Assumption::CallSiteTarget { site, target } => {
                site.get(t).and_then(|site| site.read_ref(&CallSite::target)) == target.get(t)
            }
        }
    }

    fn subject(self, t: &Thread) -> Subject {
        match self {
            Assumption::OnlyClass { of, .. } => Subject::Metadata(of.address()),
            Assumption::NeverOverridden(method) => Subject::Metadata(method.address()),
            Assumption::NeverReplaced(method) => Subject::Body(method.address()),
            Assumption::NeverPatched(class) => Subject::Finals(class.address()),
            Assumption::CallSiteTarget { site, .. } => {
                Subject::CallSite(site.get(t).map_or(0, |it| t.identity_hash(it)))
            }
        }
    }

    /// Whether it has been broken so seldom that it is worth making.
    pub fn is_promising(self, t: &Thread) -> bool {
        REGISTRY.lock().retargets.get(&self.subject(t)).is_none_or(|&count| count < MOST_RETARGETS)
    }
}

impl Published {
    fn code(&self) -> &'static OptimizedCode {
        self.blob.optimized().expect("only optimized code is published")
    }
}

impl Registry {
    /// Stops calls and loops from entering the code, and tells whether they still could.
    fn retire(&mut self, start: u32) -> bool {
        let Some(published) = self.code.get_mut(&start).filter(|published| !published.is_retired) else { return false };
        published.is_retired = true;
        let (data, method) = (published.data, published.data.method());
        match published.osr {
            Some(bci) => _ = self.osr_entries.remove(&(data.address(), bci)),
            None => _ = method.code.replace_entry(start, tiering::unoptimized_entry(method)),
        }
        data.optimization.start_over(data, published.osr.is_none());
        self.retired_bytes += published.blob.size as usize;
        true
    }

    fn invalidate(&mut self, start: u32, cause: &str) {
        self.retire(start);
        let Some(published) = self.code.get_mut(&start) else { return };
        published.code().invalidate();
        if options::get().trace_deoptimization {
            outln!("invalid {:?}: {cause}", published.data.method());
        }
        self.forget_subjects(start);
    }

    fn forget_subjects(&mut self, start: u32) {
        let subjects = self.code.get_mut(&start).map(|published| std::mem::take(&mut published.subjects));
        for subject in subjects.into_iter().flatten() {
            if let Some(dependents) = self.dependents.get_mut(&subject) {
                dependents.retain(|&dependent| dependent != start);
                if dependents.is_empty() {
                    self.dependents.remove(&subject);
                }
            }
        }
    }

    fn break_subjects(&mut self, world: &World<'_>, subjects: &[Subject], cause: &str) {
        for subject in subjects {
            self.dependents.remove(subject).into_iter().flatten().for_each(|start| self.invalidate(start, cause));
        }
        world.threads().for_each(redirect_invalid_frames);
    }

    /// # Safety
    /// The code is retired, and no frame runs it.
    unsafe fn free(&mut self, start: u32) {
        self.forget_subjects(start);
        if let Some(published) = self.code.remove(&start) {
            // SAFETY: the caller's promise, and this was the last reference.
            unsafe { code::free(published.blob) };
        }
    }
}

/// Sends calls of the method, or its baseline frames at the loop `osr`, to `blob`. If an assumption has been broken
/// meanwhile, this frees the blob and returns false.
pub fn publish(
    t: &Thread,
    blob: &'static Blob,
    data: &'static MethodData,
    osr: Option<Bci>,
    made: &[Assumption],
) -> bool {
    let subjects: Vec<_> = made.iter().map(|assumption| assumption.subject(t)).collect();
    let mut registry = REGISTRY.lock();
    let is_unwatched = may_redefine() && !made.contains(&Assumption::NeverReplaced(data.method()));
    // Saved code and a compilation may race for one method.
    let is_late = osr.is_none() && data.optimization.code_size() != 0;
    if is_unwatched || is_late || !made.iter().all(|assumption| assumption.holds(t)) {
        // SAFETY: nothing has led to it yet.
        unsafe { code::free(blob) };
        return false;
    }
    subjects.iter().for_each(|&subject| registry.dependents.entry(subject).or_default().push(blob.start));
    registry.code.insert(blob.start, Published { blob, data, osr, subjects, is_retired: false });
    match osr {
        Some(bci) => _ = registry.osr_entries.insert((data.address(), bci), blob.start),
        None => {
            data.optimization.set_code_size(blob.size);
            data.method().code.set_entry(blob.start);
        }
    }
    true
}

/// The code that takes over baseline frames at this loop.
pub fn osr_entry(data: &MethodData, bci: Bci) -> Option<u32> {
    REGISTRY.lock().osr_entries.get(&(data.address(), bci)).copied()
}

/// Sends new calls back to the baseline tier, and tells whether they still went to `blob`.
pub fn retire(blob: &Blob) -> bool {
    REGISTRY.lock().retire(blob.start)
}

/// Invalidates the code that took the old target of a call site for a constant. The new one has been stored.
pub(crate) fn call_site_changed(t: &mut Thread, site: &Handle) {
    let Some(subject) = site.get(t).raw().existing_hash().map(|hash| Subject::CallSite(hash.get())) else { return };
    if REGISTRY.lock().dependents.contains_key(&subject) {
        stop_the_world(Some(t), |world| {
            let mut registry = REGISTRY.lock();
            // Nothing tells when a call site dies.
            if registry.retargets.len() >= MOST_REMEMBERED_SITES {
                registry.retargets.clear();
            }
            let retargets = registry.retargets.entry(subject).or_default();
            *retargets = retargets.saturating_add(1);
            registry.break_subjects(world, &[subject], "a call site has a new target");
        });
    }
}

static MAY_REDEFINE: AtomicBool = AtomicBool::new(false);

/// Whether an agent can replace the bodies of methods. If so, code may contain a copy of one only under
/// [`Assumption::NeverReplaced`].
pub fn may_redefine() -> bool {
    MAY_REDEFINE.load(Relaxed)
}

/// Makes [`may_redefine`] true before there is any code.
pub fn expect_redefinition() {
    MAY_REDEFINE.store(true, Relaxed);
}

/// Makes [`may_redefine`] true, and discards the code that was compiled without it.
pub fn allow_redefinition(t: &mut Thread) {
    if may_redefine() {
        return;
    }
    stop_the_world(Some(t), |world| {
        MAY_REDEFINE.store(true, Relaxed);
        let mut registry = REGISTRY.lock();
        let all: Vec<_> = registry.code.keys().copied().collect();
        all.into_iter().for_each(|start| registry.invalidate(start, "an agent may redefine classes"));
        world.threads().for_each(redirect_invalid_frames);
        tiering::discard_baseline_code(|_| true);
    });
}

/// Discards the code that may hold the value of a `static final` field of `class`.
pub(crate) fn finals_patched(t: &mut Thread, class: ClassRef) {
    let reads_one = |data: &MethodData| {
        let reads = data.code().instructions().filter(|it| it.opcode == Opcode::Getstatic);
        reads.filter_map(|it| data.method().pool().resolved_field(it.cp_index())).any(|field| field.holder() == class)
    };
    stop_the_world(Some(t), |world| {
        REGISTRY.lock().break_subjects(world, &[Subject::Finals(class.address())], "a final field is patched");
        tiering::discard_baseline_code(reads_one);
    });
}

/// Invalidates the code that has the bodies of these methods in it.
pub(crate) fn bodies_changed(world: &World<'_>, methods: &[MethodRef], cause: &str) {
    let subjects: Vec<_> = methods.iter().map(|method| Subject::Body(method.address())).collect();
    REGISTRY.lock().break_subjects(world, &subjects, cause);
}

/// Frees the retired code that no frame runs, if there is much of it or `is_urgent`.
pub fn sweep(t: &mut Thread, is_urgent: bool) {
    let retired_bytes = REGISTRY.lock().retired_bytes;
    if retired_bytes < if is_urgent { 1 } else { SWEEP_BYTES } {
        return;
    }
    stop_the_world(Some(t), |world| {
        let running = code::RunningCode::of(world);
        let mut registry = REGISTRY.lock();
        let is_dead = |it: &&Published| it.is_retired && !running.may_return_to(it.blob);
        let dead: Vec<u32> = registry.code.values().filter(is_dead).map(|published| published.blob.start).collect();
        // SAFETY: the world is stopped, and no thread or continuation has a frame of it.
        dead.into_iter().for_each(|start| unsafe { registry.free(start) });
        registry.retired_bytes = 0;
    });
}

/// Frees the code that names a class of these domains, which are being unloaded.
///
/// # Safety
/// The world is stopped, and no frame keeps one of the domains alive.
pub(crate) unsafe fn forget_domains(dead: &[&'static Domain]) {
    dead.iter().flat_map(|domain| domain.classes()).for_each(hierarchy::remove_from_hierarchy);
    crate::warm::forget_unloading();
    if let Some(optimizer) = tiering::optimizer() {
        optimizer.forget_classes(&Class::is_unloading);
    }
    let mut registry = REGISTRY.lock();
    let names_dead = |it: &&Published| {
        it.data.method().holder().is_unloading() || it.code().classes.iter().any(|it| it.is_unloading())
    };
    let doomed: Vec<u32> = registry.code.values().filter(names_dead).map(|published| published.blob.start).collect();
    for start in doomed {
        registry.retire(start);
        // SAFETY: a frame of this code would have kept all its classes alive.
        unsafe { registry.free(start) };
    }
}
