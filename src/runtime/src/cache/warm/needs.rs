//! Waiting for what a plan needs.
//!
//! Nothing is loaded or initialized for a plan, and no Java code runs. But a constant that the program has not
//! resolved yet is resolved for it, once that takes no more than a look at classes that are there.

use cortado_classfile::{Bci, CpIndex, MemberRef, Tag};

use super::find_class;
use super::plan::{ClassNumber, MethodName, Need, Plan};
use super::record::adapter_at;
use crate::linking::{ClassAccess, class_access, find_field, find_method, is_agreed};
use crate::loading::has_security_manager;
use crate::{ClassRef, MethodRef, Signature, Thread, Throws};

/// Why a plan cannot be carried out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Hindrance {
    NotYet(&'static str),
    Never(&'static str),
}

pub(super) const NOT_LOADED: Hindrance = Hindrance::NotYet("a class that it needs is not loaded, or has changed");
pub(super) const DAMAGED: Hindrance = Hindrance::Never("it is damaged");
const UNRESOLVED: Hindrance = Hindrance::NotYet("a constant that it needs is not resolved");
const OTHER_CLASS: Hindrance = Hindrance::Never("a name stands for another class");

/// The classes of a plan. Whoever has them reaches no safepoint, or holds them.
pub(super) struct Classes(pub Vec<ClassRef>);

impl Classes {
    pub fn find(t: &Thread, plan: &Plan) -> Result<Classes, Hindrance> {
        plan.classes.iter().map(|&key| find_class(t, key)).collect::<Option<_>>().map(Classes).ok_or(NOT_LOADED)
    }

    pub fn get(&self, number: ClassNumber) -> Result<ClassRef, Hindrance> {
        self.0.get(number.0 as usize).copied().ok_or(DAMAGED)
    }

    pub fn method(&self, name: MethodName) -> Result<MethodRef, Hindrance> {
        self.get(name.holder)?.methods().get(usize::from(name.index)).ok_or(DAMAGED)
    }

    /// Meets the need if that can be done unseen. The classes are held.
    pub fn meet(&self, t: &mut Thread, need: Need) -> Result<(), Hindrance> {
        let agrees = |found: Option<bool>, absent| found.ok_or(absent)?.then_some(()).ok_or(OTHER_CLASS);
        match need {
            Need::Initialized(class) => {
                let hindrance = Hindrance::NotYet("a class that it needs is not initialized");
                self.get(class)?.is_initialized().then_some(()).ok_or(hindrance)
            }
            Need::Class { holder, index, class } => {
                let class = self.get(class)?;
                agrees(resolve_class(t, self.get(holder)?, CpIndex(index)).map(|found| found == class), UNRESOLVED)
            }
            Need::Constant { holder, index } => {
                resolve_constant(t, self.get(holder)?, CpIndex(index)).ok_or(UNRESOLVED)
            }
            Need::Adapter { method, bci, adapter } => {
                let (found, adapter) = (adapter_at(self.method(method)?, Bci(bci.into())), self.method(adapter)?);
                agrees(
                    found.map(|found| found.0 == adapter),
                    Hindrance::NotYet("a call site that it needs is not linked"),
                )
            }
            Need::Declared { user, class } => {
                let element = self.get(class)?.element();
                let found = self.get(user)?.loader().find_declared(element.name());
                agrees(
                    if element.is_primitive() { Some(true) } else { found.map(|found| found == element) },
                    UNRESOLVED,
                )
            }
        }
    }
}

/// A resolution that fails here would fail later too, and the program will hear of it then.
fn quietly<T>(t: &mut Thread, resolve: impl FnOnce(&mut Thread) -> Throws<T>) -> Option<T> {
    resolve(t).inspect_err(|_| _ = t.take_exception()).ok()
}

fn resolve_class(t: &mut Thread, user: ClassRef, index: CpIndex) -> Option<ClassRef> {
    let pool = user.pool()?;
    pool.resolved_class(index).or_else(|| {
        if index != pool.file.this_class() {
            (!has_security_manager(t)).then_some(())?;
            // A module may yet be opened, so a refusal must not be made final.
            let class = user.loader().find_loaded(pool.file.pool().class_name(index))?;
            (class_access(user.package, class) == ClassAccess::Granted).then_some(())?;
        }
        quietly(t, |t| pool.resolve_class(t, index)).inspect(|_| pool.follow_plan(index))
    })
}

/// The classes that a member's resolution asks for are earlier needs.
fn resolve_constant(t: &mut Thread, user: ClassRef, index: CpIndex) -> Option<()> {
    let pool = user.pool()?;
    // The run may never get to the instruction, and must then be free of its loader constraints.
    let is_free = |holder_of: fn(ClassRef, &Signature<'_>) -> Option<ClassRef>| {
        let MemberRef { class, name, descriptor, .. } = pool.file.pool().member_ref(index);
        let named = pool.resolved_class(class)?;
        let holder = holder_of(named, &Signature::new(name, descriptor)).unwrap_or(named);
        is_agreed(user, holder, descriptor).then_some(())
    };
    match pool.file.pool().tag(index) {
        Tag::Fieldref => pool.resolved_field(index).map(drop).or_else(|| {
            is_free(|class, wanted| Some(find_field(class, wanted)?.holder()))?;
            quietly(t, |t| pool.resolve_field(t, index)).map(drop)
        }),
        Tag::Methodref | Tag::InterfaceMethodref => pool.resolved_method(index).map(drop).or_else(|| {
            is_free(|class, wanted| Some(find_method(class, wanted)?.holder()))?;
            quietly(t, |t| pool.resolve_method(t, index)).map(drop)
        }),
        Tag::String => quietly(t, |t| pool.resolve_string(t, index)).map(drop),
        _ => pool.resolved_object(index).map(drop),
    }
}
