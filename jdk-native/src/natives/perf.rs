//! `jdk.internal.perf.Perf`: the class library's own counters, and reading those of any VM, as `jps` and `jstat` do.

use std::fs;
use std::sync::atomic::{AtomicI64, AtomicU8};

use cortado_platform::{MappedFile, process};
use cortado_runtime::jdk::errors;
use cortado_runtime::{Handle, Ref, Thread, Throws, logging};
use parking_lot::Mutex;

use crate::abi::{self, NativeClass, Unused, natives};
use crate::jni::objects::{direct_buffer_address, new_direct_buffer};
use crate::jvm::system::TEMPORARY_FOLDER;
use crate::tools::counters::{self, Cells, LIBRARY_COUNTERS, LibraryCounter};

pub static NATIVES: &[NativeClass] = &[natives!("jdk/internal/perf/Perf" {
    "registerNatives"() => abi::nothing,
    "createLong"(_, name, variability, units, value) => create_long,
    "createByteArray"(_, name, variability, units, value, capacity) => create_bytes,
    "attach"(_, user, process) => |t, _: Unused, process| attach(t, process),
    "attach0"(_, process) => attach,
    "detach"(_, buffer) => detach,
    "highResCounter"() => |_: &Thread| logging::start_time().elapsed().as_nanos() as i64,
    "highResFrequency"() => |_: &Thread| 1_000_000_000_i64,
})];

static ATTACHED: Mutex<Vec<MappedFile>> = Mutex::new(Vec::new());

/// Makes a counter, whose cells `make` leaks. It lasts as long as the VM, so each name is given memory only once.
fn create(t: &mut Thread, name: &Handle, variability: u8, make: impl FnOnce(&Thread) -> Cells) -> Throws<Handle> {
    let name = name.get(t).to_text();
    let mut all = LIBRARY_COUNTERS.lock();
    if all.iter().any(|counter| counter.name == name) {
        drop(all);
        return Err(t.throw(&errors::IllegalArgumentException, format_args!("the counter {name} already exists")));
    }
    let value = make(t);
    let (address, size) = match value {
        Cells::Number { cell, .. } => (cell.as_ptr() as i64, size_of_val(cell)),
        Cells::Text(cells) => (cells.as_ptr() as i64, cells.len()),
    };
    all.push(LibraryCounter { name, variability, value });
    drop(all);
    new_direct_buffer(t, address, size as i64)
}

fn create_long(t: &mut Thread, name: &Handle, variability: u8, unit: u8, value: i64) -> Throws<Handle> {
    create(t, name, variability, |_| Cells::Number { cell: Box::leak(Box::new(AtomicI64::new(value))), unit })
}

fn create_bytes(
    t: &mut Thread,
    name: &Handle,
    variability: u8,
    _unit: Unused,
    value: &Handle,
    capacity: i32,
) -> Throws<Handle> {
    create(t, name, variability, |t| {
        let mut bytes = value.get(t).elements::<u8>().to_vec();
        bytes.resize(capacity.max(0) as usize + 1, 0);
        Cells::Text(bytes.into_iter().map(AtomicU8::new).collect::<Vec<_>>().leak())
    })
}

/// Process 0 is this one.
fn attach(t: &mut Thread, process: u32) -> Throws<Handle> {
    t.blocking(counters::publish);
    let process = if process == 0 { std::process::id() } else { process };
    let folders = fs::read_dir(TEMPORARY_FOLDER).into_iter().flatten().flatten();
    let mut folders = folders.filter(|it| it.file_name().to_string_lossy().starts_with(counters::FOLDER_PREFIX));
    let open = |folder: fs::DirEntry| MappedFile::open(counters::OWNER, &folder.path().join(process.to_string())).ok();
    let file = process::exists(process).then(|| folders.find_map(open)).flatten();
    let file = file.ok_or_else(|| t.throw(&errors::IllegalArgumentException, "Process not found"))?;
    let buffer = new_direct_buffer(t, file.as_ptr() as i64, file.len() as i64)?;
    ATTACHED.lock().push(file);
    Ok(buffer)
}

fn detach(t: &Thread, buffer: Option<Ref<'_>>) {
    let address = direct_buffer_address(t, buffer);
    ATTACHED.lock().retain(|file| Some(file.as_ptr() as i64) != address);
}
