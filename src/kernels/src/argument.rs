//! The parameters and results of kernels.
//!
//! Java code may change an array while a kernel reads it. No kernel relies on reading the same value twice for its
//! bounds, so that spoils only the result, as it would in Java.

use std::marker::PhantomData;

use bytemuck::Pod;
use cortado_heap::ObjRef;
use cortado_heap::layout::{ARRAY_ELEMENTS_OFFSET, ARRAY_LENGTH_OFFSET};
use cortado_platform::signal::catch_bus_error;
use cortado_runtime::jdk::JdkField;
use cortado_runtime::object::{JavaType, Object};

/// What a kernel returns to leave the call to the method. Any real result has its upper half clear.
pub const DECLINED: u64 = u64::MAX;

/// An object or null, valid for the length of the call. Only generated code makes one.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Instance(Option<ObjRef>);

/// A primitive array or null, seen as elements of type `T` whatever its own are.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Array<T>(Option<ObjRef>, PhantomData<T>);

/// Defines kernels. Each body gives an `Option` of its result, and `None` declines.
macro_rules! kernels {
    ($($(#[$doc:meta])* fn $name:ident($($parameter:tt: $ty:ty),* $(,)?) -> $result:ty $body:block)*) => {$(
        $(#[$doc])*
        extern "C" fn $name($($parameter: $ty),*) -> u64 {
            let run = || -> Option<$result> { $body };
            run().map_or($crate::DECLINED, $crate::argument::Returned::bits)
        }
    )*};
}
pub(crate) use kernels;

pub trait Returned {
    fn bits(self) -> u64;
}

macro_rules! returned {
    ($($ty:ty: |$value:pat_param| $bits:expr;)*) => {$(
        impl Returned for $ty {
            #[inline(always)]
            fn bits(self) -> u64 {
                let $value = self;
                $bits
            }
        }
    )*};
}

returned! {
    (): |()| 0;
    bool: |value| value.into();
    i32: |value| (value as u32).into();
    u32: |value| value.into();
    usize: |value| (value as u32).into();
    Instance: |object| ObjRef::raw_or_null(object.0).into();
    Array<u32>: |array| ObjRef::raw_or_null(array.0).into();
}

impl Instance {
    /// # Safety
    /// `object` is current.
    pub unsafe fn new(object: ObjRef) -> Instance {
        Instance(Some(object))
    }

    pub fn raw(self) -> Option<ObjRef> {
        self.0
    }

    /// The field, which the object's class must have.
    #[inline]
    pub fn field<T: JavaType + Pod>(self, field: &JdkField<T>) -> Option<&'static mut T> {
        // SAFETY: each kernel names only fields of the classes that its method's descriptor does.
        self.0.map(|object| unsafe { &mut *object.field(field.offset()) })
    }

    #[inline]
    pub fn object(self, field: &JdkField<Object>) -> Option<Instance> {
        // SAFETY: as above.
        self.0.map(|object| Instance(unsafe { object.slot(field.offset()) }.load()))
    }

    /// The field, which holds a primitive array.
    #[inline]
    pub fn array<T>(self, field: &JdkField<Object>) -> Option<Array<T>> {
        self.object(field).map(|array| Array(array.0, PhantomData))
    }

    /// Memory as `Unsafe` names it: by an offset from this object, or from 0 if it is null.
    #[inline(always)]
    pub fn address(self, offset: i64) -> *mut u8 {
        self.0.map_or(0, ObjRef::address).wrapping_add_signed(offset as isize) as *mut u8
    }

    /// Runs `read` on memory that is named so. `None` if it is a mapped file that has been cut short.
    ///
    /// # Safety
    /// The library has checked that there are `length` bytes there.
    #[inline(always)]
    pub unsafe fn with_bytes<R>(self, offset: i64, length: usize, read: impl Fn(&[u8]) -> R) -> Option<R> {
        // SAFETY: the caller's promise; and no kernel holds anything that must be dropped while it reads.
        unsafe {
            let bytes = if length == 0 { &[] } else { std::slice::from_raw_parts(self.address(offset), length) };
            if self.0.is_some() { Some(read(bytes)) } else { catch_bus_error(|| read(bytes)).ok() }
        }
    }

    pub const NULL: Instance = Instance(None);
}

impl<T: Pod> Array<T> {
    /// # Safety
    /// `object` is a current primitive array.
    pub unsafe fn new(object: ObjRef) -> Array<T> {
        Array(Some(object), PhantomData)
    }

    #[inline(always)]
    pub fn cast<U>(self) -> Array<U> {
        Array(self.0, PhantomData)
    }

    #[inline(always)]
    fn elements(self) -> Option<*mut [T]> {
        let object = self.0?;
        let bytes = (object.array_length() as usize) << object.shape().element_shift();
        Some(std::ptr::slice_from_raw_parts_mut(object.field(ARRAY_ELEMENTS_OFFSET), bytes / size_of::<T>()))
    }

    #[inline(always)]
    pub fn all(self) -> Option<&'static [T]> {
        // SAFETY: the elements are aligned and plain, and do not move before the kernel returns.
        self.elements().map(|elements| unsafe { &*elements })
    }

    /// The caller does not read through another slice what it writes through this one.
    #[inline(always)]
    pub fn all_mut(self) -> Option<&'static mut [T]> {
        // SAFETY: as above.
        self.elements().map(|elements| unsafe { &mut *elements })
    }

    #[inline(always)]
    pub fn part(self, start: i32, length: i32) -> Option<&'static [T]> {
        self.all()?.get(range(start, length))
    }

    #[inline(always)]
    pub fn part_mut(self, start: i32, length: i32) -> Option<&'static mut [T]> {
        self.all_mut()?.get_mut(range(start, length))
    }

    /// The start of `length` elements of an array whose own type is `T`, which saves a look at its class.
    #[inline(always)]
    pub fn exact_part(self, start: i32, length: i32) -> Option<*mut T> {
        let (array, range) = (self.0?.address(), range(start, length));
        // SAFETY: every array has a length.
        let whole = unsafe { *((array + ARRAY_LENGTH_OFFSET) as *const u32) };
        (range.end <= whole as usize)
            .then_some((array + ARRAY_ELEMENTS_OFFSET + range.start * size_of::<T>()) as *mut T)
    }

    /// The same as a slice, on the terms of [`Array::all_mut`].
    #[inline(always)]
    pub fn exact_slice(self, start: i32, length: i32) -> Option<&'static mut [T]> {
        // SAFETY: as for `all`.
        self.exact_part(start, length).map(|start| unsafe { std::slice::from_raw_parts_mut(start, length as usize) })
    }

    pub fn is_same(self, other: Array<T>) -> bool {
        self.0 == other.0
    }

    /// Copies `length` elements to `target`, which may be this array, and gives the copy.
    #[inline(always)]
    pub fn copy_to(self, from: i32, target: Array<T>, to: i32, length: i32) -> Option<&'static mut [T]> {
        if self.is_same(target) {
            self.part(from, length).and(target.part(to, length))?;
            target.all_mut()?.copy_within(range(from, length), to as usize);
        } else {
            target.part_mut(to, length)?.copy_from_slice(self.part(from, length)?);
        }
        target.part_mut(to, length)
    }

    #[inline(always)]
    pub fn between(self, start: i32, end: i32) -> Option<&'static [T]> {
        self.all()?.get(start as u32 as usize..end as u32 as usize)
    }
}

/// A negative number becomes too large for any array.
#[inline(always)]
fn range(start: i32, length: i32) -> std::ops::Range<usize> {
    let start = start as u32 as usize;
    start..start + length as u32 as usize
}
