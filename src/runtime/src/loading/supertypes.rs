//! Loading the supertypes of a class that is being defined, and checking that it may have them.

use cortado_classfile::ClassFile;
use cortado_classfile::descriptor::binary_name;
use parking_lot::Mutex;
use smallvec::SmallVec;

use super::Loader;
use crate::class::{Blueprint, Traits};
use crate::jdk::errors;
use crate::linking::{ClassAccess, class_access};
use crate::{ClassRef, Text, Thread, Throws, monitors};

/// The definitions that are waiting for a supertype, in all threads.
static WAITING: Mutex<Vec<Waiting>> = Mutex::new(Vec::new());

#[derive(Clone, Copy, PartialEq)]
struct Waiting {
    /// The address of the thread.
    thread: usize,
    loader: &'static Loader,
    class: &'static [u8],
    supertype: &'static [u8],
}

type Supertypes = (Option<ClassRef>, SmallVec<[ClassRef; 4]>);

pub(super) fn load_supertypes(
    t: &mut Thread,
    loader: &'static Loader,
    file: ClassFile<'static>,
    is_hidden: bool,
) -> Throws<Supertypes> {
    let mut load = |index| {
        let supertype = file.pool().class_name(index);
        match loader.find_loaded(supertype) {
            Some(class) => Ok(class),
            // No name can lead back to a hidden class.
            None if is_hidden => loader.load(t, supertype),
            None => Waiting { thread: std::ptr::from_ref(t) as usize, loader, class: file.name(), supertype }.load(t),
        }
    };
    let interfaces = file.interfaces().map(&mut load).collect::<Throws<_>>()?;
    Ok((file.super_class().map(load).transpose()?, interfaces))
}

impl Waiting {
    fn load(self, t: &mut Thread) -> Throws<ClassRef> {
        let mut all = WAITING.lock();
        if self.closes_circle(&all) {
            drop(all);
            // A thread in the circle may have given up the loader's lock to avoid a deadlock, and wait to be woken.
            if let Some(object) = self.loader.object(t).filter(|&it| monitors::holds(t, it)).map(|it| it.root(t)) {
                monitors::notify_all(t, &object)?;
            }
            return Err(t.throw(&errors::ClassCircularityError, Text(self.supertype)));
        }
        all.push(self);
        drop(all);
        let supertype = self.loader.load(t, self.supertype);
        WAITING.lock().retain(|&other| other != self);
        supertype
    }

    /// Within one loader the circle is found across threads, which would otherwise wait for each other's locks. One
    /// that spans loaders shows when a thread comes to define the same class again.
    fn closes_circle(&self, all: &[Waiting]) -> bool {
        let awaited_by =
            |class: &&[u8]| all.iter().find(|it| it.loader == self.loader && it.class == *class).map(|it| it.supertype);
        let mut chain = std::iter::successors(Some(self.supertype), awaited_by).take(all.len() + 1);
        all.contains(self) || chain.any(|class| class == self.class)
    }
}

pub(super) fn check_supertypes(t: &mut Thread, plan: &Blueprint<'_>) -> Throws<()> {
    let superclass = plan.superclass.map(|class| (class, false));
    for (supertype, is_implemented) in superclass.into_iter().chain(plan.interfaces.iter().map(|&class| (class, true)))
    {
        if let Some(problem) = incompatibility(t, plan, supertype, is_implemented) {
            return Err(t.throw(
                &errors::IncompatibleClassChangeError,
                format_args!("class {} {problem}", binary_name(plan.name)),
            ));
        }
        let access = class_access(plan.package, supertype);
        if access != ClassAccess::Granted && !plan.traits.contains(Traits::ACCESSOR) {
            let (name, role) = (binary_name(plan.name), if is_implemented { "superinterface" } else { "superclass" });
            let message = match access.module_problem(t, &name, plan.package, supertype) {
                Some(problem) => format!("{role} access check failed: {problem}"),
                None => {
                    let kind = if supertype.kind_name() == "abstract class" { "abstract " } else { "" };
                    let place = plan.package.module.place(t);
                    let origins = match plan.package.module == supertype.module() {
                        true => format!("{name} and {supertype} are in {place}"),
                        false => format!("{name} is in {place}; {}", supertype.origin(t)),
                    };
                    format!("class {name} cannot access its {kind}{role} {supertype} ({origins})")
                }
            };
            return Err(t.throw(&errors::IllegalAccessError, message));
        }
    }
    Ok(())
}

fn incompatibility(t: &Thread, plan: &Blueprint<'_>, supertype: ClassRef, is_implemented: bool) -> Option<String> {
    Some(match (is_implemented, supertype.is_interface()) {
        (true, false) => {
            format!("can not implement {supertype}, because it is not an interface ({})", supertype.origin(t))
        }
        (false, true) => format!("has interface {supertype} as super class"),
        (false, false) if supertype.flags.is_final() => format!("cannot inherit from final class {supertype}"),
        _ if is_permitted(plan, supertype) => return None,
        (false, false) => format!("cannot inherit from sealed class {supertype}"),
        (true, true) if plan.file.flags().is_interface() => format!("cannot extend sealed interface {supertype}"),
        (true, true) => format!("cannot implement sealed interface {supertype}"),
    })
}

fn is_permitted(plan: &Blueprint<'_>, supertype: ClassRef) -> bool {
    let is_jdk_class = plan.traits.contains(Traits::TRUSTED) && !plan.traits.contains(Traits::HIDDEN);
    let Some(file) = supertype.file().filter(|_| !(is_jdk_class && plan.package.module.name.is_some())) else {
        return true;
    };
    file.permitted_subclasses().is_none_or(|mut permitted| {
        supertype.module() == plan.package.module
            && (plan.file.flags().is_public() || std::ptr::eq(supertype.package, plan.package))
            && !plan.traits.contains(Traits::HIDDEN)
            && permitted.any(|index| file.pool().class_name(index) == plan.name)
    })
}
