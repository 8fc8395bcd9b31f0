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

/// These depend on how the launcher of each release searches.
pub const LAUNCHER_CHECKS: &[Check] = &[("says_what_has_moved", says_what_has_moved)];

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

fn says_what_has_moved(platform: &Platform) -> Result<()> {
    let temporary = tempfile::tempdir()?;
    let folder = temporary.path().canonicalize()?;
    let [stock, new_stock, prefix, new_prefix, linked] =
        ["jdk-1", "jdk-2", "here", "there", "my jdk"].map(|name| folder.join(name));
    run(tool("cp").arg("-rs").args([&platform.jdk.home, &stock]))?.with_status(0)?;
    run(script("install").arg(build_folder()).arg(&prefix))?.with_status(0)?;
    link(&prefix.join("bin/cortado"), &stock, &linked)?;
    let complains = |command: &mut Command, about: &Path, advice: &str| -> Result<()> {
        let outcome = run(command)?.with_status(1)?;
        let said = outcome.stdout + &outcome.stderr;
        ensure!(said.contains(&format!("{}, which has gone", about.display())) && said.contains(advice), "{said}");
        Ok(())
    };

    fs::rename(&stock, &new_stock)?;
    complains(&mut tool(linked.join("bin/javac")), &stock, &format!("link --jdk NEW_JDK '{}'", linked.display()))?;
    complains(tool(prefix.join("bin/cortado")).args(["java", "--jdk"]).arg(&linked), &stock, "with --jdk")?;
    link(&prefix.join("bin/cortado"), &new_stock, &linked)?;
    runs_cortado(&mut tool(linked.join("bin/java")))?;

    fs::rename(&prefix, &new_prefix)?;
    let advice = format!("cortado link '{}'", linked.display());
    complains(tool(linked.join("bin/java")).arg("--version"), &prefix.join("lib/cortado"), &advice)?;
    link(&new_prefix.join("bin/cortado"), &linked, &linked)?;
    runs_cortado(&mut tool(linked.join("bin/java"))).map(drop)
}
