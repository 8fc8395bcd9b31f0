//! Java agents.
//!
//! The JDK's own `libinstrument` runs each agent. [`environment`] gives it the part of JVMTI that it uses, and offers
//! no capability beyond that. With no agent, none of this runs.

mod classes;
mod environment;
mod events;

use std::ffi::{CStr, CString, c_char, c_void};

use cortado_platform::{Addr, Library};
use cortado_runtime::jdk::{self, agents::Modules, errors};
use cortado_runtime::{Thread, Throws, options};
pub use environment::new_environment;

use crate::invocation::{JAVA_VM, JavaVm};

/// Starts the agents of `-javaagent`, in order.
pub fn start(t: &mut Thread) -> Result<(), String> {
    for agent in &options::get().java_agents {
        if events::while_loading(|| run_instrument(t, c"Agent_OnLoad", agent)).ok() != Some(0) {
            return Err(format!("Could not start the Java agent {agent}"));
        }
    }
    events::announce_start(t);
    Ok(())
}

/// Hands `JAR[=OPTIONS]` to an entry point of `libinstrument`, and returns its status.
pub fn run_instrument(t: &mut Thread, entry: &CStr, agent: &str) -> Throws<i32> {
    type Entry = unsafe extern "C" fn(*const JavaVm, *const c_char, *const c_void) -> i32;
    let module = t.new_string("java.instrument")?;
    Modules::loadModule.call(t, &[(&module).into()])?;
    let library = Library::open(&jdk::home().join("lib/libinstrument.so"));
    let entry = library.map_err(|error| t.throw(&errors::UnsatisfiedLinkError, error))?.symbol(entry);
    let entry = entry.ok_or_else(|| t.throw(&errors::UnsatisfiedLinkError, "libinstrument has no entry point"))?;
    let agent = CString::new(agent).map_err(|error| t.throw(&errors::IllegalArgumentException, error))?;
    // SAFETY: that is the type of an agent's entry points, and it only reads the options.
    Ok(in_native(t, || unsafe {
        std::mem::transmute::<Addr, Entry>(entry)(&JAVA_VM, agent.as_ptr(), std::ptr::null())
    }))
}

/// Runs an agent's C code, and drops the local references that it makes.
fn in_native<R>(t: &mut Thread, call: impl FnOnce() -> R) -> R {
    let outer = t.jni.locals.enter();
    t.enter_native();
    let result = call();
    t.leave_native();
    // SAFETY: it pairs with the `enter` above.
    unsafe { t.jni.locals.leave(outer) };
    result
}
