//! Calling a native method from Java code.
//!
//! The caller's frame has no roots, so the references among the arguments become local references before anything
//! can collect. Arguments that fit in registers are passed directly, and other calls go through libffi. A method
//! that gets hot leaves this path for a generated wrapper.

use std::sync::atomic::Ordering::Relaxed;

use cortado_classfile::BasicType;
use cortado_platform::Addr;
use cortado_platform::foreign::{ForeignSignature, ForeignType};
use smallvec::SmallVec;

use super::{Crossing, Env, JObject, ReferenceKind, observer};
use crate::{MethodRef, Ref, Thread, Throws, code, monitors};

/// Making a wrapper costs about as much as this many calls without one.
const HOT_CALLS: u32 = 200;
const INTEGER_REGISTERS: usize = 6;
const VECTOR_REGISTERS: usize = 8;
/// The `JNIEnv`, and the receiver or class.
const LEADING_ARGUMENTS: usize = 2;

/// Runs the native `method`. It returns the result register, and leaves any exception pending.
///
/// # Safety
/// `slots` holds the method's arguments, and the thread's anchor names the method's frame.
pub unsafe extern "C" fn call_native(t: &mut Thread, method: MethodRef, slots: *const u64) -> u64 {
    let crossing = method.crossing();
    match crossing.supplied {
        // SAFETY: the caller's promise.
        Some(supplied) => unsafe { supplied(t, slots) },
        // SAFETY: the caller's promise.
        None => unsafe { call_jni(t, method, crossing, slots) },
    }
}

#[inline(never)]
unsafe fn call_jni(t: &mut Thread, method: MethodRef, crossing: &Crossing, mut slots: *const u64) -> u64 {
    let outer = t.jni.locals.enter();
    let mut next = |basic_type: BasicType| {
        // SAFETY: each of the method's arguments is taken once, in order.
        let bits = unsafe { *slots };
        slots = slots.wrapping_add(basic_type.slots());
        // SAFETY: nothing has collected since the call began.
        let local = || t.jni.locals.add(unsafe { Ref::from_bits(t, bits as u32) }.map(Ref::raw)).0;
        if basic_type.is_reference() { local() } else { bits }
    };
    let mut words = SmallVec::<[u64; 16]>::new();
    words.push(Env::of(t).address() as u64);
    words.push(match method.flags.is_static() {
        true => JObject::new(method.holder().mirror_cell().slot(), ReferenceKind::Lent).0,
        false => next(BasicType::Reference),
    });
    crossing.parameters.iter().for_each(|&parameter| words.push(next(parameter)));

    // SAFETY: the words were made from the method's own parameters.
    let result = unsafe { lock_and_call(t, method, crossing, &mut words) };
    // SAFETY: native code returns null or a live reference.
    let result = result.map_or(0, |word| unsafe { to_java(t, method.result_type, word) });
    // SAFETY: it pairs with the `enter` above.
    unsafe { t.jni.locals.leave(outer) };
    result
}

/// Gives `None` if an exception is pending.
#[inline(always)]
unsafe fn lock_and_call(t: &mut Thread, method: MethodRef, crossing: &Crossing, words: &mut [u64]) -> Option<u64> {
    let code = prepare(t, method, crossing).ok()?;
    // SAFETY: the receiver or class is a live reference.
    let lock = method.flags.is_synchronized().then(|| unsafe { JObject(words[1]).resolve(t) }.map(|it| it.root(t)));
    if let Some(Some(lock)) = &lock {
        monitors::enter(t, lock);
    }
    let observer = observer();
    if let Some(observer) = observer {
        observer.entering(t, method, code, &mut words[1..]);
    }
    t.enter_native();
    let word = match &crossing.foreign {
        // SAFETY: whoever declared the method promised this signature.
        Some(signature) => unsafe { signature.call(code, words) },
        // SAFETY: as above.
        None => unsafe { call_in_registers(code, &crossing.parameters, words, method.result_type) },
    };
    t.leave_native();
    let word = observer.map_or(word, |observer| observer.returning(t, method, word));
    if let Some(Some(lock)) = &lock {
        monitors::exit(t, lock).ok()?;
    }
    t.exception.get(t).is_none().then_some(word)
}

