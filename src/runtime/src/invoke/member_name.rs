//! `MemberName`: the class library's symbolic reference to a field or a method.
//!
//! A resolved one holds the address of its member, so the `linkTo*` stubs reach a method with one load.

use cortado_classfile::{AccessFlags, MethodDescriptor, RefKind, VmAnnotations};

use super::forwarder::forwarder;
use crate::jdk::invoke::{MemberName, MethodType, ResolvedMethodName};
use crate::jdk::{self, JdkField, errors, lang};
use crate::linking::{self, Dispatch, Invoke};
use crate::metadata::Low;
use crate::object::Object;
use crate::{ClassRef, FieldRef, Handle, MethodRef, Ref, Signature, Thread, Throws, reflect};

/// The lookup mode of `publicLookup()`, whose class has no part in the access.
const UNCONDITIONAL_LOOKUP: i32 = 0x20;
const KIND_SHIFT: u32 = 24;
const KIND_MASK: i32 = 0xf;

bitflags::bitflags! {
    /// `MemberName.flags`. The member's modifiers lie below these, and the [`RefKind`] above.
    #[derive(Clone, Copy, PartialEq, Eq)]
    pub struct MemberFlags: i32 {
        const METHOD = 0x1_0000;
        const CONSTRUCTOR = 0x2_0000;
        const FIELD = 0x4_0000;
        const CALLER_SENSITIVE = 0x10_0000;
        const TRUSTED_FINAL = 0x20_0000;
        /// From 25 on.
        const HIDDEN = 0x40_0000;
    }
}

impl MemberFlags {
    fn of(member: Ref<'_>) -> MemberFlags {
        MemberFlags::from_bits_retain(member.read(&MemberName::flags))
    }

    fn new(modifiers: AccessFlags, kind: RefKind) -> MemberFlags {
        MemberFlags::from_bits_retain(i32::from(modifiers.bits()) | (kind as i32) << KIND_SHIFT)
    }

    pub(crate) fn of_method(method: MethodRef, kind: RefKind) -> MemberFlags {
        let ignored = if method.is_signature_polymorphic() { AccessFlags::VARARGS } else { AccessFlags::empty() };
        let mut flags = MemberFlags::new(method.flags - ignored, kind);
        flags |= if method.is_constructor() { MemberFlags::CONSTRUCTOR } else { MemberFlags::METHOD };
        flags.set(MemberFlags::CALLER_SENSITIVE, method.annotations.contains(VmAnnotations::CALLER_SENSITIVE));
        flags.set(MemberFlags::HIDDEN, method.is_hidden() && jdk::release() >= 25);
        flags
    }

    fn kind(self) -> Option<RefKind> {
        RefKind::from_byte((self.bits() >> KIND_SHIFT & KIND_MASK) as u8)
    }
}

/// The method of a resolved `MemberName`.
#[inline]
pub fn member_method(member: Ref<'_>) -> Option<MethodRef> {
    let is_field = MemberFlags::of(member).contains(MemberFlags::FIELD);
    // SAFETY: only this file writes the address, along with the flag and a `clazz` that keeps the member loaded.
    (!is_field).then(|| unsafe { Low::target(member.read(&MemberName::vm_target) as u32) })?
}

/// What `invokeBasic` runs for a method handle, or the method of a resolved `MemberName`.
pub fn target_method(object: Ref<'_>) -> Option<MethodRef> {
    use crate::jdk::invoke::{LambdaForm, MethodHandle};
    if MethodHandle::CLASS.includes(object.class()) {
        return member_method(object.read_ref(&MethodHandle::form)?.read_ref(&LambdaForm::vmentry)?);
    }
    MemberName::CLASS.includes(object.class()).then(|| member_method(object))?
}

/// The field of a resolved `MemberName`.
pub fn member_field(member: Ref<'_>) -> Option<FieldRef> {
    let is_field = MemberFlags::of(member).contains(MemberFlags::FIELD);
    // SAFETY: as in `member_method`.
    is_field.then(|| unsafe { Low::target(member.read(&MemberName::vm_target) as u32) })?
}

/// If a receiver selects the member's method: its vtable index, or for that of an interface its index there.
pub fn dispatch_index(member: Ref<'_>) -> Option<u32> {
    let is_selected = matches!(MemberFlags::of(member).kind()?, RefKind::InvokeVirtual | RefKind::InvokeInterface);
    member_method(member).filter(|_| is_selected).map(|method| method.vtable_index().unwrap_or(method.index.into()))
}

