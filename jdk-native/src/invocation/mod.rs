//! The invocation API: creating the VM, attaching threads to it, and destroying it. A process has one VM, once.

mod create;
mod home;
mod hooks;
mod threads;

use std::ffi::c_void;

use cortado_runtime::native::Env;
pub use create::before_exit;
pub use home::full_version;
pub use hooks::printer;
use threads::AttachArguments;
pub use threads::{detach_current, outside_java_frames};

/// What a `JavaVM *` points to.
#[repr(transparent)]
pub struct JavaVm(&'static Functions);

/// `JNIInvokeInterface_`.
#[repr(C)]
struct Functions {
    reserved: [usize; 3],
    destroy: extern "C" fn(*const c_void) -> i32,
    attach: Attach,
    detach: extern "C" fn(*const c_void) -> i32,
    get_env: extern "C" fn(*const c_void, &mut usize, i32) -> i32,
    attach_as_daemon: Attach,
}

type Attach = extern "C" fn(*const c_void, &mut Option<Env>, Option<&AttachArguments>) -> i32;

pub static JAVA_VM: JavaVm = JavaVm(&Functions {
    reserved: [0; 3],
    destroy: create::destroy,
    attach: threads::attach::<false>,
    detach: threads::detach,
    get_env: threads::get_env,
    attach_as_daemon: threads::attach::<true>,
});
