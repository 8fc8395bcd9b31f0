//! The diagnosis of `cortado jni-lint`, added to the message of an `UnsatisfiedLinkError`.

use std::path::{Path, PathBuf};

use cortado_jni_lint::{Library, NativeMethod};
use cortado_runtime::MethodRef;
use parking_lot::Mutex;

use super::site;

/// The libraries that are not the JDK's.
static LOADED: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

pub fn library_loaded(path: &Path) {
    if super::is_on() && !site::is_in_jdk(path) {
        LOADED.lock().push(path.to_owned());
    }
}

/// Empty, unless the checker is on and the file shows a cause.
pub fn explain_failed_load(path: &Path) -> String {
    let causes =
        if super::is_on() && path.is_file() { cortado_jni_lint::explain_load(path.to_owned()) } else { Vec::new() };
    causes.iter().flat_map(|cause| ["; ", cause]).collect()
}

pub fn explain_unlinked(method: MethodRef) -> String {
    let paths = LOADED.lock().clone();
    if paths.is_empty() {
        return "no library has been loaded: call System.loadLibrary first".to_owned();
    }
    let libraries: Vec<_> = paths.iter().filter_map(|path| Library::read(path).ok()).collect();
    let (class, name, descriptor) = (method.holder().name().into(), method.name().into(), method.descriptor().into());
    cortado_jni_lint::explain(&NativeMethod { class, name, descriptor }, &libraries)
}
