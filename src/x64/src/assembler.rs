//! The code buffer: labels, data, alignment, and placing the code at its address.

/// A position in the code, which may be named before it is known.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Label(pub(crate) u32);

/// A 32-bit field whose value depends on where the code is placed.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Relocation {
    /// Offset of the field in the code.
    pub offset: u32,
    pub kind: RelocationKind,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum RelocationKind {
    /// The distance from the end of the field to this absolute address.
    BranchTo(u32),
    /// The absolute address of a label.
    AddressOf(Label),
}

/// An immediate, a displacement or a piece of data that is wide enough to be an address.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct WideField {
    pub offset: u32,
    /// Four or eight.
    pub bytes: u8,
    pub value: i64,
}

/// A field that will hold the distance from the end of its instruction to a label.
#[derive(Clone, Copy)]
pub(crate) struct Fixup {
    pub field: u32,
    pub label: Label,
    pub short: bool,
    /// Bytes from the start of the field to the end of the instruction.
    pub to_end: u8,
}

const UNBOUND: u32 = u32::MAX;

/// Room that one instruction may write to. A power of two, so that masking replaces bounds checks.
pub(crate) const WINDOW: usize = 32;

/// The recommended no-operation of each length.
const NOPS: [&[u8]; 10] = [
    &[0x90],
    &[0x66, 0x90],
    &[0x0f, 0x1f, 0x00],
    &[0x0f, 0x1f, 0x40, 0x00],
    &[0x0f, 0x1f, 0x44, 0x00, 0x00],
    &[0x66, 0x0f, 0x1f, 0x44, 0x00, 0x00],
    &[0x0f, 0x1f, 0x80, 0x00, 0x00, 0x00, 0x00],
    &[0x0f, 0x1f, 0x84, 0x00, 0x00, 0x00, 0x00, 0x00],
    &[0x66, 0x0f, 0x1f, 0x84, 0x00, 0x00, 0x00, 0x00, 0x00],
    &[0x66, 0x2e, 0x0f, 0x1f, 0x84, 0x00, 0x00, 0x00, 0x00, 0x00],
];

/// Collects machine code. Nothing in it depends on an address until [`Assembler::place`].
#[derive(Default)]
pub struct Assembler {
    /// The code is the first `len` bytes; the rest is room to write into.
    pub(crate) buffer: Vec<u8>,
    pub(crate) len: usize,
    labels: Vec<u32>,
    pub(crate) fixups: Vec<Fixup>,
    relocations: Vec<Relocation>,
    /// Absent unless someone has asked for them.
    pub(crate) wide_fields: Option<Vec<WideField>>,
}

impl Assembler {
    pub fn new() -> Self {
        Self::default()
    }

    /// An assembler with room for `bytes` of code before it must grow.
    pub fn with_capacity(bytes: usize) -> Self {
        Self { buffer: vec![0; bytes + WINDOW], ..Self::default() }
    }

    /// The size of the code so far, which is the offset of the next instruction.
    pub fn offset(&self) -> u32 {
        self.len as u32
    }

    /// A label that is not bound yet.
    pub fn label(&mut self) -> Label {
        self.labels.push(UNBOUND);
        Label(self.labels.len() as u32 - 1)
    }

    /// Binds `label` to the next instruction.
    pub fn bind(&mut self, label: Label) {
        debug_assert!(self.offset_of(label).is_none(), "{label:?} is bound twice");
        self.labels[label.0 as usize] = self.offset();
    }

    /// A label bound to the next instruction.
    pub fn here(&mut self) -> Label {
        let label = self.label();
        self.bind(label);
        label
    }

    /// Where `label` is, once it is bound.
    pub fn offset_of(&self, label: Label) -> Option<u32> {
        Some(self.labels[label.0 as usize]).filter(|&offset| offset != UNBOUND)
    }

    /// Appends raw bytes.
    pub fn data(&mut self, bytes: &[u8]) {
        self.reserve(bytes.len());
        self.buffer[self.len..][..bytes.len()].copy_from_slice(bytes);
        self.len += bytes.len();
    }

