//! The `cortado` command.

mod attach;
mod cache;
mod compare;
mod jni_lint;
mod jni_sweep;
mod layout;
mod manual;
mod maps;
mod program;
mod record;
mod report;
mod stacks;
mod units;

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{self, ExitCode};
use std::time::Duration;

use anyhow::{Context, Result};
use clap::error::ErrorKind;
use clap::{CommandFactory, Parser, Subcommand};
use cortado::{Jdk, Vm, link};
use program::Program;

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
    /// List the memory of a running Cortado by owner
    Maps(maps::Arguments),
    /// Show the stacks of a running Cortado: bounds, zones, high-water marks and frames
    Stacks {
        /// A running Cortado
        pid: u32,
    },
    /// Show where the header and the fields lie in the instances of a class
    Layout(layout::Arguments),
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
    /// Run a program, and write its memory, collections, threads and compilations to a file
    Record {
        /// The file to write [default: cortado-PID.jsonl]
        #[arg(short, long, value_name = "FILE")]
        output: Option<PathBuf>,
        /// The arguments of `java`
        #[arg(required = true, trailing_var_arg = true, allow_hyphen_values = true, value_name = "ARGS")]
        arguments: Vec<OsString>,
    },
    /// Turn a recording into one HTML page
    Report {
        /// [default: the newest cortado-*.jsonl in this folder]
        recording: Option<PathBuf>,
        /// The page to write [default: the recording's name with .html]
        #[arg(short, long, value_name = "FILE")]
        output: Option<PathBuf>,
    },
    /// Run a program under several sets of options, and compare time, pauses, faults and memory
    Compare(compare::Arguments),
    /// Print the script that completes these commands in a shell
    Completions { shell: clap_complete::Shell },
    /// Write the manual pages
    Manual {
        /// A folder such as ~/.local/share/man/man1
        #[arg(value_name = "DIR")]
        folder: PathBuf,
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

/// `jni-lint` and `layout` take `-cp` as the JDK's tools do, which clap would read as two short options.
fn command_line() -> Vec<OsString> {
    let mut words: Vec<_> = std::env::args_os().collect();
    let subcommand = words.iter().position(|word| word.to_str().is_some_and(Command::has_subcommand));
    if let Some(start) = subcommand.filter(|&index| words[index] == "jni-lint" || words[index] == "layout") {
        words[start..]
            .iter_mut()
            .filter(|word| *word == "-cp" || *word == "-classpath")
            .for_each(|word| *word = "--class-path".into());
    }
    words
}

fn run(arguments: Arguments) -> Result<ExitCode> {
    let jdk = arguments.jdk;
    let find_launcher = || program::launcher(jdk.clone());
    match arguments.command {
        Command::Link { folder } => {
            let jdk = Jdk::find(jdk)?;
            link(&jdk, &Vm::own()?, &folder)?;
            println!("Linked {} to JDK {} at {}", folder.display(), jdk.release, jdk.home.display());
            Ok(ExitCode::SUCCESS)
        }
        Command::Java { arguments } => become_java(process::Command::new(find_launcher()?).args(arguments)),
        Command::Cache { action } => cache::run(action, find_launcher).map(|()| ExitCode::SUCCESS),
        Command::Maps(arguments) => maps::run(arguments).map(|()| ExitCode::SUCCESS),
        Command::Stacks { pid } => stacks::run(pid).map(|()| ExitCode::SUCCESS),
        Command::Layout(arguments) => layout::run(&find_launcher()?, arguments).map(|()| ExitCode::SUCCESS),
        Command::JniLint { class_path, verbose, libraries } => jni_lint::run(&class_path, &libraries, verbose),
        Command::JniSweep { max, timeout, arguments } => {
            jni_sweep::run(&find_launcher()?, &arguments, max, Duration::from_secs(timeout.into()))
        }
        Command::Record { output, arguments } => {
            become_java(&mut record::command(&Program::new(jdk, arguments)?, output)?)
        }
        Command::Report { recording, output } => report::run(recording, output).map(|()| ExitCode::SUCCESS),
        Command::Compare(arguments) => compare::run(jdk, arguments),
        Command::Completions { shell } => manual::completions(Arguments::command(), shell).map(|()| ExitCode::SUCCESS),
        Command::Manual { folder } => manual::write(Arguments::command(), &folder).map(|()| ExitCode::SUCCESS),
    }
}

/// The program keeps this process's id, so signals and its exit status need no relay.
fn become_java(java: &mut process::Command) -> Result<ExitCode> {
    Err(java.exec()).with_context(|| format!("cannot run {}", java.get_program().display()))
}

/// The complaint and its tips, without the usage that follows them.
fn in_one_line(error: &clap::Error) -> String {
    let text = error.to_string();
    let lines = text.lines().take_while(|line| !line.starts_with("Usage:") && !line.starts_with("For more"));
    let words: Vec<_> = lines.flat_map(str::split_whitespace).collect();
    words.join(" ").trim_start_matches("error: ").replace(" tip:", ";")
}
