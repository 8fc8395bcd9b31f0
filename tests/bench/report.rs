//! The table of results.

use std::collections::BTreeMap;

use cortado::Jdk;

pub const WALL_TIME: &str = "wall time, ms";
pub const PEAK_MEMORY: &str = "peak memory, MB";

pub struct Report {
    /// The ratios so far, for each kind of figure.
    ratios: BTreeMap<&'static str, Vec<f64>>,
}

impl Report {
    pub fn start(jdk: &Jdk) -> Self {
        println!("JDK {} at {}; medians, and lower is better", jdk.release, jdk.home.display());
        println!("{:<28} {:<26} {:>10} {:>10} {:>7}", "benchmark", "figure", "Cortado", "HotSpot", "ratio");
        Self { ratios: BTreeMap::new() }
    }

    pub fn add(&mut self, benchmark: &str, figure: &str, ours: f64, theirs: f64) {
        // A figure may be zero on either side.
        const LEAST: f64 = 1e-3;
        let ratio = ours.max(LEAST) / theirs.max(LEAST);
        println!("{benchmark:<28} {figure:<26} {ours:>10.2} {theirs:>10.2} {ratio:>7.2}");
        let kind = match figure {
            WALL_TIME => "wall time",
            PEAK_MEMORY => "peak memory",
            _ if figure.contains("stall") => "stalls",
            _ => "the programs' own timings",
        };
        self.ratios.entry(kind).or_default().push(ratio);
    }

    pub fn finish(self) {
        println!();
        for (kind, ratios) in self.ratios {
            let mean = (ratios.iter().map(|ratio| ratio.ln()).sum::<f64>() / ratios.len() as f64).exp();
            let worst = ratios.into_iter().fold(0.0, f64::max);
            println!("{kind}: geometric mean {mean:.2} of HotSpot's, worst {worst:.2}");
        }
    }
}
