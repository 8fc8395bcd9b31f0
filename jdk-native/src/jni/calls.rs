//! Calls from native code to Java methods.
//!
//! A result comes back in both result registers, so one function serves all primitive types and `void`.

use std::arch::naked_asm;
use std::mem::MaybeUninit;

use cortado_classfile::BasicType;
use cortado_runtime::native::{Env, Parameter, to_java};
use cortado_runtime::{ClassRef, Handle, MethodRef, Ref, Thread, Throws, frames};

use super::{exceptions, objects};
use crate::abi::variadic::{VaList, forward_variadic};
use crate::abi::{Output, Returned, Settled, Unused, from_native, invoker};

/// Room for any slot number, and the one after it.
const MAX_SLOTS: usize = u8::MAX as usize + 2;

/// The arguments of a call, as C passed them.
pub trait Source {
    /// The next one, as the bits of a C value of its own type.
    ///
    /// # Safety
    /// The caller passed such an argument.
    unsafe fn next(&mut self, basic_type: BasicType) -> u64;
}

/// `const jvalue *`.
#[repr(transparent)]
pub struct ValueArray(pub *const u64);

impl Source for ValueArray {
    #[inline(always)]
    unsafe fn next(&mut self, _: BasicType) -> u64 {
        // SAFETY: the caller's promise.
        let word = unsafe { *self.0 };
        self.0 = self.0.wrapping_add(1);
        word
    }
}

impl Source for &mut VaList {
    #[inline(always)]
    unsafe fn next(&mut self, basic_type: BasicType) -> u64 {
        // SAFETY: the caller's promise. C widens a float to a double, and a boolean to an int.
        unsafe {
            match basic_type {
                BasicType::Float => (self.next_double() as f32).to_bits().into(),
                BasicType::Double => self.next_double().to_bits(),
                BasicType::Boolean => (self.next_integer() as i32 != 0).into(),
                _ => self.next_integer(),
            }
        }
    }
}

/// Calls exactly `method`.
///
/// # Safety
/// `source` holds its arguments, and `receiver` is present unless it is static.
#[inline(always)]
unsafe fn invoke<const RETURNS_OBJECT: bool>(
    t: &mut Thread,
    method: MethodRef,
    receiver: Option<&Handle>,
    mut source: impl Source,
) -> Throws<Settled> {
    let mut slots = [MaybeUninit::<u64>::uninit(); MAX_SLOTS];
    slots[0].write(Ref::bits(receiver.map(|receiver| receiver.get(t))).into());
    for &Parameter { basic_type, slot, .. } in &method.crossing().parameters {
        // SAFETY: the caller's promise.
        slots[usize::from(slot)].write(unsafe { to_java(t, basic_type, source.next(basic_type)) });
        // The second slot of a wide argument, unless the next argument overwrites it.
        slots[usize::from(slot) + 1].write(0);
    }
    // SAFETY: that many slots were just filled, with current references.
    let bits = unsafe { frames::call(t, method, slots[..method.argument_slots.into()].assume_init_ref()) }?;
    // Libraries do call a void method as if it returned an object, and then ignore the result.
    Ok(match (RETURNS_OBJECT, method.result_type.is_reference()) {
        (true, true) => {
            // SAFETY: the method returned a reference.
            unsafe { Ref::from_bits(t, bits as u32) }.map_or(Settled::Bits(0), |it| Settled::Object(it.raw()))
        }
        (true, false) => Settled::Bits(0),
        (false, _) => Settled::Bits(bits),
    })
}

/// Defines a JNI function whose parameters end in a method and its arguments.
macro_rules! call_function {
    ($name:ident |$t:ident $(, $parameter:ident: $type:ty)*; $method:ident, $source:ident| $body:expr) => {
        pub unsafe extern "C" fn $name<S: Source, const OBJECT: bool>(
            env: Env,
            $($parameter: u64,)*
            $method: u64,
            $source: S,
        ) -> Returned {
            #[inline(always)]
            fn run<S: Source, const OBJECT: bool>(
                $t: &mut Thread,
                $($parameter: $type,)*
                $method: MethodRef,
                $source: S,
            ) -> impl Output + use<S, OBJECT> {
                // SAFETY: JNI's callers pass the arguments of the method that they name.
                unsafe { $body }
            }
            let body = |t: &mut Thread, $($parameter: $type,)* method| run::<S, OBJECT>(t, $($parameter,)* method, $source);
            let body = exceptions::preserving(invoker!(body; $($parameter,)* $method));
            // SAFETY: JNI's callers pass their own JNIEnv.
            unsafe { from_native(env, &[$($parameter,)* $method], body) }
        }
    };
}

call_function!(call_virtual |t, receiver: &Handle; method, source| {
    let selected = if method.is_statically_bound() { Ok(method) } else { receiver.get(t).class().select(t, method) };
    selected.and_then(|method| invoke::<OBJECT>(t, method, Some(receiver), source))
});

call_function!(call_nonvirtual |t, receiver: &Handle, _class: Unused; method, source| {
    invoke::<OBJECT>(t, method, Some(receiver), source)
});

call_function!(call_static |t, _class: Unused; method, source| invoke::<OBJECT>(t, method, None, source));

call_function!(construct |t, class: ClassRef; constructor, source| {
    objects::allocate(t, class).and_then(|new| invoke::<false>(t, constructor, Some(&new), source).map(|_| new))
});

/// Bytes from one stub of [`variadic_stubs`] to the next.
const STUB_SIZE: usize = 16;
/// The numbers in the table of `NewObject` and `CallStaticVoidMethod`.
const FIRST_VARIADIC: usize = 28;
const LAST_VARIADIC: usize = 141;

/// The entry for the variadic function with this `number` in the table, which has `fixed` parameters after the
/// `JNIEnv`. It calls the next function of whichever table the `JNIEnv` has.
pub fn variadic_entry(number: usize, fixed: usize) -> usize {
    assert!((FIRST_VARIADIC..=LAST_VARIADIC).contains(&number));
    let stubs = match fixed {
        2 => variadic_stubs::<false> as *const (),
        _ => variadic_stubs::<true> as *const (),
    };
    stubs as usize + (number - FIRST_VARIADIC) * STUB_SIZE
}

/// One stub for each number, which puts the offset of the next table entry in `r11`.
#[unsafe(naked)]
extern "C" fn variadic_stubs<const NONVIRTUAL: bool>() {
    naked_asm!(
        "2:",
        ".rept {count}",
        "3:",
        "movl $(8 * ({first} + 1) + (3b - 2b) / ({size} / 8)), %r11d",
        ".if {nonvirtual}",
        "jmp {after_three}",
        ".else",
        "jmp {after_two}",
        ".endif",
        ".org 3b + {size}, 0xcc",
        ".endr",
        count = const LAST_VARIADIC - FIRST_VARIADIC + 1,
        first = const FIRST_VARIADIC,
        size = const STUB_SIZE,
        nonvirtual = const NONVIRTUAL as u8,
        after_two = sym list_after_two,
        after_three = sym list_after_three,
        options(att_syntax),
    )
}

#[unsafe(naked)]
extern "C" fn list_after_two() {
    forward_variadic!(3, "rcx", ["mov rax, [rdi]", "call [rax + r11]"],)
}

#[unsafe(naked)]
extern "C" fn list_after_three() {
    forward_variadic!(4, "r8", ["mov rax, [rdi]", "call [rax + r11]"],)
}
