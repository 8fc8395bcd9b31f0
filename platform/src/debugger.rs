//! Naming generated code for `gdb`, through its JIT interface.
//!
//! The debugger finds the two symbols below by name. It reads the list of small ELF files that the descriptor heads,
//! also in a core file, and keeps a breakpoint in the function to hear of changes. Each file has one symbol, and says
//! that its function keeps a frame pointer.

use std::ops::Range;
use std::ptr;

use goblin::elf64::header::{self, Header};
use goblin::elf64::section_header::{self as section, SectionHeader};
use goblin::elf64::sym::{self, Sym};
use parking_lot::{Mutex, MutexGuard};
use scroll::{LE, Pwrite};

use crate::Addr;

#[repr(C)]
struct Entry {
    next: *mut Entry,
    previous: *mut Entry,
    file: *const u8,
    size: u64,
}

#[derive(Clone, Copy)]
#[repr(u32)]
enum Action {
    Nothing,
    Add,
    Remove,
}

#[repr(C)]
struct Descriptor {
    version: u32,
    action: Action,
    subject: *mut Entry,
    first: *mut Entry,
}

/// Invariant: it and its list are used only under [`lock`], and each entry belongs to a live [`NamedCode`].
#[unsafe(export_name = "__jit_debug_descriptor")]
static mut DESCRIPTOR: Descriptor =
    Descriptor { version: 1, action: Action::Nothing, subject: ptr::null_mut(), first: ptr::null_mut() };

#[unsafe(export_name = "__jit_debug_register_code")]
#[inline(never)]
extern "C" fn breakpoint() {
    std::hint::black_box(&raw const DESCRIPTOR);
}

fn lock() -> MutexGuard<'static, ()> {
    static LOCK: Mutex<()> = Mutex::new(());
    LOCK.lock()
}

/// # Safety
/// The caller holds the lock.
unsafe fn announce(action: Action, entry: *mut Entry) {
    // SAFETY: the caller's promise.
    unsafe { (DESCRIPTOR.action, DESCRIPTOR.subject) = (action, entry) };
    breakpoint();
}

/// A function that debuggers know by name, until this is dropped.
#[derive(Debug)]
pub struct NamedCode {
    entry: *mut Entry,
    _file: Vec<u8>,
}

// SAFETY: the entry is used only under the lock.
unsafe impl Send for NamedCode {}

impl NamedCode {
    /// Names the function at these addresses. Backtraces are right wherever `rbp` points to its frame.
    pub fn new(name: &str, code: Range<Addr>) -> NamedCode {
        let file = elf_file(name, code).expect("the file has room for its parts");
        let (next, previous) = (ptr::null_mut(), ptr::null_mut());
        let entry = Box::into_raw(Box::new(Entry { next, previous, file: file.as_ptr(), size: file.len() as u64 }));
        let _locked = lock();
        // SAFETY: the invariant of the descriptor.
        unsafe {
            (*entry).next = DESCRIPTOR.first;
            if let Some(next) = (*entry).next.as_mut() {
                next.previous = entry;
            }
            DESCRIPTOR.first = entry;
            announce(Action::Add, entry);
        }
        NamedCode { entry, _file: file }
    }
}

impl Drop for NamedCode {
    fn drop(&mut self) {
        let _locked = lock();
        // SAFETY: the invariant of the descriptor; and `new` has leaked the entry for this value alone.
        unsafe {
            let Entry { next, previous, .. } = *self.entry;
            match previous.as_mut() {
                Some(previous) => previous.next = next,
                None => DESCRIPTOR.first = next,
            }
            if let Some(next) = next.as_mut() {
                next.previous = previous;
            }
            announce(Action::Remove, self.entry);
            drop(Box::from_raw(self.entry));
        }
    }
}

