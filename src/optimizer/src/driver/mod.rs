//! When methods are optimized, and what a failed guard leads to.

mod compile;
mod queue;
mod saving;

use cortado_classfile::Bci;
use cortado_runtime::code::{Blob, MethodData, tiering};
use cortado_runtime::optimized::Cause;
use cortado_runtime::{ClassRef, MethodRef, Thread, logging, options, speculation};
use strum::VariantNames;

use crate::ir::Reason;
use crate::passes::Pass;

/// The calls after which a method is optimized. Loop turns count as a fraction of a call.
const HOT_CALLS: u32 = 2000;
const TURNS_PER_CALL: u32 = 12;
/// A frame that is stuck in a loop needs code of its own, which serves only a few frames, so it waits longer.
const OSR_FACTOR: u32 = 2;

/// After its code has been retired this often, a method is compiled without trust in its profile, and every few
/// further times double its wait, up to a limit.
const CAUTIOUS_RESTARTS: u8 = 16;
const RESTARTS_PER_DOUBLING: u8 = 4;
const MOST_DOUBLINGS: u8 = 10;

struct Tier;

/// Makes the optimizer the last tier, unless the options say otherwise. Its thread starts with its first work.
pub fn install() -> Result<(), String> {
    if let Some(name) = options::get().disable_passes.iter().find(|name| !Pass::VARIANTS.contains(&name.as_str())) {
        return Err(format!("-XX:DisablePasses: there is no pass '{name}'; there are {}", Pass::VARIANTS.join(", ")));
    }
    if tiering::wants_optimizer() {
        tiering::set_optimizer(&Tier);
    }
    Ok(())
}

/// The heat at which the method is optimized.
fn threshold(data: &MethodData) -> u32 {
    let options = options::get();
    let calls = if options.stress_optimizer { 0 } else { options.optimize_threshold.unwrap_or(HOT_CALLS) };
    match data.optimization.restarts().saturating_sub(CAUTIOUS_RESTARTS) / RESTARTS_PER_DOUBLING {
        0 => calls,
        doublings => calls.max(HOT_CALLS).saturating_mul(1 << doublings.min(MOST_DOUBLINGS)),
    }
}

/// How much the method has run in the baseline tier, in calls.
fn heat(data: &MethodData) -> u32 {
    let (calls, turns) = data.optimization.recent_counts(data);
    calls.saturating_add(turns / TURNS_PER_CALL)
}

fn is_wanted(data: &MethodData) -> bool {
    let is_current = data.method().code.successor().is_none();
    // Only the lower tiers register finalizers.
    is_current
        && !data.method().is_root_constructor()
        && !data.optimization.is_refused()
        && cortado_runtime::boot::has_reached(cortado_runtime::boot::Phase::CanThrow)
}

/// Makes sure that a threshold below the usual period of the counters is noticed in time.
fn hear_sooner(counter: &cortado_runtime::code::Counter, events: u32) {
    if events < HOT_CALLS / 2 {
        counter.grant(events);
    }
}

impl tiering::Optimizer for Tier {
    fn method_is_warm(&self, t: &mut Thread, data: &'static MethodData) {
        if !is_wanted(data) || data.optimization.code_size() != 0 {
            return;
        }
        if heat(data) >= threshold(data) {
            queue::submit(t, data, None);
        }
        hear_sooner(&data.calls, threshold(data));
    }

    fn loop_is_warm(&self, t: &mut Thread, data: &'static MethodData, bci: Bci) -> Option<u32> {
        if !is_wanted(data) {
            return None;
        }
        let (calls, turns) = data.optimization.recent_counts(data);
        if calls > 1 && heat(data) >= threshold(data) && data.optimization.code_size() == 0 {
            queue::submit(t, data, None);
        }
        hear_sooner(&data.loop_turns, threshold(data).saturating_mul(TURNS_PER_CALL).max(TURNS_PER_CALL));
        speculation::osr_entry(data, bci).or_else(|| {
            // Where calls are short, the next one will enter optimized code soon enough.
            let is_stuck =
                turns / TURNS_PER_CALL / calls.max(1) >= threshold(data) / 8 || data.optimization.code_size() != 0;
            (is_stuck && turns / TURNS_PER_CALL / OSR_FACTOR >= threshold(data))
                .then(|| queue::submit(t, data, Some(bci)))?;
            speculation::osr_entry(data, bci)
        })
    }

    fn code_gave_up(&self, _: &mut Thread, blob: &'static Blob, method: MethodRef, bci: Bci, cause: Cause) {
        let reason = match cause {
            Cause::Guard(number) => Reason::from_repr(number).expect("the back end numbers reasons so"),
            Cause::Exception => Reason::Exception,
        };
        let data = MethodData::of(method);
        // Frames that were already in the code tell nothing new when they fail too.
        if reason != Reason::Interpret && (speculation::retire(blob) || data.traps.count(bci, reason as u8) == 0) {
            data.record_trap(bci, reason as u8);
        }
        if options::get().trace_deoptimization {
            logging::write_quietly(std::io::stdout(), &format!("deoptimize {blob}: {reason} at {method} @{}\n", bci.0));
        }
    }

    fn method_is_due(&self, t: &mut Thread, data: &'static MethodData) {
        if is_wanted(data) {
            queue::submit(t, data, None);
        }
    }

    fn stub(&self, number: u32) -> Option<u32> {
        crate::backend::numbered_stub(number as usize)
    }

    fn is_lasting_trap(&self, reason: u8) -> bool {
        reason != Reason::Unresolved as u8
    }

    fn forget_classes(&self, is_dead: &dyn Fn(ClassRef) -> bool) {
        queue::remove(|data| is_dead(data.method().holder()));
        crate::vm::note_unloading();
    }
}
