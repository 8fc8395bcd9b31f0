//! `cortado report`: one HTML page from a recording. The page has no script and loads nothing.

mod charts;
mod page;
mod summary;

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
pub use summary::Summary;

use crate::output::print_line;
use crate::record;

pub fn run(recording: Option<PathBuf>, output: Option<PathBuf>) -> Result<()> {
    let recording = recording.map_or_else(record::newest, Ok)?;
    let summary = Summary::read(&recording)?;
    let output = output.unwrap_or_else(|| recording.with_extension("html"));
    let is_the_recording = output.canonicalize().is_ok_and(|page| recording.canonicalize().is_ok_and(|it| it == page));
    ensure!(!is_the_recording, "the page would replace the recording: choose another name with --output");
    fs::write(&output, page::render(&summary)?).with_context(|| format!("cannot write {}", output.display()))?;
    summary.caveats().iter().for_each(|caveat| eprintln!("cortado: {caveat}"));
    print_line(format_args!("Wrote {}", output.display()))
}
