//! The view of a method's `Code` attribute.

use crate::bytes::{index_at, rows, u16_at, u32_at};
use crate::{AttributeKind, Attributes, ConstantPool, CpIndex, Instruction};

/// A position in a method's bytecode.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(transparent)]
pub struct Bci(pub u32);

impl Bci {
    #[inline]
    pub const fn index(self) -> usize {
        self.0 as usize
    }

    /// A position before the start wraps to one far past the end.
    #[inline]
    pub const fn offset(self, distance: i32) -> Self {
        Self(self.0.wrapping_add_signed(distance))
    }
}

#[inline]
fn bci_at(row: &[u8], at: usize) -> Bci {
    Bci(u16_at(row, at).into())
}

/// A row of the exception table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Handler {
    pub start: Bci,
    /// Exclusive.
    pub end: Bci,
    pub target: Bci,
    /// Absent if the handler catches everything.
    pub catch_type: Option<CpIndex>,
}

impl Handler {
    #[inline]
    pub fn covers(&self, bci: Bci) -> bool {
        self.start <= bci && bci < self.end
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LineNumber {
    pub start: Bci,
    pub line: u16,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LocalVariable<'a> {
    pub start: Bci,
    /// Exclusive.
    pub end: Bci,
    pub name: &'a [u8],
    pub descriptor: &'a [u8],
    pub slot: u16,
}

#[derive(Clone, Copy)]
pub struct Code<'a> {
    pub(crate) pool: ConstantPool<'a>,
    /// From the start of the attribute's body to the end of the class.
    pub(crate) body: &'a [u8],
}

impl<'a> Code<'a> {
    #[inline]
    pub fn max_stack(self) -> u16 {
        u16_at(self.body, 0)
    }

    #[inline]
    pub fn max_locals(self) -> u16 {
        u16_at(self.body, 2)
    }

    #[inline]
    pub fn bytes(self) -> &'a [u8] {
        &self.body[8..][..u32_at(self.body, 4) as usize]
    }

    /// The instruction at `bci` of verified code.
    #[inline]
    pub fn instruction_at(self, bci: Bci) -> Instruction<'a> {
        Instruction::decode(self.bytes(), bci).expect("an instruction of verified code")
    }

    /// The instructions in order, up to the first that cannot be decoded.
    #[inline]
    pub fn instructions(self) -> impl Iterator<Item = Instruction<'a>> {
        self.instructions_from(Bci(0))
    }

    #[inline]
    pub fn instructions_from(self, mut bci: Bci) -> impl Iterator<Item = Instruction<'a>> {
        let bytes = self.bytes();
        std::iter::from_fn(move || Instruction::decode(bytes, bci).inspect(|instruction| bci = instruction.next()))
    }

    #[inline]
    fn exception_table(self) -> &'a [u8] {
        &self.body[8 + self.bytes().len()..]
    }

    /// In the order in which they are tried.
    #[inline]
    pub fn handlers(self) -> impl ExactSizeIterator<Item = Handler> + DoubleEndedIterator + Clone {
        rows::<8>(self.exception_table()).iter().map(|row| Handler {
            start: bci_at(row, 0),
            end: bci_at(row, 2),
            target: bci_at(row, 4),
            catch_type: index_at(row, 6).present(),
        })
    }

    pub fn attributes(self) -> Attributes<'a> {
        Attributes { pool: self.pool, table: &self.exception_table()[2 + 8 * self.handlers().len()..] }
    }

    /// In no particular order.
    pub fn line_numbers(self) -> impl Iterator<Item = LineNumber> {
        let table = self.attributes().all(AttributeKind::LineNumberTable).flat_map(rows::<4>);
        table.map(|row| LineNumber { start: bci_at(row, 0), line: u16_at(row, 2) })
    }

    /// The source line of `bci`: the first row that starts there, else the last of those closest before it.
    pub fn line_at(self, bci: Bci) -> Option<u16> {
        let mut closest: Option<LineNumber> = None;
        for row in self.line_numbers().filter(|row| row.start <= bci) {
            if row.start == bci {
                return Some(row.line);
            }
            closest = closest.filter(|best| best.start > row.start).or(Some(row));
        }
        closest.map(|row| row.line)
    }

    pub fn local_variables(self) -> impl Iterator<Item = LocalVariable<'a>> {
        self.variables(AttributeKind::LocalVariableTable)
    }

    /// The variables of generic types, each with its signature for a descriptor.
    pub fn generic_variables(self) -> impl Iterator<Item = LocalVariable<'a>> {
        self.variables(AttributeKind::LocalVariableTypeTable)
    }

    fn variables(self, table: AttributeKind) -> impl Iterator<Item = LocalVariable<'a>> {
        self.attributes().all(table).flat_map(rows::<10>).map(move |row| LocalVariable {
            start: bci_at(row, 0),
            end: bci_at(row, 0).offset(u16_at(row, 2).into()),
            name: self.pool.utf8(index_at(row, 4)),
            descriptor: self.pool.utf8(index_at(row, 6)),
            slot: u16_at(row, 8),
        })
    }
}
