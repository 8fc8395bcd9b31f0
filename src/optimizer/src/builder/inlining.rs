//! Which calls are inlined, and how.
//!
//! The oftener a call has run, the larger its method may be. The limits tighten as the graph grows, so that a large
//! method gets its accessors and its hottest calls, and compile time stays in proportion.

use cortado_classfile::{Bci, OpcodeFlags, VmAnnotations};
use cortado_runtime::code::MethodData;
use cortado_runtime::{MethodRef, logging, options};

use super::branches::MATURE_COUNT;
use super::bytecodes::condition_of;
use super::calls::Invocation;
use super::paths::Outcomes;
use super::{Builder, Refusal, Scope};

/// The most bytes of bytecode that are inlined at any call. Options give the limits for warm and hot ones.
const TRIVIAL_SIZE: usize = 10;
/// How often a call has run when it is warm, busy or hot, if the root has run at most [`MOST_ENTRIES`] times.
const WARM_COUNT: f32 = 30.0;
const BUSY_COUNT: f32 = 100.0;
const HOT_COUNT: f32 = 400.0;
const MOST_ENTRIES: u32 = 2000;
/// A method up to this many times larger than a small one may count as small, if the rest of it has never run.
const MOSTLY_UNUSED: usize = 4;
/// The size of the graph at which not even forced methods are inlined.
const FORCED_BUDGET: usize = 20_000;
const MOST_FORCED_DEPTH: usize = 80;

/// About how often the root method has been called while it was profiled.
pub(super) fn entries(data: &MethodData) -> f32 {
    let calls = data.profile().filter(|_| !options::get().stress_optimizer).map(|profile| profile.calls(data));
    calls.map_or(MOST_ENTRIES, |calls| calls.clamp(1, MOST_ENTRIES)) as f32
}

fn is_forced(method: MethodRef) -> bool {
    method.annotations.intersects(VmAnnotations::FORCE_INLINE | VmAnnotations::LAMBDA_FORM_COMPILED)
}

