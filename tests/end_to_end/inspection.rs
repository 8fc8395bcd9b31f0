//! `cortado maps`, `stacks` and `layout`, and the names of generated code.

use std::collections::BTreeSet;
use std::fs;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use cortado_tests::{Platform, Side, run, tool};
use serde_json::Value;

use crate::Check;
use crate::jni::{built, holds};
use crate::subject::{Subject, cortado, run_to_end};

pub const CHECKS: &[Check] = &[
    ("maps_of_javac", |platform| adds_up(platform, "javac", &[("libraries", 1)])),
    ("maps_of_threads", |platform| adds_up(platform, "threads", &[("thread stacks", 15)])),
    ("maps_of_a_leak", |platform| adds_up(platform, "leak direct", &[("malloc", 56), ("direct buffers", 15)])),
    ("foreign_mapping", foreign_mapping),
    ("maps_at_the_end", maps_at_the_end),
    ("strangers", strangers),
    ("stacks", stacks),
    ("repeatable_depth", repeatable_depth),
    ("layout", layout),
    ("perf_map", perf_map),
];

const MIB: u64 = 1 << 20;

fn maps(subject: &Subject<'_>) -> Result<Value> {
    Ok(serde_json::from_str(&cortado(&["maps", "--json", &subject.pid()])?.with_status(0)?.stdout)?)
}

fn resident(maps: &Value, is_wanted: impl Fn(&Value) -> bool) -> u64 {
    let owners = maps["owners"].as_array().into_iter().flatten();
    owners.filter(|owner| is_wanted(&owner["kind"])).filter_map(|owner| owner["rss_bytes"].as_u64()).sum()
}

/// `least` has the MiB that each of these kinds must hold. The options keep the VM still once the steps are taken.
fn adds_up(platform: &Platform, steps: &str, least: &[(&str, u64)]) -> Result<()> {
    let subject = Subject::after(platform, "-Xbatch -XX:+UseSerialGC", steps)?;
    let maps = maps(&subject)?;
    let rollup = fs::read_to_string(format!("/proc/{}/smaps_rollup", subject.pid()))?;
    let kib = rollup.lines().find_map(|line| line.strip_prefix("Rss:")?.split_whitespace().next()?.parse::<u64>().ok());
    let kernel = kib.context("smaps_rollup has no Rss")? << 10;

    let keys: Vec<_> = maps.as_object().context("no object")?.keys().collect();
    ensure!(keys == ["owners", "rss_bytes", "version"], "{keys:?}");
    let (sum, unknown) = (resident(&maps, |_| true), resident(&maps, |kind| kind == "unknown"));
    ensure!(sum.abs_diff(kernel) < kernel / 50, "the owners have {sum} bytes, and the kernel says {kernel}");
    ensure!(unknown < kernel / 20, "{unknown} of {kernel} bytes are unknown");
    for &(wanted, mib) in least {
        let found = resident(&maps, |kind| kind == wanted);
        ensure!(found >= mib * MIB, "{wanted} have {found} bytes");
    }
    Ok(())
}

/// What a library maps for itself is not passed off as `malloc`'s.
fn foreign_mapping(platform: &Platform) -> Result<()> {
    let unknown = resident(&maps(&Subject::after(platform, "", "leak map")?)?, |kind| kind == "unknown");
    ensure!((24 * MIB..25 * MIB).contains(&unknown), "{unknown} bytes are unknown");
    Ok(())
}

fn maps_at_the_end(platform: &Platform) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let table = ["huge pages  owner", "K  eden\n", "K  card table\n", "K  stack of Finalizer (", "K  total\n"];
    holds(&run_to_end(platform, folder.path(), "-XX:+PrintMapsAtExit", "")?.with_status(0)?.stdout, &table)?;
    let flags = "-Xmx16m -XX:+PrintMapsOnOutOfMemoryError -XX:+ExitOnOutOfMemoryError";
    let output = run_to_end(platform, folder.path(), flags, "exhaust")?.with_status(3)?.stdout;
    holds(&output, &["OutOfMemoryError: Java heap space\naddress", "K  old\n", "K  total\n"])
}

/// None of these may get the signal that asks a VM to listen.
fn strangers(platform: &Platform) -> Result<()> {
    let refusal = |command, pid: &str| cortado(&[command, pid])?.with_status(1).map(|outcome| outcome.stderr);
    let hotspot = Subject::start(platform, Side::Stock, "Subject", "", "")?;
    holds(&refusal("stacks", &hotspot.pid())?, &["is not Cortado: it runs another Java VM"])?;

    let mut cat = Command::new("cat").stdin(Stdio::piped()).spawn()?;
    let pid = cat.id().to_string();
    holds(&refusal("maps", &pid)?, &["is not Cortado: it runs no Java VM"])?;
    ensure!(cat.wait()?.success());
    holds(&refusal("maps", &pid)?, &[&format!("there is no process {pid}")])
}