#[inline(always)]
fn prepare(t: &mut Thread, method: MethodRef, crossing: &Crossing) -> Throws<Addr> {
    t.check_stack()?;
    let calls = crossing.calls.load(Relaxed);
    if calls <= HOT_CALLS {
        crossing.calls.store(calls + 1, Relaxed);
        if calls == HOT_CALLS && !method.flags.is_synchronized() && observer().is_none() {
            code::generator().wrap_native(method);
        }
    }
    crossing.code(t, method)
}

/// The slow path of a wrapper that is back from native code.
pub extern "C" fn wait_at_safepoint(t: &mut Thread) {
    t.safepoint();
}

fn is_floating(basic_type: BasicType) -> bool {
    matches!(basic_type, BasicType::Float | BasicType::Double)
}

/// The System V convention assigns the two classes of registers independently, and a callee ignores those that it
/// has no parameter for. So one signature stands for all that fit.
#[inline(always)]
unsafe fn call_in_registers(code: Addr, parameters: &[BasicType], words: &[u64], result: BasicType) -> u64 {
    #[repr(C)]
    struct Registers(u64, f64);
    type Function =
        unsafe extern "C" fn(u64, u64, u64, u64, u64, u64, f64, f64, f64, f64, f64, f64, f64, f64) -> Registers;

    let (mut i, mut v) = ([0; INTEGER_REGISTERS], [0.0; VECTOR_REGISTERS]);
    i[..LEADING_ARGUMENTS].copy_from_slice(&words[..LEADING_ARGUMENTS]);
    let (mut integers, mut vectors) = (LEADING_ARGUMENTS, 0);
    for (&parameter, &word) in parameters.iter().zip(&words[LEADING_ARGUMENTS..]) {
        if is_floating(parameter) {
            v[vectors] = f64::from_bits(word);
            vectors += 1;
        } else {
            i[integers] = word;
            integers += 1;
        }
    }
    // SAFETY: see above; the rest is the caller's promise.
    let Registers(integer, vector) = unsafe {
        let function = std::mem::transmute::<usize, Function>(code.get());
        function(i[0], i[1], i[2], i[3], i[4], i[5], v[0], v[1], v[2], v[3], v[4], v[5], v[6], v[7])
    };
    if is_floating(result) { vector.to_bits() } else { integer }
}

/// The signature for libffi, unless all arguments fit in registers.
pub(super) fn foreign_signature(parameters: &[BasicType], result: BasicType) -> Option<ForeignSignature> {
    let vectors = parameters.iter().filter(|&&parameter| is_floating(parameter)).count();
    if vectors <= VECTOR_REGISTERS && LEADING_ARGUMENTS + parameters.len() - vectors <= INTEGER_REGISTERS {
        return None;
    }
    let c_type = |basic_type| match basic_type {
        BasicType::Boolean => ForeignType::U8,
        BasicType::Byte => ForeignType::I8,
        BasicType::Char => ForeignType::U16,
        BasicType::Short => ForeignType::I16,
        BasicType::Int => ForeignType::I32,
        BasicType::Long => ForeignType::I64,
        BasicType::Float => ForeignType::F32,
        BasicType::Double => ForeignType::F64,
        BasicType::Reference => ForeignType::Pointer,
        BasicType::Void => ForeignType::Void,
    };
    let all = [BasicType::Reference; LEADING_ARGUMENTS].iter().chain(parameters);
    Some(ForeignSignature::new(&all.copied().map(c_type).collect::<Vec<_>>(), c_type(result)))
}

/// The slot that Java code expects for a C value, whose bits above its own width are undefined.
///
/// # Safety
/// If `basic_type` is a reference, `word` is null or a live one. The result is stale after the next safepoint.
#[inline(always)]
pub unsafe fn to_java(t: &Thread, basic_type: BasicType, word: u64) -> u64 {
    match basic_type {
        BasicType::Boolean => (word as u8 != 0).into(),
        BasicType::Byte => word as i8 as u64,
        BasicType::Char => word as u16 as u64,
        BasicType::Short => word as i16 as u64,
        // SAFETY: the caller's promise.
        BasicType::Reference => Ref::bits(unsafe { JObject(word).resolve(t) }).into(),
        _ => word,
    }
}
