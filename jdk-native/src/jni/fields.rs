//! `Get<Type>Field`, `Set<Type>Field` and their static forms.

use cortado_classfile::BasicType;
use cortado_runtime::debugging::{self, Event};
use cortado_runtime::native::{Env, JObject, ReferenceKind, to_java};
use cortado_runtime::object::JavaType;
use cortado_runtime::{FieldRef, Ref, Thread, Value};

use crate::abi::{self, Failure, Output, Returned, Settled, from_native};

/// The object that holds the field.
///
/// # Safety
/// `object` is null or live.
#[inline(always)]
unsafe fn holder<const STATIC: bool>(t: &Thread, object: JObject, field: FieldRef) -> Result<Ref<'_>, Failure> {
    // SAFETY: the caller's promise.
    if STATIC { Ok(field.holder().mirror(t)) } else { unsafe { object.resolve(t) }.ok_or(Failure::NullArgument) }
}

/// # Safety
/// `holder` has this field, whose type is `T`.
#[inline(always)]
unsafe fn read_primitive<T: JavaType>(holder: Ref<'_>, field: FieldRef) -> u64 {
    let (holder, offset) = (holder.raw(), field.offset as usize);
    // SAFETY: the caller's promise.
    unsafe {
        match T::TYPE {
            BasicType::Boolean | BasicType::Byte => holder.field::<i8>(offset).read_volatile() as u64,
            BasicType::Char => holder.field::<u16>(offset).read_volatile().into(),
            BasicType::Short => holder.field::<i16>(offset).read_volatile() as u64,
            BasicType::Int | BasicType::Float => holder.field::<u32>(offset).read_volatile().into(),
            _ => holder.field::<u64>(offset).read_volatile(),
        }
    }
}

/// The function for the table. Only in a VM that can be debugged does it look for a watch on the field.
pub fn getter<T: JavaType, const STATIC: bool>() -> *const () {
    unsafe extern "C" fn watched<T: JavaType, const STATIC: bool>(
        env: Env,
        object: JObject,
        field: FieldRef,
    ) -> Returned {
        // SAFETY: as for `get`.
        unsafe {
            report(env, object, field, None);
            get::<T, STATIC>(env, object, field)
        }
    }
    if debugging::is_debuggable() { watched::<T, STATIC> as *const () } else { get::<T, STATIC> as *const () }
}

pub fn setter<T: JavaType, const STATIC: bool>() -> *const () {
    unsafe extern "C" fn watched<T: JavaType, const STATIC: bool>(
        env: Env,
        object: JObject,
        field: FieldRef,
        word: u64,
        real: f64,
    ) -> Returned {
        let is_real = matches!(T::TYPE, BasicType::Float | BasicType::Double);
        // SAFETY: as for `set`.
        unsafe {
            report(env, object, field, Some(if is_real { real.to_bits() } else { word }));
            set::<T, STATIC>(env, object, field, word, real)
        }
    }
    if debugging::is_debuggable() { watched::<T, STATIC> as *const () } else { set::<T, STATIC> as *const () }
}

/// # Safety
/// As for `set`, with `new` a value as C has it.
unsafe fn report(env: Env, object: JObject, field: FieldRef, new: Option<u64>) {
    if debugging::wants(if new.is_some() { Event::FieldModification } else { Event::FieldAccess }) {
        // SAFETY: the caller's promise.
        unsafe {
            let report = abi::body(|t, _| {
                let object = object.resolve(t).filter(|_| !field.flags.is_static()).map(|object| object.root(t));
                let new = new.map(|word| Value::from_bits(t, field.basic_type, to_java(t, field.basic_type, word)));
                debugging::field_touched(t, field, object.as_ref(), new.as_ref());
                Ok(Settled::Bits(0))
            });
            from_native(env, &[], report);
        }
    }
}

/// Libraries read their native handle from a field at every call, so the usual case makes no call and needs no frame.
unsafe extern "C" fn get<T: JavaType, const STATIC: bool>(env: Env, object: JObject, field: FieldRef) -> Returned {
    // SAFETY: JNI's callers pass their own JNIEnv, and an object that has this field, with this type.
    unsafe {
        let t = env.thread();
        if !(STATIC || T::TYPE.is_reference() || object.kind() == ReferenceKind::Weak)
            && t.try_leave_native()
            && let Some(holder) = object.resolve(t)
        {
            let bits = read_primitive::<T>(holder, field);
            t.enter_native();
            return Returned::new(bits);
        }
        get_in_general::<T, STATIC>(env, object, field)
    }
}

#[inline(never)]
unsafe extern "C" fn get_in_general<T: JavaType, const STATIC: bool>(
    env: Env,
    object: JObject,
    field: FieldRef,
) -> Returned {
    // SAFETY: as for `get`.
    unsafe {
        from_native(
            env,
            &[],
            abi::body(|t, _| {
                let holder = holder::<STATIC>(t, object, field)?;
                match T::TYPE {
                    // The field may be a reference's referent.
                    BasicType::Reference => Ref::load_weak(t, holder.raw().slot(field.offset as usize)).settle(),
                    _ => read_primitive::<T>(holder, field).settle(),
                }
            }),
        )
    }
}

/// The value is in one of the last two parameters, by its type.
unsafe extern "C" fn set<T: JavaType, const STATIC: bool>(
    env: Env,
    object: JObject,
    field: FieldRef,
    word: u64,
    real: f64,
) -> Returned {
    let offset = field.offset as usize;
    // SAFETY: as for `get`, and the value has the field's type.
    unsafe {
        from_native(
            env,
            &[],
            abi::body(|t, _| {
                if STATIC {
                    field.expect_patch(t);
                }
                let holder = holder::<STATIC>(t, object, field)?.raw();
                match T::TYPE {
                    BasicType::Reference => {
                        t.mutator.store(holder.slot(offset), JObject(word).resolve(t).map(Ref::raw))
                    }
                    // As `putfield` does.
                    BasicType::Boolean => holder.field::<u8>(offset).write_volatile(word as u8 & 1),
                    BasicType::Byte => holder.field::<u8>(offset).write_volatile(word as u8),
                    BasicType::Char | BasicType::Short => holder.field::<u16>(offset).write_volatile(word as u16),
                    BasicType::Int => holder.field::<u32>(offset).write_volatile(word as u32),
                    BasicType::Float => holder.field::<u32>(offset).write_volatile(real.to_bits() as u32),
                    BasicType::Double => holder.field::<f64>(offset).write_volatile(real),
                    _ => holder.field::<u64>(offset).write_volatile(word),
                }
                Ok(Settled::Bits(0))
            }),
        )
    }
}
