//! Attribute tables, searched when asked, and the items that class attributes list.

use crate::bytes::{Reader, index_at, rows};
use crate::{AccessFlags, ConstantPool, CpIndex};

macro_rules! attribute_kinds {
    ($($name:ident $text:literal $since:literal;)*) => {
        /// The attributes that the VM or reflection reads.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum AttributeKind { $($name),* }

        impl AttributeKind {
            /// `None` for a name that means nothing in a class file of `major_version`.
            #[inline]
            pub(crate) fn named(name: &[u8], major_version: u16) -> Option<Self> {
                match name { $($text if major_version >= $since => Some(Self::$name),)* _ => None }
            }
        }
    };
}

// Kind, name, first version.
attribute_kinds! {
    Code b"Code" 45;
    ConstantValue b"ConstantValue" 45;
    Exceptions b"Exceptions" 45;
    InnerClasses b"InnerClasses" 45;
    Synthetic b"Synthetic" 45;
    Deprecated b"Deprecated" 45;
    SourceFile b"SourceFile" 45;
    SourceDebugExtension b"SourceDebugExtension" 45;
    LineNumberTable b"LineNumberTable" 45;
    LocalVariableTable b"LocalVariableTable" 45;
    MethodParameters b"MethodParameters" 45;
    LocalVariableTypeTable b"LocalVariableTypeTable" 49;
    EnclosingMethod b"EnclosingMethod" 49;
    Signature b"Signature" 49;
    AnnotationDefault b"AnnotationDefault" 49;
    RuntimeVisibleAnnotations b"RuntimeVisibleAnnotations" 49;
    RuntimeInvisibleAnnotations b"RuntimeInvisibleAnnotations" 49;
    RuntimeVisibleParameterAnnotations b"RuntimeVisibleParameterAnnotations" 49;
    RuntimeInvisibleParameterAnnotations b"RuntimeInvisibleParameterAnnotations" 49;
    RuntimeVisibleTypeAnnotations b"RuntimeVisibleTypeAnnotations" 49;
    RuntimeInvisibleTypeAnnotations b"RuntimeInvisibleTypeAnnotations" 49;
    StackMapTable b"StackMapTable" 50;
    BootstrapMethods b"BootstrapMethods" 51;
    NestHost b"NestHost" 55;
    NestMembers b"NestMembers" 55;
    Record b"Record" 60;
    PermittedSubclasses b"PermittedSubclasses" 61;
}

/// The attributes of a class, a member, a record component or a method's code.
#[derive(Clone, Copy)]
pub struct Attributes<'a> {
    pub(crate) pool: ConstantPool<'a>,
    /// Starts with the count; may go on past the last attribute.
    pub(crate) table: &'a [u8],
}

impl<'a> Attributes<'a> {
    /// The bodies of the attributes of one kind.
    pub fn all(self, kind: AttributeKind) -> impl Iterator<Item = &'a [u8]> {
        let mut reader = Reader::new(self.table);
        let version = self.pool.major_version();
        (0..reader.u16().unwrap_or(0))
            .map_while(move |_| reader.attribute().ok())
            .filter(move |&(name, _)| AttributeKind::named(self.pool.utf8(name), version) == Some(kind))
            .map(|(_, body)| body)
    }

    pub fn find(self, kind: AttributeKind) -> Option<&'a [u8]> {
        self.all(kind).next()
    }

    /// The generic signature.
    pub fn signature(self) -> Option<&'a [u8]> {
        self.index(AttributeKind::Signature).map(|index| self.pool.utf8(index))
    }

    /// The body of an attribute that is one pool index.
    pub(crate) fn index(self, kind: AttributeKind) -> Option<CpIndex> {
        self.find(kind).map(|body| index_at(body, 0))
    }

    /// The body of an attribute that is a list of pool indexes.
    pub(crate) fn indexes(self, kind: AttributeKind) -> Option<impl ExactSizeIterator<Item = CpIndex> + Clone> {
        self.find(kind).map(index_list)
    }
}

/// A list of pool indexes that starts with its count.
pub(crate) fn index_list(table: &[u8]) -> impl ExactSizeIterator<Item = CpIndex> + Clone {
    rows::<2>(table).iter().map(|row| index_at(row, 0))
}

#[derive(Clone, Copy, Debug)]
pub struct BootstrapMethod<'a> {
    /// A `MethodHandle` constant.
    pub handle: CpIndex,
    /// Starts with the count.
    pub(crate) arguments: &'a [u8],
}

impl<'a> BootstrapMethod<'a> {
    pub fn arguments(self) -> impl ExactSizeIterator<Item = CpIndex> + Clone + use<'a> {
        index_list(self.arguments)
    }
}

/// A row of `InnerClasses`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct InnerClass<'a> {
    pub inner: CpIndex,
    /// Absent unless the class is a member of another.
    pub outer: Option<CpIndex>,
    /// Absent for an anonymous class.
    pub simple_name: Option<&'a [u8]>,
    pub flags: AccessFlags,
}

#[derive(Clone, Copy)]
pub struct RecordComponent<'a> {
    pub name: &'a [u8],
    pub descriptor: &'a [u8],
    pub attributes: Attributes<'a>,
}
