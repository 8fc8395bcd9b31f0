//! Reading a recording, which may have been cut short anywhere.

use std::io::{self, BufRead, Read};
use std::{error, fmt};

use serde::Deserialize;

use crate::{Event, FORMAT, Header, Record, VERSION};

/// Far above any header, so that a large file of another kind is refused without being read.
const LONGEST_HEADER: u64 = 1 << 16;

#[derive(Debug)]
pub enum ReadError {
    Io(io::Error),
    Empty,
    NotARecording,
    Newer(u32),
}

impl fmt::Display for ReadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Io(error) => error.fmt(f),
            Self::Empty => write!(f, "it is empty"),
            Self::NotARecording => write!(f, "it does not start with the first line that `cortado record` writes"),
            Self::Newer(version) => write!(f, "it has format version {version}, which needs a newer Cortado"),
        }
    }
}

impl error::Error for ReadError {}

/// Yields the records, and passes over lines that it cannot understand.
pub struct Reader<R> {
    input: R,
    line: Vec<u8>,
    header: Header,
    damaged_lines: usize,
    has_ended: bool,
}

impl<R: BufRead> Reader<R> {
    pub fn new(mut input: R) -> Result<Self, ReadError> {
        /// The part of the header that all versions share.
        #[derive(Deserialize)]
        struct Identity {
            format: String,
            version: u32,
        }
        let mut line = Vec::new();
        if input.by_ref().take(LONGEST_HEADER).read_until(b'\n', &mut line).map_err(ReadError::Io)? == 0 {
            return Err(ReadError::Empty);
        }
        // An editor may have put a byte order mark there.
        let text = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line);
        let identity = serde_json::from_slice::<Identity>(text).ok().filter(|identity| identity.format == FORMAT);
        let header = match identity.ok_or(ReadError::NotARecording)?.version {
            VERSION => serde_json::from_slice(text).map_err(|_| ReadError::NotARecording)?,
            version => return Err(ReadError::Newer(version)),
        };
        Ok(Self { input, line, header, damaged_lines: 0, has_ended: false })
    }

    pub fn header(&self) -> &Header {
        &self.header
    }

    /// The whole lines so far that were no record.
    pub fn damaged_lines(&self) -> usize {
        self.damaged_lines
    }

    /// Whether the last line of a whole recording has been read.
    pub fn has_ended(&self) -> bool {
        self.has_ended
    }
}

impl<R: BufRead> Iterator for Reader<R> {
    type Item = io::Result<Record>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            self.line.clear();
            match self.input.read_until(b'\n', &mut self.line) {
                Ok(0) => return None,
                Ok(_) => {}
                Err(error) => return Some(Err(error)),
            }
            if let Ok(record) = serde_json::from_slice::<Record>(&self.line) {
                self.has_ended |= record.event == Event::End;
                return Some(Ok(record));
            }
            self.damaged_lines += usize::from(self.line.ends_with(b"\n") && !self.line.trim_ascii().is_empty());
        }
    }
}
