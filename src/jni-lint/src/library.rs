//! What a shared library's file says about it.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use goblin::elf::{Elf, Sym, header, section_header, sym};

/// A shared library that this machine could load.
#[derive(Default)]
pub struct Library {
    pub path: PathBuf,
    pub(crate) soname: Option<String>,
    pub(crate) exported: BTreeSet<String>,
    /// Functions that it defines and that `dlsym` cannot see.
    pub(crate) hidden: BTreeSet<String>,
    /// Symbols that another library must define.
    pub(crate) imported: Vec<String>,
    pub(crate) needed: Vec<String>,
    pub(crate) search_path: Vec<PathBuf>,
    /// Its constants and variables, where the names given to `RegisterNatives` are.
    pub(crate) data: Vec<u8>,
}

impl Library {
    /// Fails with the reason why the file could not be loaded.
    pub fn read(path: &Path) -> Result<Library, String> {
        let bytes = std::fs::read(path).map_err(|error| error.to_string())?;
        let elf = Elf::parse(&bytes).map_err(|error| match bytes.as_slice() {
            [b'M', b'Z', ..] => "it is a Windows library, not an ELF one".to_string(),
            [0xce | 0xcf, 0xfa, 0xed, 0xfe, ..] | [0xca, 0xfe, 0xba, 0xbe, ..] => {
                "it is a macOS library, not an ELF one".into()
            }
            _ => format!("it is not an ELF library ({error})"),
        })?;
        if elf.header.e_machine != header::EM_X86_64 || !elf.is_64 {
            let (machine, bits) = (header::machine_to_str(elf.header.e_machine), if elf.is_64 { 64 } else { 32 });
            return Err(format!(
                "wrong architecture: it is built for {bits}-bit {machine}, and the VM is 64-bit X86_64"
            ));
        }
        if elf.header.e_type != header::ET_DYN {
            return Err("it is not a shared library: link it with -shared".into());
        }

        let is_defined = |symbol: &Sym| symbol.st_shndx != section_header::SHN_UNDEF as usize;
        let dynamic = |wanted: &dyn Fn(&Sym) -> bool| -> Vec<String> {
            elf.dynsyms
                .iter()
                .filter(wanted)
                .filter_map(|s| elf.dynstrtab.get_at(s.st_name))
                .map(String::from)
                .collect()
        };
        let exported = BTreeSet::from_iter(dynamic(&|s| is_defined(s) && s.st_bind() != sym::STB_LOCAL));
        let functions = elf.syms.iter().filter(|symbol| is_defined(symbol) && symbol.is_function());
        let names = functions.filter_map(|symbol| elf.strtab.get_at(symbol.st_name));
        let origin = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let origin = origin.to_string_lossy();
        let folders = elf.runpaths.iter().chain(&elf.rpaths).flat_map(|list| list.split(':'));
        Ok(Library {
            path: path.into(),
            soname: elf.soname.map(String::from),
            hidden: names.filter(|name| !exported.contains(*name)).map(String::from).collect(),
            imported: dynamic(&|s| !is_defined(s) && s.st_bind() == sym::STB_GLOBAL),
            needed: elf.libraries.iter().map(|name| name.to_string()).collect(),
            search_path: folders
                .map(|folder| folder.replace("${ORIGIN}", &origin).replace("$ORIGIN", &origin).into())
                .collect(),
            data: data_sections(&elf, &bytes),
            exported,
        })
    }

    /// The dependencies that the dynamic loader would find through the search path of `program`.
    pub fn found_through(&self, program: &Library) -> Vec<PathBuf> {
        let find = |name: &String| program.search_path.iter().map(|folder| folder.join(name)).find(|it| it.is_file());
        self.needed.iter().filter(|_| self.search_path.is_empty()).filter_map(find).collect()
    }

    /// Those of `texts` that its data holds as C strings. Linkers merge strings, so one may be the end of another.
    pub(crate) fn mentioned<'t>(&self, texts: &HashSet<&'t [u8]>) -> HashSet<&'t [u8]> {
        let lengths: BTreeSet<_> = texts.iter().map(|text| text.len()).collect();
        let strings = self.data.split_inclusive(|&byte| byte == 0).filter_map(|string| string.strip_suffix(b"\0"));
        let endings = strings.flat_map(|string| {
            lengths.iter().map_while(move |&length| Some(&string[string.len().checked_sub(length)?..]))
        });
        endings.filter_map(|ending| texts.get(ending).copied()).collect()
    }

    pub(crate) fn exports_any(&self, prefix: &str) -> bool {
        self.exported.range(prefix.to_owned()..).next().is_some_and(|name| name.starts_with(prefix))
    }
}

fn data_sections(elf: &Elf, bytes: &[u8]) -> Vec<u8> {
    if elf.section_headers.is_empty() {
        return bytes.to_vec();
    }
    let sections = elf.section_headers.iter();
    let data = sections.filter(|s| s.sh_type == section_header::SHT_PROGBITS && s.is_alloc() && !s.is_executable());
    data.filter_map(|section| bytes.get(section.file_range()?)).collect::<Vec<_>>().concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_text_is_mentioned_if_it_ends_a_string() {
        let library = Library { data: b"\0\0isOpen\0(I)V\0closed\0last".into(), ..Library::default() };
        let texts = ["isOpen", "Open", "(I)V", "close", "last"].map(str::as_bytes);
        assert_eq!(library.mentioned(&texts.into()), texts[..3].iter().copied().collect());
    }
}