pub(crate) fn new_resolved_method_name(t: &mut Thread, method: MethodRef) -> Throws<Handle> {
    let name = ResolvedMethodName::CLASS.allocate(t)?;
    name.get(t).write_ref(t, &ResolvedMethodName::vmholder, Some(method.holder().mirror(t)));
    name.get(t).write(&ResolvedMethodName::vm_target, method.address() as i32);
    Ok(name)
}

pub(crate) fn resolved_method(name: Ref<'_>) -> Option<MethodRef> {
    // SAFETY: only `new_resolved_method_name` writes the address, and the holder with it.
    unsafe { Low::target(name.read(&ResolvedMethodName::vm_target) as u32) }
}

fn bind(t: &Thread, member: Ref<'_>, class: ClassRef, flags: MemberFlags, target: u32) {
    member.write_ref(t, &MemberName::clazz, Some(class.mirror(t)));
    member.write(&MemberName::flags, flags.bits());
    member.write(&MemberName::vm_target, target as i32);
}

fn bind_field(t: &Thread, member: Ref<'_>, field: FieldRef, is_setter: bool) {
    let kind = match (field.flags.is_static(), is_setter) {
        (false, false) => RefKind::GetField,
        (true, false) => RefKind::GetStatic,
        (false, true) => RefKind::PutField,
        (true, true) => RefKind::PutStatic,
    };
    let mut flags = MemberFlags::new(field.flags, kind) | MemberFlags::FIELD;
    flags.set(MemberFlags::TRUSTED_FINAL, field.is_trusted_final());
    bind(t, member, field.holder(), flags, Low::new(field).address());
}

/// The kind says how a handle calls the method, which was looked up in `named`, and not how it was asked for.
fn bind_method(t: &Thread, member: Ref<'_>, named: ClassRef, method: MethodRef, is_special: bool) {
    let holder = method.holder();
    let (class, kind) = match (holder.is_interface(), named.is_interface()) {
        _ if method.flags.is_static() => (holder, RefKind::InvokeStatic),
        _ if is_special || method.is_statically_bound() => (holder, RefKind::InvokeSpecial),
        (true, true) => (holder, RefKind::InvokeInterface),
        (true, false) => (named, RefKind::InvokeVirtual),
        (false, _) => (holder, RefKind::InvokeVirtual),
    };
    bind(t, member, class, MemberFlags::of_method(method, kind), method.address());
}

/// Makes `member` stand for `method`. Its name and type are left for [`expand_member`].
pub fn describe_method(t: &Thread, member: Ref<'_>, method: MethodRef) {
    bind_method(t, member, method.holder(), method, false);
}

/// Makes `member` stand for a `Field`, `Method` or `Constructor`.
pub fn init_member(t: &Thread, member: Ref<'_>, reflected: Ref<'_>) {
    if let Some(field) = reflect::field_of(reflected) {
        bind_field(t, member, field, false);
    } else if let Some(method) = reflect::method_of(reflected).filter(|method| !method.is_signature_polymorphic()) {
        describe_method(t, member, method);
    }
}

/// Fills in the name and the type of a resolved member, the type as a descriptor.
pub fn expand_member(t: &mut Thread, member: &Handle) -> Throws<()> {
    let (name, descriptor) = match (member_method(member.get(t)), member_field(member.get(t))) {
        (Some(method), _) => (method.name(), method.descriptor()),
        (_, Some(field)) => (field.name(), field.descriptor()),
        _ => return Err(t.throw(&errors::InternalError, "nothing to expand")),
    };
    fill_name_and_type(t, member, [&MemberName::name, &MemberName::type_], [name, descriptor])
}

/// Sets those of the two `fields` that are null to the `texts`.
pub(crate) fn fill_name_and_type(
    t: &mut Thread,
    object: &Handle,
    fields: [&JdkField<Object>; 2],
    texts: [&[u8]; 2],
) -> Throws<()> {
    for (field, text) in fields.into_iter().zip(texts) {
        if object.get(t).read_ref(field).is_none() {
            let text = t.intern_text(text)?;
            object.store(t, field, Some(&text));
        }
    }
    Ok(())
}

