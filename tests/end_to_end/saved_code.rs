//! Saved code runs when all that it rests on is as it was, and only then. The program is `support/saved/SavedCode.java`.
//!
//! Code is always used at other addresses than it was made for, since only a later run has its classes prebuilt.

use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};
use cortado_tests::{Platform, Side, run, tests_folder, tool};
use tempfile::TempDir;

use crate::Check;

/// For each JDK.
pub const CHECKS: &[Check] = &[("changed_run", changed_run)];
pub const MORE_CHECKS: &[Check] = &[
    ("changed_classes", changed_classes),
    ("private_values", private_values),
    ("untaken_calls", untaken_calls),
    ("patched_finals", patched_finals),
    ("agents", agents),
    ("another_program", another_program),
];

const PROGRAM: &str = "-cp first:main SavedCode";
/// The methods whose code rests on a `static final` field or a class that `-Dchanged=true` changes.
const CHANGEABLE: &[&str] = &["hierarchy", "flag", "identity", "constantClass", "throughHandle"];

/// The program, two versions of its library, and a cache.
struct Project<'a> {
    platform: &'a Platform,
    folder: TempDir,
}

/// What `-Xlog:cache=debug` has said.
struct Log(String);

impl Project<'_> {
    fn new(platform: &Platform) -> Result<Project<'_>> {
        let (project, sources) =
            (Project { platform, folder: tempfile::tempdir()? }, tests_folder().join("support/saved"));
        let compile = |output: &str, files: &[&str]| {
            let mut javac = tool(platform.jdk.home.join("bin/javac"));
            javac.current_dir(&project.folder).args(["-J-XX:TieredStopAtLevel=1", "-cp", "second", "-d", output]);
            run(javac.args(files.iter().map(|file| sources.join(file))))?.with_status(0)
        };
        compile("first", &["first/Library.java"])?;
        compile("second", &["second/Library.java"])?;
        compile("main", &["SavedCode.java", "Plugin.java", "UntakenCall.java", "PatchedFinal.java"])?;
        Ok(project)
    }

    fn path(&self) -> &Path {
        self.folder.path()
    }

    /// Fails unless the output is the stock JDK's.
    fn run(&self, arguments: &str) -> Result<Log> {
        let java = |side, options: &[&str]| {
            let mut java = tool(self.platform.home(side).join("bin/java"));
            java.current_dir(self.path()).env("CORTADO_CACHE_DIR", self.path().join("cache"));
            run(java.args(options).args(arguments.split(' ')))?.with_status(0)
        };
        let ours = java(Side::Cortado, &["-Xbatch", "-Xlog:cache=debug:stderr"])?;
        ours.matches(&java(Side::Stock, &[])?)?;
        Ok(Log(ours.stderr))
    }

    /// Leaves a cache that has only what a first run with these arguments saves.
    fn start_afresh(&self, arguments: &str) -> Result<Log> {
        _ = fs::remove_dir_all(self.path().join("cache"));
        self.run(arguments)
    }
}

impl Log {
    fn says(&self, text: &str) -> Result<&Log> {
        ensure!(self.0.contains(text), "no {text:?} in:\n{}", self.0);
        Ok(self)
    }

    fn hits(&self, methods: &[&str]) -> Result<&Log> {
        methods.iter().try_fold(self, |log, method| log.says(&format!("hit SavedCode.{method}:")))
    }

    fn misses(&self, methods: &[&str]) -> Result<&Log> {
        for method in methods {
            ensure!(!self.0.contains(&format!("hit SavedCode.{method}:")), "{method} ran saved code:\n{}", self.0);
        }
        Ok(self)
    }
}

/// The classes are the same, but their `static final` fields are not, or a subclass appears.
fn changed_run(platform: &Platform) -> Result<()> {
    let project = Project::new(platform)?;
    project.run(PROGRAM)?;
    project.run(PROGRAM)?.hits(CHANGEABLE)?.hits(&["inlined", "layout", "initialization", "addresses"])?;
    project.run(&format!("-Dlate=true {PROGRAM}"))?.hits(&["hierarchy", "addresses"])?;
    project.start_afresh(PROGRAM)?;
    let changed = project.run(&format!("-Dchanged=true {PROGRAM}"))?;
    changed.misses(CHANGEABLE)?.hits(&["inlined"])?.says("has another value")?.says("breaks an assumption").map(drop)
}

