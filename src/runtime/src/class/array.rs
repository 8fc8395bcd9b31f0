//! The classes that have no class file: arrays and primitive types.

use cortado_classfile::descriptor::MAX_DIMENSIONS;
use cortado_classfile::{AccessFlags, BasicType, FieldType};
use cortado_heap::Shape;

use super::build::Place;
use super::{Class, ClassRef};
use crate::jdk::{errors, lang};
use crate::metadata::{AtomicLow, Low};
use crate::object::create_mirror;
use crate::{Thread, Throws};

static PRIMITIVES: [AtomicLow<Class>; BasicType::Void as usize + 1] = [const { AtomicLow::empty() }; _];

impl Class {
    /// `int.class` and its kin, `void.class` included.
    #[inline]
    pub fn primitive(basic_type: BasicType) -> ClassRef {
        PRIMITIVES[basic_type as usize].get().expect("boot makes every primitive class")
    }

    /// For generated code: the `u32` addresses of those classes, by [`BasicType`].
    pub fn primitive_table() -> *const u32 {
        PRIMITIVES.as_ptr().cast()
    }

    #[inline]
    pub fn primitive_array(element: BasicType) -> ClassRef {
        Class::primitive(element).array.get().expect("boot makes every primitive array class")
    }

    /// The class of arrays of this one, if it was made already.
    #[inline]
    pub fn existing_array_class(&self) -> Option<ClassRef> {
        self.array.get()
    }

    /// The class of arrays of this one.
    #[inline]
    pub fn array_class(&'static self, t: &mut Thread) -> Throws<ClassRef> {
        self.array.get().map_or_else(|| self.create_array_class(t), Ok)
    }

    #[cold]
    fn create_array_class(&'static self, t: &mut Thread) -> Throws<ClassRef> {
        if self.basic_type == BasicType::Void || FieldType(self.name).dimensions() == MAX_DIMENSIONS {
            return Err(t.throw_plain(&errors::IllegalArgumentException));
        }
        // The display of `String[]` lists `Object[]`.
        let parent = self.display_parent().map(|parent| parent.array_class(t)).transpose()?;
        let object = lang::JavaObject::CLASS.get();
        let interfaces = [lang::Cloneable::CLASS.get(), lang::Serializable::CLASS.get()].map(Low::new);

        let arena = &self.domain.arena;
        let name = arena.copy(&[b"[", &self.descriptor()[..]].concat());
        let shape = match self.basic_type {
            BasicType::Reference => Shape::reference_array(),
            primitive => Shape::primitive_array(primitive.size().ilog2()),
        };
        let mut class = Class {
            flags: self.flags & AccessFlags::PUBLIC | AccessFlags::FINAL | AccessFlags::ABSTRACT,
            component: Some(Low::new(self)),
            superclass: Some(Low::new(object)),
            interfaces: arena.copy(&interfaces),
            direct_interface_count: interfaces.len() as u16,
            ..Class::blank(name, shape, self.domain, self.package)
        };
        let place = Place::new(self.domain, object.vtable_length);
        class.inherit_display(
            parent.or(Some(object)),
            place.address(),
            self.is_primitive() || self.display_offset != 0,
        );
        let class = place.fill(class, object.vtable());
        create_mirror(t, class, None, None)?;

        let winner = self.array.set_once(class);
        if winner == class {
            self.domain.add_class(class);
        }
        Ok(winner)
    }
}

pub(crate) fn create_primitive_classes(t: &mut Thread) -> Throws<()> {
    let object = lang::JavaObject::CLASS.get();
    for basic_type in BasicType::ALL.into_iter().filter(|basic_type| !basic_type.is_reference()) {
        let blank = Class::blank(basic_type.name().as_bytes(), Shape::instance(0, &[]), object.domain, object.package);
        let class = Place::new(object.domain, 0).fill(Class { basic_type, ..blank }, &[]);
        create_mirror(t, class, None, None)?;
        PRIMITIVES[basic_type as usize].set(Some(class));
        object.domain.add_class(class);
        if basic_type != BasicType::Void {
            class.array_class(t)?;
        }
    }
    Ok(())
}
