//! Telling `perf` and `gdb` what each piece of generated code is.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::ptr;
use std::sync::LazyLock;

use cortado_platform::debugger::NamedCode;
use cortado_platform::{Addr, Bytes};
use parking_lot::Mutex;
use rustc_hash::FxHashSet;

use crate::code::{Blob, BlobKind};
use crate::metadata::for_each_domain;
use crate::threads::stop_the_world;
use crate::{Thread, log, options};

/// The map that grows with the code.
static PERF_MAP: LazyLock<Option<File>> =
    LazyLock::new(|| create_perf_map().inspect_err(|cause| log!(Warning, "codecache", "{cause}")).ok());

/// By the start of the code.
static KNOWN_TO_GDB: Mutex<BTreeMap<u32, NamedCode>> = Mutex::new(BTreeMap::new());

/// `perf` looks for this exact name.
fn perf_map_path() -> String {
    format!("/tmp/perf-{}.map", std::process::id())
}

fn create_perf_map() -> Result<File, String> {
    let path = perf_map_path();
    // Anybody may have put a link there.
    _ = fs::remove_file(&path);
    let file = File::options().append(true).create_new(true).mode(0o600).open(&path);
    file.map_err(|error| format!("Unable to create {path}: {error}"))
}

fn name(blob: &Blob) -> String {
    blob.to_string().replace(char::is_control, "?")
}

fn perf_line(blob: &Blob) -> String {
    format!("{:x} {:x} {}\n", blob.start, blob.size, name(blob))
}

/// Names the code that there is now, for a VM that was started without the option.
pub fn write_perf_map(t: &mut Thread) -> Result<(), String> {
    if options::get().perf_map && fs::exists(perf_map_path()).unwrap_or(false) {
        return Ok(());
    }
    let lines = stop_the_world(Some(t), |_| {
        let (mut loaded, mut lines) = (FxHashSet::default(), String::new());
        for_each_domain(|domain| loaded.extend(domain.methods().filter_map(|it| it.code.data()).map(ptr::from_ref)));
        Blob::for_each(|blob| match &blob.kind {
            BlobKind::Baseline(code) if !loaded.contains(&ptr::from_ref(code.data)) => {}
            _ => lines += &perf_line(blob),
        });
        lines
    });
    t.blocking(|| {
        create_perf_map()?.write_all(lines.as_bytes()).map_err(|error| format!("Unable to write the map: {error}"))
    })
}

#[inline]
pub fn installed(blob: &Blob) {
    let options = options::get();
    if options.perf_map || options.name_code_for_gdb {
        announce(blob);
    }
}

#[cold]
fn announce(blob: &Blob) {
    let options = options::get();
    if let Some(mut file) = options.perf_map.then(|| PERF_MAP.as_ref()).flatten() {
        _ = file.write_all(perf_line(blob).as_bytes());
    }
    if options.name_code_for_gdb {
        let start = Addr::new(blob.start as usize);
        let named = NamedCode::new(&name(blob), start..start + Bytes::new(blob.size as usize));
        KNOWN_TO_GDB.lock().insert(blob.start, named);
    }
}

/// The code's space is about to be used again.
pub fn freed(blob: &Blob) {
    if options::get().name_code_for_gdb {
        KNOWN_TO_GDB.lock().remove(&blob.start);
    }
}
