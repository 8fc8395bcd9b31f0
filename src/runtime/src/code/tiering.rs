//! When a method moves to the next tier.
//!
//! Interpreted and baseline code count calls and loop turns down, and come here when a count runs out. A loop's count
//! is never granted more than [`LOOP_PERIOD`] turns, so this is also where loops poll for safepoints.
//!
//! A method that an earlier run has compiled comes here at its second call, for its [saved code](crate::warm) or
//! else for baseline code.

use std::sync::OnceLock;

use cortado_classfile::Bci;
use parking_lot::Mutex;

use super::{Blob, BlobKind, MethodData, cache, generator, reclaim};
use crate::frames::{BytecodeFrame, Frame};
use crate::optimized::Cause;
use crate::options::{self, Mode};
use crate::warm::{self, Step};
use crate::{MethodRef, Thread, compile_time, outln};

/// Compiling a bytecode costs about as much as interpreting it some tens of times, and its code takes memory.
const BASELINE_CALLS: u32 = 100;
/// A loop's body is a small part of its method.
const TURNS_PER_CALL: u32 = 8;
/// The wait of a method that earlier runs have compiled. Its first call links most of what its code needs.
const KNOWN_CALLS: u32 = 1;
const CALL_PERIOD: u32 = 1024;
const LOOP_PERIOD: u32 = 2048;
const NEVER: u32 = i32::MAX as u32;

