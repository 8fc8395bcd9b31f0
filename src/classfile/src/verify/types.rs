//! Verification types, and when one can stand for another.

use super::{Hierarchy, Verified};
use crate::mutf8::Text;
use crate::{BasicType, ClassFile, ConstantPool, CpIndex, FieldType, MethodDescriptor, Tag};
use rustc_hash::{FxHashMap, FxHashSet};
use std::borrow::Cow;
use std::ops::Range;

/// A class or array name, numbered within one class's verification.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Name(u32);

/// The content of one slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Type {
    Top,
    Int,
    Float,
    Long,
    Double,
    /// The slot after a long or a double.
    Half,
    Null,
    UninitializedThis,
    /// Made by the `new` at this position.
    Uninitialized(u32),
    Object(Name),
}

impl Type {
    pub const OBJECT: Self = Self::Object(Name(0));

    /// References become `Object`.
    #[inline]
    pub fn of(basic: BasicType) -> Self {
        match basic.on_stack() {
            BasicType::Int => Self::Int,
            BasicType::Float => Self::Float,
            BasicType::Long => Self::Long,
            BasicType::Double => Self::Double,
            BasicType::Reference => Self::OBJECT,
            _ => Self::Top,
        }
    }

    #[inline]
    pub fn is_wide(self) -> bool {
        matches!(self, Self::Long | Self::Double)
    }

    #[inline]
    pub fn is_reference(self) -> bool {
        matches!(self, Self::Null | Self::UninitializedThis | Self::Uninitialized(_) | Self::Object(_))
    }
}

/// The types of a method descriptor.
#[derive(Clone)]
pub(super) struct Signature {
    /// Positions for [`Types::parameter`].
    pub parameters: Range<usize>,
    pub slots: usize,
    /// Absent for `void`.
    pub result: Option<Type>,
}

pub(super) struct Types<'a> {
    pool: ConstantPool<'a>,
    pub hierarchy: &'a mut dyn Hierarchy,
    names: Vec<Cow<'a, [u8]>>,
    numbers: FxHashMap<Cow<'a, [u8]>, Name>,
    /// For each `Class` and `Fieldref` seen, its type; else `Top`.
    constants: Vec<Type>,
    /// By the address of the descriptor, which all uses of a constant share.
    signatures: FxHashMap<*const u8, Signature>,
    parameters: Vec<Type>,
    assignable: FxHashSet<(Name, Name)>,
}

impl<'a> Types<'a> {
    pub fn new(class: ClassFile<'a>, name: &'a [u8], hierarchy: &'a mut dyn Hierarchy) -> Self {
        let pool = class.pool();
        let expected = pool.count() / 8;
        let mut types = Self {
            pool,
            hierarchy,
            names: Vec::with_capacity(expected),
            numbers: FxHashMap::with_capacity_and_hasher(expected, Default::default()),
            constants: vec![Type::Top; pool.count()],
            signatures: FxHashMap::with_capacity_and_hasher(expected, Default::default()),
            parameters: Vec::with_capacity(expected),
            assignable: FxHashSet::default(),
        };
        types.named(b"java/lang/Object");
        types.constants[class.this_class().index()] = types.named(name);
        types
    }

    fn intern(&mut self, name: Cow<'a, [u8]>) -> Type {
        Type::Object(*self.numbers.entry(name).or_insert_with_key(|name| {
            self.names.push(name.clone());
            Name(self.names.len() as u32 - 1)
        }))
    }

    pub fn named(&mut self, name: &'a [u8]) -> Type {
        self.intern(name.into())
    }

    /// The name of a class or array type; empty for the others.
    pub fn name(&self, of: Type) -> &[u8] {
        if let Type::Object(name) = of { &self.names[name.0 as usize] } else { b"" }
    }

    fn described(&mut self, descriptor: FieldType<'a>) -> Type {
        descriptor.class_name().map_or_else(|| Type::of(descriptor.basic()), |name| self.named(name))
    }

