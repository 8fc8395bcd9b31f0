//! The start-up cache changes nothing that a program can see, whatever has happened to it or to the program.

mod changes;
mod mishaps;
mod storage;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use cortado_tests::{Outcome, Platform, Side, run, tests_folder, tool};
use tempfile::TempDir;

use crate::Check;

/// What depends on the class library.
pub const CHECKS: &[Check] = &[
    ("boot_layer", changes::boot_layer),
    ("changed_supertypes", changes::changed_supertypes),
    ("agent", changes::agent),
];

pub const STORE_CHECKS: &[Check] = &[
    ("changed_jars", changes::changed_jars),
    ("failed_verification", changes::failed_verification),
    ("other_loaders", changes::other_loaders),
    ("upgraded_jdk", changes::upgraded_jdk),
    ("rebuilt_image", changes::rebuilt_image),
    ("identity_hashes", changes::identity_hashes),
    ("damaged_items", mishaps::damaged_items),
    ("nowhere_to_write", mishaps::nowhere_to_write),
    ("killed_writer", mishaps::killed_writer),
    ("twenty_at_once", mishaps::twenty_at_once),
    ("private", storage::private),
    ("bounded", storage::bounded),
    ("written_after_exit", storage::written_after_exit),
    ("prebuilt_and_read_only", storage::prebuilt_and_read_only),
];

const CACHE: &str = "a cache";
const HIT: &str = "classes for this program";
const HELLO: &str = "class Hello { public static void main(String[] args) { System.out.println(\"hello\"); } }";

/// A working folder with a cache of its own.
struct Project<'a> {
    platform: &'a Platform,
    folder: TempDir,
}

impl<'a> Project<'a> {
    fn new(platform: &'a Platform) -> Result<Self> {
        Ok(Project { platform, folder: tempfile::tempdir()? })
    }

    fn with_hello(platform: &'a Platform) -> Result<Self> {
        let project = Project::new(platform)?;
        project.compile(".", HELLO).map(|()| project)
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = tool(program);
        command.current_dir(self.folder.path()).env("CORTADO_CACHE_DIR", CACHE);
        command
    }

    fn jdk_tool(&self, side: Side, name: &str, arguments: &str) -> Command {
        let mut command = self.command(self.platform.home(side).join("bin").join(name));
        command.args(arguments.split(' '));
        command
    }

    /// The log makes the VM write the cache before it exits.
    fn java(&self, arguments: &str) -> Result<Outcome> {
        run(&mut self.jdk_tool(Side::Cortado, "java", &format!("-Xlog:cache:stderr {arguments}")))
    }

    fn stock_tool(&self, name: &str, arguments: &str) -> Result<()> {
        let arguments = format!("-J-XX:TieredStopAtLevel=1 {arguments}");
        run(&mut self.jdk_tool(Side::Stock, name, &arguments))?.with_status(0).map(drop)
    }

    /// The classes in `source` may use those that are in `output` already.
    fn compile(&self, output: &str, source: &str) -> Result<()> {
        fs::write(self.path("Source.java"), source)?;
        self.stock_tool("javac", &format!("-cp {output} -d {output} Source.java"))
    }

    fn compile_support(&self, name: &str) -> Result<()> {
        fs::copy(tests_folder().join("support").join(name), self.path(name))?;
        self.stock_tool("javac", &format!("-d . {name}"))
    }

    /// Runs a program until its classes come from the cache, and compares each run with the stock JDK's.
    fn warm_up(&self, arguments: &str) -> Result<()> {
        let stock = self.stock(arguments)?.with_status(0)?;
        self.java(arguments)?.matches(&stock)?;
        logged(self.java(arguments)?, HIT)?.matches(&stock)
    }

    /// Runs a program with classes from the cache, and compares it with the stock JDK.
    fn check_warm(&self, arguments: &str) -> Result<Outcome> {
        let outcome = logged(self.java(arguments)?, HIT)?;
        outcome.matches(&self.stock(arguments)?).map(|()| outcome)
    }

    /// The archive of the stock JDK 17 has its own copies of enum constants.
    fn stock(&self, arguments: &str) -> Result<Outcome> {
        run(&mut self.jdk_tool(Side::Stock, "java", &format!("-Xshare:off {arguments}")))
    }

    fn items(&self) -> Result<Vec<PathBuf>> {
        let mut items = fs::read_dir(self.path(CACHE))?.map(|item| Ok(item?.path())).collect::<Result<Vec<_>>>()?;
        items.sort();
        Ok(items)
    }
}

fn logged(outcome: Outcome, text: &str) -> Result<Outcome> {
    ensure!(outcome.stderr.contains(text), "no {text:?} in:\n{}", outcome.stderr);
    Ok(outcome)
}

/// Fails unless [`HELLO`] has run, and nothing else was said.
fn greets_silently(outcome: Outcome) -> Result<()> {
    let Outcome { stdout, stderr, .. } = outcome.with_status(0)?;
    ensure!(stdout == "hello\n" && stderr.is_empty(), "unexpected output:\n{stdout}{stderr}");
    Ok(())
}
