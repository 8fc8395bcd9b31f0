//! Heap dumps: the reachable objects as an HPROF file, written in one pause.

mod contents;
mod format;

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::Instant;

use flate2::Compression;
use flate2::write::GzEncoder;

use crate::Thread;
use crate::gc::{self, Cause};
use crate::threads::stop_the_world;

/// How to dump the heap.
#[derive(Clone, Copy, Default)]
pub struct DumpOptions {
    /// Whether a full collection comes first, which drops what is only weakly reachable.
    pub collect: bool,
    /// Whether an existing file is replaced.
    pub overwrite: bool,
    /// From 1 to 9, or 0 for a plain file.
    pub gzip_level: u32,
}

/// Writes a new file that only this user can read, and returns a line that says so. A failure leaves no file.
pub fn dump_heap(t: &mut Thread, path: &Path, options: DumpOptions) -> Result<String, String> {
    let start = Instant::now();
    if options.overwrite && path.is_file() {
        _ = fs::remove_file(path);
    }
    let file = t.blocking(|| File::options().write(true).create_new(true).mode(0o600).open(path));
    let file = file.map_err(|error| format!("Unable to create {}: {error}", path.display()))?;
    if options.collect {
        gc::collect(t, Cause::Explicit);
    }
    let size = fill(t, &file, options.gzip_level).map_err(|error| {
        _ = fs::remove_file(path);
        format!("Unable to write {}: {error}", path.display())
    })?;
    Ok(format!("Heap dump file created [{size} bytes in {:.3} secs]\n", start.elapsed().as_secs_f64()))
}

/// Returns the size of the file.
fn fill(t: &mut Thread, mut file: &File, gzip_level: u32) -> io::Result<u64> {
    let mut write_to = |out: &mut dyn Write| {
        let mut out = BufWriter::new(out);
        stop_the_world(Some(t), |world| contents::write(world, &mut out)).and_then(|()| out.flush())
    };
    if gzip_level == 0 {
        write_to(&mut file)?;
    } else {
        let mut compressor = GzEncoder::new(file, Compression::new(gzip_level.min(Compression::best().level())));
        write_to(&mut compressor)?;
        compressor.finish()?;
    }
    Ok(file.metadata()?.len())
}
