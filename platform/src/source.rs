//! From addresses in native code to functions, files and lines.

use std::ffi::{c_int, c_void};
use std::fmt;
use std::path::PathBuf;

use addr2line::gimli::{self, Dwarf, EndianSlice, LittleEndian};
use goblin::elf::{Elf, section_header};

use crate::library::{self, Location};
use crate::{Addr, MappedFile, Owner, elf};

/// A function that is running at some address. Inlined functions share one address.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SourceFrame {
    /// The library or program.
    pub library: PathBuf,
    /// From the start of the library.
    pub offset: usize,
    /// Absent if the library is stripped and does not export it.
    pub function: Option<String>,
    /// The source file and the line, if the library has debugging information.
    pub line: Option<(String, u32)>,
}

impl fmt::Display for SourceFrame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ", self.function.as_deref().unwrap_or("?"))?;
        if let Some((file, line)) = &self.line {
            write!(f, "({file}:{line}) ")?;
        }
        write!(f, "[{}+{:#x}]", self.library.file_name().unwrap_or_default().display(), self.offset)
    }
}

/// The calling thread's return addresses, newest first, as far as there are unwind tables and up to `limit`.
pub fn return_addresses(limit: usize) -> Vec<Addr> {
    let mut frames = vec![std::ptr::null_mut::<c_void>(); limit];
    // SAFETY: `backtrace` writes at most the number of entries that it is told.
    let count = unsafe { libc::backtrace(frames.as_mut_ptr(), limit as c_int) } as usize;
    frames[..count].iter().map(|&frame| Addr::of(frame)).collect()
}

/// The functions at the instruction that holds `address`, innermost first. None if no loaded file holds it.
pub fn frames_at(address: Addr) -> Vec<SourceFrame> {
    let Some(location) = library::locate(address) else { return Vec::new() };
    let offset = (address - location.base).get();
    let frame = |(function, line)| SourceFrame { library: location.path.clone(), offset, function, line };
    let described = debug_frames(&location, address).filter(|frames| !frames.is_empty());
    let symbol =
        || elf::function_at(&location, address).map(|(name, _)| addr2line::demangle_auto(name.into(), None).into());
    described.unwrap_or_else(|| vec![(symbol(), None)]).into_iter().map(frame).collect()
}

type FunctionAndLine = (Option<String>, Option<(String, u32)>);

fn debug_frames(location: &Location, address: Addr) -> Option<Vec<FunctionAndLine>> {
    let file = MappedFile::open(Owner("symbols"), &location.path).ok()?;
    let elf = Elf::parse(&file).ok()?;
    let section = |id: gimli::SectionId| {
        let header = elf.section_headers.iter().find(|it| elf.shdr_strtab.get_at(it.sh_name) == Some(id.name()));
        let plain = header.filter(|it| it.sh_flags & u64::from(section_header::SHF_COMPRESSED) == 0);
        let bytes = plain.and_then(|it| file.get(it.file_range()?)).unwrap_or_default();
        Ok::<_, gimli::Error>(EndianSlice::new(bytes, LittleEndian))
    };
    let context = addr2line::Context::from_dwarf(Dwarf::load(section).ok()?).ok()?;
    let mut frames = context.find_frames(elf::address_in_file(&elf, location, address)).skip_all_loads().ok()?;
    let describe = |frame: addr2line::Frame<'_, _>| {
        let function = frame.function.and_then(|name| Some(name.demangle().ok()?.into_owned()));
        (function, frame.location.and_then(|place| Some((place.file?.to_owned(), place.line?))))
    };
    Some(std::iter::from_fn(|| frames.next().ok()?).map(describe).collect())
}
