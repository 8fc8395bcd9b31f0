//! The ways to start a program through `cortado java`, and the options that reach the VM.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use cortado_tests::{Outcome, Platform, build_folder, run, tests_folder, tool};

use crate::Check;

pub const CHECKS: &[Check] = &[("forms", forms), ("options", options)];

/// `cortado java`, with its store of linked folders inside `folder`.
fn cortado_java(platform: &Platform, folder: &Path, arguments: &str) -> Command {
    let mut command = tool(build_folder().join("cortado"));
    command.current_dir(folder).env("XDG_CACHE_HOME", folder.join("cache é")).env("JAVA_HOME", &platform.jdk.home);
    command.arg("java").args(arguments.split_whitespace());
    command
}

/// Leaves `Report.java`, `classes` and `report.jar` in the folder.
fn build_report(platform: &Platform, folder: &Path) -> Result<()> {
    fs::copy(tests_folder().join("support/Report.java"), folder.join("Report.java"))?;
    for (name, arguments) in [("javac", "-d classes Report.java"), ("jar", "-cfe report.jar Report -C classes .")] {
        let mut command = tool(platform.jdk.home.join("bin").join(name));
        run(command.current_dir(folder).arg("-J-XX:TieredStopAtLevel=1").args(arguments.split(' ')))?.with_status(0)?;
    }
    Ok(())
}

fn says(outcome: Outcome, status: i32, text: &str) -> Result<()> {
    let Outcome { stdout, stderr, .. } = outcome.with_status(status)?;
    ensure!(stdout.contains(text) || stderr.contains(text), "no {text:?} in:\n{stdout}{stderr}");
    Ok(())
}

fn forms(platform: &Platform) -> Result<()> {
    let folder = tempfile::tempdir()?;
    build_report(platform, folder.path())?;
    let cases = [
        ("-cp classes Report java.vm.name", 0, "java.vm.name=Cortado"),
        ("-jar report.jar java.vm.name", 0, "java.vm.name=Cortado"),
        ("Report.java java.vm.name", 0, "java.vm.name=Cortado"),
        ("-cp classes Report child", 0, "java.vm.name=Cortado"),
        ("-cp classes Report exit", 42, ""),
        ("-version", 0, "Cortado"),
        ("Absent", 1, "Could not find or load main class Absent"),
    ];
    for (arguments, status, text) in cases {
        says(run(&mut cortado_java(platform, folder.path(), arguments))?, status, text)?;
    }
    Ok(())
}

fn options(platform: &Platform) -> Result<()> {
    let temporary = tempfile::tempdir()?;
    let folder = temporary.path();
    build_report(platform, folder)?;
    fs::write(folder.join("options"), "'-Dp=from a file'\n-ea")?;
    fs::write(folder.join("flags"), "# a comment\nNewRatio=7\n")?;
    let cases = [
        ("-Dp=größe", 0, "p=größe"),
        ("-XX:VMOptionsFile=options", 0, "p=from a file\nassertions=true"),
        ("-XX:Flags=flags -XX:+PrintCommandLineFlags", 0, "-XX:NewRatio=7"),
        ("-Xmx64M -XX:+PrintFlagsFinal", 0, "= 67108864"),
        ("-XX:+UseG1GC -XX:MaxRAMPercentage=50 -XX:TieredStopAtLevel=1 -Xshare:auto", 0, "p=null"),
        ("-verbose:class", 0, "[info][class,load] Report source: file:"),
        ("-XX:MaxRAM=1g -XX:MaxRAMPercentage=50 -XX:+PrintFlagsFinal", 0, "= 536870912"),
        ("-XX:+UseSerialGc", 1, "Did you mean 'UseSerialGC'?"),
        ("-XX:DisablePasses=escape,hoisting", 1, "there is no pass 'hoisting'"),
        ("-Xmx12q", 1, "Invalid maximum heap size: -Xmx12q"),
        ("-XX:StartFlightRecording", 1, "Cortado has no flight recorder"),
    ];
    for (flags, status, text) in cases {
        let mut command = cortado_java(platform, folder, &format!("{flags} -cp classes Report p assertions"));
        says(run(&mut command)?, status, text)?;
    }
    let mut exhausted = cortado_java(platform, folder, "-Xmx8m -XX:+ExitOnOutOfMemoryError");
    exhausted.args(["-XX:OnOutOfMemoryError=echo told $((6 * 7))", "-cp", "classes", "Report", "exhaust"]);
    says(run(&mut exhausted)?, 3, "told 42")?;
    for (variable, winner) in [("JAVA_TOOL_OPTIONS", "p=line"), ("_JAVA_OPTIONS", "p=variable")] {
        let mut command = cortado_java(platform, folder, "-Dp=line -cp classes Report p");
        says(run(command.env(variable, "-Dp=variable"))?, 0, winner)?;
    }
    run(&mut cortado_java(platform, folder, "-Xlog:gc:file=gc.log -cp classes Report collect"))?.with_status(0)?;
    ensure!(fs::read_to_string(folder.join("gc.log"))?.contains("[info][gc]"), "the collection was not logged");
    Ok(())
}
