//! The beginning and the end of the VM.

use std::ffi::{CStr, c_char, c_void};

use cortado_platform::Bytes;
use cortado_runtime::boot::{self, BootError};
use cortado_runtime::native::{self, Env, Host};
use cortado_runtime::{Thread, errln, options, outln, threads};
use parking_lot::Mutex;

use super::{JAVA_VM, JavaVm, home, hooks};
use crate::jni::{self, BAD_VERSION, ERROR, EXISTS, OK, table};
use crate::{check, natives};

/// The launcher runs `main` on a stack of this size, unless `-Xss` is given.
const MAIN_STACK_SIZE: Bytes = Bytes::mib(2);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    /// No VM was asked for, or the options were refused.
    Absent,
    /// It is booting or running.
    Present,
    /// Its boot failed, or it was destroyed.
    Over,
}

static STAGE: Mutex<Stage> = Mutex::new(Stage::Absent);

/// `JavaVMInitArgs`.
#[repr(C)]
struct InitArguments {
    version: i32,
    count: i32,
    options: *const InitOption,
    ignore_unrecognized: u8,
}

/// `JavaVMOption`.
#[repr(C)]
struct InitOption {
    text: *const c_char,
    extra: hooks::Extra,
}

/// The arguments of JNI 1.1, through which the launcher asks for the size of its stack.
#[repr(C)]
struct OldInitArguments {
    version: i32,
    properties: usize,
    check_source: i32,
    native_stack_size: i32,
    java_stack_size: i32,
}

pub(super) fn is_present() -> bool {
    *STAGE.lock() == Stage::Present
}

#[unsafe(no_mangle)]
unsafe extern "C" fn JNI_GetDefaultJavaVMInitArgs(arguments: *mut OldInitArguments) -> i32 {
    // SAFETY: both kinds of arguments start with their version, and the rest is touched only in the old kind.
    unsafe {
        let version = (*arguments).version;
        if version == jni::VERSION_1_1 {
            (*arguments).version = jni::VERSION_1_2;
            (*arguments).java_stack_size = MAIN_STACK_SIZE.get() as i32;
            return ERROR;
        }
        if jni::is_supported(version) { OK } else { ERROR }
    }
}

#[unsafe(no_mangle)]
extern "C" fn JNI_GetCreatedJavaVMs(first: Option<&mut *const JavaVm>, room: i32, count: Option<&mut i32>) -> i32 {
    let is_live = is_present() && boot::has_reached(boot::Phase::CanThrow);
    if let Some(first) = first.filter(|_| is_live && room > 0) {
        *first = &JAVA_VM;
    }
    if let Some(count) = count {
        *count = is_live.into();
    }
    OK
}

#[unsafe(no_mangle)]
unsafe extern "C" fn JNI_CreateJavaVM(vm: &mut *const JavaVm, env: &mut Option<Env>, arguments: &InitArguments) -> i32 {
    {
        let mut stage = STAGE.lock();
        match *stage {
            Stage::Absent => {}
            Stage::Present => return EXISTS,
            Stage::Over => return ERROR,
        }
        if arguments.version == jni::VERSION_1_1 || !jni::is_supported(arguments.version) {
            return BAD_VERSION;
        }
        // SAFETY: the host passes that many options, each with a C string.
        if let Err(refusal) = configure(&unsafe { read_options(arguments) }, arguments.ignore_unrecognized != 0) {
            errln!("{refusal}");
            return ERROR;
        }
        *stage = Stage::Present;
    }
    match start() {
        Ok(t) => {
            t.enter_native();
            (*vm, *env) = (&JAVA_VM, Some(Env::of(t)));
            OK
        }
        Err(BootError(cause)) => {
            if !cause.is_empty() {
                outln!("Error occurred during initialization of VM\n{cause}");
            }
            crate::tools::stop();
            *STAGE.lock() = Stage::Over;
            (*vm, *env) = (std::ptr::null(), None);
            ERROR
        }
    }
}

/// Installs the hooks among the options, and returns the text of all.
///
/// # Safety
/// `arguments` is as `jni.h` describes it.
unsafe fn read_options(arguments: &InitArguments) -> Vec<String> {
    // SAFETY: the caller's promise.
    unsafe {
        let options = (0..arguments.count.max(0) as usize).map(|index| &*arguments.options.add(index));
        let options = options.map(|option| (CStr::from_ptr(option.text).to_bytes(), &option.extra));
        hooks::install(options.clone());
        options.map(|(text, _)| String::from_utf8_lossy(text).into_owned()).collect()
    }
}

fn configure(arguments: &[String], ignore_unrecognized: bool) -> Result<(), String> {
    home::choose(arguments)?;
    options::initialize(arguments, ignore_unrecognized).map(drop).map_err(|error| error.to_string())
}

fn start() -> Result<&'static mut Thread, BootError> {
    boot::prepare()?;
    options::print_listings();
    crate::agents::load_at_start().map_err(BootError)?;
    let rows = table::rows();
    let functions = table::addresses(&rows, |index| rows[index].entry);
    let mut host = Host { functions, supplied: natives::find, observer: None };
    check::install(&mut host).map_err(BootError)?;
    native::install(host);
    cortado_templates::install().map_err(|error| BootError(format!("Could not reserve space for code: {error}")))?;
    cortado_optimizer::install().map_err(BootError)?;
    crate::tools::prepare();
    let t = boot::start()?;
    crate::tools::start(t);
    crate::agents::announce_init(t).map_err(BootError)?;
    crate::management::start_agent(t).map_err(|_| BootError("Could not start the management agent".into()))?;
    Ok(t)
}

/// `DestroyJavaVM`. The launcher calls it on a thread that it has detached.
pub(super) extern "C" fn destroy(_vm: *const c_void) -> i32 {
    if !is_present() {
        return ERROR;
    }
    let t = match Env::current() {
        Some(env) => super::threads::outside_java_frames(env),
        None => threads::attach(Some("DestroyJavaVM"), false, |_| None).ok(),
    };
    let Some(t) = t else { return ERROR };
    // SAFETY: the thread has no Java frames, and JNI forbids using it afterwards.
    unsafe { threads::shut_down(t) };
    check::finish();
    crate::tools::stop();
    *STAGE.lock() = Stage::Over;
    OK
}

/// Java code is about to end the process.
pub fn before_exit() {
    crate::tools::stop();
    check::finish();
}
