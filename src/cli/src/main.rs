//! The `cortado` command.

mod attach;
mod cache;
mod compare;
mod jni_lint;
mod jni_sweep;
mod layout;
mod manual;
mod maps;
mod output;
mod program;
mod record;
mod report;
mod stacks;
mod units;

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{self, ExitCode};

use anyhow::{Context, Result};
use clap::error::ErrorKind;
use clap::{CommandFactory, Parser, Subcommand};
use cortado::{Jdk, Vm, link};
use output::print_line;
use program::{Program, launcher};

const EXAMPLES: &str = "\
Examples:
  cortado java -jar app.jar
  cortado link ~/jdks/cortado && JAVA_HOME=~/jdks/cortado mvn package
  cortado java -XX:+Help    # lists the options of the VM

Environment:
  JAVA_HOME            The stock JDK
  CORTADO_CACHE_DIR    The start-up cache [default: ~/.cache/cortado]";

/// Runs Java programs on Cortado, a virtual machine for a stock JDK 17, 21 or 25.
#[derive(Parser)]
#[command(version, after_help = EXAMPLES)]
struct Arguments {
    /// The stock JDK, for commands that need one [default: JAVA_HOME, then the `java` on PATH]
    #[arg(long, global = true, value_name = "STOCK", display_order = 100)]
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
        /// Such as -jar app.jar. `cortado java --help` lists them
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
        /// The process id of a running Cortado, as `jps` lists it
        pid: u32,
    },
    /// Show where the header and the fields lie in the instances of a class
    Layout(layout::Arguments),
    /// Check, without running anything, that native methods and JNI libraries fit together
    JniLint(jni_lint::Arguments),
    /// Run a program once for each allocation that its JNI libraries make, with that allocation failing
    JniSweep(jni_sweep::Arguments),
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
        /// A file from `cortado record` [default: the newest cortado-*.jsonl in this folder]
        recording: Option<PathBuf>,
        /// The page to write [default: the recording's name with .html]
        #[arg(short, long, value_name = "FILE")]
        output: Option<PathBuf>,
    },
    /// Run a program under several sets of options, and compare time, pauses, faults and memory
    Compare(compare::Arguments),
    /// Print the script that completes these commands in a shell
    Completions {
        /// The shell that is to read it
        shell: clap_complete::Shell,
    },
    /// Write the manual pages
    Manual {
        /// A folder such as ~/.local/share/man/man1
        #[arg(value_name = "DIR")]
        folder: PathBuf,
    },
}

fn main() -> ExitCode {
    const USAGE_ERROR: u8 = 2;
    let words = command_line();
    match Arguments::try_parse_from(&words).map(run) {
        Ok(Ok(status)) => status,
        Ok(Err(error)) => {
            eprintln!("cortado: {error:#}");
            ExitCode::FAILURE
        }
        Err(error) if !error.use_stderr() || error.kind() == ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand => {
            error.exit()
        }
        Err(error) => {
            eprintln!("cortado: {} ({})", in_one_line(&error), advice(&words));
            ExitCode::from(USAGE_ERROR)
        }
    }
}

/// `jni-lint` and `layout` take `-cp` as the JDK's tools do, which clap would read as two short options.
fn command_line() -> Vec<OsString> {
    let mut words: Vec<_> = std::env::args_os().collect();
    if let Some(start) =
        subcommand_index(&words).filter(|&index| words[index] == "jni-lint" || words[index] == "layout")
    {
        words[start..]
            .iter_mut()
            .filter(|word| *word == "-cp" || *word == "-classpath")
            .for_each(|word| *word = "--class-path".into());
    }
    words
}

fn subcommand_index(words: &[OsString]) -> Option<usize> {
    words.iter().position(|word| word.to_str().is_some_and(Command::has_subcommand))
}

/// Where to turn after a usage error.
fn advice(words: &[OsString]) -> String {
    match subcommand_index(words) {
        Some(index) => format!("see 'cortado help {}'", words[index].display()),
        None => "the arguments of java go after 'cortado java'; see 'cortado --help'".to_owned(),
    }
}

fn run(arguments: Arguments) -> Result<ExitCode> {
    let jdk = arguments.jdk;
    match arguments.command {
        Command::Java { arguments } => return become_java(process::Command::new(launcher(jdk)?).args(arguments)),
        Command::Record { output, arguments } => {
            return become_java(&mut record::command(&Program::new(jdk, arguments)?, output)?);
        }
        Command::JniLint(arguments) => return jni_lint::run(arguments),
        Command::JniSweep(arguments) => return jni_sweep::run(jdk, arguments),
        Command::Compare(arguments) => return compare::run(jdk, arguments),
        Command::Link { folder } => {
            let jdk = Jdk::find(jdk)?;
            link(&jdk, &Vm::own()?, &folder)?;
            print_line(format_args!("Linked {} to JDK {} at {}", folder.display(), jdk.release, jdk.home.display()))?;
        }
        Command::Cache { action } => cache::run(action, jdk)?,
        Command::Maps(arguments) => maps::run(arguments)?,
        Command::Stacks { pid } => stacks::run(pid)?,
        Command::Layout(arguments) => layout::run(&launcher(jdk)?, arguments)?,
        Command::Report { recording, output } => report::run(recording, output)?,
        Command::Completions { shell } => manual::completions(Arguments::command(), shell)?,
        Command::Manual { folder } => manual::write(Arguments::command(), &folder)?,
    }
    Ok(ExitCode::SUCCESS)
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
