//! Links the library so that the JDK's own libraries accept it as libjvm.so.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{env, fs};

fn main() {
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("Cargo sets OUT_DIR"));

    // Programs that were linked against a stock libjvm.so ask for this version, and warn if it is absent.
    let versions = out.join("versions.map");
    fs::write(&versions, "SUNWprivate_1.1 { };\n").expect("OUT_DIR is writable");
    println!("cargo::rustc-cdylib-link-arg=-Wl,--version-script={}", versions.display());
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libjvm.so");
    // Threads and signal handlers outlive a host's dlclose.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");

    fs::write(out.join("unbuilt.rs"), unbuilt_exports()).expect("OUT_DIR is writable");
    println!("cargo::rerun-if-changed=src");
    println!("cargo::rerun-if-changed=imports.txt");
}

/// The JDK's libraries bind eagerly, so each function that they import and no source file defines gets an export
/// that fails by name.
fn unbuilt_exports() -> String {
    let mut sources = String::new();
    read_sources(Path::new("src"), &mut sources);
    let mut exports = String::new();
    let words: Vec<_> = sources.split(|c: char| !c.is_alphanumeric() && c != '_').collect();
    let is_defined = |name: &str| words.contains(&name);
    for name in include_str!("imports.txt").lines().filter(|name| !is_defined(name)) {
        writeln!(exports, "#[unsafe(no_mangle)] extern \"C\" fn {name}() {{ panic!(\"{name} is not built\") }}")
            .unwrap();
    }
    exports
}

fn read_sources(folder: &Path, text: &mut String) {
    for path in fs::read_dir(folder).expect("the sources are readable").flatten().map(|entry| entry.path()) {
        if path.is_dir() {
            read_sources(&path, text);
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            let source = fs::read_to_string(path).expect("the sources are readable");
            text.extend(source.lines().filter(|line| !line.trim_start().starts_with("//")));
        }
    }
}