    /// Appends a constant for instructions to read.
    pub fn data_quad(&mut self, bits: u64) {
        self.data(&bits.to_le_bytes());
        self.note_field(0, 8, bits as i64);
    }

    /// Lists the [`WideField`]s of all that is emitted from now on.
    pub fn list_wide_fields(&mut self) {
        self.wide_fields.get_or_insert_default();
    }

    /// Those that are [`Assembler::relocations`] or refer to labels are not among them.
    pub fn wide_fields(&self) -> &[WideField] {
        self.wide_fields.as_deref().unwrap_or_default()
    }

    /// The field ends `before_end` bytes before the code does. Nothing is mapped below 64 KiB.
    #[inline]
    pub(crate) fn note_field(&mut self, before_end: u8, bytes: u8, value: i64) {
        if let Some(fields) = self.wide_fields.as_mut().filter(|_| bytes >= 4 && value.unsigned_abs() > u16::MAX.into())
        {
            fields.push(WideField { offset: (self.len - usize::from(before_end + bytes)) as u32, bytes, value });
        }
    }

    /// Appends the 32-bit absolute address of `label`: an entry of a jump table.
    pub fn data_address(&mut self, label: Label) {
        self.data(&[0; 4]);
        self.relocate_last_field(RelocationKind::AddressOf(label));
    }

    /// Overwrites the 32-bit field at `offset`, for a value such as a frame size that is known late.
    pub fn patch_u32(&mut self, offset: u32, value: u32) {
        self.buffer[..self.len][offset as usize..][..4].copy_from_slice(&value.to_le_bytes());
    }

    /// Appends `bytes` bytes of no-operations, in as few instructions as possible.
    pub fn nops(&mut self, mut bytes: u32) {
        while bytes > 0 {
            let nop = NOPS[(bytes as usize).min(NOPS.len()) - 1];
            self.data(nop);
            bytes -= nop.len() as u32;
        }
    }

    /// Pads with no-operations to a multiple of `alignment`. The code must be placed at least as aligned.
    pub fn align(&mut self, alignment: u32) {
        self.nops(self.offset().next_multiple_of(alignment) - self.offset());
    }

    /// The fields that depend on the code's address.
    pub fn relocations(&self) -> &[Relocation] {
        &self.relocations
    }

    /// Resolves labels and relocations, and returns the code as it must stand at `address`, below 2 GiB.
    ///
    /// # Panics
    /// If a label in use is not bound, or a short jump does not reach.
    pub fn place(&mut self, address: u32) -> &[u8] {
        for index in 0..self.fixups.len() {
            let Fixup { field, label, short, to_end } = self.fixups[index];
            let distance = self.bound_offset(label).wrapping_sub(field + u32::from(to_end));
            if short {
                let distance = i8::try_from(distance as i32).expect("a short jump reaches its label");
                self.buffer[field as usize] = distance as u8;
            } else {
                self.patch_u32(field, distance);
            }
        }
        for index in 0..self.relocations.len() {
            let Relocation { offset, kind } = self.relocations[index];
            let value = match kind {
                RelocationKind::BranchTo(target) => target.wrapping_sub(address + offset + 4),
                RelocationKind::AddressOf(label) => address + self.bound_offset(label),
            };
            self.patch_u32(offset, value);
        }
        &self.buffer[..self.len]
    }

    fn bound_offset(&self, label: Label) -> u32 {
        self.offset_of(label).expect("every label in use is bound")
    }

    pub(crate) fn relocate_last_field(&mut self, kind: RelocationKind) {
        self.relocations.push(Relocation { offset: self.offset() - 4, kind });
    }

    #[inline]
    pub(crate) fn reserve(&mut self, bytes: usize) {
        if self.buffer.len() < self.len + bytes {
            self.grow(bytes);
        }
    }

    #[cold]
    fn grow(&mut self, bytes: usize) {
        self.buffer.resize((self.len + bytes).max(512).next_power_of_two(), 0);
    }
}
