//! Files read in place.

use std::fs::File;
use std::io;
use std::ops::Deref;
use std::path::Path;

use rustix::mm::{self, MapFlags, ProtFlags};

use super::ledger::Owner;
use super::mapping::Mapping;
use crate::Bytes;

/// A whole file, mapped read-only. It dereferences to the file's bytes.
///
/// The file must not be rewritten in place while it is mapped. Replacing or deleting it is harmless.
#[derive(Debug)]
pub struct MappedFile {
    /// An empty file cannot be mapped.
    mapping: Option<Mapping>,
    length: usize,
}

impl MappedFile {
    /// Maps the file at `path`.
    pub fn open(owner: Owner, path: &Path) -> io::Result<MappedFile> {
        let file = File::open(path)?;
        let length = file.metadata()?.len() as usize;
        if length == 0 {
            return Ok(MappedFile { mapping: None, length });
        }
        // SAFETY: the kernel picks a free address, so the mapping is fresh.
        let mapping = unsafe {
            let base = mm::mmap(std::ptr::null_mut(), length, ProtFlags::READ, MapFlags::PRIVATE, &file, 0)?;
            Mapping::adopt(owner, base, Bytes::new(length))
        };
        Ok(MappedFile { mapping: Some(mapping), length })
    }
}

impl Deref for MappedFile {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        // SAFETY: the mapping is readable for `length` bytes while `self` lives.
        self.mapping.as_ref().map_or(&[], |it| unsafe { std::slice::from_raw_parts(it.base().as_ptr(), self.length) })
    }
}
