//! Running a batch of generated programs in each tier, and comparing their checksums with the stock JDK's.

use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result};

use crate::{Outcome, Platform, Side, generator, run, tool};

/// The settings in which generated programs run: each tier, and each kind of stress.
pub const SETTINGS: &[&str] = &[
    "-Xint",
    "-Xcomp -XX:TieredStopAtLevel=1",
    "-XX:BaselineThreshold=5 -XX:OptimizeThreshold=60 -Xbatch -XX:+VerifyIR",
    "-XX:BaselineThreshold=2 -XX:OptimizeThreshold=20 -Xbatch -XX:StressDeoptimization=37",
    "-XX:BaselineThreshold=5 -XX:OptimizeThreshold=60 -Xbatch -XX:StressGC=499",
    "-XX:BaselineThreshold=5 -XX:OptimizeThreshold=60 -Xbatch -XX:StressSafepoints=2999 -XX:+VerifyIR",
];

/// HotSpot's compilers have faults of their own.
pub const REFERENCE: &str = "-Xint";

/// Generated programs, compiled into a folder, with the stock JDK's results.
pub struct Batch<'a> {
    platform: &'a Platform,
    folder: &'a Path,
    classes: Vec<String>,
    stock: Outcome,
}

impl<'a> Batch<'a> {
    /// Writes the program of each seed into `folder`, as `RandomSEED.java`. `reference` has the stock VM's flags.
    pub fn new(platform: &'a Platform, seeds: Range<u64>, folder: &'a Path, reference: &str) -> Result<Self> {
        let classes = generator::write_all(seeds, folder)?;
        // It takes half the time on Cortado, and both VMs then run the same class files.
        let mut javac = tool(platform.home(Side::Cortado).join("bin/javac"));
        javac.current_dir(folder).args(["-nowarn", "-proc:none"]);
        run(javac.args(classes.iter().map(|class| format!("{class}.java"))))?.with_status(0)?;
        let stock = launch(platform, Side::Stock, folder, reference, &classes)?.with_status(0)?;
        Ok(Self { platform, folder, classes, stock })
    }

    /// Runs every program on Cortado with these flags. Each line of output starts with its program's name.
    pub fn check(&self, flags: &str) -> Result<()> {
        let ours = launch(self.platform, Side::Cortado, self.folder, flags, &self.classes)?;
        ours.matches(&self.stock).with_context(|| format!("with {flags}"))
    }
}

fn launch(platform: &Platform, side: Side, folder: &Path, flags: &str, classes: &[String]) -> Result<Outcome> {
    let mut java = tool(platform.home(side).join("bin/java"));
    run(java.current_dir(folder).args(flags.split_whitespace()).arg("RandomSupport").args(classes))
}
