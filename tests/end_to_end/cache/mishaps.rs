//! Whatever happens to the cache costs at most a cold start, and nothing is said of it.

use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::MetadataExt;
use std::process::{Command, Stdio};

use anyhow::{Result, ensure};
use cortado_tests::{Platform, Side, run};

use super::{CACHE, HIT, Project, greets_silently, logged};

const QUIET_HELLO: &str = "-XX:-WriteCacheInBackground Hello";

fn hello(project: &Project<'_>) -> Command {
    project.jdk_tool(Side::Cortado, "java", QUIET_HELLO)
}

pub fn damaged_items(platform: &Platform) -> Result<()> {
    let project = Project::with_hello(platform)?;
    project.warm_up("Hello")?;
    let damages: [fn(&mut Vec<u8>); 6] = [
        Vec::clear,
        |bytes| bytes.truncate(35),
        |bytes| bytes.truncate(bytes.len() / 2),
        |bytes| bytes.extend([0; 100]),
        |bytes| bytes[33] ^= 0x40,
        |bytes| bytes.iter_mut().rev().step_by(100_000).for_each(|byte| *byte ^= 1),
    ];
    for (round, damage) in damages.into_iter().enumerate() {
        for item in project.items()? {
            let mut bytes = fs::read(&item)?;
            bytes.resize(bytes.len().max(100), 0);
            damage(&mut bytes);
            fs::write(item, bytes)?;
        }
        match round % 2 {
            0 => greets_silently(run(&mut hello(&project))?)?,
            _ => _ = logged(project.java("Hello")?, "damaged")?.with_status(0)?,
        }
    }
    logged(project.java("Hello")?, HIT).map(drop)
}

pub fn nowhere_to_write(platform: &Platform) -> Result<()> {
    let project = Project::with_hello(platform)?;
    let homeless = || {
        let mut command = hello(&project);
        command.env_remove("CORTADO_CACHE_DIR").env_remove("XDG_CACHE_HOME").env_remove("HOME");
        command
    };
    greets_silently(run(&mut homeless())?)?;
    greets_silently(run(homeless().env("HOME", project.path("Hello.class")))?)?;
    if project.path(".").metadata()?.uid() == 0 {
        let home = project.path("another's home");
        fs::create_dir(&home)?;
        std::os::unix::fs::chown(&home, Some(1), None)?;
        greets_silently(run(homeless().env("HOME", &home))?)?;
        greets_silently(run(homeless().env("HOME", home.join("missing/home")))?)?;
        ensure!(fs::read_dir(home)?.next().is_none(), "root has made a folder in another's home");
    }

    // A limit on the size of files makes a write fail halfway, as a full disk does.
    let java = platform.home(Side::Cortado).join("bin/java");
    let script = format!("ulimit -f 100 && exec \"$0\" {QUIET_HELLO}");
    greets_silently(run(project.command("sh").args(["-c", &script]).arg(java))?)?;
    ensure!(project.items()?.iter().all(|item| item.extension().is_some_and(|it| it == "cortado")), "a part was left");

    fs::remove_dir_all(project.path(CACHE))?;
    fs::write(project.path(CACHE), "not a folder")?;
    greets_silently(run(&mut hello(&project))?)?;
    logged(project.java("Hello")?, "did not write").map(drop)
}

pub fn killed_writer(platform: &Platform) -> Result<()> {
    let project = Project::with_hello(platform)?;
    for last_words in ["classes were prebuilt", "wrote modules", "wrote prebuilt"] {
        let mut java = Command::new(platform.home(Side::Cortado).join("bin/java"));
        java.current_dir(project.path(".")).env("CORTADO_CACHE_DIR", CACHE).args(["-Xlog:cache", "Hello"]);
        let mut child = java.stdout(Stdio::piped()).spawn()?;
        let log = BufReader::new(child.stdout.take().expect("a pipe"));
        let has_begun = log.lines().map_while(Result::ok).any(|line| line.contains(last_words));
        child.kill().and_then(|()| child.wait())?;
        ensure!(has_begun, "the VM never said {last_words:?}");
        greets_silently(run(&mut hello(&project))?)?;
        fs::remove_dir_all(project.path(CACHE))?;
    }

    // What a writer leaves that is killed before it renames its file.
    project.java("Hello")?;
    for item in project.items()? {
        fs::write(item.with_extension("cortadoXyZ123"), &fs::read(&item)?[..50])?;
        fs::remove_file(item)?;
    }
    project.warm_up("Hello")
}

pub fn twenty_at_once(platform: &Platform) -> Result<()> {
    let project = Project::with_hello(platform)?;
    for _cold_then_warm in 0..2 {
        std::thread::scope(|scope| {
            let runs: Vec<_> = (0..20).map(|_| scope.spawn(|| greets_silently(run(&mut hello(&project))?))).collect();
            runs.into_iter().try_for_each(|run| run.join().expect("a run does not panic"))
        })?;
    }
    logged(project.java("Hello")?, HIT).map(drop)
}
