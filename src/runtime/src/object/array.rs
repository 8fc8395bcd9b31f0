//! Making arrays, and access to their elements. An access of the wrong type or out of bounds panics.

use cortado_heap::layout::ARRAY_ELEMENTS_OFFSET;
use cortado_heap::{Kind, Slot};

use super::{Handle, Primitive, Ref};
use crate::jdk::{errors, lang};
use crate::{Class, ClassRef, Thread, Throws, gc};

/// Longer arrays are refused whatever the heap's size, as programs expect.
const MAX_LENGTH: i32 = i32::MAX - 2;

impl<'t> Ref<'t> {
    #[inline]
    pub fn length(self) -> usize {
        assert!(self.raw().shape().is_array());
        self.raw().array_length() as usize
    }

    /// The elements of a primitive array, whose other users are trusted not to race with the caller.
    #[inline]
    pub fn elements<T: Primitive>(self) -> &'t [T] {
        // SAFETY: the array cannot move during `'t`, and `first_element` has checked the type's size.
        unsafe { std::slice::from_raw_parts(self.first_element(), self.length()) }
    }

    /// Overwrites the elements of a primitive array from `start` on.
    #[inline]
    pub fn write_elements<T: Primitive>(self, start: usize, values: &[T]) {
        assert!(start <= self.length() && values.len() <= self.length() - start);
        // SAFETY: the range was just checked, and `first_element` checks the type's size.
        unsafe { std::ptr::copy(values.as_ptr(), self.first_element::<T>().add(start), values.len()) }
    }

    #[inline]
    pub fn element(self, index: usize) -> Option<Ref<'t>> {
        self.follow(self.element_slot(index))
    }

    /// Stores without the check for `ArrayStoreException`.
    #[inline]
    pub fn set_element(self, t: &Thread, index: usize, value: Option<Ref<'_>>) {
        t.mutator.store(self.element_slot(index), value.map(Ref::raw));
    }

    /// The elements of an array of references.
    pub fn references(self) -> impl ExactSizeIterator<Item = Option<Ref<'t>>> {
        (0..self.length()).map(move |index| self.element(index))
    }

    #[inline]
    fn element_slot(self, index: usize) -> Slot {
        assert!(self.raw().shape().kind() == Kind::ReferenceArray && index < self.length());
        // SAFETY: just checked.
        unsafe { self.raw().element(index) }
    }

    #[inline]
    fn first_element<T: Primitive>(self) -> *mut T {
        let shape = self.raw().shape();
        assert!(shape.kind() == Kind::PrimitiveArray && 1 << shape.element_shift() == size_of::<T>());
        self.raw().field(ARRAY_ELEMENTS_OFFSET)
    }
}

impl Thread {
    /// A zeroed array. `class` is the array's own class.
    pub fn new_array(&mut self, class: ClassRef, length: i32) -> Throws<Handle> {
        assert!(class.is_array());
        if length < 0 {
            return Err(self.throw(&errors::NegativeArraySizeException, length));
        }
        if length > MAX_LENGTH {
            return Err(self.throw(&errors::OutOfMemoryError, "Requested array size exceeds VM limit"));
        }
        gc::allocate_array(self, class, length as u32)
    }

    /// An array of nulls.
    pub fn new_object_array(&mut self, component: ClassRef, length: usize) -> Throws<Handle> {
        let class = component.array_class(self)?;
        self.new_array(class, saturated(length))
    }

    pub fn new_primitive_array<T: Primitive>(&mut self, values: &[T]) -> Throws<Handle> {
        let array = self.new_array(Class::primitive_array(T::TYPE), saturated(values.len()))?;
        array.get(self).write_elements(0, values);
        Ok(array)
    }

    /// An array with one element for each item, which `make` turns into an object.
    pub fn build_array<I: IntoIterator<IntoIter: ExactSizeIterator>>(
        &mut self,
        component: ClassRef,
        items: I,
        mut make: impl FnMut(&mut Thread, I::Item) -> Throws<Option<Handle>>,
    ) -> Throws<Handle> {
        let items = items.into_iter();
        let array = self.new_object_array(component, items.len())?;
        for (index, item) in items.enumerate() {
            let value = make(self, item)?;
            array.get(self).set_element(self, index, value.map(|value| value.get(self)));
        }
        Ok(array)
    }

    /// An array of objects that exist already.
    pub fn new_array_of<I: IntoIterator<Item: Into<Option<Handle>>, IntoIter: ExactSizeIterator>>(
        &mut self,
        component: ClassRef,
        elements: I,
    ) -> Throws<Handle> {
        self.build_array(component, elements, |_, element| Ok(element.into()))
    }

    /// A `Class[]`.
    pub fn new_class_array(&mut self, classes: &[ClassRef]) -> Throws<Handle> {
        self.build_array(lang::Class::CLASS.get(), classes, |t, class| Ok(Some(class.mirror_handle(t))))
    }

    /// Nested arrays, as `multianewarray` makes them. `class` has at least as many dimensions as there are `lengths`.
    pub fn new_multi_array(&mut self, class: ClassRef, lengths: &[i32]) -> Throws<Handle> {
        if let Some(negative) = lengths.iter().find(|&&length| length < 0) {
            return Err(self.throw(&errors::NegativeArraySizeException, negative));
        }
        let array = self.new_array(class, lengths[0])?;
        if let (Some(component), inner @ [_, ..]) = (class.component(), &lengths[1..]) {
            for index in 0..lengths[0] as usize {
                let row = self.new_multi_array(component, inner)?;
                array.get(self).set_element(self, index, Some(row.get(self)));
            }
        }
        Ok(array)
    }
}

fn saturated(length: usize) -> i32 {
    length.try_into().unwrap_or(i32::MAX)
}
