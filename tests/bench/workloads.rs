//! What is timed: start-up, `javac`, and the programs in `bench/programs`.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use cortado_tests::{Platform, Program, Side, compile_all, generator, run, tests_folder};

/// Start-up takes milliseconds, so it needs more runs.
const START_UP_REPEATS: u32 = 10;

pub struct Workload<'a> {
    pub name: String,
    pub repeats: u32,
    pub command: Box<dyn Fn(Side) -> Command + 'a>,
}

pub fn all<'a>(platform: &'a Platform, scratch: &'a Path) -> Result<Vec<Workload<'a>>> {
    let start_up = Program::all_in(&tests_folder().join("bench/start-up"))?.leak();
    let programs = Program::all_in(&tests_folder().join("bench/programs"))?.leak();
    let runs_here = |program: &&Program| program.runs_on(platform.jdk.release);
    compile_all(start_up.iter().chain(&*programs).filter(runs_here), platform)?;

    let java = |name, program: &'a Program, repeats, stock_flags: Vec<String>| {
        let command = move |side| {
            let mut java = Command::new(platform.home(side).join("bin/java"));
            program.add_arguments(
                java.current_dir(scratch),
                platform,
                if side == Side::Stock { &stock_flags } else { &[] },
            );
            java
        };
        Workload { name, repeats, command: Box::new(command) }
    };
    let mut all = Vec::new();
    for program in start_up.iter().filter(runs_here) {
        let name = &program.name;
        all.push(java(name.clone(), program, START_UP_REPEATS, Vec::new()));
        all.push(java(format!("{name}, -Xshare:off"), program, START_UP_REPEATS, vec!["-Xshare:off".to_owned()]));
    }
    let sources = lay_out_sources(platform, scratch)?;
    for (suffix, flag) in [("", "-J-Xmixed"), (", both -Xint", "-J-Xint")] {
        let command = move |side| {
            let mut javac = Command::new(platform.home(side).join("bin/javac"));
            javac.current_dir(scratch).args([flag, "-g", "-nowarn", "-proc:none", "-d", "out", "@arguments"]);
            javac
        };
        all.push(Workload { name: format!("javac {sources}{suffix}"), repeats: 1, command: Box::new(command) });
    }
    all.extend(programs.iter().filter(runs_here).map(|program| java(program.name.clone(), program, 1, Vec::new())));
    Ok(all)
}

/// Writes a library's sources and `javac`'s arguments into the folder, and returns the library's name: `java.time`
/// where the JDK's sources are installed, and generated programs otherwise.
fn lay_out_sources(platform: &Platform, folder: &Path) -> Result<&'static str> {
    let archive = platform.jdk.home.join("lib/src.zip");
    let (name, arguments) = if archive.exists() {
        let mut jar = Command::new(platform.jdk.home.join("bin/jar"));
        jar.current_dir(folder).arg("-xvf").arg(archive).arg("java.base/java/time/");
        let listing = run(&mut jar)?.with_status(0)?.stdout;
        let files: Vec<_> = listing.split_whitespace().filter(|word| word.ends_with(".java")).collect();
        ("java.time", format!("--patch-module java.base=java.base {}", files.join(" ")))
    } else {
        let classes = generator::write_all(0..100, folder)?;
        ("generated", classes.iter().map(|class| format!("{class}.java ")).collect())
    };
    fs::write(folder.join("arguments"), arguments)?;
    Ok(name)
}
