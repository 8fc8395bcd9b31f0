//! `cortado record`, and finding what it has written.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{self, Command};

use anyhow::{Context, Result};

use crate::program::Program;

const PREFIX: &str = "cortado-";
const SUFFIX: &str = ".jsonl";

/// The VM option that records to `file`.
pub fn option(file: &Path) -> Result<OsString> {
    // The VM reads its options as UTF-8.
    let name = file.to_str().with_context(|| format!("{} is not a UTF-8 name", file.display()))?;
    Ok(format!("-XX:Recording={name}").into())
}

/// The command that is to replace this process.
pub fn command(program: &Program, output: Option<PathBuf>) -> Result<Command> {
    let file = output.unwrap_or_else(unused_name);
    eprintln!("cortado: recording to {}", file.display());
    Ok(program.command([option(&file)?]))
}

/// Process ids repeat, in containers above all.
fn unused_name() -> PathBuf {
    let endings = [String::new()].into_iter().chain((2..).map(|number| format!("-{number}")));
    let mut names = endings.map(|ending| PathBuf::from(format!("{PREFIX}{}{ending}{SUFFIX}", process::id())));
    names.find(|name| !name.exists()).expect("the names never end")
}

/// The newest recording in the current folder that has a default name.
pub fn newest() -> Result<PathBuf> {
    let is_recording = |name: &str| name.starts_with(PREFIX) && name.ends_with(SUFFIX);
    let files = fs::read_dir(".")?.flatten().filter(|file| file.file_name().to_str().is_some_and(is_recording));
    let newest = files.max_by_key(|file| file.metadata().and_then(|facts| facts.modified()).ok());
    Ok(newest.context("this folder has no recording: name one, or make one with `cortado record`")?.file_name().into())
}
