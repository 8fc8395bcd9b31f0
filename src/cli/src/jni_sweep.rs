//! `cortado jni-sweep`: runs a program once for each JNI allocation that it makes, with that allocation failing.

use std::ffi::OsString;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{ExitCode, ExitStatus, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use cortado_jni_lint::FAILED_ALLOCATION;
use wait_timeout::ChildExt;

use crate::output::print_line;
use crate::program::{Program, read_log};

#[derive(clap::Args)]
pub struct Arguments {
    /// Stop after this many allocations
    #[arg(long, value_name = "N", default_value_t = 1000, value_parser = clap::value_parser!(u32).range(1..))]
    max: u32,
    /// Count a run as hung after this many seconds
    #[arg(long, value_name = "SECONDS", default_value_t = 60)]
    timeout: u32,
    /// The arguments of `java`
    #[arg(required = true, trailing_var_arg = true, allow_hyphen_values = true, value_name = "ARGS")]
    arguments: Vec<OsString>,
}

struct Run {
    /// Absent if it had to be killed.
    status: Option<ExitStatus>,
    errors: String,
}

impl Run {
    fn new(program: &Program, flag: &str, limit: Duration) -> Result<Run> {
        let log = tempfile::tempfile()?;
        let mut command = program.command([flag]);
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(log.try_clone()?);
        let mut child = command.spawn().context("cannot run java")?;
        let status = child.wait_timeout(limit)?;
        if status.is_none() {
            child.kill()?;
            child.wait()?;
        }
        Ok(Run { status, errors: read_log(log, u64::MAX)? })
    }

    /// A program may well die of the `OutOfMemoryError`. It must not crash, hang or misuse JNI on the way.
    fn fault(&self) -> Option<String> {
        let Some(status) = self.status else { return Some("it did not end in time".to_owned()) };
        let misuse = self.reports().next().map(str::to_owned);
        misuse.or_else(|| status.signal().map(|signal| format!("it was killed by signal {signal}")))
    }

    /// The first line of each error and each leak.
    fn reports(&self) -> impl Iterator<Item = &str> {
        self.errors
            .lines()
            .filter(|line| line.starts_with("JNI error") || line.starts_with("JNI warning") && line.ends_with("[leak]"))
    }
}

/// Sweeps the allocations from the first to the last one that the program makes, or to the `max`th.
pub fn run(jdk: Option<PathBuf>, Arguments { max, timeout, arguments }: Arguments) -> Result<ExitCode> {
    let (program, limit) = (Program::new(jdk, arguments)?, Duration::from_secs(timeout.into()));
    let plain = Run::new(&program, "-Xcheck:jni", limit)?;
    let is_sound = plain.fault().is_none() && plain.status.is_some_and(|status| status.success());
    ensure!(is_sound, "the program fails under -Xcheck:jni even when no allocation does:\n{}", plain.errors.trim_end());

    let (mut swept, mut faults) = (0, 0);
    for number in 1..=max {
        let run = Run::new(&program, &format!("-XX:JNIFailAllocation={number}"), limit)?;
        let Some((_, rest)) = run.errors.split_once(FAILED_ALLOCATION) else { break };
        let fault = run.fault();
        let place = rest.lines().next().unwrap_or_default();
        print_line(format_args!("{number}: {place}: {}", fault.as_deref().unwrap_or("handled")))?;
        (swept, faults) = (number, faults + u32::from(fault.is_some()));
    }
    let rest = if swept == max { " (the limit: raise it with --max)" } else { "" };
    print_line(format_args!("allocations made to fail: {swept}{rest}; mishandled: {faults}"))?;
    if faults > 0 {
        print_line("To see a full report, run the program with -XX:JNIFailAllocation=NUMBER.")?;
    }
    Ok(if faults == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
