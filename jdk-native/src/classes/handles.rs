//! The natives of `java.lang.invoke`.

use cortado_classfile::BasicType;
use cortado_runtime::jdk::{errors, lang};
use cortado_runtime::{ClassRef, FieldRef, Handle, Thread, Throws, Value, invoke, reflect};

use crate::abi::{self, NativeClass, Unused, natives};

pub static NATIVES: &[NativeClass] = &[
    natives!("java/lang/invoke/MethodHandleNatives" {
        "registerNatives"() => abi::nothing,
        "init"(member, reflected) => init,
        "expand"(member) => invoke::expand_member,
        "resolve"(member, caller, lookup_mode, speculative) => resolve,
        "objectFieldOffset"(member) => field_offset::<false>,
        "staticFieldOffset"(member) => field_offset::<true>,
        "staticFieldBase"(member) => static_field_base,
        "getMemberVMInfo"(member) => member_info,
        "setCallSiteTargetNormal"(site, target) => invoke::set_call_site_target,
        "setCallSiteTargetVolatile"(site, target) => invoke::set_call_site_target,
        // The VM keeps nothing in a call site's context.
        "clearCallSiteContext"() => abi::nothing,
        "getNamedCon"(which, name) => no_named_constant,
    }),
    natives!("java/lang/invoke/MethodHandle" {
        "invoke"() => |t: &mut Thread| refuse_reflection(t, "invoke"),
        "invokeExact"() => |t: &mut Thread| refuse_reflection(t, "invokeExact"),
    }),
];

fn init(t: &Thread, member: &Handle, reflected: &Handle) {
    invoke::init_member(t, member.get(t), reflected.get(t));
}

fn resolve(
    t: &mut Thread,
    member: &Handle,
    caller: Option<ClassRef>,
    lookup_mode: i32,
    speculative: bool,
) -> Throws<Option<Handle>> {
    Ok(invoke::resolve_member(t, member, caller, lookup_mode, speculative)?.then(|| member.duplicate(t)))
}

fn field(t: &mut Thread, member: &Handle, is_static: bool) -> Throws<FieldRef> {
    let field = invoke::member_field(member.get(t)).filter(|field| field.flags.is_static() == is_static);
    field.ok_or_else(|| t.throw(&errors::InternalError, "a resolved field of that kind is required"))
}

fn field_offset<const STATIC: bool>(t: &mut Thread, member: &Handle) -> Throws<u64> {
    field(t, member, STATIC).map(|field| field.offset.into())
}

fn static_field_base(t: &mut Thread, member: &Handle) -> Throws<ClassRef> {
    field(t, member, true).map(|field| field.holder())
}

/// For the library's assertions: an offset or dispatch index, negative for a direct call, and a target.
fn member_info(t: &mut Thread, member: &Handle) -> Throws<Handle> {
    let (index, target) = match invoke::member_field(member.get(t)) {
        Some(field) => (field.offset.into(), field.holder().mirror_handle(t)),
        None => (invoke::dispatch_index(member.get(t)).map_or(-1, i64::from), member.duplicate(t)),
    };
    let parts = [reflect::boxed(t, BasicType::Long, Value::Long(index))?, Some(target)];
    t.new_array_of(lang::JavaObject::CLASS.get(), parts)
}

/// The library's assertions compare constants until the VM names none.
fn no_named_constant(_: &Thread, _which: Unused, _name: Unused) -> i32 {
    0
}

/// Only reflection and JNI can reach the signature-polymorphic methods themselves.
fn refuse_reflection(t: &mut Thread, name: &str) -> Throws<()> {
    Err(t.throw(&errors::UnsupportedOperationException, format_args!("cannot reflectively invoke MethodHandle.{name}")))
}