fn changed_classes(platform: &Platform) -> Result<()> {
    let project = Project::new(platform)?;
    project.run("-cp first:second:main SavedCode")?;
    project.run("-cp second:first:main SavedCode")?.misses(&["inlined", "layout"])?.hits(&["flag"])?;

    project.start_afresh(&format!("-Dloaders=first,second {PROGRAM}"))?;
    project.run(&format!("-Dloaders=first,second {PROGRAM}"))?.says("hit Plugin.applyAsLong")?;
    project.run(&format!("-Dloaders=second,first,second {PROGRAM}"))?;
    project.run("-cp first:main:second SavedCode")?;

    project.start_afresh(PROGRAM)?;
    let library = project.path().join("first/Library.class");
    let (before, replacement) = (library.metadata()?, fs::read(project.path().join("second/Library.class"))?);
    ensure!(before.len() == replacement.len() as u64);
    fs::write(&library, replacement)?;
    fs::File::options().write(true).open(&library)?.set_modified(before.modified()?)?;
    project.run(PROGRAM)?.misses(&["inlined"])?.hits(&["layout"])?;

    fs::copy(project.path().join("second/Base.class"), project.path().join("first/Base.class"))?;
    project.run(PROGRAM)?.misses(&["layout"]).map(drop)
}

fn private_values(platform: &Platform) -> Result<()> {
    const SECRET: u64 = 0x1357_9bdf_2468_ace1;
    let project = Project::new(platform)?;
    let arguments = format!("-Dsecret={SECRET} -Dpassword=swordfish -Dsize=9001 {PROGRAM}");
    project.run(&arguments)?.says("SavedCode.secret:(I)J: it holds a value of this run")?;
    project.run(&arguments)?.misses(&["secret", "pin", "password", "length"])?.hits(&["inlined"])?;
    for item in fs::read_dir(project.path().join("cache"))? {
        let (path, values) = (item?.path(), [&SECRET.to_le_bytes()[..], b"swordfish"]);
        let bytes = fs::read(&path)?;
        ensure!(!values.iter().any(|&value| bytes.windows(value.len()).any(|it| it == value)), "{path:?} has a secret");
    }
    project.run(PROGRAM).map(drop)
}

/// Saved code has a call between loaders, which this run never makes and whose loader constraint it breaks.
fn untaken_calls(platform: &Platform) -> Result<()> {
    let project = Project::new(platform)?;
    project.run("-cp main UntakenCall hot")?;
    project.run("-cp main UntakenCall hot")?.says("hit UntakenCall$User.maybeCall")?;
    project.run("-cp main UntakenCall").map(drop)
}

/// A getter that earlier runs have compiled is called a few times, and then its `static final` field is patched.
fn patched_finals(platform: &Platform) -> Result<()> {
    let project = Project::new(platform)?;
    project.run("-cp main PatchedFinal")?;
    project.run("-cp main PatchedFinal patch")?.says("hit PatchedFinal.level")?;
    project.run("-cp main PatchedFinal patch").map(drop)
}

/// An agent replaces a method that saved code has inlined.
fn agents(platform: &Platform) -> Result<()> {
    let project = Project::new(platform)?;
    project.run(PROGRAM)?;
    project.run(&format!("-Djdk.attach.allowAttachSelf=true {PROGRAM}"))?.hits(&["inlined"])?;
    for _ in 0..2 {
        project.run(&format!("-javaagent:agent.jar {PROGRAM}"))?.misses(&["inlined", "flag"])?;
    }
    project.run(PROGRAM)?.hits(&["inlined"]).map(drop)
}

/// The first run of a program has the JDK's code that another has left.
fn another_program(platform: &Platform) -> Result<()> {
    let project = Project::new(platform)?;
    project.run(PROGRAM)?;
    project
        .run("-m jdk.jdeps/com.sun.tools.javap.Main -cp main Plugin")?
        .says("hit jdkcode")?
        .says("hit java.")
        .map(drop)
}
