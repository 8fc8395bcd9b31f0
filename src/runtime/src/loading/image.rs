//! The JDK's runtime image, `lib/modules`.
//!
//! ```text
//! | header | redirects: i32 | location offsets: u32 | locations | strings | resources |
//! ```
//!
//! The two tables are a perfect hash from a resource's path to its location, which is a list of tagged numbers.
//!
//! Only those are used where the image is mapped, and class files are read. The kernel maps 64 KiB or more around each
//! page that is touched, so the scattered classes of a boot would make three times their size resident.

use std::borrow::Cow;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use cortado_platform::{MappedFile, Owner};

use super::compressed;
use crate::metadata;

const MAGIC: u32 = 0xcafe_dada;
const VERSION: u32 = 1 << 16;
const HASH_MULTIPLIER: u32 = 0x0100_0193;

#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Header {
    magic: u32,
    version: u32,
    flags: u32,
    resource_count: u32,
    table_length: u32,
    locations_size: u32,
    strings_size: u32,
}

/// The numbers of a location, by tag. Names are offsets into the strings.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Location {
    end: usize,
    module: usize,
    folder: usize,
    stem: usize,
    extension: usize,
    offset: usize,
    compressed_size: usize,
    size: usize,
}

pub(super) struct Image {
    path: PathBuf,
    redirects: &'static [i32],
    location_offsets: &'static [u32],
    locations: &'static [u8],
    strings: &'static [u8],
    file: File,
    /// Where the resources start in the file.
    resources: usize,
}

impl Image {
    pub fn open(path: &Path) -> io::Result<Image> {
        let bytes: &'static [u8] = Box::leak(Box::new(MappedFile::open(Owner("runtime image"), path)?));
        Image::over(path, File::open(path)?, bytes)
            .ok_or_else(|| io::Error::other("it is not a runtime image of a known version"))
    }

    fn over(path: &Path, file: File, bytes: &'static [u8]) -> Option<Image> {
        let mut rest = bytes;
        let mut take = |size: usize| rest.split_off(..size);
        let header: &Header = bytemuck::from_bytes(take(size_of::<Header>())?);
        let table_size = header.table_length as usize * size_of::<u32>();
        (header.magic == MAGIC && header.version == VERSION && table_size > 0).then_some(())?;
        Some(Image {
            path: path.to_owned(),
            redirects: bytemuck::cast_slice(take(table_size)?),
            location_offsets: bytemuck::cast_slice(take(table_size)?),
            locations: take(header.locations_size as usize)?,
            strings: take(header.strings_size as usize)?,
            file,
            resources: bytes.len() - rest.len(),
        })
    }

    /// The class file of `class`, an internal name.
    pub fn class(&'static self, module: &str, class: &[u8]) -> Option<Cow<'static, [u8]>> {
        let path = [b"/", module.as_bytes(), b"/", class, b".class"];
        let slot = |seed: u32| {
            let hash = path
                .into_iter()
                .flatten()
                .fold(seed, |hash, &byte| hash.wrapping_mul(HASH_MULTIPLIER) ^ u32::from(byte));
            (hash & i32::MAX as u32) as usize % self.redirects.len()
        };
        let index = match self.redirects[slot(HASH_MULTIPLIER)] {
            0 => return None,
            seed @ 1.. => slot(seed as u32),
            direct => !direct as usize,
        };
        let location = self.location(*self.location_offsets.get(index)? as usize)?;
        let (folder, stem) = (self.string(location.folder)?, self.string(location.stem)?);
        let is_wanted = self.string(location.module)? == module.as_bytes()
            && self.string(location.extension)? == b"class"
            && class.strip_prefix(folder).map(|rest| rest.strip_prefix(b"/").unwrap_or(rest)) == Some(stem);
        match location.compressed_size {
            _ if !is_wanted => None,
            0 => Some(Cow::Borrowed(self.read(&location))),
            _ => compressed::decompress_resource(&self.path, module, &[class, b".class"].concat()).map(Cow::Owned),
        }
    }

    fn read(&self, location: &Location) -> &'static [u8] {
        let bytes = metadata::take_for_good(location.size);
        if let Err(error) = self.file.read_exact_at(bytes, (self.resources + location.offset) as u64) {
            crate::fatal(format_args!("cannot read a class from {}: {error}", self.path.display()));
        }
        bytes
    }

    fn location(&self, offset: usize) -> Option<Location> {
        let (mut values, mut rest) = ([0usize; 8], self.locations.get(offset..)?);
        loop {
            let head = usize::from(*rest.split_off_first()?);
            let (tag, length) = (head >> 3, (head & 7) + 1);
            if tag == 0 {
                return Some(bytemuck::cast(values));
            }
            *values.get_mut(tag)? =
                rest.split_off(..length)?.iter().fold(0, |value, &byte| value << 8 | usize::from(byte));
        }
    }

    fn string(&self, offset: usize) -> Option<&[u8]> {
        std::ffi::CStr::from_bytes_until_nul(self.strings.get(offset..)?).ok().map(|text| text.to_bytes())
    }
}
