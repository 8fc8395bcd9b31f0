//! Running a command and comparing what it did.

use std::fs;
use std::io::{Read, Seek};
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use wait4::Wait4;

/// Only there to end a hang, so it is far above what any test needs.
const TIME_LIMIT: &str = "300";

/// What a finished command did.
#[derive(Debug)]
pub struct Outcome {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
    pub wall_time: Duration,
    pub peak_bytes: u64,
}

/// A command for `program`, which is killed if it hangs.
pub fn tool(program: impl AsRef<Path>) -> Command {
    let mut command = Command::new("timeout");
    command.args(["--signal=KILL", TIME_LIMIT]).arg(program.as_ref());
    command
}

/// Keeps the caller's Java settings and caches from a command, unless it sets them itself.
pub fn isolate(command: &mut Command) -> &mut Command {
    for variable in
        ["JAVA_TOOL_OPTIONS", "_JAVA_OPTIONS", "JDK_JAVA_OPTIONS", "CLASSPATH", "JAVA_HOME", "CORTADO_CACHE_DIR"]
    {
        if command.get_envs().all(|(name, _)| name != variable) {
            command.env_remove(variable);
        }
    }
    if command.get_envs().all(|(name, _)| name != "XDG_CACHE_HOME") {
        command.env("XDG_CACHE_HOME", crate::build_folder().join("work/cache"));
    }
    command.env("LC_ALL", "C.UTF-8")
}

/// Runs an [isolated](isolate) command with no input.
pub fn run(command: &mut Command) -> Result<Outcome> {
    let (stdout, stderr) = (tempfile::tempfile()?, tempfile::tempfile()?);
    isolate(command).stdin(Stdio::null()).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?);
    let start = Instant::now();
    let usage = command.spawn().and_then(|mut child| child.wait4()).with_context(|| format!("{command:?}"))?;
    let wall_time = start.elapsed();
    let (stdout, stderr) = (text_of(stdout)?, text_of(stderr)?);
    Ok(Outcome { status: usage.status, stdout, stderr, wall_time, peak_bytes: usage.rusage.maxrss })
}

fn text_of(mut file: fs::File) -> Result<String> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

impl Outcome {
    /// This outcome, if the command ended with this status.
    pub fn with_status(self, code: i32) -> Result<Self> {
        let is_right = self.status.code() == Some(code);
        ensure!(is_right, "{}, expected {code}\n{}{}", self.status, excerpt(&self.stdout), excerpt(&self.stderr));
        Ok(self)
    }

    /// Fails, with the first difference, unless the output and status are those of the stock JDK.
    pub fn matches(&self, stock: &Self) -> Result<()> {
        let lines = |text| str::split(text, '\n').chain(["<end>"]);
        let mut pairs = lines(&self.stdout).zip(lines(&stock.stdout)).zip(1..);
        if let Some(((ours, theirs), number)) = pairs.find(|((ours, theirs), _)| ours != theirs) {
            bail!(
                "line {number} is {ours:?}, on the stock JDK {theirs:?} ({})\n{}",
                self.status,
                excerpt(&self.stderr)
            );
        }
        ensure!(self.status == stock.status, "{}, on the stock JDK {}\n{}", self.status, stock.status, self.stderr);
        Ok(())
    }
}

fn excerpt(text: &str) -> String {
    text.split_inclusive('\n').take(40).collect()
}
