//! How the values of a frame state are written down: a stream of LEB128 numbers.

/// The bytes of a stream that are still to be read. Only a [`Writer`] makes streams, so none is cut short.
#[derive(Clone, Copy)]
pub(super) struct Reader<'a>(pub &'a [u8]);

#[derive(Default)]
pub(super) struct Writer(pub Vec<u8>);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Width {
    Narrow,
    Wide,
    Reference,
}

/// Where deoptimization gets a value from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    /// Also a dead slot, as 0.
    Constant(u64),
    /// The object in the root cell at this address.
    Cell(u32),
    /// The virtual object of this number.
    Virtual(u32),
    /// In the register that the site lists for `name`, or else `8 * slot` bytes below the frame pointer.
    Computed { width: Width, name: u32, slot: u32 },
}

/// How much of a virtual object a field takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FieldWidth {
    /// The base-2 logarithm of its bytes.
    Primitive(u8),
    Reference,
}

/// An object that the code never allocated.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ObjectRecord {
    /// What [`Source::Virtual`] calls it.
    pub name: u32,
    /// The address of its class.
    pub class: u32,
    pub length: Option<u32>,
    /// For a box: the root cell of the library's shared boxes, and the value of the first.
    pub cache: Option<(u32, i32)>,
    /// By offset. Those that are left out are zero.
    pub fields: Vec<(u32, FieldWidth, Source)>,
}

impl Source {
    pub(super) fn map_address(self, map: impl FnOnce(u32) -> u32) -> Source {
        if let Source::Cell(address) = self { Source::Cell(map(address)) } else { self }
    }
}

impl ObjectRecord {
    pub(super) fn map_addresses(mut self, mut map: impl FnMut(u32) -> u32) -> ObjectRecord {
        self.fields.iter_mut().for_each(|(_, _, source)| *source = source.map_address(&mut map));
        ObjectRecord { class: map(self.class), cache: self.cache.map(|(cell, low)| (map(cell), low)), ..self }
    }
}

const TAG_BITS: u32 = 3;
const WIDTHS: [Width; 3] = [Width::Narrow, Width::Wide, Width::Reference];
const SMALL_CONSTANT: u64 = 3;
const CONSTANT: u64 = 4;
const CELL: u64 = 5;
const VIRTUAL: u64 = 6;
const REFERENCE_FIELD: u32 = 4;

impl Writer {
    #[inline]
    pub fn number(&mut self, value: impl Into<u64>) {
        leb128::write::unsigned(&mut self.0, value.into()).expect("a vector takes any write");
    }

    pub fn optional(&mut self, value: Option<u32>) {
        self.number(value.map_or(0, |value| u64::from(value) + 1));
    }

    fn tagged(&mut self, tag: u64, payload: u32) {
        self.number(u64::from(payload) << TAG_BITS | tag);
    }

    pub fn source(&mut self, source: Source) {
        match source {
            Source::Constant(bits) if bits <= u32::MAX.into() => self.tagged(SMALL_CONSTANT, bits as u32),
            Source::Constant(bits) => {
                self.tagged(CONSTANT, 0);
                self.number(bits);
            }
            Source::Cell(address) => self.tagged(CELL, address),
            Source::Virtual(name) => self.tagged(VIRTUAL, name),
            Source::Computed { width, name, slot } => {
                self.tagged(width as u64, name);
                self.number(slot);
            }
        }
    }

    pub fn object(&mut self, object: &ObjectRecord) {
        self.number(object.name);
        self.number(object.class);
        self.optional(object.length);
        self.optional(object.cache.map(|(cell, _)| cell));
        if let Some((_, low)) = object.cache {
            self.number(low as u32);
        }
        self.number(object.fields.len() as u32);
        for &(offset, width, source) in &object.fields {
            self.number(offset);
            self.number(match width {
                FieldWidth::Primitive(shift) => shift.into(),
                FieldWidth::Reference => REFERENCE_FIELD,
            });
            self.source(source);
        }
    }
}

impl Reader<'_> {
    #[inline]
    fn wide_number(&mut self) -> u64 {
        leb128::read::unsigned(&mut self.0).expect("a whole stream")
    }

    #[inline]
    pub fn number(&mut self) -> u32 {
        self.wide_number() as u32
    }

    pub fn optional(&mut self) -> Option<u32> {
        self.wide_number().checked_sub(1).map(|value| value as u32)
    }

    pub fn source(&mut self) -> Source {
        let tagged = self.wide_number();
        let payload = (tagged >> TAG_BITS) as u32;
        match tagged & ((1 << TAG_BITS) - 1) {
            SMALL_CONSTANT => Source::Constant(payload.into()),
            CONSTANT => Source::Constant(self.wide_number()),
            CELL => Source::Cell(payload),
            VIRTUAL => Source::Virtual(payload),
            width => Source::Computed { width: WIDTHS[width as usize], name: payload, slot: self.number() },
        }
    }

    pub fn object(&mut self) -> ObjectRecord {
        let (name, class, length) = (self.number(), self.number(), self.optional());
        let cache = self.optional().map(|cell| (cell, self.number() as i32));
        let fields = (0..self.number()).map(|_| {
            let offset = self.number();
            let width = match self.number() {
                REFERENCE_FIELD => FieldWidth::Reference,
                shift => FieldWidth::Primitive(shift as u8),
            };
            (offset, width, self.source())
        });
        ObjectRecord { name, class, length, cache, fields: fields.collect() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn objects_and_their_sources_read_back() {
        let sources = [
            Source::Constant(0),
            Source::Constant(u32::MAX.into()),
            Source::Constant(u64::MAX),
            Source::Cell(i32::MAX as u32),
            Source::Virtual(7),
            Source::Computed { width: Width::Reference, name: 70_000, slot: 300 },
            Source::Computed { width: Width::Narrow, name: 0, slot: 0 },
        ];
        let widths = [FieldWidth::Reference, FieldWidth::Primitive(0), FieldWidth::Primitive(3)].into_iter().cycle();
        let fields = sources.into_iter().zip(widths).map(|(source, width)| (16, width, source)).collect();
        let array = ObjectRecord { name: 1, class: 4096, length: Some(0), cache: None, fields };
        let boxed = ObjectRecord { length: None, cache: Some((8192, -128)), ..array.clone() };
        let mut writer = Writer::default();
        writer.object(&array);
        writer.object(&boxed);
        let mut reader = Reader(&writer.0);
        assert_eq!([reader.object(), reader.object()], [array, boxed]);
        assert!(reader.0.is_empty());
    }
}
