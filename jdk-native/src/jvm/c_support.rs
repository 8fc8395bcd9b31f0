//! What the JDK's C libraries borrow from the VM without touching Java: formatted output, mutexes and paths.

use std::ffi::{c_char, c_int, c_void};

use parking_lot::ReentrantMutex;

use crate::abi::variadic::{VaList, forward_variadic};

unsafe extern "C" {
    fn vsnprintf(buffer: *mut c_char, size: usize, format: *const c_char, list: *mut VaList) -> c_int;
}

/// `vsnprintf`, except that truncation gives -1.
#[unsafe(no_mangle)]
unsafe extern "C" fn jio_vsnprintf(
    buffer: *mut c_char,
    size: usize,
    format: *const c_char,
    list: *mut VaList,
) -> c_int {
    // Callers compute the size by subtraction, and rely on a negative one being refused.
    if size as isize <= 0 {
        return -1;
    }
    // SAFETY: the C caller has the duties of a caller of vsnprintf.
    let length = unsafe { vsnprintf(buffer, size, format, list) };
    if length as usize >= size { -1 } else { length }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn jio_vfprintf(stream: *mut c_void, format: *const c_char, list: *mut VaList) -> c_int {
    // SAFETY: the C caller has the duties of a caller of vfprintf.
    unsafe { crate::invocation::printer()(stream, format, list) }
}

#[unsafe(no_mangle)]
#[unsafe(naked)]
unsafe extern "C" fn jio_snprintf() {
    forward_variadic!(3, "rcx", ["call {target}@PLT"], target = sym jio_vsnprintf)
}

#[unsafe(no_mangle)]
#[unsafe(naked)]
unsafe extern "C" fn jio_fprintf() {
    forward_variadic!(2, "rdx", ["call {target}@PLT"], target = sym jio_vfprintf)
}

/// Used only by threads in native code, so waiting for one never holds up a safepoint.
type RawMonitor = ReentrantMutex<()>;

#[unsafe(no_mangle)]
extern "C" fn JVM_RawMonitorCreate() -> Box<RawMonitor> {
    Box::default()
}

#[unsafe(no_mangle)]
extern "C" fn JVM_RawMonitorDestroy(_monitor: Option<Box<RawMonitor>>) {}

#[unsafe(no_mangle)]
extern "C" fn JVM_RawMonitorEnter(monitor: &RawMonitor) -> c_int {
    std::mem::forget(monitor.lock());
    0
}

#[unsafe(no_mangle)]
extern "C" fn JVM_RawMonitorExit(monitor: &RawMonitor) {
    if monitor.is_owned_by_current_thread() {
        // SAFETY: this thread locked the monitor in `JVM_RawMonitorEnter`, which forgot the guard.
        unsafe { monitor.force_unlock() }
    }
}

/// Linux paths need no conversion.
#[unsafe(no_mangle)]
extern "C" fn JVM_NativePath(path: *mut c_char) -> *mut c_char {
    path
}
