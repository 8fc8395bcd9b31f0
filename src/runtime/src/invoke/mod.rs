//! Method handles, `invokedynamic` and dynamic constants.

use cortado_classfile::{Constant, CpIndex};

use crate::jdk::errors;
use crate::metadata::RootCell;
use crate::{ClassRef, MethodRef, Thread, Throws, Value};

/// What a call site runs: a method that takes the site's arguments, and then the object in `appendix`.
#[derive(Clone, Copy)]
pub struct Adapter {
    pub method: MethodRef,
    pub appendix: &'static RootCell,
}

/// Runs the bootstrap method of an `invokedynamic` in `caller`.
pub fn link_call_site(t: &mut Thread, _caller: MethodRef, _index: CpIndex) -> Throws<Adapter> {
    Err(t.throw(&errors::InternalError, "invokedynamic is not built"))
}

/// Links a call in `caller` of `invokeExact`, `invoke` or an access mode of `VarHandle`.
pub fn link_polymorphic(t: &mut Thread, _caller: MethodRef, _index: CpIndex) -> Throws<Adapter> {
    Err(t.throw(&errors::InternalError, "calls of handles are not built"))
}

/// The value of a constant that is no number. Afterwards the pool has it resolved.
pub fn load_constant(t: &mut Thread, class: ClassRef, index: CpIndex) -> Throws<Value> {
    let pool = class.pool().expect("a class with code has a pool");
    let cell = match pool.file.pool().constant(index) {
        Some(Constant::Class(_)) => pool.resolve_class(t, index)?.mirror_cell(),
        Some(Constant::String(_)) => pool.resolve_string(t, index)?,
        _ => return Err(t.throw(&errors::InternalError, "handle and dynamic constants are not built")),
    };
    Ok(Value::Ref(cell.get(t).map(|object| object.root(t))))
}
