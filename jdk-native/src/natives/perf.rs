//! `jdk.internal.perf.Perf`. The class library's counters live in private memory: Cortado publishes no `hsperfdata`
//! file. It can read those of other VMs, which is what `jps` and `jstat` do when they run on it.

use std::fs;
use std::sync::atomic::AtomicI64;

use cortado_platform::{MappedFile, Owner};
use cortado_runtime::jdk::errors;
use cortado_runtime::{Handle, Ref, Thread, Throws, logging};
use parking_lot::Mutex;

use crate::abi::{self, NativeClass, Unused, natives};
use crate::jni::objects::{direct_buffer_address, new_direct_buffer};
use crate::jvm::system::TEMPORARY_FOLDER;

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

static NAMES: Mutex<Vec<String>> = Mutex::new(Vec::new());
static ATTACHED: Mutex<Vec<MappedFile>> = Mutex::new(Vec::new());

/// A counter lasts as long as the VM, so each name is given memory only once.
fn claim(t: &mut Thread, name: &Handle) -> Throws<()> {
    let name = name.get(t).to_text();
    let mut names = NAMES.lock();
    if names.contains(&name) {
        drop(names);
        return Err(t.throw(&errors::IllegalArgumentException, format_args!("the counter {name} already exists")));
    }
    names.push(name);
    Ok(())
}

fn create_long(t: &mut Thread, name: &Handle, _variability: Unused, _units: Unused, value: i64) -> Throws<Handle> {
    claim(t, name)?;
    new_direct_buffer(t, Box::leak(Box::new(AtomicI64::new(value))).as_ptr() as i64, size_of::<i64>() as i64)
}

fn create_bytes(
    t: &mut Thread,
    name: &Handle,
    _variability: Unused,
    _units: Unused,
    value: &Handle,
    capacity: i32,
) -> Throws<Handle> {
    claim(t, name)?;
    let mut bytes = value.get(t).elements::<u8>().to_vec();
    bytes.resize(capacity.max(0) as usize + 1, 0);
    let bytes = bytes.leak();
    new_direct_buffer(t, bytes.as_mut_ptr() as i64, bytes.len() as i64)
}

fn attach(t: &mut Thread, process: i32) -> Throws<Handle> {
    let folders = fs::read_dir(TEMPORARY_FOLDER).into_iter().flatten().flatten();
    let mut folders = folders.filter(|folder| folder.file_name().to_string_lossy().starts_with("hsperfdata_"));
    let file =
        folders.find_map(|folder| MappedFile::open(Owner("perf data"), &folder.path().join(process.to_string())).ok());
    let file = file.ok_or_else(|| t.throw(&errors::IllegalArgumentException, "Process not found"))?;
    let buffer = new_direct_buffer(t, file.as_ptr() as i64, file.len() as i64)?;
    ATTACHED.lock().push(file);
    Ok(buffer)
}

fn detach(t: &Thread, buffer: Option<Ref<'_>>) {
    let address = direct_buffer_address(t, buffer);
    ATTACHED.lock().retain(|file| Some(file.as_ptr() as i64) != address);
}
