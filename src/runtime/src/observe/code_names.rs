//! Telling `perf` and `gdb` what each piece of generated code is.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::sync::LazyLock;

use cortado_platform::debugger::NamedCode;
use cortado_platform::{Addr, Bytes};
use parking_lot::Mutex;

use crate::code::Blob;
use crate::{log, options};

static PERF_MAP: LazyLock<Option<File>> = LazyLock::new(|| {
    // `perf` looks for this exact name.
    let path = format!("/tmp/perf-{}.map", std::process::id());
    create_afresh(&path).inspect_err(|error| log!(Warning, "codecache", "Cannot create {path}: {error}")).ok()
});

/// By the start of the code.
static KNOWN_TO_GDB: Mutex<BTreeMap<u32, NamedCode>> = Mutex::new(BTreeMap::new());

/// Anybody may have put a link at a name in `/tmp`.
fn create_afresh(path: &str) -> io::Result<File> {
    _ = fs::remove_file(path);
    File::options().append(true).create_new(true).mode(0o600).open(path)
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
    let (options, name) = (options::get(), blob.to_string().replace(char::is_control, "?"));
    if let Some(mut file) = options.perf_map.then(|| PERF_MAP.as_ref()).flatten() {
        _ = file.write_all(format!("{:x} {:x} {name}\n", blob.start, blob.size).as_bytes());
    }
    if options.name_code_for_gdb {
        let start = Addr::new(blob.start as usize);
        let named = NamedCode::new(&name, start..start + Bytes::new(blob.size as usize));
        KNOWN_TO_GDB.lock().insert(blob.start, named);
    }
}

/// The code's space is about to be used again.
pub fn freed(blob: &Blob) {
    if options::get().name_code_for_gdb {
        KNOWN_TO_GDB.lock().remove(&blob.start);
    }
}
