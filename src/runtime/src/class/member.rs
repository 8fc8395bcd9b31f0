//! Fields and methods of loaded classes.

use std::fmt;
use std::mem::offset_of;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};

use cortado_classfile::{AccessFlags, BasicType, Code, FieldInfo, MethodInfo, VmAnnotations};

use super::{Class, ClassRef, Signature};
use crate::linking::ConstantPool;
use crate::metadata::{Low, compare_by_address};
use crate::object::{FieldOf, JavaType};
use crate::{Ref, Text, jdk};

pub type FieldRef = &'static Field;
pub type MethodRef = &'static Method;

pub struct Field {
    pub(super) holder: Low<Class>,
    /// In an instance, or for a static field in the mirror.
    pub offset: u32,
    /// Among the fields of the holder: the `slot` of reflection.
    pub index: u16,
    pub flags: AccessFlags,
    pub annotations: VmAnnotations,
    pub basic_type: BasicType,
}

#[repr(C)]
pub struct Method {
    pub code: crate::code::MethodCode,
    pub native: crate::native::Binding,
    pub(super) holder: Low<Class>,
    /// The holder's own, unless this is the new body of a redefined method.
    pool: Low<ConstantPool>,
    pub(super) hash: u32,
    pub(super) vtable_index: u32,
    /// Among the methods of the holder: the `slot` of reflection.
    pub index: u16,
    pub flags: AccessFlags,
    pub annotations: VmAnnotations,
    /// With the receiver.
    pub argument_slots: u8,
    pub result_type: BasicType,
    pub(super) is_overridden: AtomicBool,
}

impl Field {
    #[inline]
    pub fn holder(&self) -> ClassRef {
        self.holder.get()
    }

    /// Absent for a field that the VM has added.
    pub fn info(&self) -> Option<FieldInfo<'static>> {
        let index = usize::from(self.index);
        self.holder().file().filter(|file| index < file.field_count()).map(|file| file.field(index))
    }

    pub fn name(&self) -> &'static [u8] {
        self.info().map_or_else(|| self.injected_name().as_bytes(), |info| info.name())
    }

    /// Empty for a field that the VM has added.
    pub fn descriptor(&self) -> &'static [u8] {
        self.info().map_or(b"", |info| info.descriptor())
    }

    fn injected_name(&self) -> &'static str {
        let file = self.holder().file().expect("a class with fields has a file");
        let position = usize::from(self.index) - file.field_count();
        jdk::injected_fields(file).nth(position).expect("the class was built from these rows").0
    }

    /// Whether not even reflection may change this field, so that compilers may fold it.
    pub fn is_trusted_final(&self) -> bool {
        self.flags.is_final() && (self.flags.is_static() || self.holder.is_hidden() || self.holder.is_record())
    }
}

// SAFETY: the object and the type are checked.
unsafe impl<T: JavaType> FieldOf<T> for Field {
    fn offset_in(&self, object: Ref<'_>) -> usize {
        let holder = self.holder();
        let has_it =
            if self.flags.is_static() { object.as_class() == Some(holder) } else { object.is_instance_of(holder) };
        assert!(has_it && self.basic_type == T::TYPE, "{self} is not such a field of this object");
        self.offset as usize
    }
}

impl Method {
    /// The `u32` address of the class.
    pub const HOLDER_OFFSET: usize = offset_of!(Method, holder);
    /// A `u32`: see [`Method::vtable_index`].
    pub const VTABLE_INDEX_OFFSET: usize = offset_of!(Method, vtable_index);
    /// What that word holds for a method that is in no vtable.
    pub const NO_VTABLE_INDEX: u32 = u32::MAX;

    pub(super) fn new(
        info: MethodInfo<'_>,
        position: usize,
        holder: Low<Class>,
        pool: Low<ConstantPool>,
        vtable_index: u32,
    ) -> Method {
        Method {
            code: Default::default(),
            native: Default::default(),
            holder,
            pool,
            hash: info.hash(),
            vtable_index,
            index: position as u16,
            flags: info.flags(),
            annotations: info.annotations(),
            argument_slots: info.argument_slots() as u8,
            result_type: info.basic_type(),
            is_overridden: Default::default(),
        }
    }

