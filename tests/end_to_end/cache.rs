//! The start-up cache changes nothing that a program can see, whatever has happened to it or to the program.

use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};
use cortado_tests::{Outcome, Platform, Side, build_folder, run, tests_folder, tool};

use crate::Check;

pub const CHECKS: &[Check] = &[("boot_layer", boot_layer), ("changed_hierarchy", changed_hierarchy)];

fn java(platform: &Platform, folder: &Path, arguments: &str) -> Result<Outcome> {
    let mut command = tool(platform.home(Side::Cortado).join("bin/java"));
    command.current_dir(folder).env("CORTADO_CACHE_DIR", "a cache").arg("-Xlog:cache:stderr");
    run(command.args(arguments.split(' ')))
}

fn compile(platform: &Platform, folder: &Path, source: &Path) -> Result<()> {
    let mut command = tool(platform.jdk.home.join("bin/javac"));
    run(command.current_dir(folder).args(["-J-XX:TieredStopAtLevel=1", "-d", "."]).arg(source))?
        .with_status(0)
        .map(drop)
}

fn logged(outcome: Outcome, text: &str) -> Result<Outcome> {
    ensure!(outcome.stderr.contains(text), "no {text:?} in:\n{}", outcome.stderr);
    Ok(outcome)
}

fn boot_layer(platform: &Platform) -> Result<()> {
    let temporary = tempfile::tempdir()?;
    let folder = temporary.path();
    compile(platform, folder, &tests_folder().join("support/BootLayer.java"))?;
    for arguments in ["BootLayer", "--add-modules=ALL-DEFAULT BootLayer"] {
        // The archive of the stock JDK 17 has its own copies of enum constants.
        let stock = run(tool(platform.jdk.home.join("bin/java"))
            .arg("-Xshare:off")
            .current_dir(folder)
            .args(arguments.split(' ')))?;
        for expected in ["wrote modules", "hit modules"] {
            logged(java(platform, folder, arguments)?, expected)?.matches(&stock)?;
        }
    }
    logged(java(platform, folder, "--add-opens=java.base/java.lang=ALL-UNNAMED BootLayer")?, "not cached")?;
    ensure!(java(platform, folder, "-Xshare:off BootLayer")?.with_status(0)?.stderr.is_empty());

    for item in fs::read_dir(folder.join("a cache"))? {
        fs::File::options().write(true).open(item?.path())?.set_len(1000)?;
    }
    logged(java(platform, folder, "BootLayer")?, "damaged")?.with_status(0)?;

    let cortado = |action| {
        run(tool(build_folder().join("cortado"))
            .env("CORTADO_CACHE_DIR", folder.join("a cache"))
            .args(["cache", action]))
    };
    ensure!(cortado("show")?.stdout.contains("modules       2 items") && cortado("clear")?.stdout.contains("is empty"));
    fs::remove_dir(folder.join("a cache"))?;
    fs::write(folder.join("a cache"), "not a folder")?;
    logged(java(platform, folder, "BootLayer")?, "did not write")?.with_status(0).map(drop)
}

/// A class that was verified becomes invalid, with the same bytes, when another class changes.
fn changed_hierarchy(platform: &Platform) -> Result<()> {
    let temporary = tempfile::tempdir()?;
    let (folder, source) = (temporary.path(), temporary.path().join("Main.java"));
    let user = |n| {
        format!(
            "class User{n} {{ static Number get() {{ System.out.print(\"{}\"); return new Value(); }} }}",
            " ".repeat(500)
        )
    };
    let (users, calls): (String, String) = (0..20).map(|n| (user(n), format!("User{n}.get();"))).unzip();
    let value = "class Value extends java.util.concurrent.atomic.AtomicLong {}";
    fs::write(
        &source,
        format!("{users} {value} class Main {{ public static void main(String[] args) {{ {calls} }} }}"),
    )?;
    compile(platform, folder, &source)?;
    logged(java(platform, folder, "Main")?, "wrote classes")?.with_status(0)?;
    logged(java(platform, folder, "Main")?, "hit classes")?.with_status(0)?;

    fs::write(&source, "class Value {}")?;
    compile(platform, folder, &source)?;
    logged(logged(java(platform, folder, "Main")?, "hit classes")?, "VerifyError").map(drop)
}
