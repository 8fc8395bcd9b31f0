//! Faults and panics: the few that Java code is meant to survive, and the report on all others.
//!
//! The report is written a line at a time, the most trustworthy first, since making it may fault again.

use std::fmt;
use std::io;
use std::sync::atomic::AtomicI32;
use std::sync::atomic::Ordering::SeqCst;

use cortado_platform::signal::{self, FaultContext, FaultHandlers, Register, Signal};
use cortado_platform::thread::OsThreadId;
use cortado_platform::{Addr, Bytes, elf, memory, process};

use super::State;
use crate::frames::{self, Frames};
use crate::stack::Location;
use crate::{Thread, code, embedder, jdk};

const MOST_FRAMES: usize = 64;
/// The report allocates, so after a fault inside `malloc` it waits for a lock that its own thread holds.
const SECONDS_TO_REPORT: u32 = 20;

/// Takes over the signals for faults, and adds the Java frames to the message of a panic.
pub fn install() -> io::Result<()> {
    let print_panic = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        print_panic(panic);
        if begin_report() {
            with_current(|t| {
                describe_thread(t);
                describe_java_frames(frames::frames(t));
            });
            embedder::announce_abort();
        }
    }));
    signal::handle_faults(FaultHandlers { recover, report })
}

/// Turns a null check that has trapped into a call of the stub that throws.
fn recover(context: &mut FaultContext<'_>) -> bool {
    let (pc, sp) = (context.pc(), context.get(Register::Rsp) - Bytes::WORD);
    if let Some(again) = (context.signal() == Signal::BUS).then(|| code::handle_bus_error(pc.get())).flatten() {
        // SAFETY: the entry that has faulted has made no frame, and has left the arguments as they were.
        unsafe { context.set(Register::Rip, Addr::new(again)) };
        return true;
    }
    let stub = match context.signal() {
        Signal::SEGV => code::handle_trap(pc.get(), context.address()),
        // The interpreter repeats an optimized access to a mapped file, and makes an error of its fault.
        Signal::BUS => code::blob_at(pc.get()).and_then(|blob| blob.exit_for_trap(pc.get())),
        _ => None,
    };
    let Some(stub) = stub else { return false };
    // SAFETY: generated code keeps nothing below its stack pointer, and the stub expects to be called like this.
    unsafe {
        sp.write(pc + Bytes::new(1));
        context.set(Register::Rsp, sp);
        context.set(Register::Rip, Addr::new(stub));
    }
    true
}

macro_rules! say {
    ($($text:tt)*) => { say(format_args!($($text)*)) };
}

fn say(line: fmt::Arguments<'_>) {
    process::write_error(format!("{line}\n").as_bytes());
}

/// Lets one thread report. Returns false to a thread that has failed while reporting, and never returns to others.
fn begin_report() -> bool {
    static REPORTER: AtomicI32 = AtomicI32::new(0);
    let me = OsThreadId::current().0;
    match REPORTER.compare_exchange(0, me, SeqCst, SeqCst) {
        Ok(_) => {
            process::end_within(SECONDS_TO_REPORT);
            true
        }
        Err(reporter) if reporter == me => false,
        Err(_) => loop {
            std::thread::park();
        },
    }
}

fn with_current(describe: impl FnOnce(&Thread)) {
    if let Some(t) = Thread::current() {
        // SAFETY: the thread's own code is interrupted, and will not run again.
        describe(unsafe { t.as_ref() });
    }
}

fn report(context: &FaultContext<'_>) {
    if !begin_report() {
        return process::write_error(b"# The report ends here: making it has failed.\n");
    }
    let (signal, pc) = (context.signal().name(), context.pc());
    say!("#\n# A fatal error has been detected by Cortado, on JDK {}:\n#", jdk::release());
    say!("#  SIG{signal} at pc={pc}, address={}, pid={}", context.address(), std::process::id());
    say!("#  in {}\n#", describe_code(pc));
    let in_generated_code = code::blob_at(pc.get()).is_some();
    with_current(|t| {
        if t.stack.bounds().is_overflow(context.address()) {
            say!("# The thread's stack has overflowed outside Java code, where StackOverflowError cannot be thrown.");
            say!("# Look for runaway recursion in native code, or raise -Xss.\n#");
        } else if t.state() == State::Native {
            say!("# The crash happened outside the VM, in native code.\n#");
        }
    });
    describe_registers(context);
    if !in_generated_code {
        say!("\nNative frames:");
        context.native_frames(MOST_FRAMES).into_iter().for_each(|pc| say!("  {}", describe_code(pc)));
    }
    say!("\nMappings of the VM:");
    for it in memory::ledger() {
        say!("  {} {:>10} reserved {:>10} committed  {}", it.base, it.reserved, it.committed, it.owner.0);
    }
    with_current(|t| {
        describe_thread(t);
        // SAFETY: not certain, which is why this comes last. Generated code keeps its frame pointer in `rbp`.
        let callers = || unsafe { Frames::callers_of(context.get(Register::Rbp)) };
        describe_java_frames(if in_generated_code { callers() } else { frames::frames(t) });
    });
    embedder::announce_abort();
}

fn describe_code(pc: Addr) -> String {
    match code::blob_at(pc.get()) {
        Some(blob) => format!("[{blob}+{:#x}]", pc.get() - blob.start as usize),
        None => elf::describe(pc).unwrap_or_else(|| pc.to_string()),
    }
}

fn describe_registers(context: &FaultContext<'_>) {
    say!("\nRegisters:");
    for row in Register::ALL.chunks(4) {
        let cells: Vec<_> = row.iter().map(|&it| format!("{:>5}={}", format!("{it:?}"), context.get(it))).collect();
        say!("{}", cells.concat().to_lowercase());
    }
}

fn describe_thread(t: &Thread) {
    let (name, stack) = (t.name(), t.stack.bounds());
    say!("\nThread \"{name}\", in state {:?}, with the stack {}..{}", t.state(), stack.low, stack.high);
}

fn describe_java_frames(frames: Frames) {
    say!("Java frames:");
    for frame in frames.java().take(MOST_FRAMES) {
        say!("  {}, bci {}", Location::from(frame), frame.bci.0);
    }
}
