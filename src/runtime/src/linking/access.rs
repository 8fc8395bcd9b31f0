//! Access control (JVMS 5.4.4).

use cortado_classfile::AccessFlags;
use cortado_classfile::descriptor::binary_name;

use crate::class::Traits;
use crate::jdk::errors;
use crate::loading::Package;
use crate::{ClassRef, Thread, Throws};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ClassAccess {
    Granted,
    NotPublic,
    NotRead,
    NotExported,
}

/// Whether code in the package `from` may name `class`.
pub fn class_access(from: &Package, class: ClassRef) -> ClassAccess {
    let element = class.element();
    if from == element.package || element.is_primitive() {
        ClassAccess::Granted
    } else if !element.flags.is_public() {
        ClassAccess::NotPublic
    } else if !from.module.reads(element.module()) {
        ClassAccess::NotRead
    } else if !element.package.is_exported_to(from.module) {
        ClassAccess::NotExported
    } else {
        ClassAccess::Granted
    }
}

impl ClassAccess {
    /// Explains a refusal that is due to modules.
    pub(crate) fn module_problem(self, t: &Thread, accessor: &str, from: &Package, class: ClassRef) -> Option<String> {
        let (class, ours) = (class.element(), from.module.text(t));
        let theirs = class.module().text(t);
        let reason = match self {
            ClassAccess::NotRead => format!("{ours} does not read {theirs}"),
            ClassAccess::NotExported => {
                format!("{theirs} does not export {} to {ours}", binary_name(class.package.name))
            }
            ClassAccess::Granted | ClassAccess::NotPublic => return None,
        };
        Some(format!("class {accessor} (in {ours}) cannot access class {class} (in {theirs}) because {reason}"))
    }
}

pub fn check_class_access(t: &mut Thread, accessor: ClassRef, class: ClassRef) -> Throws<()> {
    let access = class_access(accessor.package, class);
    if access == ClassAccess::Granted || accessor.traits.contains(Traits::ACCESSOR) {
        return Ok(());
    }
    let message = access.module_problem(t, &accessor.to_string(), accessor.package, class).unwrap_or_else(|| {
        let class = class.element();
        format!("failed to access class {class} from class {accessor} ({})", class.origin_with(t, accessor))
    });
    Err(t.throw(&errors::IllegalAccessError, message))
}

/// Whether `accessor` may use a member with `flags` that `holder` declares and that was looked up in `named`.
pub fn can_access_member(
    t: &mut Thread,
    accessor: ClassRef,
    named: ClassRef,
    holder: ClassRef,
    flags: AccessFlags,
) -> Throws<bool> {
    if flags.is_public() || accessor == holder || accessor.traits.contains(Traits::ACCESSOR) {
        return Ok(true);
    }
    if flags.is_private() {
        return accessor.is_nestmate_of(t, holder);
    }
    let is_related = || flags.is_static() || named.derives_from(accessor) || accessor.derives_from(named);
    let is_heir = || !accessor.is_interface() && accessor.derives_from(holder);
    Ok(accessor.shares_package_with(holder) || (flags.is_protected() && is_heir() && is_related()))
}
