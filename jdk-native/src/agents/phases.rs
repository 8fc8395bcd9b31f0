//! The phases of the VM, and what agents hear when one begins.

use std::cell::Cell;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;

use cortado_runtime::debugging::{self, Event};
use cortado_runtime::{Loader, Thread};
use parking_lot::ReentrantMutex;

use super::call::Out;
use super::error::Status;
use super::{libraries, tags};

/// `jvmtiPhase`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Phase {
    OnLoad = 1,
    Primordial = 2,
    Start = 6,
    Live = 4,
    Dead = 8,
}

static PHASE: AtomicU32 = AtomicU32::new(Phase::Primordial as u32);

impl Phase {
    pub fn enter(self) {
        PHASE.store(self as u32, SeqCst);
    }

    pub fn is_now(self) -> bool {
        PHASE.load(SeqCst) == self as u32
    }
}

pub fn current(out: Out<u32>) -> Status {
    out.set(PHASE.load(SeqCst))
}

/// The module system has started.
pub fn announce_start(t: &mut Thread) {
    Phase::Start.enter();
    debugging::post(t, Event::VmStart, &[]);
}

/// Debuggers take it for granted that these classes of `java.lang` are prepared, and HotSpot has seen to that.
const EXPECTED_CLASSES: &str = "Exception RuntimeException ArithmeticException ArrayStoreException ClassCastException \
    ClassNotFoundException IllegalArgumentException IllegalMonitorStateException NullPointerException LinkageError \
    NoClassDefFoundError Boolean Byte Character Short Integer Long Float Double StringBuffer StringBuilder";

/// The class library has booted.
pub fn announce_init(t: &mut Thread) -> Result<(), String> {
    for name in EXPECTED_CLASSES.split_whitespace().filter(|_| debugging::is_debuggable()) {
        let class = Loader::boot().load(t, format!("java/lang/{name}").as_bytes());
        class.and_then(|class| class.initialize(t)).map_err(|_| format!("Could not load java.lang.{name}"))?;
    }
    Phase::Live.enter();
    debugging::post(t, Event::VmInit, &[]);
    libraries::start_old_style(t)?;
    debugging::thread_started(t);
    Ok(())
}

pub fn announce_death(t: &mut Thread) {
    static ENDING: ReentrantMutex<Cell<bool>> = ReentrantMutex::new(Cell::new(false));
    // A thread that is second must not end the process under the first. The first may come again from a callback.
    let has_begun = t.blocking(|| ENDING.lock());
    if Phase::Live.is_now() {
        if !has_begun.replace(true) {
            tags::report_for_the_last_time(t);
            debugging::post(t, Event::VmDeath, &[]);
        }
        Phase::Dead.enter();
        libraries::unload_all(t);
    }
}
