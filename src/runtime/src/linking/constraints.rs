//! Where linking imposes loader constraints: on the types in the descriptor of a member that crosses loaders.

use cortado_classfile::descriptor::binary_name;
use cortado_classfile::{FieldType, MethodDescriptor};

use super::select::find_overrider;
use crate::jdk::errors;
use crate::loading::constrain;
use crate::{ClassRef, FieldRef, MethodRef, Text, Thread, Throws};

/// The class names in a field or method descriptor that two loaders could disagree on.
/// Only the JDK defines `java.*`, so those need no constraint.
pub(super) fn contestable_names(descriptor: &[u8]) -> impl Iterator<Item = &[u8]> {
    let method = descriptor.starts_with(b"(").then_some(MethodDescriptor(descriptor));
    let last = method.map_or(FieldType(descriptor), MethodDescriptor::result);
    let types = method.into_iter().flat_map(MethodDescriptor::parameters).chain([last]);
    types.filter_map(|it| it.element().class_name()).filter(|name| !name.starts_with(b"java/"))
}

/// Whether a use of a member with this descriptor would impose nothing that could fail later. The built-in loaders
/// never disagree, since each asks its parent first.
pub(crate) fn is_agreed(user: ClassRef, holder: ClassRef, descriptor: &[u8]) -> bool {
    let (ours, theirs) = (user.loader(), holder.loader());
    let is_same = |name| ours.find_loaded(name).is_some_and(|class| theirs.find_loaded(name) == Some(class));
    ours == theirs || (ours.is_builtin() && theirs.is_builtin()) || contestable_names(descriptor).all(is_same)
}

/// How a class depends on a member of another.
#[derive(Clone, Copy)]
pub(crate) enum Use {
    Field(FieldRef),
    Method(MethodRef),
    /// The class selects the first method for calls of the second.
    Override(MethodRef, MethodRef),
}

/// Messages speak of overriding only where a class replaces a method of a class, or a default method.
fn implements(own: MethodRef, base: MethodRef) -> bool {
    base.holder().is_interface() && (base.flags.is_abstract() || own.holder().is_interface())
}

/// Makes the loaders on both sides of a use in `class` agree on the types in the member's descriptor.
pub(crate) fn constrain_use(t: &mut Thread, class: ClassRef, usage: Use) -> Throws<()> {
    let (descriptor, sides) = match usage {
        Use::Field(field) => (field.descriptor(), [class, field.holder()]),
        Use::Method(method) => (method.descriptor(), [class, method.holder()]),
        Use::Override(own, base) if implements(own, base) => (base.descriptor(), [base.holder(), own.holder()]),
        Use::Override(own, base) => (base.descriptor(), [own.holder(), base.holder()]),
    };
    let loaders = sides.map(|class| class.loader());
    if loaders[0] == loaders[1] {
        return Ok(());
    }
    let Some(name) = contestable_names(descriptor).find(|name| !constrain(name, loaders)) else { return Ok(()) };
    let message = violation(t, class, usage, sides, &binary_name(name));
    Err(t.throw(&errors::LinkageError, message))
}

/// In HotSpot's words, which people search for.
#[cold]
fn violation(t: &Thread, class: ClassRef, usage: Use, [first, second]: [ClassRef; 2], contested: &str) -> String {
    let [ours, theirs] = [first, second].map(|class| format!("the class loader {}", class.loader().name_and_id(t)));
    let occasion = match usage {
        Use::Field(field) => format!(
            ": when resolving field \"{}\" of type {contested}, {ours} of the current class, {first}, and {theirs} \
             for the field's defining {}, {second},",
            Text(field.name()),
            second.kind_name(),
        ),
        Use::Method(method) => format!(
            ": when resolving method '{}' {ours} of the current class, {first}, and {theirs} for the method's \
             defining class, {second},",
            method.text(),
        ),
        Use::Override(own, base) if implements(own, base) => format!(
            " in interface itable initialization for class {class}: when selecting method '{}' {ours} for super \
             interface {first}, and {theirs} of the selected method's {}, {second}",
            base.text(),
            second.kind_name(),
        ),
        Use::Override(own, _) => format!(
            " for class {class}: when selecting overriding method '{}' {ours} of the selected method's type {first}, \
             and {theirs} for its super type {second}",
            own.text(),
        ),
    };
    let subject = match usage {
        Use::Field(_) => format!("type {contested}"),
        _ => format!("the type {contested} used in the signature"),
    };
    let [first, second] = [first, second].map(|class| class.origin_and_parent(t));
    format!("loader constraint violation{occasion} have different Class objects for {subject} ({first}; {second})")
}

/// Constrains each method of `class`, declared or inherited, with those that it overrides or implements (JVMS 5.4.2).
pub(crate) fn constrain_overrides(t: &mut Thread, class: ClassRef) -> Throws<()> {
    let Some(superclass) = class.superclass().filter(|_| !class.loader().is_boot() && !class.is_interface()) else {
        return Ok(());
    };
    let mut constrain = |selected, overridden| constrain_use(t, class, Use::Override(selected, overridden));
    for (own, inherited) in class.vtable().iter().zip(superclass.vtable()).filter(|(own, inherited)| own != inherited) {
        constrain(own.get(), inherited.get())?;
    }
    let is_jdk_or_ours = |other: ClassRef| other.loader() == class.loader() || other.superclass().is_none();
    if class.supertypes().all(is_jdk_or_ours) {
        return Ok(());
    }
    let is_at_risk = |method: &MethodRef| {
        !(method.flags.is_static() || method.flags.is_private())
            && contestable_names(method.descriptor()).next().is_some()
    };
    // Without new interfaces, the class selects its own methods or what its superclass does, which is constrained.
    let has_new_interfaces = class.all_interfaces().len() > superclass.all_interfaces().len();
    for interface in class.all_interfaces().filter(|it| has_new_interfaces || it.loader() != class.loader()) {
        for method in interface.methods().iter().filter(is_at_risk) {
            if let Ok(selected) = find_overrider(class, method) {
                constrain(selected, method)?;
            }
        }
    }
    Ok(())
}
