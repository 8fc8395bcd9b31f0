//! From results to machine words.

use std::ffi::CStr;

use cortado_heap::ObjRef;
use cortado_runtime::jdk::errors;
use cortado_runtime::native::JObject;
use cortado_runtime::{ClassRef, Handle, Ref, Thread, Throws};

use super::Convention;

/// A result in both `rax` and `xmm0`, so that one signature serves every C result type.
#[repr(C)]
pub struct Returned(pub u64, f64);

impl Returned {
    #[inline(always)]
    pub fn new(word: u64) -> Returned {
        Returned(word, f64::from_bits(word))
    }
}

/// A result that no longer borrows the thread. No safepoint comes between making and delivering one.
pub enum Settled {
    Bits(u64),
    Object(ObjRef),
    Rooted(Handle),
    Mirror(ClassRef),
}

/// The caller gets zero, and a pending exception.
pub enum Failure {
    Thrown,
    NullArgument,
}

/// A result type: `()`, a primitive, a pointer, `&'static CStr`, `Handle`, `Ref`, `ClassRef` (its mirror), or an
/// `Option` or `Throws` of one.
pub trait Output {
    fn settle(self) -> Result<Settled, Failure>;
}

macro_rules! outputs {
    ($([$($generic:tt)*] $type:ty: |$value:pat_param| $settled:expr;)*) => {$(
        impl<$($generic)*> Output for $type {
            #[inline(always)]
            fn settle(self) -> Result<Settled, Failure> {
                let $value = self;
                Ok($settled)
            }
        }
    )*};
    ($($integer:ty),*) => { outputs! { $([] $integer: |value| Settled::Bits(value as u64);)* } };
}

outputs!(bool, i8, u8, i16, u16, i32, u32, i64, u64, usize);
outputs! {
    [] (): |()| Settled::Bits(0);
    [] f32: |value| Settled::Bits(value.to_bits().into());
    [] f64: |value| Settled::Bits(value.to_bits());
    [T] *const T: |pointer| Settled::Bits(pointer as u64);
    [T] *mut T: |pointer| Settled::Bits(pointer as u64);
    [] &'static CStr: |text| Settled::Bits(text.as_ptr() as u64);
    [] JObject: |reference| Settled::Bits(reference.0);
    [] Ref<'_>: |object| Settled::Object(object.raw());
    [] Handle: |handle| Settled::Rooted(handle);
    [] ClassRef: |class| Settled::Mirror(class);
    [] Settled: |settled| settled;
    [T: Output] Option<T>: |value| value.map_or(Ok(Settled::Bits(0)), T::settle)?;
    [T: Output] Throws<T>: |result| result.map_err(|_| Failure::Thrown)?.settle()?;
}

#[inline(always)]
pub(super) fn deliver(t: &mut Thread, outcome: Result<Settled, Failure>, convention: Convention) -> u64 {
    let object = match outcome {
        Ok(Settled::Bits(bits)) => return bits,
        Ok(Settled::Object(object)) => object,
        Ok(Settled::Rooted(handle)) => handle.get(t).raw(),
        Ok(Settled::Mirror(class)) => class.mirror(t).raw(),
        Err(Failure::Thrown) => return 0,
        Err(Failure::NullArgument) => return refuse_null(t),
    };
    match convention {
        Convention::C => t.jni.locals.add(Some(object)).0,
        Convention::Java => object.raw().into(),
    }
}

#[cold]
fn refuse_null(t: &mut Thread) -> u64 {
    // An exception that is already pending is most likely why the argument is null.
    if t.exception.get(t).is_none() {
        let _ = t.throw_plain(&errors::NullPointerException);
    }
    0
}
