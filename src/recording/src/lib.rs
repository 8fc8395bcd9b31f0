//! The file that `cortado record` writes: JSON Lines, a [`Header`] and then one [`Record`] for each event.
//!
//! Users keep recordings, so every later release must read them. New kinds of events and new optional fields need no
//! new version, since readers skip what they do not know. Anything else does, with a migration in the reader.

mod events;
mod reader;

use std::io::{self, Write};

pub use events::{Event, Generations, Header, OwnerSize, Record, StackDepth};
pub use reader::{ReadError, Reader};
use serde::Serialize;

/// The value of [`Header::format`].
pub const FORMAT: &str = "cortado-recording";
/// The value of [`Header::version`].
pub const VERSION: u32 = 1;

impl Header {
    pub fn write_to(&self, out: &mut dyn Write) -> io::Result<()> {
        write_line(self, out)
    }
}

impl Record {
    pub fn write_to(&self, out: &mut dyn Write) -> io::Result<()> {
        write_line(self, out)
    }
}

fn write_line(value: &impl Serialize, out: &mut dyn Write) -> io::Result<()> {
    serde_json::to_writer(&mut *out, value)?;
    out.write_all(b"\n")
}
