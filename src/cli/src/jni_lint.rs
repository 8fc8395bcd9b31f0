//! `cortado jni-lint`: reads the native methods off a class path, and prints what keeps them from linking.

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{BufReader, Read};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use cortado_classfile::{ClassFile, ParseOptions};
use cortado_jni_lint::{NativeMethod, Severity, lint};
use rayon::prelude::*;
use walkdir::WalkDir;
use zip::ZipArchive;

use crate::output::print_line;

#[derive(clap::Args)]
pub struct Arguments {
    /// The folders and jars that hold the classes, as for `java`; also written -cp
    #[arg(long, alias = "classpath", value_name = "CLASSPATH", default_value = ".")]
    class_path: OsString,
    /// Also list the methods that are left to RegisterNatives
    #[arg(short, long)]
    verbose: bool,
    /// The libraries that the program loads
    #[arg(required = true, value_name = "LIB.so")]
    libraries: Vec<PathBuf>,
}

/// A file of a class path.
enum Holder {
    Class(PathBuf),
    Jar(PathBuf),
}

struct Class {
    name: Vec<u8>,
    natives: Vec<NativeMethod>,
}

pub fn run(Arguments { class_path, verbose, libraries }: Arguments) -> Result<ExitCode> {
    let holders: Vec<_> = std::env::split_paths(&class_path).flat_map(holders).collect();
    let classes = holders.par_iter().map(Holder::classes).collect::<Result<Vec<_>>>()?;
    // As in a class loader, the first class of a name counts.
    let mut names = HashSet::new();
    let first = classes.iter().flatten().filter(|class| names.insert(&class.name));
    let mut methods: Vec<_> = first.flat_map(|class| class.natives.iter().cloned()).collect();
    methods.sort_by(|a, b| a.class.cmp(&b.class));

    let findings = lint(&methods, &libraries);
    findings.iter().filter(|finding| verbose || finding.severity != Severity::Note).try_for_each(print_line)?;
    let count = |severity| findings.iter().filter(|finding| finding.severity == severity).count();
    let (errors, warnings, registered) = (count(Severity::Error), count(Severity::Warning), count(Severity::Note));
    print_line(format_args!(
        "native methods: {} ({registered} left to RegisterNatives); errors: {errors}; warnings: {warnings}",
        methods.len()
    ))?;
    Ok(if errors == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn has_extension(path: &Path, wanted: &str) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(wanted))
}

/// The files that one entry of a class path stands for. Like `java`, it goes on past a broken link among them.
fn holders(entry: PathBuf) -> Vec<Holder> {
    let files = |folder: &Path, depth, extension| {
        let found = WalkDir::new(folder).max_depth(depth).follow_links(true).sort_by_file_name().into_iter();
        let found = found.filter_map(|file| file.inspect_err(|error| eprintln!("cortado: skipping: {error}")).ok());
        let wanted = found.filter(move |file| file.file_type().is_file() && has_extension(file.path(), extension));
        wanted.map(walkdir::DirEntry::into_path)
    };
    let entry = if entry.as_os_str().is_empty() { PathBuf::from(".") } else { entry };
    let folder = entry.with_file_name(".");
    if entry.ends_with("*") && folder.is_dir() {
        files(&folder, 1, "jar").map(Holder::Jar).collect()
    } else if entry.is_dir() {
        files(&entry, usize::MAX, "class").map(Holder::Class).collect()
    } else {
        vec![Holder::Jar(entry)]
    }
}

impl Holder {
    fn classes(&self) -> Result<Vec<Class>> {
        let (path, classes) = match self {
            Self::Class(path) => (path, read_class(path)),
            Self::Jar(path) => (path, read_jar(path)),
        };
        classes.with_context(|| format!("cannot read {}", path.display()))
    }
}

fn read_class(path: &Path) -> Result<Vec<Class>> {
    Ok(Vec::from_iter(parse(path, &fs::read(path)?)))
}

fn read_jar(path: &Path) -> Result<Vec<Class>> {
    let mut jar = ZipArchive::new(BufReader::new(File::open(path)?))?;
    let (mut classes, mut bytes) = (Vec::new(), Vec::new());
    for index in 0..jar.len() {
        let name = path.join(jar.name_for_index(index).unwrap_or_default());
        if has_extension(&name, "class") {
            bytes.clear();
            jar.by_index(index)?.read_to_end(&mut bytes)?;
            classes.extend(parse(&name, &bytes));
        }
    }
    Ok(classes)
}

fn parse(path: &Path, bytes: &[u8]) -> Option<Class> {
    if path.ends_with("module-info.class") {
        return None;
    }
    let options = ParseOptions { name: None, trusted: true, privileged: false, max_major: u16::MAX, preview: true };
    let index = cortado_classfile::parse(bytes, &options);
    let index = index.inspect_err(|error| eprintln!("cortado: skipping {}: {error}", path.display())).ok()?;
    let class = ClassFile::new(bytes, &index);
    let natives = class.methods().filter(|method| method.flags().is_native()).map(|method| NativeMethod {
        class: class.name().into(),
        name: method.name().into(),
        descriptor: method.descriptor().into(),
    });
    Some(Class { name: class.name().into(), natives: natives.collect() })
}
