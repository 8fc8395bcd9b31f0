//! What each kind of invocation does with a resolved method.

use cortado_classfile::RefKind;

use super::Selector;
use super::members::public_method_of_object;
use super::select::{Failure, default_method};
use crate::jdk::errors;
use crate::{ClassRef, MethodRef, Thread, Throws};

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Invoke {
    Static,
    Special,
    Virtual,
    Interface,
}

#[derive(Clone, Copy)]
pub struct Call {
    pub resolved: MethodRef,
    pub dispatch: Dispatch,
}

#[derive(Clone, Copy)]
pub enum Dispatch {
    /// The caller initializes the class of a static method, and checks the receiver of any other for null.
    Direct(MethodRef),
    /// Through this entry of the receiver's vtable. An abstract method there throws when it is entered.
    Virtual(u32),
    /// Through the receiver's lookup table.
    Interface(&'static Selector),
    /// The resolved method is signature-polymorphic, and the class library links the call.
    Polymorphic,
}

impl Invoke {
    /// Absent for the kinds that access fields.
    pub fn of(kind: RefKind) -> Option<Invoke> {
        match kind {
            RefKind::InvokeStatic => Some(Invoke::Static),
            RefKind::InvokeSpecial | RefKind::NewInvokeSpecial => Some(Invoke::Special),
            RefKind::InvokeVirtual => Some(Invoke::Virtual),
            RefKind::InvokeInterface => Some(Invoke::Interface),
            _ => None,
        }
    }
}

/// Why a resolved method cannot be called that way.
pub(super) enum Mismatch {
    Staticness,
    Selection(Failure),
}

impl Call {
    /// `named` is the class in which `resolved` was looked up.
    pub(super) fn new(
        caller: Option<ClassRef>,
        named: ClassRef,
        resolved: MethodRef,
        invoke: Invoke,
    ) -> Result<Call, Mismatch> {
        let holder = resolved.holder();
        let dispatch = match invoke {
            _ if resolved.flags.is_static() != (invoke == Invoke::Static) => return Err(Mismatch::Staticness),
            _ if resolved.is_signature_polymorphic() => Dispatch::Polymorphic,
            Invoke::Static => Dispatch::Direct(resolved),
            Invoke::Special => Dispatch::Direct(select_special(caller, named, resolved).map_err(Mismatch::Selection)?),
            Invoke::Interface => Dispatch::Interface(Selector::of(named, resolved)),
            Invoke::Virtual if holder.is_interface() => Dispatch::Interface(Selector::of(holder, resolved)),
            Invoke::Virtual => match resolved.vtable_index().filter(|_| !resolved.is_statically_bound()) {
                None => Dispatch::Direct(resolved),
                Some(index) if named.is_leaf() => Dispatch::Direct(named.vtable()[index as usize].get()),
                Some(index) => Dispatch::Virtual(index),
            },
        };
        Ok(Call { resolved, dispatch })
    }
}

/// Decides how `caller` invokes `resolved`, which was looked up in `named`.
pub fn link_call(
    t: &mut Thread,
    caller: Option<ClassRef>,
    named: ClassRef,
    resolved: MethodRef,
    invoke: Invoke,
) -> Throws<Call> {
    Call::new(caller, named, resolved, invoke).map_err(|mismatch| {
        let expectation = match (mismatch, invoke) {
            (Mismatch::Selection(failure), _) => return failure.throw(t, named, resolved),
            (_, Invoke::Static) => "Expected static method",
            (_, Invoke::Virtual) => "Expecting non-static method",
            (_, Invoke::Special | Invoke::Interface) => "Expected instance not static method",
        };
        t.throw(&errors::IncompatibleClassChangeError, format_args!("{expectation} '{}'", resolved.text()))
    })
}

fn select_special(caller: Option<ClassRef>, named: ClassRef, resolved: MethodRef) -> Result<MethodRef, Failure> {
    if resolved.is_constructor() {
        return Ok(resolved);
    }
    // A call to a superclass starts at the direct one, whichever class it names.
    let parent = caller
        .and_then(|caller| caller.superclass())
        .filter(|parent| !named.is_interface() && parent.derives_from(named));
    let (start, signature) = (parent.unwrap_or(named), resolved.signature());
    let searched = start.ancestry().take(if start.is_interface() { 1 } else { usize::MAX });
    let declared = searched.filter_map(|class| class.method_by_signature(&signature)).find(|it| !it.flags.is_static());
    match declared.or_else(|| public_method_of_object(&signature)) {
        Some(method) if method.flags.is_abstract() => Err(Failure::Abstract),
        Some(method) => Ok(method),
        None => default_method(start, resolved),
    }
}
