//! Linking `invokedynamic` and the calls of signature-polymorphic methods.

use std::sync::atomic::{Ordering, fence};

use cortado_classfile::{CpIndex, RefKind};

use super::constants::{Bootstrap, method_type};
use super::member_method;
use crate::jdk::invoke::{CallSite, MethodHandleNatives as natives};
use crate::jdk::{errors, lang};
use crate::metadata::RootCell;
use crate::{Arg, Handle, MethodRef, Thread, Throws, Value};

/// What a call site runs: a method that takes the site's arguments, and then the object in `appendix`.
#[derive(Clone, Copy)]
pub struct Adapter {
    pub method: MethodRef,
    /// Absent only where a call of a handle has as many arguments as a method can take.
    pub appendix: Option<&'static RootCell>,
}

/// Runs the bootstrap method of an `invokedynamic` in `caller`.
pub fn link_call_site(t: &mut Thread, caller: MethodRef, index: CpIndex) -> Throws<Adapter> {
    if let Some(adapter) = super::direct::link(t, caller.pool(), index)? {
        return Ok(adapter);
    }
    let bootstrap = Bootstrap::resolve(t, caller.pool(), index)?;
    link(t, caller, |t, appendix| bootstrap.call(t, [&natives::linkCallSite, &natives::linkCallSiteAt], Some(appendix)))
}

/// Links a call in `caller` of `invokeExact`, `invoke` or an access mode of `VarHandle`.
pub fn link_polymorphic(t: &mut Thread, caller: MethodRef, index: CpIndex) -> Throws<Adapter> {
    let member = caller.pool().file.pool().member_ref(index);
    let holder = caller.pool().resolve_method(t, index)?.holder().mirror_handle(t);
    let name = t.intern_text(member.name)?;
    let call_type = method_type(t, caller.holder(), member.descriptor)?;
    let (class, kind) = (caller.holder().mirror_handle(t), Arg::Int(RefKind::InvokeVirtual as i32));
    link(t, caller, |t, appendix| {
        let args = [(&class).into(), kind, (&holder).into(), (&name).into(), (&call_type).into(), appendix.into()];
        natives::linkMethod.call(t, &args)
    })
}

/// `ask` gets an array for the appendix, and returns the `MemberName` of the method.
fn link(t: &mut Thread, caller: MethodRef, ask: impl FnOnce(&mut Thread, &Handle) -> Throws<Value>) -> Throws<Adapter> {
    let appendix = t.new_object_array(lang::JavaObject::CLASS.get(), 1)?;
    let member = ask(t, &appendix)?.object();
    let Some(method) = member.as_ref().and_then(|member| member_method(member.get(t))) else {
        return Err(t.throw(&errors::LinkageError, "bad value from MethodHandleNatives"));
    };
    method.holder().initialize(t)?;
    let domain = caller.holder().domain;
    domain.keep_alive(t, method.holder().domain);
    Ok(Adapter { method, appendix: appendix.get(t).element(0).map(|appendix| domain.new_cell(Some(appendix))) })
}

/// Serves both the plain and the volatile setter.
pub fn set_call_site_target(t: &mut Thread, site: &Handle, target: Option<&Handle>) {
    site.store(t, &CallSite::target, target);
    fence(Ordering::SeqCst);
    crate::speculation::call_site_changed(t, site);
}
