//! From bytecode to a graph, in one pass that inlines as it goes.
//!
//! Each method, the root or an inlined one, is read in a [`Scope`]. Paths are left as *open* blocks until all those
//! that lead to one place are known, and are joined only if there are several. What has never happened is not
//! compiled: it deoptimizes, the trap is counted at its bytecode, and the next compilation sees the count and builds
//! the general case. So no speculation fails twice.

mod arrays;
mod branches;
mod bytecodes;
mod calls;
mod checks;
mod entry;
mod exceptions;
mod flow;
mod frame;
mod fresh;
mod handles;
mod inlining;
mod intrinsics;
mod locks;
mod objects;
mod paths;
mod polymorphism;
mod switches;
mod threading;
mod types;

use std::rc::Rc;

use cortado_classfile::{Bci, Code, Instruction};
use cortado_runtime::MethodRef;
use cortado_runtime::code::{MethodData, Profile};
use smallvec::SmallVec;

pub use self::flow::Flow;
use self::frame::Frame;
pub use self::intrinsics::Intrinsic;
use self::paths::{Edges, LoopHeader, Outcomes};
use crate::ir::{Entry, Graph, Reason, State};
use crate::simplify::{Simplifier, Stage};
use crate::vm::{Vm, method_id};

/// With these, the compiler's memory stays within some tens of megabytes.
const MOST_NODES: usize = 40_000;
const MOST_STATE_SLOTS: usize = 1 << 20;

/// Why a method stays in the baseline tier.
pub type Refusal = &'static str;

#[derive(Clone, Copy)]
pub struct Request {
    pub data: &'static MethodData,
    /// The loop header at which a running frame is to be taken over.
    pub osr: Option<Bci>,
    /// The method has been deoptimized so often that only its profile's certainties are used.
    pub is_cautious: bool,
}

/// The reading of one method.
struct Scope {
    method: MethodRef,
    data: &'static MethodData,
    profile: Option<&'static Profile>,
    code: Code<'static>,
    local_count: usize,
    flow: Rc<Flow>,
    /// The state of the call that this method is inlined at.
    caller: Option<State>,
    /// For each stretch, the paths that have arrived at it, or have come back to it.
    arrivals: Vec<Edges>,
    headers: Vec<LoopHeader>,
    returns: Outcomes,
    /// The paths on which an exception leaves the method, with that exception.
    throws: Outcomes,
    stretch: usize,
    /// The frequencies of the paths that have gone ahead to each side of the stretch's branch.
    threaded: [f32; 2],
    instruction: Instruction<'static>,
    frame: Frame,
    top_before: usize,
    state_before: Option<State>,
}

struct Builder<'a> {
    s: Simplifier<'a>,
    vm: &'a Vm,
    request: Request,
    scope: Scope,
    /// The scopes that wait for an inlined method, from the root.
    callers: Vec<Scope>,
    /// About how often the entry has run, which turns a frequency into a count.
    entries: f32,
    state_slots: usize,
    /// How many instructions have outcomes that wait while the rest of their stretch is read for others.
    splits: usize,
    refusal: Option<Refusal>,
}

pub fn build<'a>(vm: &'a Vm, request: Request, graph: &'a mut Graph) -> Result<(), Refusal> {
    const TANGLED: Refusal = "subroutines or tangled loops";
    let (data, method) = (request.data, request.data.method());
    let flow = match request.osr {
        Some(bci) => Rc::new(Flow::of(method.info(), bci).ok_or(TANGLED)?),
        None => vm.flow(method).ok_or(TANGLED)?,
    };
    let mut builder = Builder {
        s: Simplifier::new(graph, vm, Stage::Early),
        vm,
        request,
        scope: Scope::new(data, flow, None),
        callers: Vec::new(),
        entries: inlining::entries(data),
        state_slots: 0,
        splits: 0,
        refusal: None,
    };
    builder.read_root();
    builder.refusal.map_or(Ok(()), Err)
}

impl Request {
    pub fn empty_graph(&self) -> Graph {
        Graph::new(method_id(self.data.method()), Entry::Call)
    }
}

impl Scope {
    fn new(data: &'static MethodData, flow: Rc<Flow>, caller: Option<State>) -> Scope {
        let code = data.code();
        Scope {
            method: data.method(),
            data,
            profile: data.profile(),
            code,
            local_count: code.max_locals().into(),
            caller,
            arrivals: vec![SmallVec::new(); flow.stretches.len()],
            headers: Vec::new(),
            returns: Outcomes::new(),
            throws: Outcomes::new(),
            stretch: 0,
            threaded: [0.0; 2],
            instruction: code.instruction_at(flow.stretches[0].start),
            frame: Frame::new(code),
            top_before: 0,
            state_before: None,
            flow,
        }
    }
}

impl Builder<'_> {
    fn bci(&self) -> Bci {
        self.scope.instruction.bci
    }

    /// Whether the current point can be reached.
    fn is_live(&self) -> bool {
        self.s.block().is_some()
    }

    fn frequency(&self) -> f32 {
        self.s.block().map_or(0.0, |block| self.s.graph[block].frequency)
    }

    /// Whether a speculation of this kind has never failed at the current instruction.
    fn may_speculate(&self, reason: Reason) -> bool {
        self.scope.data.traps.count(self.bci(), reason as u8) == 0
    }

    /// Whether the current instruction may count on its profile being complete.
    fn may_trust_profile(&self, reason: Reason) -> bool {
        !self.request.is_cautious && self.may_speculate(reason)
    }

    fn deopt(&mut self, reason: Reason) {
        let state = self.state_before();
        self.s.deopt(reason, state);
    }

    fn refuse(&mut self, refusal: Refusal) {
        self.refusal.get_or_insert(refusal);
        self.s.leave();
    }

    /// Reads the scope's method, starting from the current block and frame.
    fn read_method(&mut self) {
        self.arrive(0);
        for stretch in 0..self.scope.arrivals.len() {
            if self.s.graph.nodes.len() > MOST_NODES || self.state_slots > MOST_STATE_SLOTS {
                self.refuse("too large");
            }
            if self.refusal.is_some() {
                return;
            }
            if self.start_stretch(stretch) {
                self.read_stretch(self.scope.flow.stretches[stretch].start);
            }
        }
        self.close_loops();
    }

    /// Reads the current stretch from `bci` to its end.
    fn read_stretch(&mut self, mut bci: Bci) {
        let end = self.scope.flow.stretches[self.scope.stretch].end;
        while self.is_live() && bci < end {
            self.begin_instruction(self.scope.code.instruction_at(bci));
            self.translate();
            bci = self.scope.instruction.next();
        }
        if self.is_live() {
            self.go_to(end);
        }
    }

    fn begin_instruction(&mut self, instruction: Instruction<'static>) {
        let scope = &mut self.scope;
        (scope.instruction, scope.top_before, scope.state_before) = (instruction, scope.frame.top, None);
    }
}
