//! The layout of an `hsperfdata` file, version 2.0.
//!
//! ```text
//!   file   magic | byte order | version | is ready | used | overflow | time of change | first entry | entries | ...
//!   entry  size | place of the name | length of a text | type | flags | unit | variability | place of the value | ...
//! ```
//!
//! A reader finds each value once and then watches its place, so entries keep their sizes and their order.

use cortado_platform::Bytes;

pub const FILE_SIZE: Bytes = Bytes::kib(32);
const FILE_HEAD: usize = 32;
const ENTRY_HEAD: usize = 20;
const WORD: usize = size_of::<i64>();

/// What a value counts.
pub mod unit {
    pub const NONE: u8 = 1;
    pub const BYTES: u8 = 2;
    pub const TICKS: u8 = 3;
    pub const EVENTS: u8 = 4;
    pub const TEXT: u8 = 5;
    pub const HERTZ: u8 = 6;
}

/// How a value changes.
pub mod variability {
    pub const CONSTANT: u8 = 1;
    pub const GROWING: u8 = 2;
    pub const VARIABLE: u8 = 3;
}

/// The contents of the file. An entry that does not fit is left out.
pub struct Contents {
    bytes: Vec<u8>,
    entries: u32,
    overflow: usize,
}

impl Contents {
    pub fn new() -> Contents {
        Contents { bytes: vec![0; FILE_HEAD], entries: 0, overflow: 0 }
    }

    pub fn number(&mut self, name: &str, unit: u8, variability: u8, value: i64) {
        self.entry(name, 0, [b'J', unit, variability], &value.to_le_bytes());
    }

    /// A text that is cut to `room` bytes.
    pub fn text(&mut self, name: &str, variability: u8, text: &[u8], room: usize) {
        let mut padded = text[..text.len().min(room)].to_vec();
        padded.resize(room + 1, 0);
        self.entry(name, padded.len(), [b'B', unit::TEXT, variability], &padded);
    }

    fn entry(&mut self, name: &str, length: usize, [kind, unit, variability]: [u8; 3], value: &[u8]) {
        let (start, value_at) = (self.bytes.len(), (ENTRY_HEAD + name.len() + 1).next_multiple_of(WORD));
        let size = value_at + value.len().next_multiple_of(WORD);
        if start + size > FILE_SIZE.get() {
            self.overflow += size;
            return;
        }
        let is_supported = name.starts_with("java.") || name.starts_with("com.sun.");
        let [size_field, name_at, length, value_field] =
            [size, ENTRY_HEAD, length, value_at].map(|it| (it as u32).to_le_bytes());
        self.bytes.extend(
            [size_field, name_at, length, [kind, is_supported.into(), unit, variability], value_field].as_flattened(),
        );
        self.bytes.extend(name.as_bytes());
        self.bytes.resize(start + value_at, 0);
        self.bytes.extend(value);
        self.bytes.resize(start + size, 0);
        self.entries += 1;
    }

    /// The words that the file starts with.
    pub fn finish(&mut self) -> &[[u8; WORD]] {
        const LITTLE_ENDIAN_VERSION_2_READY: [u8; 4] = [1, 2, 0, 1];
        let [used, overflow, first] = [self.bytes.len(), self.overflow, FILE_HEAD].map(|it| (it as u32).to_le_bytes());
        let (magic, entries) = (0xcafe_c0c0_u32.to_be_bytes(), self.entries.to_le_bytes());
        let head = [magic, LITTLE_ENDIAN_VERSION_2_READY, used, overflow, [0; 4], [0; 4], first, entries];
        self.bytes[..FILE_HEAD].copy_from_slice(head.as_flattened());
        self.bytes.as_chunks().0
    }
}
