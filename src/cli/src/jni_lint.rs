//! `cortado jni-lint`: reads the native methods off a class path, and prints what keeps them from linking.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{BufReader, Read};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use cortado_classfile::{ClassFile, ParseOptions};
use cortado_jni_lint::{NativeMethod, Severity, lint};
use walkdir::WalkDir;
use zip::ZipArchive;

/// The native methods of each class. As in a class loader, the first class of a name counts.
#[derive(Default)]
struct Natives(BTreeMap<Vec<u8>, Vec<NativeMethod>>);

pub fn run(class_path: &OsStr, libraries: &[PathBuf], verbose: bool) -> Result<ExitCode> {
    let mut natives = Natives::default();
    for entry in std::env::split_paths(class_path) {
        let entry = if entry.as_os_str().is_empty() { PathBuf::from(".") } else { entry };
        natives.read_entry(&entry).with_context(|| format!("cannot read {}", entry.display()))?;
    }
    let methods: Vec<_> = natives.0.into_values().flatten().collect();
    let findings = lint(&methods, libraries);
    for finding in findings.iter().filter(|finding| verbose || finding.severity != Severity::Note) {
        println!("{finding}");
    }
    let count = |severity| findings.iter().filter(|finding| finding.severity == severity).count();
    let (errors, warnings, registered) = (count(Severity::Error), count(Severity::Warning), count(Severity::Note));
    println!(
        "native methods: {} ({registered} left to RegisterNatives); errors: {errors}; warnings: {warnings}",
        methods.len()
    );
    Ok(if errors == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn has_extension(path: &Path, wanted: &str) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(wanted))
}

impl Natives {
    fn read_entry(&mut self, entry: &Path) -> Result<()> {
        let files = |folder: &Path, depth| WalkDir::new(folder).max_depth(depth).follow_links(true).sort_by_file_name();
        if entry.ends_with("*") {
            for file in files(&entry.with_file_name("."), 1) {
                let path = file?.into_path();
                if has_extension(&path, "jar") {
                    self.read_jar(&path).with_context(|| path.display().to_string())?;
                }
            }
        } else if entry.is_dir() {
            for file in files(entry, usize::MAX) {
                let path = file?.into_path();
                if has_extension(&path, "class") && path.is_file() {
                    self.read_class(&path, &fs::read(&path)?);
                }
            }
        } else {
            self.read_jar(entry)?;
        }
        Ok(())
    }

    fn read_jar(&mut self, path: &Path) -> Result<()> {
        let mut jar = ZipArchive::new(BufReader::new(File::open(path)?))?;
        for index in 0..jar.len() {
            let mut member = jar.by_index(index)?;
            let name = path.join(member.mangled_name());
            if has_extension(&name, "class") {
                let mut bytes = Vec::new();
                member.read_to_end(&mut bytes)?;
                self.read_class(&name, &bytes);
            }
        }
        Ok(())
    }

    fn read_class(&mut self, path: &Path, bytes: &[u8]) {
        if path.ends_with("module-info.class") {
            return;
        }
        let options = ParseOptions { name: None, trusted: true, privileged: false, max_major: u16::MAX, preview: true };
        let index = match cortado_classfile::parse(bytes, &options) {
            Ok(index) => index,
            Err(error) => return eprintln!("cortado: skipping {}: {error}", path.display()),
        };
        let class = ClassFile::new(bytes, &index);
        let natives = class.methods().filter(|method| method.flags().is_native()).map(|method| NativeMethod {
            class: class.name().into(),
            name: method.name().into(),
            descriptor: method.descriptor().into(),
        });
        self.0.entry(class.name().into()).or_insert_with(|| natives.collect());
    }
}
