//! The thread dump and the crash report, on the programs in `tests/threads`.

use anyhow::{Result, ensure};
use cortado_tests::{Outcome, Platform};

use crate::Check;
use crate::jni::{built, holds, java, launch};

pub const CHECKS: &[Check] = &[("dump", dump), ("crash", crash), ("native_overflow", native_overflow)];

fn outcome(platform: &Platform, name: &str, arguments: &str) -> Result<Outcome> {
    launch(java(platform), platform, &built(platform, "threads", name)?, "", arguments)
}

fn dump(platform: &Platform) -> Result<()> {
    let dump = outcome(platform, "Stuck", "")?.with_status(0)?.stdout;
    let section = |name: &str| dump.split("\n\n").find(|it| it.starts_with(&format!("\"{name}\" #"))).unwrap_or("");
    holds(
        section("left"),
        &["BLOCKED", "(a Stuck$Right)\n\t- locked <", "(a Stuck$Left)", "at Stuck.lockBoth(Stuck.java:"],
    )?;
    holds(section("up"), &["WAITING (parking)", "- parking to wait for", "ReentrantLock$NonfairSync"])?;
    holds(section("waiter"), &["- waiting on <", "- locked <", "(a java.lang.Class for Stuck)"])?;
    holds(&dump, &["which is held by \"right\"", "which is held by \"down\"", "Found 2 deadlocks."])
}

fn crash(platform: &Platform) -> Result<()> {
    let report = outcome(platform, "Crash", "store")?;
    ensure!(!report.status.success());
    let frames = ["] store_nowhere+", "] Java_Crash_store+", "Crash.store(Native Method)", "Crash.main(Crash.java:"];
    holds(&report.stderr, &["SIGSEGV", "in native code", "Thread \"main\""])?;
    holds(&report.stderr, &frames)
}

fn native_overflow(platform: &Platform) -> Result<()> {
    let report = outcome(platform, "Crash", "recurse")?;
    holds(&report.stderr, &["stack has overflowed outside Java code", "Crash.recurse(Native Method)"])
}
