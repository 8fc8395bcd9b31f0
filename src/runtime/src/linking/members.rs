//! Resolving fields and methods (JVMS 5.4.3.2 to 5.4.3.4).

use cortado_classfile::{AccessFlags, FieldType};
use smallvec::SmallVec;

use super::can_access_member;
use super::constraints::{Use, constrain_use};
use crate::class::Signature;
use crate::jdk::{self, errors, lang};
use crate::{ClassRef, FieldRef, MethodRef, Text, Thread, Throws};

/// The first class-file version in which only initializers may set final fields.
pub(super) const STRICT_FINALS_VERSION: u16 = 53;

/// Field lookup, without any check.
pub fn find_field(class: ClassRef, wanted: &Signature<'_>) -> Option<FieldRef> {
    class.ancestry().find_map(|class| class.field_by_signature(wanted).or_else(|| find_in_interfaces(class, wanted)))
}

/// Depth first, as the specification says, but it enters only a branch that has the field.
fn find_in_interfaces(mut class: ClassRef, wanted: &Signature<'_>) -> Option<FieldRef> {
    let declares = |class: ClassRef| class.field_by_signature(wanted).is_some();
    loop {
        class =
            class.interfaces().find(|&interface| declares(interface) || interface.all_interfaces().any(declares))?;
        if let Some(field) = class.field_by_signature(wanted) {
            return Some(field);
        }
    }
}

/// Method lookup in a class or an interface, without any check.
pub fn find_method(class: ClassRef, wanted: &Signature<'_>) -> Option<MethodRef> {
    if wanted.name.starts_with(b"<") {
        return class.method_by_signature(wanted);
    }
    let inherited = if class.is_interface() {
        class.method_by_signature(wanted).or_else(|| public_method_of_object(wanted))
    } else {
        class
            .ancestry()
            .find_map(|class| class.method_by_signature(wanted).or_else(|| polymorphic_method(class, wanted)))
    };
    inherited.or_else(|| {
        let candidates = maximally_specific(class, wanted);
        candidates.iter().find(|method| !method.flags.is_abstract()).or(candidates.first()).copied()
    })
}

pub(super) fn public_method_of_object(wanted: &Signature<'_>) -> Option<MethodRef> {
    let method = lang::JavaObject::CLASS.get().method_by_signature(wanted);
    method.filter(|method| method.flags.is_public() && !method.flags.is_static())
}

fn polymorphic_method(class: ClassRef, wanted: &Signature<'_>) -> Option<MethodRef> {
    let methods = if class.package.name == b"java/lang/invoke" { class.methods() } else { &[] };
    methods.iter().find(|method| method.is_signature_polymorphic() && method.name() == wanted.name)
}

/// The instance methods of superinterfaces that no subinterface among them declares again.
pub(super) fn maximally_specific(class: ClassRef, wanted: &Signature<'_>) -> SmallVec<[MethodRef; 4]> {
    let declared = class.all_interfaces().filter_map(|interface| interface.method_by_signature(wanted));
    let all: SmallVec<[_; 4]> =
        declared.filter(|it| !it.flags.intersects(AccessFlags::STATIC | AccessFlags::PRIVATE)).collect();
    let is_refined =
        |method: MethodRef| all.iter().any(|&other| other != method && other.holder().derives_from(method.holder()));
    all.iter().copied().filter(|&method| !is_refined(method)).collect()
}

fn access_name(flags: AccessFlags) -> &'static str {
    match flags {
        flags if flags.is_private() => "private ",
        flags if flags.is_protected() => "protected ",
        _ => "",
    }
}

fn nest_problems(t: &mut Thread, accessor: ClassRef, holder: ClassRef, flags: AccessFlags) -> Throws<String> {
    if flags.is_private() { accessor.nest_problems(t, holder) } else { Ok(String::new()) }
}

