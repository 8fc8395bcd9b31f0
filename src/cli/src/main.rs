//! The `cortado` command.

mod cache;
mod jni_lint;
mod jni_sweep;

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{self, ExitCode};
use std::time::Duration;

use anyhow::{Context, Result};
use clap::error::ErrorKind;
use clap::{Parser, Subcommand};
use cortado::{Jdk, link, stored_link, vm_library};

/// Runs Java programs on Cortado, a virtual machine for a stock JDK 17, 21 or 25.
#[derive(Parser)]
#[command(version)]
struct Arguments {
    /// The stock JDK [default: JAVA_HOME, then the `java` on PATH]
    #[arg(long, global = true, value_name = "STOCK")]
    jdk: Option<PathBuf>,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Make a folder that works as JAVA_HOME and runs everything on Cortado
    Link {
        /// A new or empty folder, or one that was linked before
        #[arg(value_name = "DIR")]
        folder: PathBuf,
    },
    /// Run a class, a jar, a module or a source file, with the arguments of `java`
    #[command(disable_help_flag = true)]
    Java {
        #[arg(trailing_var_arg = true, allow_hyphen_values = true, value_name = "ARGS")]
        arguments: Vec<OsString>,
    },
    /// Show, clear or fill the start-up cache
    Cache {
        #[command(subcommand)]
        action: Option<cache::Action>,
    },
    /// Check, without running anything, that native methods and JNI libraries fit together
    JniLint {
        /// The folders and jars that hold the classes, as for `java`; also written -cp
        #[arg(long, alias = "classpath", value_name = "CLASSPATH", default_value = ".")]
        class_path: OsString,
        /// Also list the methods that are left to RegisterNatives
        #[arg(short, long)]
        verbose: bool,
        #[arg(required = true, value_name = "LIB.so")]
        libraries: Vec<PathBuf>,
    },
    /// Run a program once for each allocation that its JNI libraries make, with that allocation failing
    JniSweep {
        /// Stop after this many allocations
        #[arg(long, value_name = "N", default_value_t = 1000, value_parser = clap::value_parser!(u32).range(1..))]
        max: u32,
        /// Count a run as hung after this many seconds
        #[arg(long, value_name = "SECONDS", default_value_t = 60)]
        timeout: u32,
        /// The arguments of `java`
        #[arg(required = true, trailing_var_arg = true, allow_hyphen_values = true, value_name = "ARGS")]
        arguments: Vec<OsString>,
    },
}

fn main() -> ExitCode {
    const USAGE_ERROR: u8 = 2;
    match Arguments::try_parse_from(command_line()).map(run) {
        Ok(Ok(status)) => status,
        Ok(Err(error)) => {
            eprintln!("cortado: {error:#}");
            ExitCode::FAILURE
        }
        Err(error) if !error.use_stderr() || error.kind() == ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand => {
            error.exit()
        }
        Err(error) => {
            eprintln!("cortado: {} (see 'cortado --help')", in_one_line(&error));
            ExitCode::from(USAGE_ERROR)
        }
    }
}

/// `jni-lint` takes `-cp` as the JDK's tools do, which clap would read as two short options.
fn command_line() -> Vec<OsString> {
    let mut words: Vec<_> = std::env::args_os().collect();
    let subcommand = words.iter().position(|word| word == "jni-lint" || word == "java" || word == "jni-sweep");
    if let Some(start) = subcommand.filter(|&index| words[index] == "jni-lint") {
        words[start..]
            .iter_mut()
            .filter(|word| *word == "-cp" || *word == "-classpath")
            .for_each(|word| *word = "--class-path".into());
    }
    words
}

fn run(arguments: Arguments) -> Result<ExitCode> {
    let find_jdk = || Jdk::find(arguments.jdk.clone());
    let find_launcher = || -> Result<PathBuf> { Ok(stored_link(&find_jdk()?, &vm_library()?)?.join("bin/java")) };
    match arguments.command {
        Command::Link { folder } => {
            let jdk = find_jdk()?;
            link(&jdk, &vm_library()?, &folder)?;
            println!("Linked {} to JDK {} at {}", folder.display(), jdk.release, jdk.home.display());
            Ok(ExitCode::SUCCESS)
        }
        Command::Java { arguments } => {
            let launcher = find_launcher()?;
            let failure = process::Command::new(&launcher).args(arguments).exec();
            Err(failure).with_context(|| format!("cannot run {}", launcher.display()))
        }
        Command::Cache { action } => cache::run(action, find_launcher).map(|()| ExitCode::SUCCESS),
        Command::JniLint { class_path, verbose, libraries } => jni_lint::run(&class_path, &libraries, verbose),
        Command::JniSweep { max, timeout, arguments } => {
            jni_sweep::run(&find_launcher()?, &arguments, max, Duration::from_secs(timeout.into()))
        }
    }
}

/// The complaint and its tips, without the usage that follows them.
fn in_one_line(error: &clap::Error) -> String {
    let text = error.to_string();
    let lines = text.lines().take_while(|line| !line.starts_with("Usage:") && !line.starts_with("For more"));
    let words: Vec<_> = lines.flat_map(str::split_whitespace).collect();
    words.join(" ").trim_start_matches("error: ").replace(" tip:", ";")
}
