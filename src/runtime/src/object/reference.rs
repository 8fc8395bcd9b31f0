//! Bare references, and access to fields through them.

use std::marker::PhantomData;

use cortado_heap::{ObjRef, Slot};

use super::{Handle, Object, Primitive};
use crate::metadata::Low;
use crate::{ClassRef, Thread};

/// A non-null reference that borrows the thread, and so cannot be kept across anything that may collect.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[repr(transparent)]
pub struct Ref<'t>(ObjRef, PhantomData<&'t Thread>);

/// A field that holds a `T`, which is a [`Primitive`] or [`Object`].
///
/// # Safety
/// `offset_in` gives the aligned offset of such a field in the object, or panics.
pub unsafe trait FieldOf<T> {
    fn offset_in(&self, object: Ref<'_>) -> usize;
}

impl<'t> Ref<'t> {
    /// # Safety
    /// `object` is current: no collection has happened since it was read.
    #[inline]
    pub unsafe fn new(_: &'t Thread, object: ObjRef) -> Ref<'t> {
        Ref(object, PhantomData)
    }

    /// # Safety
    /// `bits` is 0 or a current reference, as generated code passes them.
    #[inline]
    pub unsafe fn from_bits(t: &'t Thread, bits: u32) -> Option<Ref<'t>> {
        // SAFETY: the caller's promise.
        unsafe { ObjRef::from_raw(bits).map(|object| Ref::new(t, object)) }
    }

    #[inline]
    pub fn bits(reference: Option<Ref<'_>>) -> u32 {
        reference.map_or(0, |reference| reference.0.raw())
    }

    #[inline]
    pub fn load(_: &'t Thread, slot: Slot) -> Option<Ref<'t>> {
        slot.load().map(|object| Ref(object, PhantomData))
    }

    /// Reads a slot that does not itself keep its object alive.
    #[inline]
    pub fn load_weak(t: &'t Thread, slot: Slot) -> Option<Ref<'t>> {
        t.mutator.load_weak(slot).map(|object| Ref(object, PhantomData))
    }

    #[inline]
    pub fn raw(self) -> ObjRef {
        self.0
    }

    #[inline]
    pub fn root(self, t: &Thread) -> Handle {
        t.handles.root(self.0)
    }

    #[inline]
    pub fn class(self) -> ClassRef {
        // SAFETY: a header holds the address of its class, which lives while the object does.
        unsafe { Low::target(self.0.class_word()).unwrap_unchecked() }
    }

    #[inline]
    pub fn is_instance_of(self, class: ClassRef) -> bool {
        self.class().is_subtype_of(class)
    }

    #[inline]
    pub fn read<T: Primitive>(self, field: &impl FieldOf<T>) -> T {
        // SAFETY: the promise of `FieldOf`.
        unsafe { self.0.field::<T>(field.offset_in(self)).read_volatile() }
    }

    #[inline]
    pub fn write<T: Primitive>(self, field: &impl FieldOf<T>, value: T) {
        // SAFETY: the promise of `FieldOf`.
        unsafe { self.0.field::<T>(field.offset_in(self)).write_volatile(value) }
    }

    #[inline]
    pub fn read_ref(self, field: &impl FieldOf<Object>) -> Option<Ref<'t>> {
        self.follow(self.slot(field))
    }

    #[inline]
    pub fn write_ref(self, t: &Thread, field: &impl FieldOf<Object>, value: Option<Ref<'_>>) {
        t.mutator.store(self.slot(field), value.map(Ref::raw));
    }

    #[inline]
    pub fn slot(self, field: &impl FieldOf<Object>) -> Slot {
        // SAFETY: the promise of `FieldOf`.
        unsafe { self.0.slot(field.offset_in(self)) }
    }

    #[inline]
    pub(super) fn follow(self, slot: Slot) -> Option<Ref<'t>> {
        slot.load().map(|object| Ref(object, PhantomData))
    }
}
