//! What an agent can ask to be able to do. Only what works is offered.

use std::sync::atomic::Ordering::Relaxed;

use bitflags::bitflags;
use cortado_runtime::debugging::{self, Event};
use cortado_runtime::{jdk, speculation};

use super::call::{In, Out, enter_vm};
use super::environment::Agent;
use super::error::{Error, Status};
use super::libraries::is_loading;

bitflags! {
    /// The bits of `jvmtiCapabilities`.
    #[derive(Clone, Copy, PartialEq, Eq)]
    pub struct Can: u64 {
        const TAG = 1;
        const WATCH_WRITES = 1 << 1;
        const WATCH_READS = 1 << 2;
        const BYTECODES = 1 << 3;
        const SYNTHETIC = 1 << 4;
        const OWNED_MONITORS = 1 << 5;
        const CONTENDED_MONITOR = 1 << 6;
        const MONITOR_USAGE = 1 << 7;
        const POP_FRAME = 1 << 8;
        const REDEFINE = 1 << 9;
        const SIGNAL = 1 << 10;
        const SOURCE_FILE = 1 << 11;
        const LINES = 1 << 12;
        const DEBUG_EXTENSION = 1 << 13;
        const LOCALS = 1 << 14;
        const METHOD_ORDER = 1 << 15;
        const STEP = 1 << 16;
        const EXCEPTIONS = 1 << 17;
        const FRAME_POPS = 1 << 18;
        const BREAK = 1 << 19;
        const SUSPEND = 1 << 20;
        const REDEFINE_ANY = 1 << 21;
        const OWN_CPU_TIME = 1 << 22;
        const CPU_TIME = 1 << 23;
        const ENTRIES = 1 << 24;
        const EXITS = 1 << 25;
        const ALL_CLASS_FILES = 1 << 26;
        const MONITOR_EVENTS = 1 << 28;
        const BINDINGS = 1 << 30;
        const COLLECTIONS = 1 << 31;
        const FREED_OBJECTS = 1 << 32;
        const FORCE_RETURN = 1 << 33;
        const MONITOR_DEPTHS = 1 << 34;
        const CONSTANT_POOL = 1 << 35;
        const PREFIXES = 1 << 36;
        const RETRANSFORM = 1 << 37;
        const RETRANSFORM_ANY = 1 << 38;
        const HEAP_EXHAUSTION = 1 << 39;
        const VIRTUAL_THREADS = 1 << 44;
    }
}

impl Can {
    /// These change how code is generated, so the first agent that wants one must ask before the VM runs.
    const DEBUG: Can = Can::WATCH_WRITES
        .union(Can::WATCH_READS)
        .union(Can::POP_FRAME)
        .union(Can::LOCALS)
        .union(Can::STEP)
        .union(Can::EXCEPTIONS)
        .union(Can::FRAME_POPS)
        .union(Can::BREAK)
        .union(Can::ENTRIES)
        .union(Can::EXITS)
        .union(Can::FORCE_RETURN);

    fn offered() -> Can {
        let mut offered = Can::all();
        offered.set(Can::DEBUG, is_loading() || debugging::is_debuggable());
        offered.set(Can::VIRTUAL_THREADS, jdk::release() >= 21);
        offered
    }

    /// What it takes to hear of an event. `None` for those that the VM never sends.
    pub fn needed_for(event: Event) -> Option<Can> {
        use Event::*;
        Some(match event {
            Exception | ExceptionCatch => Can::EXCEPTIONS,
            SingleStep => Can::STEP,
            FramePop => Can::FRAME_POPS,
            Breakpoint => Can::BREAK,
            FieldAccess => Can::WATCH_READS,
            FieldModification => Can::WATCH_WRITES,
            MethodEntry => Can::ENTRIES,
            MethodExit => Can::EXITS,
            NativeMethodBind => Can::BINDINGS,
            MonitorWait | MonitorWaited | MonitorContended | MonitorEntered => Can::MONITOR_EVENTS,
            CollectionStart | CollectionFinish => Can::COLLECTIONS,
            ObjectFree => Can::FREED_OBJECTS,
            VirtualThreadStart | VirtualThreadEnd => Can::VIRTUAL_THREADS,
            CompiledMethodLoad | CompiledMethodUnload | VmObjectAlloc | SampledObjectAlloc => return None,
            _ => Can::empty(),
        })
    }
}

/// A `jvmtiCapabilities`, whose second half is unused.
type Set = [u32; 4];

fn write(out: Out<Set>, can: Can) -> Status {
    out.set([can.bits() as u32, (can.bits() >> u32::BITS) as u32, 0, 0])
}

fn read(set: In<Set>) -> Result<Can, Error> {
    let [low, high, ..] = set.slice(1)?[0].map(u64::from);
    Ok(Can::from_bits_retain(high << u32::BITS | low))
}

pub fn held(agent: Agent, out: Out<Set>) -> Status {
    write(out, agent.capabilities())
}

pub fn potential(out: Out<Set>) -> Status {
    write(out, Can::offered())
}

pub fn add(agent: Agent, set: In<Set>) -> Status {
    let wanted = read(set)?;
    Error::NOT_AVAILABLE.unless(Can::offered().contains(wanted))?;
    if wanted.intersects(Can::DEBUG) {
        debugging::make_debuggable();
    }
    match wanted.intersects(Can::REDEFINE | Can::RETRANSFORM) {
        true if is_loading() => speculation::expect_redefinition(),
        true => enter_vm(|t| t.map(speculation::allow_redefinition)).ok_or(Error::UNATTACHED_THREAD)?,
        false => {}
    }
    agent.capabilities.fetch_or(wanted.bits(), Relaxed);
    Ok(())
}

pub fn relinquish(agent: Agent, set: In<Set>) -> Status {
    read(set).map(|given_up| _ = agent.capabilities.fetch_and(!given_up.bits(), Relaxed))
}
