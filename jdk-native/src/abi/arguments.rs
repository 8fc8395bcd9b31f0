//! From machine words to parameters.

use std::cell::Cell;
use std::ffi::{CStr, c_char};
use std::marker::PhantomData;

use cortado_runtime::native::{JObject, ReferenceKind};
use cortado_runtime::{ClassRef, Handle, Ref, Thread};

use super::Failure;

/// Who is calling.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Convention {
    /// A word for each argument; references are `jobject`s.
    C,
    /// A slot for each argument, and two for `long` and `double`; references are bare.
    Java,
}

/// The arguments that have not been taken yet.
pub struct Arguments {
    next: Cell<*const u64>,
    convention: Convention,
}

/// What an argument borrows from for the length of the call.
#[derive(Default)]
pub struct Holder {
    slot_address: usize,
    root: Option<Handle>,
}

impl Arguments {
    /// # Safety
    /// Whoever takes from it asks for the arguments that are there, in order and before any safepoint.
    #[inline(always)]
    pub unsafe fn new(first: *const u64, convention: Convention) -> Arguments {
        Arguments { next: Cell::new(first), convention }
    }

    #[inline(always)]
    pub fn holder() -> Holder {
        Holder::default()
    }

    #[inline(always)]
    pub fn skip(&self) {
        self.next.set(self.next.get().wrapping_add(1));
    }

    #[inline(always)]
    pub fn take<'t, 'h, T: Argument<'t, 'h>>(&self, t: &'t Thread, holder: &'h mut Holder) -> Result<T, Failure> {
        // SAFETY: the promise made to `new`.
        let word = unsafe { *self.next.get() };
        self.skip();
        if T::IS_WIDE && self.convention == Convention::Java {
            self.skip();
        }
        // SAFETY: the promise made to `new`.
        unsafe { T::convert(t, word, self.convention, holder) }.ok_or(Failure::NullArgument)
    }
}

/// A parameter type. Those that cannot be null throw `NullPointerException`; wrap them in `Option` to allow it.
///
/// - a reference: `&Handle`, or `Ref` in a function of `&Thread`; a `java.lang.Class`: `ClassRef`;
/// - the [`Plain`] types.
pub trait Argument<'t, 'h>: Sized {
    const IS_WIDE: bool = false;

    /// # Safety
    /// `word` is a value of this type under `convention`.
    unsafe fn convert(t: &'t Thread, word: u64, convention: Convention, holder: &'h mut Holder) -> Option<Self>;
}

/// A parameter type that needs no thread: primitives (`usize` for an opaque pointer), `&CStr`, [`CArray`], [`Unused`].
pub trait Plain: Sized {
    const IS_WIDE: bool = false;

    /// Gives `None` for a null pointer.
    ///
    /// # Safety
    /// `word` is a value of this type, and what it points to outlives the call.
    unsafe fn from_word(word: u64) -> Option<Self>;
}

macro_rules! plain {
    ($($type:ty $(, $wide:literal)?: |$word:pat_param| $value:expr;)*) => {$(
        impl Plain for $type {
            $(const IS_WIDE: bool = $wide;)?

            #[inline(always)]
            unsafe fn from_word($word: u64) -> Option<Self> {
                Some($value)
            }
        }
        $crate::abi::plain_argument!([] $type);
    )*};
}

/// Makes an [`Argument`] of a [`Plain`] type.
macro_rules! plain_argument {
    ([$($generic:tt)*] $type:ty) => {
        impl<'t, 'h, $($generic)*> $crate::abi::Argument<'t, 'h> for $type {
            const IS_WIDE: bool = <Self as $crate::abi::Plain>::IS_WIDE;

            #[inline(always)]
            unsafe fn convert(
                _: &'t cortado_runtime::Thread,
                word: u64,
                _: $crate::abi::Convention,
                _: &'h mut $crate::abi::Holder,
            ) -> Option<Self> {
                // SAFETY: the caller's promise.
                unsafe { <Self as $crate::abi::Plain>::from_word(word) }
            }
        }
    };
}
pub(crate) use plain_argument;

/// An argument that the function has no use for.
pub struct Unused;

