//! `cortado compare`: one program under several sets of options, side by side.

mod settings;

use std::ffi::OsString;
use std::fs::File;
use std::path::PathBuf;
use std::process::{ExitCode, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use comfy_table::{CellAlignment, Table, presets};
use indicatif::{ProgressBar, ProgressStyle};
use settings::{Setting, Subject};
use wait4::{ResUse, Wait4};

use crate::output::print_line;
use crate::program::{Program, read_log};
use crate::record;
use crate::report::Summary;
use crate::units::{millis, size};

#[derive(clap::Args)]
pub struct Arguments {
    /// Try the ready-made options of these subjects [default: all, unless --with is given]
    #[arg(long, value_name = "SUBJECT", value_delimiter = ',', ignore_case = true)]
    vary: Vec<Subject>,
    /// Try these VM options together, such as --with '-Xmx64m -Xss256k'; may be repeated
    #[arg(long, value_name = "OPTIONS", allow_hyphen_values = true)]
    with: Vec<String>,
    /// Run each set this often, and show the run with the median time
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..))]
    runs: u32,
    /// Print JSON in place of the table
    #[arg(long)]
    json: bool,
    /// The arguments of `java`. Options among them win over those that are tried
    #[arg(required = true, trailing_var_arg = true, allow_hyphen_values = true, value_name = "ARGS")]
    arguments: Vec<OsString>,
}

struct Run {
    status: ExitStatus,
    /// What a failed run said first.
    complaint: String,
    wall_time: Duration,
    cpu_time: Duration,
    peak_bytes: u64,
    /// Absent if the VM did not start.
    summary: Option<Summary>,
}

pub fn run(jdk: Option<PathBuf>, arguments: Arguments) -> Result<ExitCode> {
    let settings = settings::choose(&arguments.vary, &arguments.with)?;
    let program = Program::new(jdk, arguments.arguments)?;
    let style = ProgressStyle::with_template("{bar:30} {pos}/{len}, {eta} left  {wide_msg}")?;
    let bar = ProgressBar::new(1 + settings.len() as u64 * u64::from(arguments.runs)).with_style(style);
    let mut measure = |setting: &Setting| {
        bar.set_message(setting.name.clone());
        measure(&program, setting).inspect(|_| bar.inc(1))
    };
    // Otherwise the first setting alone would pay for reading the files from the disk.
    measure(&settings[0])?;
    // Taking turns spreads a change in the machine's load over all settings.
    let mut runs: Vec<Vec<Run>> = settings.iter().map(|_| Vec::new()).collect();
    for _ in 0..arguments.runs {
        for (runs, run) in runs.iter_mut().zip(settings.iter().map(&mut measure)) {
            runs.push(run?);
        }
    }
    bar.finish_and_clear();
    let results: Vec<_> = settings.iter().zip(runs.into_iter().map(representative)).collect();
    print_line(if arguments.json { json(&results) } else { table(&results) })?;
    Ok(if results[0].1.status.success() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// A run that failed, or else the one with the median time.
fn representative(mut runs: Vec<Run>) -> Run {
    runs.sort_by_key(|run| run.wall_time);
    runs.swap_remove(runs.iter().position(|run| !run.status.success()).unwrap_or(runs.len() / 2))
}

fn measure(program: &Program, setting: &Setting) -> Result<Run> {
    let (recording, stdout, stderr) = (tempfile::NamedTempFile::new()?, tempfile::tempfile()?, tempfile::tempfile()?);
    // Saved code belongs to a set of options, so the start-up cache would favour the sets that have run before.
    let own = ["-Xshare:off".into(), record::option(recording.path())?];
    let options = own.into_iter().chain(setting.options.iter().map(OsString::from));
    let mut command = program.command(options);
    command.stdin(Stdio::null()).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?);
    let start = Instant::now();
    let ResUse { status, rusage } = command.spawn().and_then(|mut child| child.wait4()).context("cannot run java")?;
    Ok(Run {
        status,
        wall_time: start.elapsed(),
        complaint: if status.success() { String::new() } else { complaint(stdout, stderr)? },
        cpu_time: rusage.utime + rusage.stime,
        peak_bytes: rusage.maxrss,
        summary: Summary::read(recording.path()).ok(),
    })
}

/// Why the VM did not start, or else the first line of the errors that names an exception, or else their first.
fn complaint(stdout: File, stderr: File) -> Result<String> {
    const ENOUGH: u64 = 1 << 20;
    let (output, errors) = (read_log(stdout, ENOUGH)?, read_log(stderr, ENOUGH)?);
    let refusal = output.strip_prefix("Error occurred during initialization of VM\n");
    let exception = errors.lines().find(|line| line.contains("Exception in") || line.contains("java.lang."));
    Ok(refusal.or(exception).unwrap_or(errors.trim_start()).lines().next().unwrap_or_default().to_owned())
}

fn table(results: &[(&Setting, Run)]) -> String {
    let mut table = Table::new();
    let headings = ["options", "time", "ratio", "CPU", "pauses", "paused", "longest", "faults", "peak memory"];
    table.load_preset(presets::NOTHING).set_header(headings);
    table.column_iter_mut().skip(1).for_each(|column| column.set_cell_alignment(CellAlignment::Right));
    let mut failures = String::new();
    for (setting, run) in results {
        let Some(summary) = run.summary.as_ref().filter(|_| run.status.success()) else {
            table.add_row([&setting.name, "failed"]);
            failures += &format!("\n{} failed ({}): {}", setting.name, run.status, run.complaint);
            continue;
        };
        let pauses = summary.seen.all_pauses();
        table.add_row([
            setting.name.clone(),
            millis(run.wall_time),
            format!("{:.2}", run.wall_time.div_duration_f64(results[0].1.wall_time)),
            millis(run.cpu_time),
            pauses.count.to_string(),
            millis(pauses.total),
            millis(pauses.longest),
            summary.seen.all_faults().to_string(),
            size(run.peak_bytes),
        ]);
    }
    table.trim_fmt() + &failures
}

fn json(results: &[(&Setting, Run)]) -> String {
    let row = |(setting, run): &(&Setting, Run)| {
        let pauses = run.summary.as_ref().map(|summary| summary.seen.all_pauses());
        serde_json::json!({
            "options": setting.options,
            "exit_status": run.status.code(),
            "error": (!run.status.success()).then_some(&run.complaint),
            "wall_us": run.wall_time.as_micros(),
            "cpu_us": run.cpu_time.as_micros(),
            "pauses": pauses.map(|pauses| pauses.count),
            "paused_us": pauses.map(|pauses| pauses.total.as_micros()),
            "longest_pause_us": pauses.map(|pauses| pauses.longest.as_micros()),
            "faults": run.summary.as_ref().map(|summary| summary.seen.all_faults()),
            "peak_rss_bytes": run.peak_bytes,
        })
    };
    format!("{:#}", serde_json::json!({ "version": 1, "results": results.iter().map(row).collect::<Vec<_>>() }))
}
