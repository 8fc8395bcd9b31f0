//! What ELF files say about themselves: their machine, and the names of their functions.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use goblin::elf::header::{self, EM_X86_64, ET_EXEC};
use goblin::elf::{Elf, Sym};

use crate::library::{self, Location};
use crate::{Addr, Bytes, MappedFile, Owner};

/// Why the file at `path` cannot be loaded on this machine, if its header shows a reason.
pub fn mismatch(path: &Path) -> Option<String> {
    let mut bytes = [0; header::header64::SIZEOF_EHDR];
    File::open(path).ok()?.read_exact(&mut bytes).ok()?;
    let machine = Elf::parse_header(&bytes).ok()?.e_machine;
    (machine != EM_X86_64).then(|| format!("can't load {} .so on an X86_64 platform", header::machine_to_str(machine)))
}

/// Describes an address in native code as `[libc.so.6+0x1234] function+0x10`, or returns `None` if no loaded file
/// holds it. It reads the file's full symbol table, so it finds functions that are not exported too.
pub fn describe(address: Addr) -> Option<String> {
    let location = library::locate(address)?;
    let file = location.path.file_name().unwrap_or_default().to_string_lossy();
    let place = format!("[{file}+{:#x}]", (address - location.base).get());
    Some(match function_at(&location, address) {
        Some((name, offset)) => format!("{place} {name}+{:#x}", offset.get()),
        None => place,
    })
}

/// What the file's own tables call `address`.
pub(crate) fn address_in_file(elf: &Elf, location: &Location, address: Addr) -> u64 {
    (if elf.header.e_type == ET_EXEC { address.get() } else { (address - location.base).get() }) as u64
}

pub(crate) fn function_at(location: &Location, address: Addr) -> Option<(String, Bytes)> {
    let file = MappedFile::open(Owner("symbols"), &location.path).ok()?;
    let elf = Elf::parse(&file).ok()?;
    let wanted = address_in_file(&elf, location, address);
    let covers = |symbol: &Sym| symbol.is_function() && wanted.wrapping_sub(symbol.st_value) < symbol.st_size;
    [(&elf.syms, &elf.strtab), (&elf.dynsyms, &elf.dynstrtab)].into_iter().find_map(|(symbols, names)| {
        let symbol = symbols.iter().find(covers)?;
        let name = format!("{:#}", rustc_demangle::demangle(names.get_at(symbol.st_name)?));
        Some((name, Bytes::new((wanted - symbol.st_value) as usize)))
    })
}
