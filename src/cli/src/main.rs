//! The `cortado` command.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{self, ExitCode};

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
}

fn main() -> ExitCode {
    const USAGE_ERROR: u8 = 2;
    match Arguments::try_parse().map(run) {
        Ok(Ok(())) => ExitCode::SUCCESS,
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

fn run(arguments: Arguments) -> Result<()> {
    let jdk = Jdk::find(arguments.jdk)?;
    let library = vm_library()?;
    match arguments.command {
        Command::Link { folder } => {
            link(&jdk, &library, &folder)?;
            println!("Linked {} to JDK {} at {}", folder.display(), jdk.release, jdk.home.display());
            Ok(())
        }
        Command::Java { arguments } => {
            let launcher = stored_link(&jdk, &library)?.join("bin/java");
            let failure = process::Command::new(&launcher).args(arguments).exec();
            Err(failure).with_context(|| format!("cannot run {}", launcher.display()))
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