    /// The type that a `Class` names, or that of a `Fieldref` or `Dynamic`.
    #[inline]
    pub fn of_constant(&mut self, index: CpIndex) -> Type {
        if self.constants[index.index()] == Type::Top {
            self.constants[index.index()] = match self.pool.tag(index) {
                Tag::Class => self.named(self.pool.class_name(index)),
                _ => self.described(FieldType(self.pool.descriptor(index))),
            };
        }
        self.constants[index.index()]
    }

    pub fn signature(&mut self, descriptor: &'a [u8]) -> Signature {
        if let Some(known) = self.signatures.get(&descriptor.as_ptr()) {
            return known.clone();
        }
        let (first, mut slots) = (self.parameters.len(), 0);
        let mut parameters = MethodDescriptor(descriptor).parameters();
        for parameter in parameters.by_ref() {
            let parameter = self.described(parameter);
            slots += 1 + usize::from(parameter.is_wide());
            self.parameters.push(parameter);
        }
        let result = Some(self.described(parameters.result())).filter(|&result| result != Type::Top);
        let signature = Signature { parameters: first..self.parameters.len(), slots, result };
        self.signatures.insert(descriptor.as_ptr(), signature.clone());
        signature
    }

    pub fn parameter(&self, position: usize) -> Type {
        self.parameters[position]
    }

    pub fn array_of(&mut self, component: Type) -> Type {
        let name = self.name(component);
        let array = if name.starts_with(b"[") { [b"[", name].concat() } else { [b"[L", name, b";"].concat() };
        self.intern(array.into())
    }

    pub fn primitive_array(&mut self, element: BasicType) -> Type {
        self.intern(vec![b'[', element.letter()].into())
    }

    /// The component type, if `array` is an array of references.
    pub fn component(&mut self, array: Type) -> Option<Type> {
        let name = FieldType(self.name(array)).component()?.class_name()?;
        Some(match self.numbers.get(name) {
            Some(&known) => Type::Object(known),
            None => self.intern(name.to_vec().into()),
        })
    }

    #[inline]
    pub fn is_assignable(&mut self, from: Type, to: Type) -> Verified<bool> {
        match (from, to) {
            _ if from == to => Ok(true),
            (_, Type::Top) | (Type::Null, Type::Object(_)) | (Type::Object(_), Type::OBJECT) => Ok(true),
            (Type::Object(source), Type::Object(target)) => self.is_name_assignable(source, target),
            _ => Ok(false),
        }
    }

    fn is_name_assignable(&mut self, source: Name, target: Name) -> Verified<bool> {
        if self.assignable.contains(&(source, target)) {
            return Ok(true);
        }
        let (from, to) = (&*self.names[source.0 as usize], &*self.names[target.0 as usize]);
        let holds = match (from.starts_with(b"["), to.starts_with(b"[")) {
            (true, true) => match (self.component(Type::Object(source)), self.component(Type::Object(target))) {
                (Some(from), Some(to)) => self.is_assignable(from, to)?,
                _ => false,
            },
            (true, false) => {
                self.hierarchy.is_interface(to)? && matches!(to, b"java/lang/Cloneable" | b"java/io/Serializable")
            }
            (false, true) => false,
            // Any object passes for an interface: `invokeinterface` checks when it runs.
            (false, false) => self.hierarchy.is_interface(to)? || self.hierarchy.is_subclass(from, to)?,
        };
        if holds {
            self.assignable.insert((source, target));
        }
        Ok(holds)
    }

    pub fn describe(&self, described: Type) -> String {
        match described {
            Type::Object(_) => format!("'{}'", Text(self.name(described))),
            Type::Uninitialized(position) => format!("uninitialized {position}"),
            Type::UninitializedThis => "uninitializedThis".to_owned(),
            Type::Int => "integer".to_owned(),
            other => format!("{other:?}").to_lowercase(),
        }
    }
}
