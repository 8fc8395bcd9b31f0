//! The stock JDK's tools, against a running Cortado.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use cortado_tests::{Platform, Side};

use crate::Check;
use crate::heap_dump::has_markers;
use crate::jni::holds;
use crate::subject::Subject;

/// For every release.
pub const CHECKS: &[Check] = &[("jdk_tools", jdk_tools)];
/// For those that have virtual threads.
pub const VIRTUAL_CHECKS: &[Check] = &[("virtual_deadlocks", virtual_deadlocks)];
/// For one release.
pub const OPTION_CHECKS: &[Check] = &[("refusals", refusals), ("closed", closed), ("full_heap", full_heap)];

const COMMANDS: &str = "help\nThread.print\nVM.system_properties\nGC.run\nGC.heap_info\nVM.native_memory summary\n\
                        GC.class_histogram\nGC.heap_dump 'by jcmd.hprof'\nVM.flags\nVM.uptime\nVM.version\n";

fn jdk_tools(platform: &Platform) -> Result<()> {
    let subject = Subject::after(platform, "-Xmx64m -Dcolour=red", "markers lock")?;
    fs::write(subject.folder().join("commands"), COMMANDS)?;
    let expected = [
        "\nGC.heap_dump\n",
        "\tat Subject.main(Subject.java:",
        "\ncolour=red\n",
        " Cortado heap ",
        "Java Heap (reserved=",
        " 1234          39488  Subject$Marker\n",
        "Heap dump file created [",
        "-XX:MaxHeapSize=67108864",
    ];
    holds(&subject.ask("jcmd PID -f commands")?, &expected)?;
    has_markers(&subject.folder().join("by jcmd.hprof"))?;

    holds(&subject.ask("jps -mv")?, &[&format!("{} Subject markers lock -Xmx64m -Dcolour=red", subject.pid())])?;
    let statistics = subject.ask("jstat -gc PID")?;
    let (headings, figures) = statistics.split_once('\n').context("jstat prints two lines")?;
    let columns: Vec<_> = headings.split_whitespace().zip(figures.split_whitespace()).collect();
    let figure = |name| columns.iter().find(|column| column.0 == name).and_then(|it| it.1.parse::<f64>().ok());
    ensure!(columns.iter().all(|column| figure(column.0).is_some()), "{statistics}");
    ensure!(figure("FGC") == Some(3.0) && figure("OU") > Some(2400.0) && figure("OC") >= figure("OU"), "{statistics}");

    holds(&subject.ask("jstack -l PID")?, &["Locked ownable synchronizers:\n\t- <0x", "ReentrantLock$NonfairSync)"])?;
    holds(&subject.ask("jmap -histo PID")?, &["  Subject$Marker\n", "  [J (java.base", "\nTotal "])?;
    subject.ask("jmap -dump:live,file=jmap.hprof PID")?;
    has_markers(&subject.folder().join("jmap.hprof"))?;
    subject.ask("jinfo -flag +HeapDumpOnOutOfMemoryError PID")?;
    holds(
        &subject.ask("jinfo PID")?,
        &["colour=red", "-XX:+HeapDumpOnOutOfMemoryError", "java_command: Subject markers"],
    )?;

    let folders =
        fs::read_dir("/tmp")?.flatten().filter(|it| it.file_name().to_string_lossy().starts_with("hsperfdata_"));
    let counters = folders.map(|folder| folder.path().join(subject.pid())).find(|file| file.exists());
    let files = [counters.context("no counters")?, Path::new("/tmp").join(format!(".java_pid{}", subject.pid()))];
    for file in &files {
        ensure!(fs::metadata(file)?.permissions().mode() & 0o777 == 0o600, "others can use {}", file.display());
    }
    drop(subject);
    ensure!(!files.iter().any(|file| file.exists()), "the VM has left its files");
    Ok(())
}

/// There is no room for the objects of the threads that serve signals and tools.
fn full_heap(platform: &Platform) -> Result<()> {
    let subject = Subject::after(platform, "-Xmx16m", "markers fill")?;
    holds(&subject.ask("jstack PID")?, &["\tat Subject.main(Subject.java:"])?;
    holds(&subject.ask("jmap -histo PID")?, &["  Subject$Marker\n"])?;
    subject.ask("jmap -dump:file=full.hprof PID")?;
    has_markers(&subject.folder().join("full.hprof"))
}

fn virtual_deadlocks(platform: &Platform) -> Result<()> {
    let dump = Subject::start(platform, Side::Cortado, "VirtualStuck", "", "")?.ask("jstack PID")?;
    let holders = ["up", "down", "holder", "platform"].map(|name| format!("which is held by \"{name}\""));
    holds(&dump, &holders.each_ref().map(String::as_str))?;
    holds(&dump, &["at VirtualStuck.take(", "Found 2 deadlocks."])
}

fn refusals(platform: &Platform) -> Result<()> {
    let subject = Subject::after(platform, "", "")?;
    fs::write(subject.folder().join("taken"), "precious")?;
    let cases = [
        ("JFR.start", "Unknown diagnostic command 'JFR.start'"),
        ("GC.heap_dump -live a", "Unknown argument '-live'. Syntax: GC.heap_dump [-all]"),
        ("GC.heap_dump taken", "Unable to create taken: File exists"),
        ("VM.set_flag MaxHeapSize 1g", "'MaxHeapSize' cannot be changed"),
    ];
    for (command, message) in cases {
        holds(&subject.attempt(&format!("jcmd PID {command}"))?.with_status(1)?.stderr, &[message])?;
    }
    ensure!(fs::read_to_string(subject.folder().join("taken"))? == "precious");
    Ok(())
}

fn closed(platform: &Platform) -> Result<()> {
    // The step asks for the list of VMs, which has the counters published at once.
    let subject = Subject::after(platform, "-XX:+DisableAttachMechanism", "list")?;
    holds(&subject.attempt("jcmd PID help")?.with_status(1)?.stderr, &["does not support the attach mechanism"])?;
    let hidden = Subject::after(platform, "-XX:-UsePerfData", "list")?;
    ensure!(!hidden.ask("jps -q")?.lines().any(|line| line == hidden.pid()), "jps lists it");
    Ok(())
}
