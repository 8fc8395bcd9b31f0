//! Installed copies: each runs Java from wherever it lies, and a linked folder outlives upgrades.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use cortado_tests::{Platform, build_folder, run, tests_folder, tool};

use crate::Check;

pub const CHECKS: &[Check] = &[
    ("installs_upgrades_and_uninstalls", installs_upgrades_and_uninstalls),
    ("both_packages_run", both_packages_run),
    ("an_upgraded_jdk_asks_for_a_new_link", an_upgraded_jdk_asks_for_a_new_link),
];

fn script(name: &str) -> Command {
    tool(tests_folder().join("../scripts").join(name))
}

fn runs_cortado(java: &mut Command) -> Result<String> {
    let outcome = run(java.arg("--version"))?.with_status(0)?;
    ensure!(outcome.stdout.contains("Cortado"), "{outcome:?}");
    Ok(outcome.stderr)
}

fn link(cortado: &Path, jdk: &Path, folder: &Path) -> Result<()> {
    run(tool(cortado).args(["link", "--jdk"]).args([jdk, folder]))?.with_status(0).map(drop)
}

fn installs_upgrades_and_uninstalls(platform: &Platform) -> Result<()> {
    let temporary = tempfile::tempdir()?;
    let (prefix, linked) = (temporary.path().join("my pré fix"), temporary.path().join("jdk"));
    let install = || run(script("install").arg(build_folder()).arg(&prefix))?.with_status(0);
    install()?;
    link(&prefix.join("bin/cortado"), &platform.jdk.home, &linked)?;
    install()?;
    runs_cortado(&mut tool(linked.join("bin/java")))?;
    ensure!(linked.join("lib/server/libjvm.so").canonicalize()?.starts_with(prefix.canonicalize()?));
    for file in ["share/man/man1/cortado.1", "share/bash-completion/completions/cortado"] {
        ensure!(fs::read_to_string(prefix.join(file))?.contains("compare"), "{file} lacks a subcommand");
    }
    run(script("install").arg("--remove").arg(&prefix))?.with_status(0)?;
    let left = run(tool("find").arg(&prefix).args(["!", "-type", "d"]))?.stdout;
    ensure!(left.is_empty(), "{left}");
    Ok(())
}

fn both_packages_run(platform: &Platform) -> Result<()> {
    let temporary = tempfile::tempdir()?;
    let folder = temporary.path().join("a b");
    let listing = run(script("dist").arg(build_folder()).arg(&folder))?.with_status(0)?.stdout;
    let package = |ending| listing.lines().find(|line| line.ends_with(ending)).context("a package is missing");
    run(tool("tar").arg("-xf").arg(package(".tar.gz")?).args(["--strip-components=1", "-C"]).arg(&folder))?
        .with_status(0)?;
    run(tool("dpkg-deb").arg("-x").arg(package(".deb")?).arg(&folder))?.with_status(0)?;
    for command in ["bin/cortado", "usr/bin/cortado"] {
        let mut cortado = tool(folder.join(command));
        runs_cortado(cortado.env("XDG_CACHE_HOME", &folder).arg("--jdk").arg(&platform.jdk.home).arg("java"))?;
    }
    Ok(())
}

fn an_upgraded_jdk_asks_for_a_new_link(platform: &Platform) -> Result<()> {
    let temporary = tempfile::tempdir()?;
    let (stock, linked, cortado) =
        (temporary.path().join("stock"), temporary.path().join("jdk"), build_folder().join("cortado"));
    run(tool("cp").arg("-rs").args([&platform.jdk.home, &stock]))?.with_status(0)?;
    link(&cortado, &stock, &linked)?;
    let complaint = || runs_cortado(&mut tool(linked.join("bin/java")));
    ensure!(complaint()?.is_empty());
    symlink("libjava.so", stock.join("lib/libnew.so"))?;
    ensure!(complaint()?.contains("run `cortado link` on it again"));
    link(&cortado, &linked, &linked)?;
    ensure!(complaint()?.is_empty());
    Ok(())
}
