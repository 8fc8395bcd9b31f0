//! Runs many generated programs in each tier, and keeps the batches that differ from the stock JDK.

use std::fs;
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use cortado_tests::platforms;
use cortado_tests::random::{Batch, REFERENCE, SETTINGS};

/// Compares random Java programs on Cortado and on the oldest stock JDK.
#[derive(Parser)]
struct Arguments {
    /// The seed of the first program
    #[arg(long, default_value_t = 0)]
    first: u64,
    /// How many programs to run
    #[arg(long, default_value_t = 200)]
    count: u64,
    /// How many programs share a process
    #[arg(long, default_value_t = 50, value_parser = clap::value_parser!(u64).range(1..))]
    batch: u64,
    /// VM options to run with, in place of the usual settings; may be repeated
    #[arg(long, allow_hyphen_values = true)]
    flags: Vec<String>,
    /// The options of the stock VM
    #[arg(long, allow_hyphen_values = true, default_value = REFERENCE)]
    reference: String,
}

fn main() -> Result<ExitCode> {
    let Arguments { first, count, batch, flags, reference } = Arguments::parse();
    let settings = if flags.is_empty() { SETTINGS.to_vec() } else { flags.iter().map(String::as_str).collect() };
    let platform = platforms()?.remove(0);
    let mut status = ExitCode::SUCCESS;
    for start in (first..first + count).step_by(batch as usize) {
        let seeds = start..(start + batch).min(first + count);
        let folder = platform.work.join(format!("random-{start}"));
        fs::create_dir_all(&folder)?;
        let batch = Batch::new(&platform, seeds.clone(), &folder, &reference)?;
        let faults: Vec<_> = settings.iter().filter_map(|flags| batch.check(flags).err()).collect();
        if faults.is_empty() {
            println!("ok   {seeds:?}");
            fs::remove_dir_all(&folder)?;
            continue;
        }
        status = ExitCode::FAILURE;
        println!("FAIL {seeds:?}: to run one again, java FLAGS -cp {} RandomSupport RandomSEED", folder.display());
        faults.iter().for_each(|fault| println!("{fault:#}"));
    }
    Ok(status)
}
