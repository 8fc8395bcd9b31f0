//! Where linking imposes loader constraints: on the types in the descriptor of a member that crosses loaders.

use cortado_classfile::descriptor::binary_name;
use cortado_classfile::{FieldType, MethodDescriptor};

use super::select::find_overrider;
use crate::jdk::errors;
use crate::loading::constrain;
use crate::{ClassRef, MethodRef, Thread, Throws};

/// The class names in a field or method descriptor that two loaders could disagree on.
/// Only the JDK defines `java.*`, so those need no constraint.
fn contestable_names(descriptor: &[u8]) -> impl Iterator<Item = &[u8]> {
    let method = descriptor.starts_with(b"(").then_some(MethodDescriptor(descriptor));
    let last = method.map_or(FieldType(descriptor), MethodDescriptor::result);
    let types = method.into_iter().flat_map(MethodDescriptor::parameters).chain([last]);
    types.filter_map(|it| it.element().class_name()).filter(|name| !name.starts_with(b"java/"))
}

/// Makes the loaders of two classes agree on the types in `descriptor`. `action` completes "when ...".
pub(crate) fn constrain_descriptor(
    t: &mut Thread,
    descriptor: &[u8],
    classes: [ClassRef; 2],
    action: impl FnOnce() -> String,
) -> Throws<()> {
    let loaders = classes.map(|class| class.loader());
    if loaders[0] == loaders[1] {
        return Ok(());
    }
    let Some(name) = contestable_names(descriptor).find(|name| !constrain(name, loaders)) else { return Ok(()) };
    let ([ours, theirs], [user, holder]) = (loaders.map(|loader| loader.name_and_id(t)), classes);
    let message = format!(
        "loader constraint violation: when {} the class loader {ours} of class {user} and the class loader {theirs} \
         of class {holder} have different Class objects for the type {} used in the signature ({})",
        action(),
        binary_name(name),
        user.origin_with(t, holder),
    );
    Err(t.throw(&errors::LinkageError, message))
}

/// Constrains each method of `class`, declared or inherited, with those that it overrides or implements (JVMS 5.4.2).
pub(crate) fn constrain_overrides(t: &mut Thread, class: ClassRef) -> Throws<()> {
    let Some(superclass) = class.superclass().filter(|_| !class.loader().is_boot() && !class.is_interface()) else {
        return Ok(());
    };
    let mut constrain = |selected: MethodRef, overridden: MethodRef| {
        let action = || format!("selecting overriding method '{}'", selected.text());
        constrain_descriptor(t, overridden.descriptor(), [selected.holder(), overridden.holder()], action)
    };
    for (own, inherited) in class.vtable().iter().zip(superclass.vtable()).filter(|(own, inherited)| own != inherited) {
        constrain(own.get(), inherited.get())?;
    }
    let supertypes = || class.ancestry().chain(class.all_interfaces());
    let is_jdk_or_ours = |other: ClassRef| other.loader() == class.loader() || other.superclass().is_none();
    let has_one_loader = supertypes().all(is_jdk_or_ours);
    for interface in class.all_interfaces().filter(|_| !has_one_loader) {
        let is_at_risk = |method: &MethodRef| {
            !(method.flags.is_static() || method.flags.is_private())
                && contestable_names(method.descriptor()).next().is_some()
        };
        for method in interface.methods().iter().filter(is_at_risk) {
            if let Ok(selected) = find_overrider(class, method) {
                constrain(selected, method)?;
            }
        }
    }
    Ok(())
}