impl Builder<'_> {
    /// About how often the current point has run.
    fn count(&self) -> f32 {
        self.frequency() * self.entries
    }

    /// Whether the current point runs often enough to be worth more code.
    pub(super) fn is_busy(&self) -> bool {
        self.count() >= BUSY_COUNT
    }

    /// Whether a path of this frequency is hot, and the graph has room for more of it.
    pub(super) fn may_grow_for(&self, frequency: f32) -> bool {
        frequency * self.entries >= HOT_COUNT && self.s.graph.nodes.len() < options::get().inlining_budget as usize / 2
    }

    /// Whether a call of `method` would be inlined, on a path that takes this `share` of the current one.
    pub(super) fn is_inlinable(&self, method: MethodRef, share: f32) -> bool {
        self.vm.intrinsic(method).is_some() || self.decide(method.current(), self.count() * share).is_ok()
    }

    /// Why the method is inlined at a call that has run `count` times, or why not.
    fn decide(&self, method: MethodRef, count: f32) -> Result<&'static str, Refusal> {
        let size = method.bytecode().ok_or("no bytecode")?.bytes().len();
        let limits = options::get();
        let (small, budget) = (limits.max_inline_size as usize, limits.inlining_budget as usize);
        let is_small = size <= small;
        let nodes = self.s.graph.nodes.len();
        let scopes = || self.callers.iter().chain([&self.scope]).map(|scope| scope.method);
        let changes_thread = |method: MethodRef| method.annotations.contains(VmAnnotations::CHANGES_CURRENT_THREAD);
        let recursion = scopes().filter(|&outer| outer == method).count();
        let is_in_loop = || self.callers.iter().chain([&self.scope]).any(|it| it.flow.stretches[it.stretch].is_in_loop);
        self.vm.recall(method);
        let history = method.code.data().map(|data| &data.optimization);
        match () {
            _ if !limits.inline => Err("inlining is off"),
            _ if method.annotations.contains(VmAnnotations::DONT_INLINE) => Err("annotated not to be"),
            _ if changes_thread(method) && !changes_thread(self.request.data.method()) => Err("changes the thread"),
            _ if history.is_some_and(|history| history.is_refused()) => Err("cannot be compiled"),
            _ if self.callers.len() >= MOST_FORCED_DEPTH || nodes > FORCED_BUDGET => Err("the graph is full"),
            _ if is_forced(method) && (count >= 1.0 || is_small) => Ok("forced"),
            _ if recursion > if size <= 2 * TRIVIAL_SIZE { 3 } else { 1 } => Err("recursive"),
            _ if size <= TRIVIAL_SIZE => Ok("trivial"),
            // One call, however cold, keeps every load inside its loop.
            _ if count < WARM_COUNT && !(is_small && is_in_loop() && nodes < budget / 4) => Err("cold"),
            _ if scopes().filter(|&outer| !is_forced(outer)).count() > limits.max_inline_level as usize => {
                Err("too deep")
            }
            _ if nodes > budget => Err("the graph is large"),
            _ if history.is_none() => Err("has never run"),
            _ if history.is_some_and(|history| history.code_size() > limits.inline_small_code) => Err("has large code"),
            _ if is_small => Ok("small"),
            _ if count >= BUSY_COUNT && size <= MOSTLY_UNUSED * small && Self::used_size(method) <= small => {
                Ok("little of it runs")
            }
            _ if size > limits.freq_inline_size as usize => Err("too large"),
            _ if count < HOT_COUNT || nodes > budget / 2 => Err("not hot enough for its size"),
            _ => Ok("hot"),
        }
    }

    /// The bytes of bytecode that are left of a method without the branches that it has never taken.
    fn used_size(method: MethodRef) -> usize {
        let Some((data, profile)) = method.code.data().and_then(|data| Some((data, data.profile()?))) else {
            return usize::MAX;
        };
        let (code, mut size) = (data.code(), 0);
        let (mut work, mut seen) = (vec![Bci(0)], vec![false; code.bytes().len()]);
        while let Some(bci) = work.pop() {
            if std::mem::replace(&mut seen[bci.index()], true) {
                continue;
            }
            let instruction = code.instruction_at(bci);
            let counts = condition_of(instruction.opcode).map(|_| profile.branch(bci));
            let counts = counts.filter(|it| it.taken.max(it.not_taken) >= MATURE_COUNT);
            size += instruction.bytes().len();
            if counts.is_none_or(|it| it.taken > 0) {
                instruction.for_each_target(|target| work.push(target));
            }
            if counts.is_none_or(|it| it.not_taken > 0) && !instruction.opcode.is(OpcodeFlags::ENDS) {
                work.push(instruction.next());
            }
        }
        size
    }

    pub(super) fn log_inlining(&self, method: MethodRef, verdict: std::fmt::Arguments<'_>) {
        if options::get().print_inlining {
            let indent = 2 * self.callers.len() + 4;
            logging::write_quietly(
                std::io::stdout(),
                &format!("{:indent$}@{} {method}: {verdict}\n", "", self.bci().0),
            );
        }
    }

    pub(super) fn try_inline(&mut self, method: MethodRef, invocation: &Invocation) -> Option<Outcomes> {
        let method = method.current();
        let decision =
            self.decide(method, self.count()).and_then(|why| Ok((why, self.vm.flow(method).ok_or("has subroutines")?)));
        let (why, flow) = decision.inspect_err(|why| self.log_inlining(method, format_args!("called, {why}"))).ok()?;
        self.log_inlining(method, format_args!("inlined, {why}"));
        self.vm.use_body(method);
        let callee = Scope::new(MethodData::of(method), flow, Some(self.state_in_call()));
        self.callers.push(std::mem::replace(&mut self.scope, callee));
        self.pass_arguments(&invocation.args);
        self.read_method();
        let caller = self.callers.pop().expect("it was pushed above");
        let callee = std::mem::replace(&mut self.scope, caller);
        if self.refusal.is_some() {
            self.vm.blame(callee.data);
            return Some(Outcomes::new());
        }
        let exception = self.join(&callee.throws);
        if self.is_live() {
            self.dispatch_exception(exception);
        }
        Some(callee.returns)
    }
}
