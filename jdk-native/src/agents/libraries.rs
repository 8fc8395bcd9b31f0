//! Loading agents' libraries, at the start or into a running VM.

use std::ffi::{CStr, CString};
use std::path::{Path, PathBuf};
use std::ptr;

use cortado_platform::{Addr, Library};
use cortado_runtime::Thread;
use cortado_runtime::jdk::{self, agents::Modules};
use cortado_runtime::options::{self, AgentOption};
use parking_lot::Mutex;

use super::call::in_native;
use super::function::Function;
use super::phases::Phase;
use crate::invocation::JAVA_VM;

static LOADED: Mutex<Vec<Library>> = Mutex::new(Vec::new());

/// Whether the agents of the command line are being loaded, before the VM runs.
pub fn is_loading() -> bool {
    Phase::OnLoad.is_now()
}

fn open(name: &str, is_path: bool) -> Result<Library, String> {
    if is_path {
        let missing = |error| format!("Could not find agent library {name} in absolute path, with error: {error}");
        return Library::open(Path::new(name)).map_err(missing);
    }
    let file = PathBuf::from(format!("lib{name}.so"));
    let own = Some(jdk::home().join("lib").join(&file)).filter(|path| path.exists());
    let missing = |error| format!("Could not find agent library {name} on the library path, with error: {error}");
    Library::open(&own.unwrap_or(file)).map_err(missing)
}

/// Calls one of an agent's entry points, if it has that one.
fn enter(library: Library, entry: &CStr, options: Option<&str>) -> Option<i32> {
    let entry = Function::at(library.symbol(entry)?.get())?;
    // Agents may write to the text, and keep it.
    let options = options.and_then(|text| CString::new(text).ok()).map_or(ptr::null_mut(), CString::into_raw);
    // SAFETY: every entry point takes these, or only the first.
    Some(unsafe { entry.call([ptr::from_ref(&JAVA_VM) as u64, options as u64]) })
}

fn check_start(agent: &AgentOption, status: Option<i32>) -> Result<(), String> {
    match status {
        Some(0) => Ok(()),
        Some(_) => Err(format!("agent library failed to init: {}", agent.library)),
        None => Err(format!("Could not find Agent_OnLoad function in the agent library: {}", agent.library)),
    }
}

/// `-Xrun` may name a library from before JVMTI, which starts once the VM runs.
fn is_old_style(agent: &AgentOption, library: Library) -> bool {
    agent.is_xrun && library.symbol(c"JVM_OnLoad").is_some()
}

/// Loads the agents of the command line, in order. No code has been generated yet.
pub fn load_at_start() -> Result<(), String> {
    Phase::OnLoad.enter();
    for agent in &options::get().agents {
        let library = open(&agent.library, agent.is_path)?;
        if !is_old_style(agent, library) {
            check_start(agent, enter(library, c"Agent_OnLoad", agent.options.as_deref()))?;
        }
        LOADED.lock().push(library);
    }
    Phase::Primordial.enter();
    Ok(())
}

pub fn start_old_style(t: &mut Thread) -> Result<(), String> {
    let libraries = LOADED.lock().clone();
    let mut due = options::get().agents.iter().zip(libraries).filter(|&(agent, library)| is_old_style(agent, library));
    due.try_for_each(|(agent, library)| {
        check_start(agent, in_native(t, |_| enter(library, c"JVM_OnLoad", agent.options.as_deref())))
    })
}

/// Loads an agent for an attached tool, and returns the status of its `Agent_OnAttach`.
pub fn load_into_running_vm(t: &mut Thread, name: &str, is_path: bool, options: &str) -> Result<i32, String> {
    if name == AgentOption::JAVA_AGENTS {
        let module = t.new_string("java.instrument").and_then(|it| Modules::loadModule.call(t, &[(&it).into()]));
        module.map_err(|_| t.take_exception()).map_err(|_| "Could not load the module java.instrument")?;
    }
    let status = in_native(t, |_| {
        let library = open(name, is_path).map_err(|cause| format!("{name} was not loaded.\n{cause}"))?;
        let status = enter(library, c"Agent_OnAttach", Some(options));
        LOADED.lock().extend((status == Some(0)).then_some(library));
        status.ok_or_else(|| format!("Agent_OnAttach is not available in {name}"))
    });
    t.exception.set(None);
    status
}

pub fn unload_all(t: &mut Thread) {
    let libraries = LOADED.lock().clone();
    in_native(t, |_| libraries.into_iter().for_each(|library| _ = enter(library, c"Agent_OnUnload", None)));
}

/// Native methods may be in an agent's library.
pub fn find_symbol(symbol: &CStr) -> Option<Addr> {
    LOADED.lock().iter().find_map(|library| library.symbol(symbol))
}
