//! Every program in `tests/programs`, compared with the stock JDK.
//!
//! A program runs in every setting on the oldest JDK that it supports, and with default options on the others.

use std::sync::OnceLock;

use anyhow::{Result, anyhow, ensure};
use cortado_tests::{Outcome, Platform, Program, Side, compile_all, run, tests_folder, tool};
use libtest_mimic::Trial;

/// The name of each setting, and its options. `{}` stands for the program's `collect-every`.
const SETTINGS: &[(&str, &str)] = &[
    ("default", ""),
    ("interpreter", "-Xint"),
    ("baseline", "-Xcomp -XX:TieredStopAtLevel=1"),
    ("optimizer", "-XX:BaselineThreshold=10 -XX:OptimizeThreshold=300 -Xbatch -XX:+VerifyIR"),
    ("collector", "-XX:StressGC={} -XX:+VerifyHeap"),
];
/// Further settings, for a program that says `collectors: all`.
const COLLECTORS: &[(&str, &str)] = &[
    ("serial", "-XX:+UseSerialGC -XX:+VerifyHeap"),
    ("parallel", "-XX:+UseParallelGC -XX:ParallelGCThreads=4 -XX:+VerifyHeap"),
];
const USUAL_COLLECTION_INTERVAL: i32 = 1000;

/// Work that several tests need, done by the first of them.
type Shared<T> = &'static OnceLock<Result<T>>;

fn share<T>(cell: Shared<T>, work: impl FnOnce() -> Result<T>) -> Result<&'static T> {
    cell.get_or_init(work).as_ref().map_err(|error| anyhow!("{error:#}"))
}

pub fn trials(platforms: &'static [Platform]) -> Result<Vec<Trial>> {
    let programs: &'static [Program] = Program::all_in(&tests_folder().join("programs"))?.leak();
    let mut trials = Vec::new();
    for (position, platform) in platforms.iter().enumerate() {
        let release = platform.jdk.release;
        let runnable = move || programs.iter().filter(move |program| program.runs_on(release));
        let has_jars = |program: &&Program| program.jars().all(|jar| jar.exists());
        let compiled: Shared<()> = Box::leak(Box::default());
        for program in runnable() {
            let stock: Shared<Outcome> = Box::leak(Box::default());
            let is_oldest = !platforms[..position].iter().any(|older| program.runs_on(older.jdk.release));
            let interval = program.number("collect-every")?.unwrap_or(USUAL_COLLECTION_INTERVAL).to_string();
            let collectors = if program.words("collectors").eq(["all"]) { COLLECTORS } else { &[] };
            for (setting, flags) in SETTINGS.iter().chain(collectors).take(if is_oldest { usize::MAX } else { 1 }) {
                let flags: Vec<_> = flags.split_whitespace().map(|flag| flag.replace("{}", &interval)).collect();
                let check = move || {
                    share(compiled, || compile_all(runnable().filter(has_jars), platform))?;
                    let stock = share(stock, || reference(program, platform))?;
                    launch(program, platform, Side::Cortado, &flags)?.matches(stock)
                };
                let trial = crate::trial(format!("programs::{}::{release}::{setting}", program.name), check);
                trials.push(trial.with_ignored_flag(!has_jars(&program)));
            }
        }
    }
    Ok(trials)
}

fn reference(program: &Program, platform: &Platform) -> Result<Outcome> {
    let status = program.number("exit")?.unwrap_or(0);
    let outcome = launch(program, platform, Side::Stock, &[])?.with_status(status)?;
    ensure!(!outcome.stdout.is_empty(), "the program prints nothing to compare");
    Ok(outcome)
}

fn launch(program: &Program, platform: &Platform, side: Side, flags: &[String]) -> Result<Outcome> {
    let folder = tempfile::tempdir()?;
    let mut java = tool(platform.home(side).join("bin/java"));
    program.add_arguments(&mut java, platform, flags);
    run(java.current_dir(&folder))
}
