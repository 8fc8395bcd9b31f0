//! Views of fields and methods.

use crate::attributes::index_list;
use crate::bytes::{index_at, u16_at};
use crate::index::Member;
use crate::{AccessFlags, AttributeKind, Attributes, BasicType, Code, ConstantPool, CpIndex, VmAnnotations};

macro_rules! member_view {
    ($name:ident) => {
        #[derive(Clone, Copy)]
        pub struct $name<'a> {
            pub(crate) pool: ConstantPool<'a>,
            pub(crate) row: &'a Member,
        }

        impl<'a> $name<'a> {
            #[inline]
            pub(crate) fn raw_flags(self) -> u16 {
                u16_at(self.pool.bytes, self.row.position as usize)
            }

            #[inline]
            pub fn name(self) -> &'a [u8] {
                self.pool.utf8(index_at(self.pool.bytes, self.row.position as usize + 2))
            }

            #[inline]
            pub fn descriptor(self) -> &'a [u8] {
                self.pool.utf8(index_at(self.pool.bytes, self.row.position as usize + 4))
            }

            /// The [`crate::member_hash`] of the name and the descriptor.
            #[inline]
            pub fn hash(self) -> u32 {
                self.row.hash
            }

            #[inline]
            pub fn annotations(self) -> VmAnnotations {
                VmAnnotations::from_bits_retain(self.row.annotations)
            }

            /// The type of a field, or the result type of a method.
            #[inline]
            pub fn basic_type(self) -> BasicType {
                BasicType::from_code(self.row.basic_type).expect("the parser stored a type")
            }

            pub fn attributes(self) -> Attributes<'a> {
                Attributes { pool: self.pool, table: &self.pool.bytes[self.row.position as usize + 6..] }
            }

            /// The pool of the declaring class.
            #[inline]
            pub fn pool(self) -> ConstantPool<'a> {
                self.pool
            }
        }
    };
}

member_view!(FieldInfo);
member_view!(MethodInfo);

impl FieldInfo<'_> {
    #[inline]
    pub fn flags(self) -> AccessFlags {
        AccessFlags::from_bits_retain(self.raw_flags() & AccessFlags::OF_FIELD)
    }

    /// The initial value of a static field.
    #[inline]
    pub fn constant_value(self) -> Option<CpIndex> {
        (self.row.body != 0).then(|| index_at(self.pool.bytes, self.row.body as usize))
    }
}

impl<'a> MethodInfo<'a> {
    #[inline]
    pub fn flags(self) -> AccessFlags {
        method_flags(self.raw_flags(), self.name())
    }

    /// Slots of the arguments, with the receiver.
    #[inline]
    pub fn argument_slots(self) -> usize {
        self.row.argument_slots.into()
    }

    /// Absent for abstract and native methods.
    #[inline]
    pub fn code(self) -> Option<Code<'a>> {
        (self.row.body != 0).then(|| Code { pool: self.pool, body: &self.pool.bytes[self.row.body as usize..] })
    }

    /// The classes in the `throws` clause.
    pub fn exceptions(self) -> impl ExactSizeIterator<Item = CpIndex> + Clone {
        index_list(self.attributes().find(AttributeKind::Exceptions).unwrap_or_default())
    }

    /// The rows of `MethodParameters`: the index of a name, which no check has seen, and flags.
    pub fn parameters(self) -> Option<impl ExactSizeIterator<Item = (CpIndex, u16)>> {
        let table = self.attributes().find(AttributeKind::MethodParameters)?.get(1..)?;
        Some(table.as_chunks::<4>().0.iter().map(|row| (index_at(row, 0), u16_at(row, 2))))
    }
}

/// The flags of a class initializer are ignored.
#[inline]
pub(crate) fn method_flags(bits: u16, name: &[u8]) -> AccessFlags {
    if name == b"<clinit>" { AccessFlags::STATIC } else { AccessFlags::from_bits_retain(bits & AccessFlags::OF_METHOD) }
}
