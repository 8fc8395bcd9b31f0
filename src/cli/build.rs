//! Builds `libjvm.so` into the command, since `cargo install` installs nothing but programs.
//!
//! `make` turns the feature off, and a development build skips it: both leave the library beside the command.

use std::path::PathBuf;
use std::process::Command;
use std::{env, io};

fn main() -> io::Result<()> {
    let variable = |name| env::var_os(name).expect("Cargo sets it for build scripts");
    println!("cargo::rustc-check-cfg=cfg(embedded_vm)");
    println!("cargo::rerun-if-changed=build.rs");
    if env::var_os("CARGO_FEATURE_EMBEDDED_VM").is_none() || variable("PROFILE") != "release" {
        return Ok(());
    }
    let (workspace, target) = (PathBuf::from("../.."), PathBuf::from(variable("OUT_DIR")));
    let mut cargo = Command::new(variable("CARGO"));
    cargo.current_dir(&workspace).args(["build", "--release", "--locked", "--package", "cortado-jvm"]);
    cargo.arg("--target").arg(variable("TARGET")).arg("--target-dir").arg(&target);
    if !cargo.status()?.success() {
        return Err(io::Error::other("libjvm.so could not be built"));
    }
    for source in ["Cargo.toml", "Cargo.lock", "platform", "src", "jdk-native"] {
        println!("cargo::rerun-if-changed={}", workspace.join(source).display());
    }
    println!("cargo::rustc-cfg=embedded_vm");
    println!("cargo::rustc-env=EMBEDDED_VM={}", target.join(variable("TARGET")).join("release/libjvm.so").display());
    Ok(())
}