/// The last tier. It hears of a method that runs baseline code about once in every thousand calls or turns, and may
/// grant the counters less to hear sooner.
pub trait Optimizer: Sync {
    /// The method is being entered. The optimizer installs its code through the method's entry.
    fn method_is_warm(&self, t: &mut Thread, data: &'static MethodData);

    /// A baseline frame has arrived at the loop that starts at `bci`. The result
    /// is code that takes the frame over; it is jumped to with the frame's own `rbp` and `rsp`.
    fn loop_is_warm(&self, t: &mut Thread, data: &'static MethodData, bci: Bci) -> Option<u32>;

    /// All that an earlier run had when it compiled the method is there again.
    fn method_is_due(&self, t: &mut Thread, data: &'static MethodData);

    /// The stubs that optimized code may call, which have the same numbers in every run.
    fn stub(&self, number: u32) -> Option<u32>;

    /// Whether a trap with this reason would happen in another run too.
    fn is_lasting_trap(&self, reason: u8) -> bool;

    /// These classes are being unloaded. The world is stopped.
    fn forget_classes(&self, is_dead: &dyn Fn(crate::ClassRef) -> bool);

    /// A frame of `blob` is being deoptimized, because of what happened at `bci` of `method`, which may be inlined.
    fn code_gave_up(&self, t: &mut Thread, blob: &'static Blob, method: MethodRef, bci: Bci, cause: Cause);
}

static OPTIMIZER: OnceLock<&dyn Optimizer> = OnceLock::new();

/// Whether the options leave room for one.
pub fn wants_optimizer() -> bool {
    options::get().tiered_stop_at_level >= 4 && options::get().mode != Mode::Interpreted
}

pub fn set_optimizer(optimizer: &'static dyn Optimizer) {
    _ = OPTIMIZER.set(optimizer);
}

pub(crate) fn optimizer() -> Option<&'static dyn Optimizer> {
    OPTIMIZER.get().copied()
}

/// Whether baseline code has a reader for its counts.
pub fn has_optimizer() -> bool {
    OPTIMIZER.get().is_some()
}

/// The calls that a method is interpreted for. `None` if it always is.
fn baseline_threshold() -> Option<u32> {
    let options = options::get();
    match options.mode {
        _ if options.tiered_stop_at_level == 0 => None,
        Mode::Interpreted => None,
        Mode::Compiled => Some(0),
        Mode::Mixed => Some(options.baseline_threshold.unwrap_or(BASELINE_CALLS).min(NEVER)),
    }
}

pub(super) fn start_counting(data: &MethodData) {
    let calls = baseline_threshold().unwrap_or(NEVER);
    data.calls.grant(calls);
    data.loop_turns.grant(calls.saturating_mul(TURNS_PER_CALL).min(LOOP_PERIOD));
}

/// A way into a method that is never freed, unlike its baseline code, so that other code may jump to it.
pub fn lasting_entry(method: MethodRef) -> u32 {
    generator().first_entry(method)
}

/// Where calls of a method go when it has no optimized code.
pub(crate) fn unoptimized_entry(method: MethodRef) -> u32 {
    if method.code.successor().is_some() {
        return super::stubs().forward;
    }
    let baseline = method.code.data().and_then(MethodData::baseline);
    baseline.map_or_else(|| generator().first_entry(method), |blob| blob.start)
}

/// Has these methods start again without their baseline code. Frames may still run that, so it is never freed.
pub(crate) fn discard_baseline_code(is_stale: impl Fn(&MethodData) -> bool) {
    crate::metadata::for_each_domain(|domain| {
        for data in domain.classes().into_iter().flat_map(|class| class.methods()).filter_map(|it| it.code.data()) {
            if data.baseline().is_some()
                && is_stale(data)
                && let Some(blob) = data.replace_baseline(None)
            {
                data.method().code.replace_entry(blob.start, super::stubs().first_call);
                start_counting(data);
            }
        }
    });
}

/// Chooses the entry of a method that is called for the first time.
pub(super) fn first_call(method: MethodRef) -> u32 {
    method.code.replace_entry(super::stubs().first_call, generator().first_entry(method));
    if let Some((data, threshold)) = method.code.data().zip(baseline_threshold()) {
        if warm::is_known(data) {
            data.calls.grant(KNOWN_CALLS.min(threshold));
        }
        if threshold == 0 {
            compile(data);
        }
    }
    method.code.entry()
}

/// The method's baseline code, which is made now if need be.
fn compile(data: &'static MethodData) -> Option<&'static Blob> {
    // A lock for each stripe of methods, so that threads seldom wait for each other.
    static COMPILING: [Mutex<()>; 31] = [const { Mutex::new(()) }; _];
    let blob = data.baseline().or_else(|| {
        if cache::is_full() {
            return None;
        }
        let _compiling = COMPILING[data.address() as usize % COMPILING.len()].lock();
        data.baseline().or_else(|| {
            let started = std::time::Instant::now();
            let (method, blob) = (data.method(), compile_time::measure(|| generator().compile(data))?);
            crate::recording::compiled(method, "baseline", started, blob.size);
            data.replace_baseline(Some(blob));
            warm::note_baseline(data);
            if options::get().print_compilation {
                outln!("baseline {method:?}, {} bytes", blob.size);
            }
            Some(blob)
        })
    })?;
    // Also for old code: optimized code that was retired while this was being made has sent calls to the interpreter.
    data.method().code.replace_entry(generator().first_entry(data.method()), blob.start);
    Some(blob)
}

/// A frame is being entered, and its method's count of calls has run out.
pub(super) fn calls_expired(t: &mut Thread, frame: Frame, data: &'static MethodData) {
    let Some(threshold) = baseline_threshold() else { return data.calls.grant(NEVER) };
    data.calls.grant(CALL_PERIOD);
    reclaim::if_full(t);
    let is_planned = follow_plan(t, data);
    match (&frame.blob.kind, OPTIMIZER.get()) {
        (BlobKind::Baseline(_), Some(optimizer)) => optimizer.method_is_warm(t, data),
        _ if is_planned && data.calls.count() < threshold => {}
        _ if data.optimization.code_size() != 0 => data.calls.grant(threshold),
        _ => _ = compile(data),
    }
}

/// Goes on with what an earlier run has saved for the method, and tells whether there is anything.
fn follow_plan(t: &mut Thread, data: &'static MethodData) -> bool {
    let Some((step, optimizer)) = warm::advance(t, data).zip(optimizer()) else { return false };
    // Most attempts that fail are over at once, and the rest get rarer.
    data.calls.grant(if step == Step::Waits { (data.calls.count() / 2).min(CALL_PERIOD) } else { BASELINE_CALLS });
    if step == Step::IsDue {
        optimizer.method_is_due(t, data);
    }
    true
}

/// The count of turns has run out at the head of a loop. Returns the code to go on in, if it is other code.
pub(super) fn turns_expired(t: &mut Thread, frame: Frame, state: BytecodeFrame) -> Option<u32> {
    let BytecodeFrame { data, bci, .. } = state;
    data.loop_turns.grant(LOOP_PERIOD);
    let threshold = baseline_threshold()?;
    reclaim::if_full(t);
    follow_plan(t, data);
    let replaces = options::get().use_on_stack_replacement;
    match frame.blob.kind {
        BlobKind::Baseline(_) if replaces => OPTIMIZER.get()?.loop_is_warm(t, data, bci),
        BlobKind::Interpreter if data.loop_turns.count() / TURNS_PER_CALL >= threshold => {
            compile(data).filter(|_| replaces)?.entry_at(bci)
        }
        _ => None,
    }
}