    /// Another `Method` with the same body, which is in no table.
    pub(crate) fn twin(&self) -> MethodRef {
        let twin = Method::new(self.info(), self.index.into(), self.holder, self.pool, self.vtable_index);
        self.holder().domain.arena.allocate(twin)
    }

    #[inline]
    pub fn address(&'static self) -> u32 {
        Low::new(self).address()
    }

    /// What a call of this method runs: itself, unless an agent has replaced its body.
    #[inline]
    pub fn current(&'static self) -> MethodRef {
        self.code.successor().unwrap_or(self)
    }

    #[inline]
    pub fn holder(&self) -> ClassRef {
        self.holder.get()
    }

    #[inline]
    pub fn pool(&self) -> &'static ConstantPool {
        self.pool.get()
    }

    #[inline]
    pub fn info(&self) -> MethodInfo<'static> {
        self.pool().file.method(self.index.into())
    }

    #[inline]
    pub fn name(&self) -> &'static [u8] {
        self.info().name()
    }

    #[inline]
    pub fn descriptor(&self) -> &'static [u8] {
        self.info().descriptor()
    }

    pub fn signature(&self) -> Signature<'static> {
        let info = self.info();
        Signature { name: info.name(), descriptor: info.descriptor(), hash: self.hash }
    }

    #[inline]
    pub fn has_signature(&self, wanted: &Signature<'_>) -> bool {
        self.hash == wanted.hash && wanted.is(self.name(), self.descriptor())
    }

    /// Absent for abstract and native methods.
    #[inline]
    pub fn bytecode(&self) -> Option<Code<'static>> {
        self.info().code()
    }

    /// Whether this is plumbing that stack traces leave out.
    #[inline]
    pub fn is_hidden(&self) -> bool {
        self.annotations.contains(VmAnnotations::HIDDEN) || self.holder().is_hidden()
    }

    pub fn is_constructor(&self) -> bool {
        self.name() == b"<init>"
    }

    /// Whether it is the constructor of `Object`, whose return makes an object due for finalization (JLS 12.6.1).
    #[inline]
    pub fn is_root_constructor(&self) -> bool {
        self.holder().superclass().is_none() && self.is_constructor()
    }

    /// Absent for methods of interfaces, and may be for those that cannot be overridden.
    #[inline]
    pub fn vtable_index(&self) -> Option<u32> {
        (self.vtable_index != Method::NO_VTABLE_INDEX).then_some(self.vtable_index)
    }

    /// Whether a call to this method never selects another.
    #[inline]
    pub fn is_statically_bound(&self) -> bool {
        let bound = AccessFlags::STATIC | AccessFlags::PRIVATE | AccessFlags::FINAL;
        let holder = self.holder.flags;
        self.flags.intersects(bound) || holder.is_final() || (!holder.is_interface() && self.vtable_index().is_none())
    }

    /// Whether a linked class has another method in this one's place in its vtable.
    pub fn is_overridden(&self) -> bool {
        self.is_overridden.load(Acquire)
    }

    pub(crate) fn mark_overridden(&self) {
        self.is_overridden.store(true, Release);
    }

    /// `MethodHandle.invokeExact`, `VarHandle.get` and their kin, which take any descriptor.
    pub fn is_signature_polymorphic(&self) -> bool {
        self.flags.contains(AccessFlags::NATIVE | AccessFlags::VARARGS)
            && matches!(self.holder.name(), b"java/lang/invoke/MethodHandle" | b"java/lang/invoke/VarHandle")
            && self.holder.loader().is_boot()
    }

    /// As error messages show it: `void java.lang.Thread.sleep(long)`.
    pub fn text(&self) -> String {
        self.signature().method_text(self.holder())
    }
}

compare_by_address!(Field, Method);

macro_rules! names {
    ($($member:ident)*) => {$(
        /// The class and the name: `java.lang.Thread.sleep`.
        impl fmt::Display for $member {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "{}.{}", self.holder(), Text(self.name()))
            }
        }

        impl fmt::Debug for $member {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "{self}:{}", Text(self.descriptor()))
            }
        }
    )*};
}

names!(Field Method);
