//! Where Cortado's `libjvm.so` comes from.

use std::env;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

#[cfg(embedded_vm)]
const EMBEDDED: Option<&[u8]> = Some(include_bytes!(env!("EMBEDDED_VM")));
#[cfg(not(embedded_vm))]
const EMBEDDED: Option<&[u8]> = None;

/// The library that a linked folder gets as its VM.
pub enum Vm {
    /// The folder links to this file, and so follows its upgrades.
    File(PathBuf),
    /// The folder gets a copy of the library that is part of this `program`.
    Embedded { program: PathBuf, bytes: &'static [u8] },
}

impl Vm {
    /// The library that this program came with.
    pub fn own() -> Result<Self> {
        let program = env::current_exe().context("cannot find this program's own file")?;
        if let Some(bytes) = EMBEDDED {
            return Ok(Self::Embedded { program, bytes });
        }
        let library = program.with_file_name("libjvm.so");
        ensure!(library.is_file(), "{} is missing: it belongs beside the cortado command", library.display());
        Ok(Self::File(library))
    }

    /// The file that holds it.
    pub(crate) fn origin(&self) -> &PathBuf {
        match self {
            Self::File(origin) | Self::Embedded { program: origin, .. } => origin,
        }
    }
}
