//! Loaded classes.
//!
//! A class has three parts. The *parsed* one is its [`ClassFile`]: the bytes, and an index of offsets into them.
//! The *linked* one is the field layout and the dispatch order, plain data that depends only on the parsed parts of
//! the class and its supertypes. The *live* one is the [`Class`] below, with real addresses and changing state.

mod array;
mod build;
mod hierarchy;
mod initialize;
mod latest;
mod layout;
mod lookup_table;
mod member;
mod nest;
mod redefine;
mod vtable;

use std::fmt;
use std::mem::offset_of;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU8, AtomicU16};

use bitflags::bitflags;
use cortado_classfile::{AccessFlags, BasicType, ClassFile, descriptor, member_hash};
use cortado_heap::Shape;

pub(crate) use array::create_primitive_classes;
pub(crate) use build::{Blueprint, build};
pub use hierarchy::DISPLAY_DEPTH;
pub use initialize::State;
pub use latest::Declaration;
pub use lookup_table::{Entry as LookupEntry, LookupTable};
pub use member::{Field, FieldRef, Method, MethodRef};
pub use redefine::{Refusal, redefine};
pub(crate) use vtable::DispatchOrder;

use crate::linking::ConstantPool;
use crate::loading::{Module, Package};
use crate::metadata::{AtomicLow, Domain, Low, RootCell, compare_by_address};
use crate::{Loader, Ref, Thread};

pub type ClassRef = &'static Class;

/// A class, interface, array class or primitive type. Its vtable follows it in memory.
#[repr(C)]
pub struct Class {
    pub shape: Shape,
    /// The addresses of the first supertypes of a chain that starts at `Object` and ends here; then zeros.
    display: [u32; DISPLAY_DEPTH],
    /// Where each subtype holds this class's address, in bytes from its start; 0 if displays do not list this class.
    display_offset: u32,
    state: AtomicU8,
    basic_type: BasicType,
    /// As in the class file. For a nested class, reflection shows [`Class::modifiers`] instead.
    pub flags: AccessFlags,
    modifiers: AtomicU16,
    pub lookup_table: LookupTable,
    mirror: RootCell,
    component: Option<Low<Class>>,
    array: AtomicLow<Class>,
    superclass: Option<Low<Class>>,
    nest_host: AtomicLow<Class>,
    pool: Option<Low<ConstantPool>>,
    vtable_length: u32,
    pub concrete: crate::speculation::ConcreteClasses,
    pub traits: Traits,
    layout: layout::Layout,
    name: &'static [u8],
    pub domain: &'static Domain,
    pub package: &'static Package,
    /// The direct superinterfaces, then all other ones.
    interfaces: &'static [Low<Class>],
    direct_interface_count: u16,
    declared_field_count: u16,
    fields: &'static [Field],
    methods: &'static [Method],
}

bitflags! {
    /// What the VM has worked out about a class.
    #[derive(Clone, Copy, Default, PartialEq, Eq)]
    pub struct Traits: u8 {
        const HIDDEN = 1 << 0;
        /// It declares or inherits a `finalize` that does something.
        const FINALIZABLE = 1 << 1;
        /// An interface with a concrete instance method, which is initialized with its implementors.
        const DECLARES_DEFAULTS = 1 << 2;
        /// Its bytes are neither checked nor verified.
        const TRUSTED = 1 << 3;
        /// A generated reflection accessor, which may access anything.
        const ACCESSOR = 1 << 4;
        /// Its bytes are those that the runtime image has under its name.
        const IN_IMAGE = 1 << 5;
    }
}

impl Class {
    /// A byte that holds a [`State`].
    pub const STATE_OFFSET: usize = offset_of!(Class, state);
    /// A `u32`: see [`Class::display_offset`], or 0.
    pub const DISPLAY_OFFSET_OFFSET: usize = offset_of!(Class, display_offset);
    /// A byte of [`Traits`].
    pub const TRAITS_OFFSET: usize = offset_of!(Class, traits);
    /// A byte that holds a [`BasicType`].
    pub const BASIC_TYPE_OFFSET: usize = offset_of!(Class, basic_type);
    /// A `u16`: 0 until [`Class::modifiers`] is first called, then those and [`Class::MODIFIERS_KNOWN`].
    pub const MODIFIERS_OFFSET: usize = offset_of!(Class, modifiers);
    pub const MODIFIERS_KNOWN: AccessFlags = AccessFlags::SUPER;
    pub const LOOKUP_TABLE_OFFSET: usize = offset_of!(Class, lookup_table);
    /// The reference to the mirror.
    pub const MIRROR_OFFSET: usize = offset_of!(Class, mirror);
    /// The `u32` address of an array's component class, otherwise 0.
    pub const COMPONENT_OFFSET: usize = offset_of!(Class, component);
    /// The `u32` address of the class of arrays of this one, or 0 until that is made.
    pub const ARRAY_CLASS_OFFSET: usize = offset_of!(Class, array);
    /// The `u32` address of the superclass, or 0.
    pub const SUPERCLASS_OFFSET: usize = offset_of!(Class, superclass);
    /// The `u32` addresses of methods, by [`Method::vtable_index`].
    pub const VTABLE_OFFSET: usize = size_of::<Class>();