/// Looks a field up in `class`. With an `accessor`, it checks access and imposes loader constraints.
pub fn resolve_field(
    t: &mut Thread,
    accessor: Option<ClassRef>,
    class: ClassRef,
    wanted: &Signature<'_>,
) -> Throws<FieldRef> {
    let Some(field) = find_field(class, wanted) else {
        let (name, field_type) = (Text(wanted.name), FieldType(wanted.descriptor).java_name());
        let message = match jdk::release() {
            ..21 => name.to_string(),
            _ => format!("Class {class} does not have member field '{field_type} {name}'"),
        };
        return Err(t.throw(&errors::NoSuchFieldError, message));
    };
    if let Some(accessor) = accessor {
        if !can_access_member(t, accessor, class, field.holder(), field.flags)? {
            let (access, origin) = (access_name(field.flags), accessor.origin_with(t, field.holder()));
            let nests = nest_problems(t, accessor, field.holder(), field.flags)?;
            let message = format!("class {accessor} tried to access {access}field {field} ({origin}){nests}");
            return Err(t.throw(&errors::IllegalAccessError, message));
        }
        constrain_use(t, accessor, Use::Field(field))?;
    }
    Ok(field)
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct FieldAccess {
    pub is_static: bool,
    pub is_write: bool,
}

/// The checks that an instruction of `method` makes on a field that it has resolved.
pub fn check_field_use(t: &mut Thread, method: MethodRef, field: FieldRef, access: FieldAccess) -> Throws<()> {
    let kind = if access.is_static { "static" } else { "non-static" };
    if field.flags.is_static() != access.is_static {
        return Err(t.throw(&errors::IncompatibleClassChangeError, format_args!("Expected {kind} field {field}")));
    }
    if access.may_use(method, field) {
        return Ok(());
    }
    let (class, initializer) = (method.holder(), Text(access.initializer_name()));
    let culprit = match class == field.holder() {
        true => format!("method ({}) than the initializer method {initializer} ", Text(method.name())),
        false => format!("class ({class}) than the field's declaring class"),
    };
    Err(t.throw(
        &errors::IllegalAccessError,
        format_args!("Update to {kind} final field {field} attempted from a different {culprit}"),
    ))
}

impl FieldAccess {
    fn initializer_name(self) -> &'static [u8] {
        if self.is_static { b"<clinit>" } else { b"<init>" }
    }

    /// Whether [`check_field_use`] would succeed.
    pub fn may_use(self, method: MethodRef, field: FieldRef) -> bool {
        let may_set_final = || {
            let is_lenient = method.pool().file.major_version() < STRICT_FINALS_VERSION;
            method.holder() == field.holder() && (is_lenient || method.name() == self.initializer_name())
        };
        field.flags.is_static() == self.is_static && (!self.is_write || !field.flags.is_final() || may_set_final())
    }
}

/// Fails unless `class` is of the kind that a reference to one of its methods takes it for.
pub(crate) fn check_class_kind(t: &mut Thread, class: ClassRef, expects_interface: bool) -> Throws<()> {
    if class.is_interface() == expects_interface {
        return Ok(());
    }
    let (found, expected) = if expects_interface { ("class", "interface") } else { ("interface", "class") };
    Err(t.throw(
        &errors::IncompatibleClassChangeError,
        format_args!("Found {found} {class}, but {expected} was expected"),
    ))
}

/// Looks a method up in `class`. With an `accessor`, it checks access and imposes loader constraints.
pub fn resolve_method(
    t: &mut Thread,
    accessor: Option<ClassRef>,
    class: ClassRef,
    wanted: &Signature<'_>,
) -> Throws<MethodRef> {
    let Some(method) = find_method(class, wanted) else {
        return Err(t.throw(&errors::NoSuchMethodError, format_args!("'{}'", wanted.method_text(class))));
    };
    let Some(accessor) = accessor else { return Ok(method) };
    let is_array_clone = class.is_array() && wanted.name == b"clone";
    if !is_array_clone && !can_access_member(t, accessor, class, method.holder(), method.flags)? {
        let (access, origin) = (access_name(method.flags), accessor.origin_with(t, method.holder()));
        let abstractness = if method.flags.is_abstract() { "abstract " } else { "" };
        let (text, nests) = (method.text(), nest_problems(t, accessor, method.holder(), method.flags)?);
        let message =
            format!("class {accessor} tried to access {abstractness}{access}method '{text}' ({origin}){nests}");
        return Err(t.throw(&errors::IllegalAccessError, message));
    }
    constrain_use(t, accessor, Use::Method(method))?;
    Ok(method)
}