plain! {
    Unused: |_| Unused;
    bool: |word| word as u8 != 0;
    i8: |word| word as i8;
    u8: |word| word as u8;
    i16: |word| word as i16;
    u16: |word| word as u16;
    i32: |word| word as i32;
    u32: |word| word as u32;
    f32: |word| f32::from_bits(word as u32);
    i64, true: |word| word as i64;
    u64, true: |word| word;
    usize, true: |word| word as usize;
    f64, true: |word| f64::from_bits(word);
    JObject: |word| JObject(word);
}

impl Plain for &CStr {
    #[inline(always)]
    unsafe fn from_word(word: u64) -> Option<Self> {
        // SAFETY: the caller's promise.
        (word != 0).then(|| unsafe { CStr::from_ptr(word as *const c_char) })
    }
}
plain_argument!([] &'h CStr);

/// The caller's memory: a buffer, a struct or an out-parameter. It may be null if nothing of it is used.
///
/// Only the function's C contract says how long it is, so staying within that is the function's duty.
pub struct CArray<'h, T>(*mut T, PhantomData<&'h mut T>);

impl<'h, T: Copy> CArray<'h, T> {
    pub fn is_null(&self) -> bool {
        self.0.is_null()
    }

    #[inline(always)]
    pub fn as_slice(&self, length: usize) -> &'h [T] {
        // SAFETY: the C contract.
        if length == 0 { &[] } else { unsafe { std::slice::from_raw_parts(self.first(), length) } }
    }

    /// Overwrites elements from `start` on.
    #[inline(always)]
    pub fn write(&self, start: usize, values: &[T]) {
        if !values.is_empty() {
            // SAFETY: the C contract.
            unsafe { std::ptr::copy(values.as_ptr(), self.first().add(start), values.len()) }
        }
    }

    #[inline(always)]
    fn first(&self) -> *mut T {
        assert!(!self.is_null(), "native code passed a null buffer");
        self.0
    }
}

impl<T> Plain for CArray<'_, T> {
    #[inline(always)]
    unsafe fn from_word(word: u64) -> Option<Self> {
        Some(CArray(word as *mut T, PhantomData))
    }
}
plain_argument!([T] CArray<'h, T>);

impl<'t, 'h, T: Argument<'t, 'h>> Argument<'t, 'h> for Option<T> {
    #[inline(always)]
    unsafe fn convert(t: &'t Thread, word: u64, convention: Convention, holder: &'h mut Holder) -> Option<Self> {
        // SAFETY: the caller's promise.
        Some(unsafe { T::convert(t, word, convention, holder) })
    }
}

impl<'t, 'h> Argument<'t, 'h> for Ref<'t> {
    #[inline(always)]
    unsafe fn convert(t: &'t Thread, word: u64, convention: Convention, _: &'h mut Holder) -> Option<Self> {
        match convention {
            // SAFETY: the caller's promise.
            Convention::C => unsafe { JObject(word).resolve(t) },
            // SAFETY: the caller's promise.
            Convention::Java => unsafe { Ref::from_bits(t, word as u32) },
        }
    }
}

impl<'t, 'h> Argument<'t, 'h> for &'h Handle {
    #[inline(always)]
    unsafe fn convert(t: &'t Thread, word: u64, convention: Convention, holder: &'h mut Holder) -> Option<Self> {
        // SAFETY: the caller's promise.
        let object = unsafe { Ref::convert(t, word, convention, holder) }?;
        if convention == Convention::Java || JObject(word).kind() == ReferenceKind::Weak {
            return Some(holder.root.insert(object.root(t)));
        }
        holder.slot_address = JObject(word).address();
        // SAFETY: a handle is the address of a root slot that is not null, and this one is never dropped.
        Some(unsafe { &*(&raw const holder.slot_address).cast::<Handle>() })
    }
}

/// The caller's reference keeps the class loaded.
impl<'t, 'h> Argument<'t, 'h> for ClassRef {
    #[inline(always)]
    unsafe fn convert(t: &'t Thread, word: u64, convention: Convention, holder: &'h mut Holder) -> Option<Self> {
        // SAFETY: the caller's promise.
        unsafe { <&Handle>::convert(t, word, convention, holder) }?.get(t).as_class()
    }
}
