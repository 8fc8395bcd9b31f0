//! `cortado layout`. It starts the VM, which loads the class without initializing it, and reports what it has done.

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::output::print;

#[derive(clap::Args)]
pub struct Arguments {
    /// The folders and jars that hold the class and its supertypes, as for `java`; also written -cp
    #[arg(long, alias = "classpath", value_name = "CLASSPATH")]
    class_path: Option<OsString>,
    /// Such as java.lang.String, java.util.HashMap.Node or 'long[]'
    #[arg(value_parser = clap::builder::NonEmptyStringValueParser::new())]
    class: String,
}

pub fn run(launcher: &Path, Arguments { class_path, class }: Arguments) -> Result<()> {
    let mut java = Command::new(launcher);
    java.args(class_path.into_iter().flat_map(|path| ["--class-path".into(), path]));
    // The launcher wants something to do, but the VM exits before it comes to that.
    java.args(["--enable-preview", &format!("-XX:PrintLayout={class}"), "-version"]);
    let outcome = java.output().with_context(|| format!("cannot run {}", launcher.display()))?;
    let [layout, complaint] = [&outcome.stdout, &outcome.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    ensure!(outcome.status.success(), "{}", format!("{layout}{complaint}").trim_end());
    print(layout)
}
