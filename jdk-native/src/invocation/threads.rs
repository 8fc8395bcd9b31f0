//! Threads that native code has made.

use std::ffi::{CStr, c_char, c_void};

use cortado_classfile::mutf8;
use cortado_runtime::native::{Env, JObject};
use cortado_runtime::{Thread, frames, threads};

use super::create::is_present;
use crate::jni::{self, BAD_VERSION, DETACHED, ERROR, OK};

/// `JavaVMAttachArgs`.
#[repr(C)]
pub(super) struct AttachArguments {
    version: i32,
    name: *const c_char,
    /// A global reference, or null.
    group: JObject,
}

pub(super) extern "C" fn attach<const DAEMON: bool>(
    _vm: *const c_void,
    env: &mut Option<Env>,
    arguments: Option<&AttachArguments>,
) -> i32 {
    *env = usable_env();
    if env.is_some() {
        return OK;
    }
    if !is_present() || threads::has_halted() {
        return ERROR;
    }
    let arguments = arguments.filter(|arguments| jni::is_supported(arguments.version));
    let name = arguments.map(|arguments| arguments.name).filter(|name| !name.is_null());
    // SAFETY: JNI's callers pass a C string.
    let name = name.map(|name| mutf8::to_str(unsafe { CStr::from_ptr(name) }.to_bytes()));
    // SAFETY: JNI's callers pass a live reference.
    let group = |t: &mut Thread| Some(unsafe { arguments?.group.resolve(t) }?.root(t));
    let Ok(t) = threads::attach(name.as_deref(), DAEMON, group) else { return ERROR };
    t.enter_native();
    crate::check::thread_attached(DAEMON);
    *env = Some(Env::of(t));
    OK
}

/// An exit handler of a library asks whether it may still call Java. With the other threads halted, that could hang.
fn usable_env() -> Option<Env> {
    Env::current().filter(|_| !threads::has_halted())
}

pub(super) extern "C" fn detach(_vm: *const c_void) -> i32 {
    detach_current()
}

/// `DetachCurrentThread`.
pub fn detach_current() -> i32 {
    if threads::has_halted() {
        return ERROR;
    }
    let Some(env) = Env::current() else { return OK };
    let Some(t) = outside_java_frames(env) else { return ERROR };
    // SAFETY: the thread has no Java frames, and JNI forbids using its JNIEnv afterwards.
    unsafe { threads::detach(t) };
    OK
}

/// Brings the calling thread into the VM, unless it is inside a native method.
pub fn outside_java_frames(env: Env) -> Option<&'static mut Thread> {
    // SAFETY: the callers pass the current one, from native code.
    let t = unsafe { env.thread() };
    t.leave_native();
    if frames::java_frames(t).next().is_some() {
        t.enter_native();
        return None;
    }
    Some(t)
}

/// Gives a `JNIEnv` or a `jvmtiEnv`, as the version says.
pub(super) extern "C" fn get_env(_vm: *const c_void, interface: &mut usize, version: i32) -> i32 {
    *interface = 0;
    let env = usable_env();
    if env.is_none() && (jni::is_supported(version) || !crate::agents::is_loading()) {
        return DETACHED;
    }
    let found = match jni::is_supported(version) {
        true => env.map(Env::address),
        false => crate::agents::new_environment(version).map(|it| std::ptr::from_ref(it) as usize),
    };
    *interface = found.unwrap_or(0);
    if found.is_some() { OK } else { BAD_VERSION }
}