    /// What the headers of its instances hold.
    #[inline]
    pub fn address(&'static self) -> u32 {
        Low::new(self).address()
    }

    /// In internal form and modified UTF-8: `java/lang/String`, `[I`, `int`. A hidden class's ends in `+0x...`.
    #[inline]
    pub fn name(&self) -> &'static [u8] {
        self.name
    }

    /// What `Class.getName` returns, in modified UTF-8.
    pub fn binary_name(&self) -> Vec<u8> {
        let mut name = descriptor::with_dots(self.name);
        if self.element().is_hidden()
            && let Some(suffix) = name.iter_mut().rfind(|byte| **byte == b'+')
        {
            *suffix = b'/';
        }
        name
    }

    /// As written in Java: `java.lang.String[]`.
    pub fn type_name(&self) -> String {
        self.component().map_or_else(|| self.to_string(), |component| component.type_name() + "[]")
    }

    /// As in a descriptor: `Ljava/lang/String;`, `[I`, `I`.
    pub fn descriptor(&self) -> Vec<u8> {
        match self.basic_type {
            BasicType::Reference if self.is_array() => self.name.to_vec(),
            BasicType::Reference => [b"L", self.name, b";"].concat(),
            primitive => vec![primitive.letter()],
        }
    }

    #[inline]
    pub fn basic_type(&self) -> BasicType {
        self.basic_type
    }

    #[inline]
    pub fn is_primitive(&self) -> bool {
        !self.basic_type.is_reference()
    }

    #[inline]
    pub fn is_array(&self) -> bool {
        self.component.is_some()
    }

    #[inline]
    pub fn is_interface(&self) -> bool {
        self.flags.is_interface()
    }

    #[inline]
    pub fn is_hidden(&self) -> bool {
        self.traits.contains(Traits::HIDDEN)
    }

    /// See [`Domain::is_unloading`].
    pub(crate) fn is_unloading(&self) -> bool {
        self.domain.is_unloading()
    }

    pub fn is_record(&self) -> bool {
        let extends_record = self.superclass().is_some_and(|parent| crate::jdk::reflect::Record::CLASS.is(parent));
        extends_record && self.flags.is_final() && self.file().is_some_and(|file| file.record_components().is_some())
    }

    /// Whether generated code may make an instance by bumping a pointer, once the class is initialized.
    pub fn allocates_inline(&self) -> bool {
        let special = matches!(self.shape.kind(), cortado_heap::Kind::Special(_));
        !(special || self.flags.is_abstract())
    }

    #[inline]
    pub fn is_finalizable(&self) -> bool {
        self.traits.contains(Traits::FINALIZABLE)
    }

    /// Whether it may also copy one. No constructor runs then, so the runtime registers the copy's finalizer.
    pub fn clones_inline(&self) -> bool {
        self.allocates_inline() && !self.is_finalizable()
    }

    #[inline]
    pub fn component(&self) -> Option<ClassRef> {
        self.component.map(Low::get)
    }

    /// The class without any array dimensions.
    pub fn element(&self) -> &Class {
        self.component().map_or(self, Class::element)
    }

    /// `Object` for interfaces and arrays; absent for `Object` and primitives.
    #[inline]
    pub fn superclass(&self) -> Option<ClassRef> {
        self.superclass.map(Low::get)
    }

    /// This class, then each superclass.
    #[inline]
    pub fn ancestry(&'static self) -> impl Iterator<Item = ClassRef> + Clone {
        std::iter::successors(Some(self), |class| class.superclass())
    }

    /// The direct superinterfaces, as declared.
    pub fn interfaces(&self) -> impl ExactSizeIterator<Item = ClassRef> + Clone + use<> {
        self.interfaces[..self.direct_interface_count.into()].iter().map(|interface| interface.get())
    }

    /// Every superinterface, inherited ones too, each once.
    pub fn all_interfaces(&self) -> impl ExactSizeIterator<Item = ClassRef> + Clone + use<> {
        self.interfaces.iter().map(|interface| interface.get())
    }

    /// This class, each superclass, then every superinterface.
    pub fn supertypes(&'static self) -> impl Iterator<Item = ClassRef> {
        self.ancestry().chain(self.all_interfaces())
    }

    /// The defining loader.
    #[inline]
    pub fn loader(&self) -> &'static Loader {
        self.module().loader
    }

    #[inline]
    pub fn module(&self) -> &'static Module {
        self.package.module
    }

    /// Whether the two are in one run-time package.
    #[inline]
    pub fn shares_package_with(&self, other: &Class) -> bool {
        self.package == other.package
    }

    /// Absent for arrays and primitives.
    #[inline]
    pub fn pool(&self) -> Option<&'static ConstantPool> {
        self.pool.map(Low::get)
    }

    /// Absent for arrays and primitives.
    #[inline]
    pub fn file(&self) -> Option<ClassFile<'static>> {
        self.pool().map(|pool| pool.file)
    }

    /// The `java.lang.Class`, which also holds the static fields.
    #[inline]
    pub fn mirror<'t>(&self, t: &'t Thread) -> Ref<'t> {
        self.mirror.get(t).expect("a class is published with its mirror")
    }

    #[inline]
    pub fn mirror_handle(&self, t: &Thread) -> crate::Handle {
        self.mirror(t).root(t)
    }

    #[inline]
    pub fn mirror_cell(&'static self) -> &'static RootCell {
        &self.mirror
    }

    /// What `Class.getModifiers` returns.
    pub fn modifiers(&self) -> AccessFlags {
        if self.modifiers.load(Relaxed) == 0 {
            self.modifiers.store((self.find_modifiers() | Class::MODIFIERS_KNOWN).bits(), Relaxed);
        }
        AccessFlags::from_bits_retain(self.modifiers.load(Relaxed)) - Class::MODIFIERS_KNOWN
    }

    fn find_modifiers(&self) -> AccessFlags {
        if let Some(component) = self.component() {
            let access = AccessFlags::PUBLIC | AccessFlags::PRIVATE | AccessFlags::PROTECTED;
            return component.modifiers() & access | AccessFlags::ABSTRACT | AccessFlags::FINAL;
        }
        self.as_inner_class().map_or(self.flags, |row| row.flags)
    }

    /// In the order of declaration.
    #[inline]
    pub fn fields(&self) -> &'static [Field] {
        &self.fields[..self.declared_field_count.into()]
    }

    /// The declared fields, then those that the VM has added.
    pub fn fields_with_injected(&self) -> &'static [Field] {
        self.fields
    }

    /// In the order of declaration.
    #[inline]
    pub fn methods(&self) -> &'static [Method] {
        self.methods
    }

    pub fn declared_field(&self, name: &[u8], descriptor: &[u8]) -> Option<FieldRef> {
        self.field_by_signature(&Signature::new(name, descriptor))
    }

    pub fn declared_method(&self, name: &[u8], descriptor: &[u8]) -> Option<MethodRef> {
        self.method_by_signature(&Signature::new(name, descriptor))
    }

    pub fn field_by_signature(&self, wanted: &Signature<'_>) -> Option<FieldRef> {
        let mut fields = self.file()?.fields();
        let position = fields.position(|it| it.hash() == wanted.hash && wanted.is(it.name(), it.descriptor()))?;
        Some(&self.fields[position])
    }

    pub fn method_by_signature(&self, wanted: &Signature<'_>) -> Option<MethodRef> {
        let is_it = |method: &MethodRef| method.has_signature(wanted);
        self.methods.iter().find(is_it).or_else(|| self.added_methods().into_iter().find(is_it))
    }

    #[inline]
    pub fn vtable(&self) -> &[Low<Method>] {
        // SAFETY: `build` places `vtable_length` entries right after the class.
        unsafe { std::slice::from_raw_parts(std::ptr::from_ref(self).add(1).cast(), self.vtable_length as usize) }
    }
}

/// A member's name and descriptor, hashed once for a search.
#[derive(Clone, Copy)]
pub struct Signature<'a> {
    pub name: &'a [u8],
    pub descriptor: &'a [u8],
    hash: u32,
}

impl<'a> Signature<'a> {
    pub fn new(name: &'a [u8], descriptor: &'a [u8]) -> Signature<'a> {
        Signature { name, descriptor, hash: member_hash(name, descriptor) }
    }

    #[inline]
    fn is(&self, name: &[u8], descriptor: &[u8]) -> bool {
        self.name == name && self.descriptor == descriptor
    }

    /// A method of `class` as error messages show it: `void java.lang.Thread.sleep(long)`.
    pub fn method_text(&self, class: impl fmt::Display) -> String {
        let descriptor = descriptor::MethodDescriptor(self.descriptor);
        let (result, parameters) = (descriptor.result().java_name(), descriptor.java_parameters());
        format!("{result} {class}.{}({parameters})", crate::Text(self.name))
    }
}

compare_by_address!(Class);

/// As `Class.getName` has it.
impl fmt::Display for Class {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        crate::Text(&self.binary_name()).fmt(f)
    }
}

impl fmt::Debug for Class {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
