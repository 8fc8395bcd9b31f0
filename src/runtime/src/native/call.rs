//! Calling a native method from Java code.
//!
//! The caller's frame has no roots, so the references among the arguments become local references before anything
//! can collect. Arguments that fit in registers are passed directly, and other calls go through libffi. A method
//! that gets hot leaves this path for a generated wrapper.

use std::sync::atomic::Ordering::Relaxed;

use cortado_classfile::BasicType;
use cortado_platform::Addr;
use cortado_platform::foreign::{ForeignSignature, ForeignType};

use super::{Crossing, Env, JObject, ReferenceKind, observer};
use crate::{Method, MethodRef, Ref, Thread, Throws, code, monitors};

/// Making a wrapper costs about as much as this many calls without one.
const HOT_CALLS: u32 = 200;
const INTEGER_REGISTERS: usize = 6;
const VECTOR_REGISTERS: usize = 8;
/// The `JNIEnv`, and the receiver or class.
const LEADING_ARGUMENTS: usize = 2;
/// Where the receiver or class is among the words of a call.
pub const SUBJECT: usize = 1;

/// A parameter of a method that is called across JNI.
#[derive(Clone, Copy)]
pub struct Parameter {
    pub basic_type: BasicType,
    /// Its first slot in a Java call.
    pub slot: u8,
    /// Its place among the words of a C call: the integer registers and then the vector ones, or libffi's list.
    pub word: u16,
}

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
unsafe fn call_jni(t: &mut Thread, method: MethodRef, crossing: &Crossing, slots: *const u64) -> u64 {
    let outer = t.jni.locals.enter();
    let (mut registers, mut list) = ([0; INTEGER_REGISTERS + VECTOR_REGISTERS], Vec::new());
    let words = match crossing.foreign {
        None => &mut registers[..],
        Some(_) => {
            list.resize(LEADING_ARGUMENTS + crossing.parameters.len(), 0);
            &mut list[..]
        }
    };
    let c_value = |basic_type: BasicType, slot: u8| {
        // SAFETY: the method has an argument in that slot.
        let bits = unsafe { *slots.add(slot.into()) };
        // SAFETY: nothing has collected since the call began.
        let local = || t.jni.locals.add(unsafe { Ref::from_bits(t, bits as u32) }.map(Ref::raw)).0;
        if basic_type.is_reference() { local() } else { bits }
    };
    words[0] = Env::of(t).address() as u64;
    words[SUBJECT] = match method.flags.is_static() {
        true => JObject::new(method.holder().mirror_cell().slot(), ReferenceKind::Lent).0,
        false => c_value(BasicType::Reference, 0),
    };
    for parameter in &crossing.parameters {
        words[usize::from(parameter.word)] = c_value(parameter.basic_type, parameter.slot);
    }

    // SAFETY: the words were made from the method's own parameters.
    let result = unsafe { lock_and_call(t, method, crossing, words) };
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
    let lock =
        method.flags.is_synchronized().then(|| unsafe { JObject(words[SUBJECT]).resolve(t) }.map(|it| it.root(t)));
    if let Some(Some(lock)) = &lock {
        monitors::enter(t, lock);
    }
    let observer = observer();
    if let Some(observer) = observer {
        observer.entering(t, method, code, words);
    }
    t.enter_native();
    let word = match &crossing.foreign {
        // SAFETY: whoever declared the method promised this signature.
        Some(signature) => unsafe { signature.call(code, words) },
        // SAFETY: as above.
        None => unsafe { call_in_registers(code, words, method.result_type) },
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
    crate::threads::stress::count_safepoint(t);
    t.hold_if_asked();
}

fn is_floating(basic_type: BasicType) -> bool {
    matches!(basic_type, BasicType::Float | BasicType::Double)
}

/// The System V convention assigns the two classes of registers independently, and a callee ignores those that it
/// has no parameter for. So one signature stands for all that fit.
#[inline(always)]
unsafe fn call_in_registers(code: Addr, words: &[u64], result: BasicType) -> u64 {
    #[repr(C)]
    struct Registers(u64, f64);
    type Function =
        unsafe extern "C" fn(u64, u64, u64, u64, u64, u64, f64, f64, f64, f64, f64, f64, f64, f64) -> Registers;

    let (i, vectors) = words[..INTEGER_REGISTERS + VECTOR_REGISTERS].split_at(INTEGER_REGISTERS);
    let v = |index: usize| f64::from_bits(vectors[index]);
    // SAFETY: see above; the rest is the caller's promise.
    let Registers(integer, vector) = unsafe {
        let function = std::mem::transmute::<usize, Function>(code.get());
        function(i[0], i[1], i[2], i[3], i[4], i[5], v(0), v(1), v(2), v(3), v(4), v(5), v(6), v(7))
    };
    if is_floating(result) { vector.to_bits() } else { integer }
}

fn fits_in_registers(types: &[BasicType]) -> bool {
    let vectors = types.iter().filter(|&&basic_type| is_floating(basic_type)).count();
    vectors <= VECTOR_REGISTERS && LEADING_ARGUMENTS + types.len() - vectors <= INTEGER_REGISTERS
}

/// Says where each parameter of `method`, which has these `types`, is on either side.
pub(super) fn route(method: &Method, types: &[BasicType]) -> Box<[Parameter]> {
    let in_registers = fits_in_registers(types);
    let (mut slot, mut integer, mut vector) =
        (usize::from(!method.flags.is_static()), LEADING_ARGUMENTS, INTEGER_REGISTERS);
    let place = |&basic_type: &BasicType| {
        let word = if in_registers && is_floating(basic_type) { &mut vector } else { &mut integer };
        let parameter = Parameter { basic_type, slot: slot as u8, word: *word as u16 };
        (slot, *word) = (slot + basic_type.slots(), *word + 1);
        parameter
    };
    types.iter().map(place).collect()
}

/// The signature for libffi, unless all arguments fit in registers.
pub(super) fn foreign_signature(parameters: &[BasicType], result: BasicType) -> Option<ForeignSignature> {
    if fits_in_registers(parameters) {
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
