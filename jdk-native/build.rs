//! Links the library so that the JDK's own libraries accept it as libjvm.so.

use std::path::PathBuf;
use std::{env, fs};

fn main() {
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("Cargo sets OUT_DIR"));

    // Programs that were linked against a stock libjvm.so ask for this version, and warn if it is absent.
    let versions = out.join("versions.map");
    fs::write(&versions, "SUNWprivate_1.1 { };\n").expect("OUT_DIR is writable");
    println!("cargo::rustc-cdylib-link-arg=-Wl,--version-script={}", versions.display());
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libjvm.so");
    // The start-up cache tells builds apart by it.
    println!("cargo::rustc-cdylib-link-arg=-Wl,--build-id");
    // Threads and signal handlers outlive a host's dlclose.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
    println!("cargo::rerun-if-changed=build.rs");
}
