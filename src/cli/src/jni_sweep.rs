//! `cortado jni-sweep`: runs a program once for each JNI allocation that it makes, with that allocation failing.

use std::ffi::OsString;
use std::io::{Read, Seek};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, ExitCode, ExitStatus, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use cortado_jni_lint::FAILED_ALLOCATION;
use wait_timeout::ChildExt;

struct Run {
    /// Absent if it had to be killed.
    status: Option<ExitStatus>,
    errors: String,
}

impl Run {
    fn new(java: &Path, flag: &str, arguments: &[OsString], limit: Duration) -> Result<Run> {
        let mut log = tempfile::tempfile()?;
        let mut command = Command::new(java);
        command.arg(flag).args(arguments).stdin(Stdio::null()).stdout(Stdio::null()).stderr(log.try_clone()?);
        let mut child = command.spawn().with_context(|| format!("cannot run {}", java.display()))?;
        let status = child.wait_timeout(limit)?;
        if status.is_none() {
            child.kill()?;
            child.wait()?;
        }
        let mut errors = Vec::new();
        log.rewind()?;
        log.read_to_end(&mut errors)?;
        Ok(Run { status, errors: String::from_utf8_lossy(&errors).into_owned() })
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

/// Sweeps the allocations from the first to the last one that the program makes, or to the `most`th.
pub fn run(java: &Path, arguments: &[OsString], most: u32, limit: Duration) -> Result<ExitCode> {
    let plain = Run::new(java, "-Xcheck:jni", arguments, limit)?;
    let is_sound = plain.fault().is_none() && plain.status.is_some_and(|status| status.success());
    ensure!(is_sound, "the program fails under -Xcheck:jni even when no allocation does:\n{}", plain.errors.trim_end());

    let (mut swept, mut faults) = (0, 0);
    for number in 1..=most {
        let run = Run::new(java, &format!("-XX:JNIFailAllocation={number}"), arguments, limit)?;
        let Some((_, rest)) = run.errors.split_once(FAILED_ALLOCATION) else { break };
        let fault = run.fault();
        println!("{number}: {}: {}", rest.lines().next().unwrap_or_default(), fault.as_deref().unwrap_or("handled"));
        (swept, faults) = (number, faults + u32::from(fault.is_some()));
    }
    let rest = if swept == most { " (the limit: raise it with --max)" } else { "" };
    println!("allocations made to fail: {swept}{rest}; mishandled: {faults}");
    if faults > 0 {
        println!("To see a full report, run the program with -XX:JNIFailAllocation=NUMBER.");
    }
    Ok(if faults == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