/// The descriptor of a `MethodType`, a `Class` or a `String`.
fn descriptor_of(described: Ref<'_>) -> Option<Vec<u8>> {
    if !MethodType::CLASS.is(described.class()) {
        let is_string = lang::String::CLASS.is(described.class());
        return if is_string { Some(described.to_mutf8()) } else { Some(described.as_class()?.descriptor()) };
    }
    let mut descriptor = vec![b'('];
    for parameter in described.read_ref(&MethodType::ptypes)?.references() {
        descriptor.extend(parameter?.as_class()?.descriptor());
    }
    descriptor.push(b')');
    descriptor.extend(described.read_ref(&MethodType::rtype)?.as_class()?.descriptor());
    Some(descriptor)
}

/// Resolves `member` in place. A `speculative` attempt gives false instead of throwing.
pub fn resolve_member(
    t: &mut Thread,
    member: &Handle,
    caller: Option<ClassRef>,
    lookup_mode: i32,
    speculative: bool,
) -> Throws<bool> {
    let object = member.get(t);
    if object.read(&MemberName::vm_target) != 0 {
        return Ok(true);
    }
    let (Some(class), Some(name), Some(descriptor), Some(kind)) = (
        object.read_ref(&MemberName::clazz).and_then(Ref::as_class),
        object.read_ref(&MemberName::name).map(Ref::to_mutf8),
        object.read_ref(&MemberName::type_).and_then(descriptor_of),
        MemberFlags::of(object).kind(),
    ) else {
        return Err(t.throw(&errors::IllegalArgumentException, "nothing to resolve"));
    };
    let request = Request {
        member,
        caller: caller.filter(|_| lookup_mode & UNCONDITIONAL_LOOKUP == 0),
        class: if class.is_array() { lang::JavaObject::CLASS.get() } else { class },
        wanted: Signature::new(&name, &descriptor),
        kind,
    };
    request.class.link(t)?;
    // Many guesses at pregenerated lambda forms miss, and making an exception for each would slow start-up.
    if speculative && !kind.is_field() && linking::find_method(request.class, &request.wanted).is_none() {
        return Ok(false);
    }
    let outcome = match Invoke::of(kind) {
        Some(invoke) => request.resolve_method(t, invoke),
        None => request.resolve_field(t),
    };
    if speculative && t.is_pending(&errors::LinkageError) {
        t.take_exception();
        return Ok(false);
    }
    outcome.map(|()| true)
}

struct Request<'a> {
    member: &'a Handle,
    caller: Option<ClassRef>,
    class: ClassRef,
    wanted: Signature<'a>,
    kind: RefKind,
}

impl Request<'_> {
    /// The class library checks access to fields.
    fn resolve_field(&self, t: &mut Thread) -> Throws<()> {
        let field = linking::resolve_field(t, None, self.class, &self.wanted)?;
        if let Some(caller) = self.caller {
            linking::constrain_use(t, caller, linking::Use::Field(field))?;
        }
        bind_field(t, self.member.get(t), field, matches!(self.kind, RefKind::PutField | RefKind::PutStatic));
        Ok(())
    }

    fn resolve_method(&self, t: &mut Thread, invoke: Invoke) -> Throws<()> {
        let class = self.class;
        if matches!(invoke, Invoke::Virtual | Invoke::Interface) {
            linking::check_class_kind(t, class, invoke == Invoke::Interface)?;
        }
        let resolved = linking::resolve_method(t, self.caller, class, &self.wanted)?;
        // `invokeExact` and its kin are public; only the VM's own intrinsics have code that a handle could call.
        if self.wanted.name == b"<clinit>" || (resolved.is_signature_polymorphic() && resolved.flags.is_public()) {
            return Err(t.throw(&errors::NoSuchMethodError, "method resolution failed"));
        }
        let method = match linking::link_call(t, self.caller, class, resolved, invoke)?.dispatch {
            Dispatch::Direct(selected) if invoke == Invoke::Special => selected,
            _ => resolved,
        };
        bind_method(t, self.member.get(t), class, method, invoke == Invoke::Special);
        if method.is_signature_polymorphic() && method.flags.is_static() {
            let target = forwarder(t, method, MethodDescriptor(self.wanted.descriptor))?;
            self.member.get(t).write(&MemberName::vm_target, target.address() as i32);
        }
        Ok(())
    }
}
