//! The framing of an HPROF file, version 1.0.2. Numbers are big-endian, and identifiers have eight bytes.
//!
//! ```text
//!   file     header | names, classes and stack traces, a record each | segments | end
//!   record   tag | time | length | body
//!   segment  a record whose body is whole entries: roots, classes, instances and arrays
//! ```

use std::io::{self, Write};

use cortado_classfile::BasicType;
use cortado_platform::{Bytes, clock};

pub type Id = u64;

/// Entries are gathered into segments of about this size. A larger array has a segment to itself.
const SEGMENT_SIZE: usize = Bytes::mib(1).get();

#[derive(Clone, Copy)]
pub enum Record {
    Name = 0x01,
    LoadedClass = 0x02,
    Frame = 0x04,
    Trace = 0x05,
    Segment = 0x1c,
    End = 0x2c,
}

#[derive(Clone, Copy)]
pub enum Entry {
    GlobalRoot = 0x01,
    LocalRoot = 0x02,
    FrameRoot = 0x03,
    ClassRoot = 0x05,
    MonitorRoot = 0x07,
    ThreadRoot = 0x08,
    Class = 0x20,
    Instance = 0x21,
    ObjectArray = 0x22,
    PrimitiveArray = 0x23,
    OtherRoot = 0xff,
}

/// Appends numbers to a vector of bytes.
macro_rules! put {
    ($bytes:expr, $($number:expr),*) => {{ $($bytes.extend_from_slice(&$number.to_be_bytes());)* }};
}
pub(super) use put;

/// The primitive types have the numbers that `newarray` gives them.
pub fn type_code(basic_type: BasicType) -> u8 {
    if basic_type.is_reference() { 2 } else { basic_type as u8 }
}

pub fn size_of_value(basic_type: BasicType) -> usize {
    if basic_type.is_reference() { size_of::<Id>() } else { basic_type.size() }
}

pub struct Writer<'a> {
    out: &'a mut dyn Write,
    /// The body of the next record.
    body: Vec<u8>,
}

impl Writer<'_> {
    pub fn start(out: &mut dyn Write) -> io::Result<Writer<'_>> {
        let mut header = b"JAVA PROFILE 1.0.2\0".to_vec();
        put!(header, size_of::<Id>() as u32, clock::wall().as_millis() as u64);
        out.write_all(&header).map(|()| Writer { out, body: Vec::new() })
    }

    /// All of these come before the first entry.
    pub fn record(&mut self, record: Record, fill: impl FnOnce(&mut Vec<u8>)) -> io::Result<()> {
        fill(&mut self.body);
        self.emit(record, 0)
    }

    pub fn entry(&mut self, entry: Entry, fill: impl FnOnce(&mut Vec<u8>)) -> io::Result<()> {
        self.body.push(entry as u8);
        fill(&mut self.body);
        if self.body.len() >= SEGMENT_SIZE { self.emit(Record::Segment, 0) } else { Ok(()) }
    }

    /// An array's entry. It is cut short if a record cannot hold it, so `head` is told the length.
    pub fn array<const SIZE: usize>(
        &mut self,
        entry: Entry,
        head: impl FnOnce(&mut Vec<u8>, u32),
        elements: impl ExactSizeIterator<Item = [u8; SIZE]>,
    ) -> io::Result<()> {
        let length = elements.len().min((u32::MAX as usize - 2 * SEGMENT_SIZE) / SIZE);
        let mut elements = elements.take(length);
        self.body.push(entry as u8);
        head(&mut self.body, length as u32);
        if self.body.len() + length * SIZE < SEGMENT_SIZE {
            self.body.extend(elements.flatten());
            return Ok(());
        }
        self.emit(Record::Segment, length * SIZE)?;
        while elements.len() > 0 {
            self.body.extend(elements.by_ref().take(SEGMENT_SIZE / SIZE).flatten());
            self.write_body()?;
        }
        Ok(())
    }

    pub fn finish(mut self) -> io::Result<()> {
        if !self.body.is_empty() {
            self.emit(Record::Segment, 0)?;
        }
        self.emit(Record::End, 0)
    }

    /// Writes a record whose body goes on for `more` bytes.
    fn emit(&mut self, record: Record, more: usize) -> io::Result<()> {
        let [a, b, c, d] = ((self.body.len() + more) as u32).to_be_bytes();
        self.out.write_all(&[record as u8, 0, 0, 0, 0, a, b, c, d])?;
        self.write_body()
    }

    fn write_body(&mut self) -> io::Result<()> {
        self.out.write_all(&self.body).map(|()| self.body.clear())
    }
}
