//! Times Cortado beside HotSpot, in turn on the same machine, and prints the ratios of medians. Lower is better.

mod report;
mod workloads;

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use clap::Parser;
use cortado_tests::{Outcome, Side, platforms, run};
use report::Report;
use workloads::Workload;

/// Compares Cortado's time and memory with HotSpot's.
#[derive(Parser)]
struct Arguments {
    /// Run only the benchmarks whose names contain one of these
    filters: Vec<String>,
    /// The JDK release [default: the oldest that is installed]
    #[arg(long)]
    release: Option<u32>,
    /// Timed runs on each side; start-up benchmarks take ten times as many
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..))]
    runs: u32,
}

/// They fill the start-up cache.
const WARM_UP_RUNS: u32 = 2;

/// The values that each figure took.
type Samples = BTreeMap<String, Vec<f64>>;

fn main() -> Result<()> {
    let arguments = Arguments::parse();
    let platform = platforms()?.into_iter().find(|each| arguments.release.is_none_or(|r| r == each.jdk.release));
    let platform = platform.context("that release is not installed")?;
    let scratch = tempfile::tempdir()?;
    let mut report = Report::start(&platform.jdk);
    for workload in workloads::all(&platform, scratch.path())? {
        if arguments.filters.is_empty() || arguments.filters.iter().any(|filter| workload.name.contains(filter)) {
            let [ours, theirs] = measure(&workload, arguments.runs).with_context(|| workload.name.clone())?;
            for (figure, values) in theirs {
                let ours = ours.get(&figure).with_context(|| format!("{} reports no {figure}", workload.name))?;
                report.add(&workload.name, &figure, median(ours), median(&values));
            }
        }
    }
    report.finish();
    Ok(())
}

fn measure(workload: &Workload, runs: u32) -> Result<[Samples; 2]> {
    let mut samples = [Samples::new(), Samples::new()];
    for _ in 0..WARM_UP_RUNS {
        run(&mut (workload.command)(Side::Cortado))?;
    }
    for _ in 0..runs * workload.repeats {
        let [ours, theirs] = [Side::Cortado, Side::Stock].map(|side| run(&mut (workload.command)(side)));
        let outcomes = [ours?, theirs?.with_status(0)?];
        outcomes[0].matches(&outcomes[1])?;
        for (samples, outcome) in samples.iter_mut().zip(&outcomes) {
            figures(outcome).for_each(|(name, value)| samples.entry(name.to_owned()).or_default().push(value));
        }
    }
    Ok(samples)
}

/// Time and memory, and what the program itself reports on standard error as `metric NAME VALUE`.
fn figures(outcome: &Outcome) -> impl Iterator<Item = (&str, f64)> {
    let metrics = outcome.stderr.lines().filter_map(|line| {
        let (name, value) = line.strip_prefix("metric ")?.split_once(' ')?;
        Some((name, value.parse().ok()?))
    });
    let time = (report::WALL_TIME, outcome.wall_time.as_secs_f64() * 1e3);
    [time, (report::PEAK_MEMORY, outcome.peak_bytes as f64 / f64::from(1 << 20))].into_iter().chain(metrics)
}

fn median(values: &[f64]) -> f64 {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[sorted.len() / 2]
}