/// DWARF's common information for all the functions, which have frames of one shape.
#[rustfmt::skip]
const FRAME_RULES: [u8; 24] = [
    20, 0, 0, 0, 0xff, 0xff, 0xff, 0xff, // The length of the rest, and the mark of such an entry.
    1, 0, 1, 0x78, 16,                   // Version 1; code in bytes; data in words downwards; the return register.
    0x0c, 6, 16,                         // The caller's stack pointer is rbp + 16,
    0x80 | 16, 1,                        // the return address lies one word below that,
    0x80 | 6, 2,                         // and the caller's rbp two.
    0, 0, 0, 0,
];

fn elf_file(name: &str, code: Range<Addr>) -> goblin::error::Result<Vec<u8>> {
    const CODE: u16 = 1;
    const STRINGS: u16 = 2;
    let (start, size) = (code.start.get() as u64, (code.end - code.start).get() as u64);
    let names = ["", ".text", ".strtab", ".symtab", ".debug_frame", name];
    let name_at = |index: usize| names[..index].iter().map(|name| name.len() as u32 + 1).sum();
    let strings = names.join("\0") + "\0";

    let mut symbols = [0; 2 * sym::SIZEOF_SYM];
    let st_info = sym::STB_GLOBAL << 4 | sym::STT_FUNC;
    let function = Sym { st_name: name_at(5), st_info, st_shndx: CODE, st_size: size, ..Sym::default() };
    symbols.pwrite_with(function, sym::SIZEOF_SYM, LE)?;
    // The function's entry has its length and the place of the rules in the first word.
    let frames = [&FRAME_RULES[..], [20, start, size].map(u64::to_le_bytes).as_flattened()].concat();

    let blank = SectionHeader::default();
    let sh_flags = (section::SHF_ALLOC | section::SHF_EXECINSTR).into();
    let (sh_link, sh_entsize) = (STRINGS.into(), sym::SIZEOF_SYM as u64);
    let sections: [(SectionHeader, &[u8]); 5] = [
        (blank, &[]),
        (SectionHeader { sh_type: section::SHT_NOBITS, sh_flags, sh_addr: start, sh_size: size, ..blank }, &[]),
        (SectionHeader { sh_type: section::SHT_STRTAB, ..blank }, strings.as_bytes()),
        (SectionHeader { sh_type: section::SHT_SYMTAB, sh_link, sh_info: 1, sh_entsize, ..blank }, &symbols),
        (SectionHeader { sh_type: section::SHT_PROGBITS, ..blank }, &frames),
    ];
    let mut file = vec![0; header::SIZEOF_EHDR + sections.len() * section::SIZEOF_SHDR];
    let file_header = Header {
        e_ident: *b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0",
        e_type: header::ET_REL,
        e_machine: header::EM_X86_64,
        e_version: header::EV_CURRENT.into(),
        e_shoff: header::SIZEOF_EHDR as u64,
        e_ehsize: header::SIZEOF_EHDR as u16,
        e_shentsize: section::SIZEOF_SHDR as u16,
        e_shnum: sections.len() as u16,
        e_shstrndx: STRINGS,
        ..Header::default()
    };
    file.pwrite_with(file_header, 0, LE)?;
    for (index, (described, contents)) in sections.into_iter().enumerate().skip(1) {
        let (sh_offset, sh_size) = (file.len() as u64, described.sh_size + contents.len() as u64);
        let described = SectionHeader { sh_name: name_at(index), sh_offset, sh_size, ..described };
        file.pwrite_with(described, header::SIZEOF_EHDR + index * section::SIZEOF_SHDR, LE)?;
        file.extend(contents);
    }
    Ok(file)
}

#[cfg(test)]
mod tests {
    use goblin::elf::Elf;

    use super::*;

    #[test]
    fn an_elf_reader_finds_the_function() {
        let file = elf_file("Größe.of", Addr::new(0x4000)..Addr::new(0x4020)).unwrap();
        let elf = Elf::parse(&file).unwrap();
        let function = elf.syms.get(1).unwrap();
        assert_eq!((elf.strtab.get_at(function.st_name), function.st_size), (Some("Größe.of"), 0x20));
        assert_eq!(elf.section_headers[function.st_shndx].sh_addr, 0x4000);
    }
}
