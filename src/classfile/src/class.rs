//! The view of a parsed class.

use crate::attributes::index_list;
use crate::bytes::{Reader, index_at, rows, u16_at};
use crate::index::{HEADER_WORDS, Header, MEMBER_WORDS, Member};
use crate::{
    AccessFlags, AttributeKind, Attributes, BootstrapMethod, ConstantPool, CpIndex, FieldInfo, InnerClass, MethodInfo,
    RecordComponent, VmAnnotations,
};

/// Class bytes with the index that [`crate::parse`] made of them.
#[derive(Clone, Copy)]
pub struct ClassFile<'a> {
    bytes: &'a [u8],
    index: &'a [u32],
}

impl<'a> ClassFile<'a> {
    #[inline]
    pub const fn new(bytes: &'a [u8], index: &'a [u32]) -> Self {
        Self { bytes, index }
    }

    pub fn bytes(self) -> &'a [u8] {
        self.bytes
    }

    pub fn index(self) -> &'a [u32] {
        self.index
    }

    #[inline]
    fn header(self) -> &'a Header {
        &bytemuck::cast_slice(&self.index[..HEADER_WORDS])[0]
    }

    #[inline]
    fn declaration(self) -> &'a [u8] {
        &self.bytes[self.header().declaration as usize..]
    }

    #[inline]
    pub fn pool(self) -> ConstantPool<'a> {
        let positions = &self.index[HEADER_WORDS..][..self.header().pool_count.into()];
        ConstantPool { bytes: self.bytes, positions }
    }

    /// The entries of the pool as the file has them, without their count.
    pub fn pool_bytes(self) -> &'a [u8] {
        &self.bytes[10..self.header().declaration as usize]
    }

    pub fn minor_version(self) -> u16 {
        u16_at(self.bytes, 4)
    }

    pub fn major_version(self) -> u16 {
        self.pool().major_version()
    }

    pub(crate) fn raw_flags(self) -> u16 {
        u16_at(self.declaration(), 0)
    }

    pub fn flags(self) -> AccessFlags {
        AccessFlags::of_class(self.raw_flags() & AccessFlags::OF_CLASS, self.major_version())
    }

    pub fn annotations(self) -> VmAnnotations {
        VmAnnotations::from_bits_retain(self.header().annotations)
    }

    pub fn this_class(self) -> CpIndex {
        index_at(self.declaration(), 2)
    }

    pub fn name(self) -> &'a [u8] {
        self.pool().class_name(self.this_class())
    }

    /// Absent for `java/lang/Object` only.
    pub fn super_class(self) -> Option<CpIndex> {
        index_at(self.declaration(), 4).present()
    }

    pub fn interfaces(self) -> impl ExactSizeIterator<Item = CpIndex> + Clone {
        index_list(&self.declaration()[6..])
    }

    #[inline]
    fn members(self, first: usize, count: usize) -> &'a [Member] {
        let start = HEADER_WORDS + usize::from(self.header().pool_count) + first * MEMBER_WORDS;
        bytemuck::cast_slice(&self.index[start..start + count * MEMBER_WORDS])
    }

    #[inline]
    pub fn field_count(self) -> usize {
        self.header().field_count.into()
    }

    #[inline]
    pub fn method_count(self) -> usize {
        self.header().method_count.into()
    }

    /// The field at `position` in the order of declaration.
    #[inline]
    pub fn field(self, position: usize) -> FieldInfo<'a> {
        FieldInfo { pool: self.pool(), row: &self.members(0, self.field_count())[position] }
    }

    /// The method at `position` in the order of declaration.
    #[inline]
    pub fn method(self, position: usize) -> MethodInfo<'a> {
        MethodInfo { pool: self.pool(), row: &self.members(self.field_count(), self.method_count())[position] }
    }

    #[inline]
    pub fn fields(self) -> impl ExactSizeIterator<Item = FieldInfo<'a>> + Clone {
        let pool = self.pool();
        self.members(0, self.field_count()).iter().map(move |row| FieldInfo { pool, row })
    }

    #[inline]
    pub fn methods(self) -> impl ExactSizeIterator<Item = MethodInfo<'a>> + Clone {
        let pool = self.pool();
        self.members(self.field_count(), self.method_count()).iter().map(move |row| MethodInfo { pool, row })
    }

    pub fn attributes(self) -> Attributes<'a> {
        Attributes { pool: self.pool(), table: &self.bytes[self.header().attributes as usize..] }
    }

    pub fn source_file(self) -> Option<&'a [u8]> {
        self.attributes().index(AttributeKind::SourceFile).map(|index| self.pool().utf8(index))
    }

    pub fn nest_host(self) -> Option<CpIndex> {
        self.attributes().index(AttributeKind::NestHost)
    }

    pub fn nest_members(self) -> impl ExactSizeIterator<Item = CpIndex> + Clone {
        index_list(self.attributes().find(AttributeKind::NestMembers).unwrap_or_default())
    }

    /// Present if the class is sealed.
    pub fn permitted_subclasses(self) -> Option<impl ExactSizeIterator<Item = CpIndex> + Clone> {
        self.attributes().indexes(AttributeKind::PermittedSubclasses)
    }

    /// The enclosing class of a local or anonymous class, and the `NameAndType` of the enclosing method if any.
    pub fn enclosing_method(self) -> Option<(CpIndex, Option<CpIndex>)> {
        let body = self.attributes().find(AttributeKind::EnclosingMethod)?;
        Some((index_at(body, 0), index_at(body, 2).present()))
    }

    pub fn inner_classes(self) -> impl Iterator<Item = InnerClass<'a>> {
        const MEANINGFUL: u16 = AccessFlags::OF_CLASS | 0x000e;
        let table = self.attributes().find(AttributeKind::InnerClasses).unwrap_or_default();
        rows::<8>(table).iter().map(move |row| InnerClass {
            inner: index_at(row, 0),
            outer: index_at(row, 2).present(),
            simple_name: self.pool().try_utf8(index_at(row, 4)),
            flags: AccessFlags::of_class(u16_at(row, 6) & MEANINGFUL, self.major_version()),
        })
    }

    pub fn bootstrap_methods(self) -> impl Iterator<Item = BootstrapMethod<'a>> {
        let mut reader = Reader::new(self.attributes().find(AttributeKind::BootstrapMethods).unwrap_or_default());
        (0..reader.u16().unwrap_or(0)).map_while(move |_| {
            let method = BootstrapMethod { handle: reader.index().ok()?, arguments: reader.rest() };
            let count = reader.u16().ok()?;
            reader.take(2 * usize::from(count)).ok().map(|_| method)
        })
    }

    /// Present if the class has a `Record` attribute.
    pub fn record_components(self) -> Option<impl Iterator<Item = RecordComponent<'a>>> {
        let pool = self.pool();
        let mut reader = Reader::new(self.attributes().find(AttributeKind::Record)?);
        Some((0..reader.u16().ok()?).map_while(move |_| {
            let (name, descriptor) = (pool.utf8(reader.index().ok()?), pool.utf8(reader.index().ok()?));
            let attributes = Attributes { pool, table: reader.rest() };
            for _ in 0..reader.u16().ok()? {
                reader.attribute().ok()?;
            }
            Some(RecordComponent { name, descriptor, attributes })
        }))
    }
}
