//! Big-endian reads: a cursor for bytes that may be cut short, and direct reads for bytes already walked.

use crate::{ClassError, CpIndex};

#[inline]
pub(crate) fn u16_at(bytes: &[u8], at: usize) -> u16 {
    u16::from_be_bytes(array_at(bytes, at))
}

#[inline]
pub(crate) fn u32_at(bytes: &[u8], at: usize) -> u32 {
    u32::from_be_bytes(array_at(bytes, at))
}

#[inline]
pub(crate) fn index_at(bytes: &[u8], at: usize) -> CpIndex {
    CpIndex(u16_at(bytes, at))
}

#[inline]
pub(crate) fn array_at<const N: usize>(bytes: &[u8], at: usize) -> [u8; N] {
    bytes[at..at + N].try_into().expect("the slice has N bytes")
}

/// The rows of a table that starts with its `u16` row count.
#[inline]
pub(crate) fn rows<const N: usize>(table: &[u8]) -> &[[u8; N]] {
    match table.split_first_chunk() {
        Some((count, rest)) => &rest.as_chunks().0[..usize::from(u16::from_be_bytes(*count))],
        None => &[],
    }
}

/// The input ended before the item being read.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Truncated;

impl From<Truncated> for ClassError {
    fn from(_: Truncated) -> Self {
        ClassError::format("Truncated class file")
    }
}

#[derive(Clone)]
pub(crate) struct Reader<'a> {
    bytes: &'a [u8],
    position: usize,
}

impl<'a> Reader<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, position: 0 }
    }

    pub fn position(&self) -> usize {
        self.position
    }

    pub fn rest(&self) -> &'a [u8] {
        &self.bytes[self.position..]
    }

    #[inline]
    pub fn take(&mut self, count: usize) -> Result<&'a [u8], Truncated> {
        let taken = self.bytes.get(self.position..self.position + count).ok_or(Truncated)?;
        self.position += count;
        Ok(taken)
    }

    #[inline]
    pub fn u8(&mut self) -> Result<u8, Truncated> {
        Ok(self.take(1)?[0])
    }

    #[inline]
    pub fn u16(&mut self) -> Result<u16, Truncated> {
        Ok(u16_at(self.take(2)?, 0))
    }

    #[inline]
    pub fn u32(&mut self) -> Result<u32, Truncated> {
        Ok(u32_at(self.take(4)?, 0))
    }

    #[inline]
    pub fn index(&mut self) -> Result<CpIndex, Truncated> {
        self.u16().map(CpIndex)
    }

    /// An attribute's name and body.
    #[inline]
    pub fn attribute(&mut self) -> Result<(CpIndex, &'a [u8]), Truncated> {
        let header = self.take(6)?;
        Ok((index_at(header, 0), self.take(u32_at(header, 2) as usize)?))
    }
}
