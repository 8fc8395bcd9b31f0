//! The reports that options ask for when the VM ends, and when it first runs out of memory.

use std::io;
use std::path::PathBuf;

use parking_lot::Mutex;

use super::{DumpOptions, dump_heap, survey};
use crate::{Thread, logging, options};

fn say(text: &str) {
    logging::write_quietly(io::stdout(), text);
}

fn print_maps(t: &mut Thread) {
    let text = survey(t).map_or_else(|error| format!("Cannot list the memory: /proc: {error}\n"), |it| it.to_string());
    t.blocking(|| say(&text));
}

pub fn at_exit(t: &mut Thread) {
    if options::get().print_maps_at_exit.get() {
        print_maps(t);
    }
}

/// Other threads that run out wait here, since they might end the process.
pub fn out_of_memory(t: &mut Thread, message: &str) {
    static HAS_REPORTED: Mutex<bool> = Mutex::new(false);
    let options = options::get();
    if !(options.print_maps_on_out_of_memory_error.get() || options.heap_dump_on_out_of_memory_error.get()) {
        return;
    }
    let mut has_reported = t.blocking(|| HAS_REPORTED.lock());
    if std::mem::replace(&mut *has_reported, true) {
        return;
    }
    say(&format!("java.lang.OutOfMemoryError: {message}\n"));
    if options.print_maps_on_out_of_memory_error.get() {
        print_maps(t);
    }
    if options.heap_dump_on_out_of_memory_error.get() {
        let path = heap_dump_path();
        say(&format!("Dumping heap to {} ...\n", path.display()));
        let wishes = DumpOptions { gzip_level: options.heap_dump_gzip_level.get(), ..DumpOptions::default() };
        say(&dump_heap(t, &path, wishes).unwrap_or_else(|error| format!("{error}\n")));
    }
}

fn heap_dump_path() -> PathBuf {
    let (options, process) = (options::get(), std::process::id());
    let path = PathBuf::from(options::with_process_id(&options.heap_dump_path.get().unwrap_or_default()));
    let suffix = if options.heap_dump_gzip_level.get() > 0 { ".gz" } else { "" };
    if path.as_os_str().is_empty() || path.is_dir() {
        path.join(format!("java_pid{process}.hprof{suffix}"))
    } else {
        path
    }
}
