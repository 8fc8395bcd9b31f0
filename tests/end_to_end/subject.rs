//! A running VM for tools to look at, made of a program in `tests/tools`.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result, ensure};
use cortado_tests::{Outcome, Platform, Side, build_folder, isolate, run, tool};
use tempfile::TempDir;

use crate::jni::{built, java, launch};

/// It ends when it is dropped.
pub struct Subject<'p> {
    platform: &'p Platform,
    process: Child,
    /// Its working folder, and that of the tools.
    folder: TempDir,
}

/// Runs `Subject.java` to its end in `folder`.
pub fn run_to_end(platform: &Platform, folder: &Path, flags: &str, steps: &str) -> Result<Outcome> {
    let mut launcher = java(platform);
    launcher.current_dir(folder);
    launch(launcher, platform, &built(platform, "tools", "Subject")?, flags, steps)
}

pub fn cortado(arguments: &[&str]) -> Result<Outcome> {
    run(tool(build_folder().join("cortado")).args(arguments))
}

impl<'p> Subject<'p> {
    /// `Subject.java` on Cortado, once it has taken these steps.
    pub fn after(platform: &'p Platform, flags: &str, steps: &str) -> Result<Subject<'p>> {
        Subject::start(platform, Side::Cortado, "Subject", flags, steps)
    }

    pub fn start(platform: &'p Platform, side: Side, name: &str, flags: &str, steps: &str) -> Result<Subject<'p>> {
        let (folder, mut java) = (tempfile::tempdir()?, Command::new(platform.home(side).join("bin/java")));
        let flags = flags.split_whitespace().chain(["--enable-native-access=ALL-UNNAMED"]);
        built(platform, "tools", name)?.add_arguments(
            &mut java,
            platform,
            &flags.map(String::from).collect::<Vec<_>>(),
        );
        isolate(&mut java).args(steps.split_whitespace()).current_dir(&folder);
        let mut subject =
            Subject { platform, process: java.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?, folder };
        let output = BufReader::new(subject.process.stdout.as_mut().context("its output is piped")?);
        ensure!(output.lines().map_while(Result::ok).any(|line| line == "ready"), "{name} {steps} has failed");
        Ok(subject)
    }

    pub fn pid(&self) -> String {
        self.process.id().to_string()
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// Runs a tool of the stock JDK. `PID` stands for this VM's number.
    pub fn attempt(&self, command: &str) -> Result<Outcome> {
        let mut words = command.split_whitespace().map(|word| word.replace("PID", &self.pid()));
        let mut tool = tool(self.platform.home(Side::Stock).join("bin").join(words.next().unwrap_or_default()));
        run(tool.args(["-J-XX:TieredStopAtLevel=1", "-J-XX:+UseSerialGC"]).args(words).current_dir(&self.folder))
    }

    /// The output of an [attempt](Subject::attempt) that must succeed.
    pub fn ask(&self, command: &str) -> Result<String> {
        Ok(self.attempt(command)?.with_status(0).with_context(|| command.to_owned())?.stdout)
    }
}

impl Drop for Subject<'_> {
    fn drop(&mut self) {
        // This closes its input first.
        _ = self.process.wait();
    }
}