fn stacks(platform: &Platform) -> Result<()> {
    let subject = Subject::after(platform, "-Xcomp -XX:TieredStopAtLevel=1 -Xss512k -Xrs", "deep")?;
    let report = cortado(&["stacks", &subject.pid()])?.with_status(0)?.stdout;
    let section = |start: &str| report.split("\n\n").find(|it| it.starts_with(start)).unwrap_or(&report);
    holds(section("\"java\", "), &["the first of the process", "RLIMIT_STACK", "not a Java thread"])?;
    let deep = section(r#""deep \"one\"", "#);
    holds(deep, &["from pthread_getattr_np", "guard            16K", "512K for frames", "2999 more of that frame"])?;
    holds(deep, &["baseline     Subject.descend(Subject.java:"])?;

    let number = |text: &str| text.split([' ', 'K']).find(|word| !word.is_empty())?.parse::<u64>().ok();
    let after = |label| deep.split_once(label).and_then(|(_, rest)| number(rest)).context(label);
    let (in_use, mark) = (after("in use")?, after("high-water mark")? << 10);
    ensure!(deep.lines().filter_map(number).sum::<u64>() == in_use, "the frames do not add up:\n{deep}");
    ensure!((in_use..in_use + (128 << 10)).contains(&mark), "{deep}");
    Ok(())
}

fn repeatable_depth(platform: &Platform) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let depths = || run_to_end(platform, folder.path(), "-XX:+RepeatableStackDepth", "overflow")?.with_status(0);
    let (first, second) = (depths()?.stdout, depths()?.stdout);
    // The main thread has one depth, and the others another.
    let distinct: BTreeSet<_> = first.lines().filter(|line| line.starts_with("depth")).collect();
    ensure!(first == second && distinct.len() == 2, "{first}\n{second}");
    Ok(())
}

/// The offsets are those that `Unsafe` gives to libraries such as JOL.
fn layout(platform: &Platform) -> Result<()> {
    let (classes, jdk) = (built(platform, "tools", "Subject")?.output(platform), platform.jdk.home.to_string_lossy());
    let layout = |class| cortado(&["layout", "--jdk", &jdk, "-cp", &classes.to_string_lossy(), class]);
    let marker = layout("Subject.Marker")?.with_status(0)?.stdout;
    holds(&marker, &["    17     1                  gap\n", "Size: 32 bytes (header 8, fields 23, gaps 1)"])?;
    let fields = marker.lines().filter_map(|line| Some((line.split_whitespace().next()?, line.rsplit_once('.')?.1)));
    let offsets = run_to_end(platform, &classes, "", "offsets")?.with_status(0)?.stdout;
    let ours: BTreeSet<_> = fields.chain([("", "ready")]).map(|(offset, name)| format!("{name}{offset}")).collect();
    ensure!(ours == offsets.lines().map(String::from).collect(), "{marker}\n{offsets}");

    holds(&layout("long[]")?.with_status(0)?.stdout, &["int   length", "16 bytes and 8 for each element"])?;
    holds(&layout("No.Such")?.with_status(1)?.stderr, &["ClassNotFoundException: No.Such"])
}

fn perf_map(platform: &Platform) -> Result<()> {
    let subject = Subject::after(platform, "-XX:+DumpPerfMapAtExit", "deep")?;
    let take = || {
        let path = format!("/tmp/perf-{}.map", subject.pid());
        fs::read_to_string(&path).and_then(|map| fs::remove_file(path).map(|()| map))
    };
    let running = take()?;
    subject.ask("jcmd PID Compiler.perfmap")?;
    [running, take()?].iter().try_for_each(|map| holds(map, &[" interpreter\n", " baseline Subject.descend\n"]))
}

/// `gdb` starts the VM itself, which needs no right to attach, and stops it in a native method.
pub fn frames_in_gdb(platform: &Platform) -> Result<()> {
    let mut gdb = tool("gdb");
    let script = ["handle SIGSEGV nostop noprint", "set breakpoint pending on", "break Java_Subject_map", "run", "bt"];
    gdb.args(["-nx", "-batch"]).args(script.into_iter().flat_map(|line| ["-ex", line]));
    gdb.arg("--args").arg(platform.home(Side::Cortado).join("bin/java"));
    built(platform, "tools", "Subject")?.add_arguments(&mut gdb, platform, &["-XX:+NameCodeForGdb".to_owned()]);
    let output = run(gdb.arg("map"))?.stdout;
    holds(
        &output,
        &["Java_Subject_map", " in baseline Subject.take ()", " in baseline Subject.main ()", "start_thread"],
    )
}
