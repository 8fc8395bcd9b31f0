//! Loading the supertypes of a class that is being defined, and checking that it may have them.

use std::cell::RefCell;

use cortado_classfile::ClassFile;
use cortado_classfile::descriptor::binary_name;
use smallvec::SmallVec;

use super::Loader;
use crate::class::{Blueprint, Traits};
use crate::jdk::errors;
use crate::linking::{ClassAccess, class_access};
use crate::{ClassRef, Text, Thread, Throws};

thread_local! {
    /// The classes whose supertypes this thread is loading.
    static UNDER_WAY: RefCell<Vec<(&'static Loader, &'static [u8])>> = const { RefCell::new(Vec::new()) };
}

type Supertypes = (Option<ClassRef>, SmallVec<[ClassRef; 4]>);

pub(super) fn load_supertypes(
    t: &mut Thread,
    loader: &'static Loader,
    file: ClassFile<'static>,
    is_hidden: bool,
) -> Throws<Supertypes> {
    let this = (loader, file.name());
    if !is_hidden && UNDER_WAY.with_borrow(|classes| classes.contains(&this)) {
        return Err(t.throw(&errors::ClassCircularityError, Text(file.name())));
    }
    // No name can lead back to a hidden class.
    UNDER_WAY.with_borrow_mut(|classes| classes.push(if is_hidden { (loader, b"") } else { this }));
    let mut load = |index| loader.load(t, file.pool().class_name(index));
    let supertypes = file
        .interfaces()
        .map(&mut load)
        .collect::<Throws<_>>()
        .and_then(|interfaces| Ok((file.super_class().map(load).transpose()?, interfaces)));
    UNDER_WAY.with_borrow_mut(Vec::pop);
    supertypes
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
