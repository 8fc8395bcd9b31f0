//! The tests that run whole programs and commands. `docs/testing.md` describes them.

mod attached;
mod cache;
mod command;
mod heap_dump;
mod inspection;
mod install;
mod jdk_tools;
mod jni;
mod launch;
mod memory;
mod programs;
mod recording;
mod saved_code;
mod subject;
mod threads;

use std::process::ExitCode;

use anyhow::Result;
use cortado_tests::random::{Batch, REFERENCE, SETTINGS};
use cortado_tests::{Platform, platforms, run, tool};
use libtest_mimic::{Arguments, Trial};

/// A test that needs a JDK, under its name.
type Check = (&'static str, fn(&Platform) -> Result<()>);

fn main() -> Result<ExitCode> {
    let platforms: &'static [Platform] = platforms()?.leak();
    let oldest = &platforms[0];
    let mut trials = programs::trials(platforms)?;
    trials.extend(checks("command", command::CHECKS, oldest));
    trials.extend(checks("install", install::CHECKS, oldest));
    trials.extend(checks("recording", recording::CHECKS, oldest));
    trials.extend(checks("tools", jdk_tools::TIER_CHECKS, oldest));
    trials.extend(checks("cache", cache::STORE_CHECKS, oldest));
    trials.extend(checks("memory", memory::CHECKS, oldest));
    trials.extend(checks("jni", jni::TOOL_CHECKS, oldest));
    trials.extend(checks("inspection", inspection::CHECKS, oldest));
    trials.extend(checks("attached", attached::OPTION_CHECKS, oldest));
    trials.extend(checks("heap_dump", heap_dump::CHECKS, oldest));
    let has_gdb = run(tool("gdb").arg("--version"))?.status.success();
    let in_gdb = trial("inspection::frames_in_gdb".to_owned(), || inspection::frames_in_gdb(oldest));
    trials.push(in_gdb.with_ignored_flag(!has_gdb));
    trials.extend(checks("saved_code", saved_code::MORE_CHECKS, oldest));
    for platform in platforms {
        trials.extend(checks("saved_code", saved_code::CHECKS, platform));
        trials.extend(checks("attached", attached::CHECKS, platform));
        trials.extend(checks("attached", attached::VIRTUAL_CHECKS, platform).filter(|_| platform.jdk.release >= 21));
        trials.extend(checks("launch", launch::CHECKS, platform));
        trials.extend(checks("install", install::LAUNCHER_CHECKS, platform));
        trials.extend(checks("cache", cache::CHECKS, platform));
        trials.extend(checks("tools", jdk_tools::CHECKS, platform));
        trials.extend(checks("jni", jni::CHECKS, platform));
        trials.extend(checks("threads", threads::CHECKS, platform));
    }
    trials.push(trial("random::programs".to_owned(), || random_programs(oldest)));
    let has_browser = run(tool("chromium").arg("--version"))?.status.success();
    let in_a_browser = trial("recording::page_in_a_browser".to_owned(), || recording::page_in_a_browser(oldest));
    trials.push(in_a_browser.with_ignored_flag(!has_browser));
    Ok(libtest_mimic::run(&Arguments::from_args(), trials).exit_code())
}

fn checks(group: &str, checks: &[Check], platform: &'static Platform) -> impl Iterator<Item = Trial> {
    checks
        .iter()
        .map(move |&(name, check)| trial(format!("{group}::{name}::{}", platform.jdk.release), move || check(platform)))
}

fn trial(name: String, check: impl FnOnce() -> Result<()> + Send + 'static) -> Trial {
    Trial::test(name, || check().map_err(|error| format!("{error:#}").into()))
}

fn random_programs(platform: &Platform) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let batch = Batch::new(platform, 0..20, folder.path(), REFERENCE)?;
    SETTINGS.iter().try_for_each(|flags| batch.check(flags))
}
