//! The constant pool.

use crate::bytes::{array_at, index_at, u16_at, u32_at};
use crate::{BasicType, FieldType};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(transparent)]
pub struct CpIndex(pub u16);

impl CpIndex {
    #[inline]
    pub const fn index(self) -> usize {
        self.0 as usize
    }

    /// `None` for 0, which class files use for an absent item.
    #[inline]
    pub fn present(self) -> Option<Self> {
        (self.0 != 0).then_some(self)
    }
}

macro_rules! tags {
    ($($name:ident = $byte:literal, $size:literal, $since:literal;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[repr(u8)]
        pub enum Tag {
            /// Index 0, an index past the end, or the slot after a long or a double.
            Unusable = 0,
            $($name = $byte),*
        }

        impl Tag {
            #[inline]
            pub(crate) const fn from_byte(byte: u8) -> Self {
                match byte { $($byte => Self::$name,)* _ => Self::Unusable }
            }

            /// Bytes after the tag, without the text of a `Utf8`.
            #[inline]
            pub(crate) const fn size(self) -> usize {
                match self { Self::Unusable => 0, $(Self::$name => $size),* }
            }

            /// The first class-file version that has the tag.
            pub const fn since(self) -> u16 {
                match self { Self::Unusable => 0, $(Self::$name => $since),* }
            }
        }
    };
}

// Tag, size, first version.
tags! {
    Utf8 = 1, 2, 45;
    Integer = 3, 4, 45;
    Float = 4, 4, 45;
    Long = 5, 8, 45;
    Double = 6, 8, 45;
    Class = 7, 2, 45;
    String = 8, 2, 45;
    Fieldref = 9, 4, 45;
    Methodref = 10, 4, 45;
    InterfaceMethodref = 11, 4, 45;
    NameAndType = 12, 4, 45;
    MethodHandle = 15, 3, 51;
    MethodType = 16, 2, 51;
    Dynamic = 17, 4, 55;
    InvokeDynamic = 18, 4, 51;
    Module = 19, 2, 53;
    Package = 20, 2, 53;
}

/// What a method handle does with its member.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum RefKind {
    GetField = 1,
    GetStatic,
    PutField,
    PutStatic,
    InvokeVirtual,
    InvokeStatic,
    InvokeSpecial,
    NewInvokeSpecial,
    InvokeInterface,
}

impl RefKind {
    pub fn from_byte(byte: u8) -> Option<Self> {
        use RefKind::*;
        let fields = [GetField, GetStatic, PutField, PutStatic];
        let methods = [InvokeVirtual, InvokeStatic, InvokeSpecial, NewInvokeSpecial, InvokeInterface];
        fields.into_iter().chain(methods).find(|&kind| kind as u8 == byte)
    }

    pub const fn is_field(self) -> bool {
        self as u8 <= Self::PutStatic as u8
    }
}

/// A `Fieldref`, `Methodref` or `InterfaceMethodref`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MemberRef<'a> {
    pub tag: Tag,
    pub class: CpIndex,
    pub name: &'a [u8],
    pub descriptor: &'a [u8],
}

/// A `Dynamic` or `InvokeDynamic`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DynamicRef<'a> {
    /// The position in [`crate::ClassFile::bootstrap_methods`].
    pub bootstrap: u16,
    pub name: &'a [u8],
    pub descriptor: &'a [u8],
}

