//! The options of the heap, and a machine that runs out of memory.

use std::path::Path;

use anyhow::{Result, ensure};
use cortado_tests::{Outcome, Platform, Side, run, tests_folder, tool};
use tempfile::TempDir;

use crate::Check;

pub const CHECKS: &[Check] = &[
    ("controls", controls),
    ("refused_commits", refused_commits),
    ("exhaustion", exhaustion),
    ("an_almost_full_heap_fails_promptly", an_almost_full_heap_fails_promptly),
];

fn compile(platform: &Platform, class: &str) -> Result<TempDir> {
    let folder = tempfile::tempdir()?;
    let mut javac = tool(platform.jdk.home.join("bin/javac"));
    javac
        .args(["-J-XX:TieredStopAtLevel=1", "-d"])
        .arg(folder.path())
        .arg(tests_folder().join(format!("support/{class}.java")));
    run(&mut javac)?.with_status(0)?;
    Ok(folder)
}

/// Runs `java` in a shell whose `ulimit -d` is `data_limit`.
fn java(platform: &Platform, folder: &Path, data_limit: &str, arguments: &str) -> Result<Outcome> {
    let mut shell = tool("sh");
    shell.current_dir(folder).args(["-c", r#"ulimit -d "$0" && exec "$@""#, data_limit]);
    run(shell.arg(platform.home(Side::Cortado).join("bin/java")).args(arguments.split_whitespace()))
}

fn controls(platform: &Platform) -> Result<()> {
    let folder = compile(platform, "Hoard")?;
    // The arguments, what the output must have, and what it must not.
    let cases = [
        ("-Xmn10m Hoard 40 0", "GC(2) Eden: 81", "Eden: 4"),
        ("-Xmn12m -XX:SurvivorRatio=2 Hoard 40 0", "GC(2) Eden: 61", "Eden: 9"),
        ("-Xmx40m -XX:NewRatio=3 Hoard 40 0", "GC(2) Eden: 81", "Eden: 4"),
        ("-XX:MaxTenuringThreshold=0 Hoard 40 1", "GC(1) Survivor: 0K->0K", "In Place"),
        ("-XX:PretenureSizeThreshold=500 Hoard 40 0", "finished", "GC(1) Eden: 4"),
        ("Hoard 80 80", "Concurrent Start", "Full (Allocation"),
        ("-XX:+UseParallelGC Hoard 80 80", "Full (Allocation", "Concurrent"),
        ("-XX:+UseSerialGC Hoard 80 80", "Full (Allocation", "Concurrent"),
        ("-XX:+UseEpsilonGC -Xmx32m Hoard 20 0", "finished", "Pause"),
        ("-XX:+UseEpsilonGC -Xmx32m Hoard 40 0", "OutOfMemoryError: Java heap space", "Pause"),
        ("-XX:+DisableExplicitGC Hoard 1 0", "finished", "Pause"),
        ("-XX:+AlwaysPreTouch -XX:-UseTransparentHugePages -Xms16m Hoard 1 0", "(16M)", "Error"),
        ("-XX:NewSize=20m Hoard 60 0", "GC(2) Eden: 16", "Eden: 4"),
        ("-XX:MaxNewSize=2560k Hoard 20 0", "GC(2) Eden: 20", "Eden: 4"),
        ("-XX:CommitLimit=48m Hoard 60 60", "Java heap space: the system refused", "finished"),
        ("-XX:+ExitOnOutOfMemoryError -Xmx8m Hoard 9 9", "Terminating due to", "\njava.lang.OutOfMemoryError"),
    ];
    for (arguments, present, absent) in cases {
        let Outcome { stdout, stderr, .. } =
            java(platform, folder.path(), "unlimited", &format!("-Xlog:gc* {arguments}"))?;
        ensure!(stdout.contains(present) && !stdout.contains(absent), "{arguments}:\n{stdout}{stderr}");
    }
    Ok(())
}

/// The limit on data makes the system refuse whichever commit comes to pass it.
fn refused_commits(platform: &Platform) -> Result<()> {
    let folder = compile(platform, "Hoard")?;
    let mut caught = 0;
    for kib in (0..100).map(|step| 4000 + step * 700) {
        let Outcome { status, stdout, stderr, .. } =
            java(platform, folder.path(), &kib.to_string(), "-Xmx1g Hoard 200 200")?;
        let is_caught = status.success() && stdout.contains("the system refused to commit");
        let is_explained = matches!(status.code(), Some(1..128)) && !(stdout.is_empty() && stderr.is_empty());
        ensure!(is_caught || is_explained, "with {kib} KiB: {status}\n{stdout}{stderr}");
        caught += usize::from(is_caught);
    }
    ensure!(caught > 0, "the VM never started");
    Ok(())
}

/// Whatever runs out is named, and the program can let go of it and go on.
/// A slow leak leaves each collection a little to gain, which must not keep the program collecting.
fn an_almost_full_heap_fails_promptly(platform: &Platform) -> Result<()> {
    let folder = compile(platform, "Exhaust")?;
    for collector in ["", "-XX:+UseSerialGC"] {
        let log = java(platform, folder.path(), "unlimited", &format!("{collector} -Xmx32m -Xlog:gc Exhaust trickle"))?
            .stdout;
        let full_collections = log.matches("Pause Full").count();
        ensure!(
            log.ends_with("OutOfMemoryError: Java heap space\nwent on\n") && full_collections < 50,
            "{full_collections}"
        );
    }
    Ok(())
}

fn exhaustion(platform: &Platform) -> Result<()> {
    let folder = compile(platform, "Exhaust")?;
    let cases = [
        ("unlimited", "-Xmx16m Exhaust heap", "Java heap space"),
        ("unlimited", "-Xmx16m Exhaust strings", "Java heap space"),
        ("unlimited", "-XX:MaxMetaspaceSize=16m Exhaust classes", "Metaspace"),
        ("unlimited", "-XX:MaxDirectMemorySize=1m Exhaust buffers", "Cannot reserve 100000 bytes of direct buffer"),
        ("unlimited", "-XX:MaxDirectMemorySize=0 Exhaust buffers", "Cannot reserve 100000 bytes"),
        ("unlimited", "-Xmx16m -Dsun.nio.MaxDirectMemorySize=1K Exhaust buffers", "Cannot reserve 100000 bytes"),
        ("100000", "-Xms24m -Xmx24m Exhaust classes", "Metaspace: the system refused"),
        ("100000", "-Xmx1g Exhaust buffers", "Direct buffer memory: the system refused"),
        ("150000", "-Xms64m -Xmx64m Exhaust malloc", "Native memory of the VM: the system refused"),
        ("100000", "Exhaust threads", "unable to create native thread"),
    ];
    for (data_limit, arguments, message) in cases {
        let Outcome { stdout, stderr, .. } = java(platform, folder.path(), data_limit, arguments)?;
        let is_named = stdout.starts_with(&format!("java.lang.OutOfMemoryError: {message}"));
        ensure!(is_named && stdout.ends_with("went on\n"), "{arguments}:\n{stdout}{stderr}");
    }
    Ok(())
}