/// A constant that `ldc`, a `ConstantValue` or a bootstrap argument can name.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Constant<'a> {
    Integer(i32),
    Float(f32),
    Long(i64),
    Double(f64),
    Class(&'a [u8]),
    String(&'a [u8]),
    MethodHandle(RefKind, CpIndex),
    MethodType(&'a [u8]),
    Dynamic(DynamicRef<'a>),
}

impl Constant<'_> {
    pub fn basic_type(&self) -> BasicType {
        match self {
            Self::Integer(_) => BasicType::Int,
            Self::Float(_) => BasicType::Float,
            Self::Long(_) => BasicType::Long,
            Self::Double(_) => BasicType::Double,
            Self::Dynamic(constant) => FieldType(constant.descriptor).basic(),
            _ => BasicType::Reference,
        }
    }
}

/// [`Self::tag`] and [`Self::constant`] take any index. The other accessors expect an entry of their kind, as the
/// format checks and the verifier guarantee for every index in a class.
#[derive(Clone, Copy)]
pub struct ConstantPool<'a> {
    pub(crate) bytes: &'a [u8],
    /// Where each entry's tag is; 0, which holds the magic number and so no tag, for unusable entries.
    pub(crate) positions: &'a [u32],
}

impl<'a> ConstantPool<'a> {
    /// One more than the highest index.
    #[inline]
    pub fn count(self) -> usize {
        self.positions.len()
    }

    /// The version of the class file, on which the meaning of attribute names depends.
    #[inline]
    pub(crate) fn major_version(self) -> u16 {
        u16_at(self.bytes, 6)
    }

    #[inline]
    pub fn tag(self, index: CpIndex) -> Tag {
        self.positions.get(index.index()).map_or(Tag::Unusable, |&at| Tag::from_byte(self.bytes[at as usize]))
    }

    /// Where the entry's content is, after the tag.
    #[inline]
    fn content(self, index: CpIndex) -> usize {
        self.positions[index.index()] as usize + 1
    }

    /// The index with which a `Class`, `String`, `MethodType`, `NameAndType` or member reference starts.
    #[inline]
    pub fn first_index(self, index: CpIndex) -> CpIndex {
        index_at(self.bytes, self.content(index))
    }

    /// The `NameAndType` of a member reference or a dynamic constant, or the descriptor of a `NameAndType`.
    #[inline]
    pub fn second_index(self, index: CpIndex) -> CpIndex {
        index_at(self.bytes, self.content(index) + 2)
    }

    /// The raw kind and the member of a `MethodHandle`.
    pub(crate) fn handle_parts(self, index: CpIndex) -> (u8, CpIndex) {
        let at = self.content(index);
        (self.bytes[at], index_at(self.bytes, at + 1))
    }

    #[inline]
    pub fn utf8(self, index: CpIndex) -> &'a [u8] {
        debug_assert_eq!(self.tag(index), Tag::Utf8);
        let at = self.content(index);
        &self.bytes[at + 2..at + 2 + usize::from(u16_at(self.bytes, at))]
    }

    /// The text at any index, if it is a `Utf8`.
    #[inline]
    pub fn try_utf8(self, index: CpIndex) -> Option<&'a [u8]> {
        (self.tag(index) == Tag::Utf8).then(|| self.utf8(index))
    }

    /// The entry at any index with its tag, if it is a text or a number.
    pub fn literal_bytes(self, index: CpIndex) -> Option<&'a [u8]> {
        let length = match self.tag(index) {
            Tag::Utf8 => 2 + self.utf8(index).len(),
            Tag::Integer | Tag::Float => 4,
            Tag::Long | Tag::Double => 8,
            _ => return None,
        };
        Some(&self.bytes[self.content(index) - 1..][..1 + length])
    }

    /// The name in a `Class`: `java/lang/String` or `[I`.
    #[inline]
    pub fn class_name(self, index: CpIndex) -> &'a [u8] {
        self.utf8(self.first_index(index))
    }

    #[inline]
    pub fn name_and_type(self, index: CpIndex) -> (&'a [u8], &'a [u8]) {
        (self.utf8(self.first_index(index)), self.utf8(self.second_index(index)))
    }

    #[inline]
    pub fn member_ref(self, index: CpIndex) -> MemberRef<'a> {
        let (name, descriptor) = self.name_and_type(self.second_index(index));
        MemberRef { tag: self.tag(index), class: self.first_index(index), name, descriptor }
    }

    /// The class that a member reference names.
    #[inline]
    pub fn member_class(self, index: CpIndex) -> CpIndex {
        self.first_index(index)
    }

    /// The descriptor of a member reference, a `Dynamic` or an `InvokeDynamic`.
    #[inline]
    pub fn descriptor(self, index: CpIndex) -> &'a [u8] {
        self.utf8(self.second_index(self.second_index(index)))
    }

    pub fn dynamic_ref(self, index: CpIndex) -> DynamicRef<'a> {
        let (name, descriptor) = self.name_and_type(self.second_index(index));
        DynamicRef { bootstrap: self.first_index(index).0, name, descriptor }
    }

    /// The entry, if it is loadable.
    pub fn constant(self, index: CpIndex) -> Option<Constant<'a>> {
        let word = || u32_at(self.bytes, self.content(index));
        let double_word = || u64::from_be_bytes(array_at(self.bytes, self.content(index)));
        let text = || self.utf8(self.first_index(index));
        Some(match self.tag(index) {
            Tag::Integer => Constant::Integer(word() as i32),
            Tag::Float => Constant::Float(f32::from_bits(word())),
            Tag::Long => Constant::Long(double_word() as i64),
            Tag::Double => Constant::Double(f64::from_bits(double_word())),
            Tag::Class => Constant::Class(text()),
            Tag::String => Constant::String(text()),
            Tag::MethodType => Constant::MethodType(text()),
            Tag::MethodHandle => {
                let (kind, member) = self.handle_parts(index);
                Constant::MethodHandle(RefKind::from_byte(kind)?, member)
            }
            Tag::Dynamic => Constant::Dynamic(self.dynamic_ref(index)),
            _ => return None,
        })
    }
}
