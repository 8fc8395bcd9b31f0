//! Instruction selection: from the graph to [`lir`](super::lir), in one pass over each block.
//!
//! Three things are merged into other instructions:
//! - a pure node with one user that can compute it for free, such as a shift inside an address (see [`folding`]);
//! - a load with one user, which is *deferred* while only arithmetic follows and may become a memory operand;
//! - a null check, which is *pending* while only arithmetic follows and may become the trap of the next access.

mod arithmetic;
mod calls;
mod conditions;
mod folding;
mod memory;
mod vector;

use smallvec::SmallVec;

use self::folding::Usage;
pub use self::memory::alu;
use super::Options;
use super::lir::{
    Address, BlockData, BlockId, Function, Inst, Kind, LoopData, LoopId, Need, Operand, Origin, Output, Span, Vreg,
    VregData,
};
use super::order::allocation_order;
use super::registers::RegisterSet;
use crate::analysis::Loops;
use crate::ir::{Block, Cond, Graph, Id, Op, Reason, State, Table, Type, Value};

/// Keeps ratios of frequencies finite.
const LEAST_FREQUENCY: f32 = 1e-6;

pub fn lower(graph: &Graph, options: Options) -> Function {
    let reverse_postorder = graph.reverse_postorder();
    let loops = Loops::compute(graph, &reverse_postorder);
    let order = allocation_order(graph, &reverse_postorder, &loops);
    let mut block_ids = Table::filled(graph.blocks.len(), BlockId::ENTRY);
    for (index, &block) in order.iter().enumerate() {
        block_ids[block] = BlockId::new(index);
    }
    let function = Function {
        vreg_of: Table::filled(graph.nodes.len(), None),
        state_spans: Table::filled(graph.states.len(), None),
        insts: Vec::with_capacity(graph.nodes.len()),
        operands: Vec::with_capacity(2 * graph.nodes.len()),
        ..Function::default()
    };
    let mut lowerer = Lowerer {
        graph,
        options,
        function,
        usage: Usage::compute(graph, &order),
        listed_in: Table::filled(graph.nodes.len(), None),
        rest_of_block: &[],
        pending_null_check: None,
        deferred_load: None,
    };
    let loop_id = |id: crate::analysis::Loop| LoopId::new(id.index());
    for &block in &order {
        let data = &graph[block];
        let start = lowerer.function.insts.len();
        let params = lowerer.lower_block(block);
        lowerer.function.blocks.push(BlockData {
            params,
            insts: Span::new(start, lowerer.function.insts.len()),
            predecessors: data.preds.iter().map(|&pred| block_ids[pred]).collect(),
            successors: data.succs.iter().map(|&succ| block_ids[succ]).collect(),
            frequency: data.frequency.max(LEAST_FREQUENCY),
            innermost_loop: loops.innermost(block).map(loop_id),
        });
    }
    let mut function = lowerer.function;
    for data in loops.all.values() {
        let header = block_ids[data.header];
        let last = BlockId::new(header.index() + data.blocks.len() - 1);
        let insts = Span { start: function.blocks[header].insts.start, end: function.blocks[last].insts.end };
        function.loops.push(LoopData { header, last, insts, parent: data.parent.map(loop_id) });
    }
    function
}

struct Lowerer<'a> {
    graph: &'a Graph,
    options: Options,
    function: Function,
    usage: Usage,
    /// The last state whose list of values each value was put in.
    listed_in: Table<Value, Option<State>>,
    /// The instructions after the one being lowered.
    rest_of_block: &'a [Value],
    /// The object, and its check.
    pending_null_check: Option<(Value, Check)>,
    /// The load, and the check that it does by trapping.
    deferred_load: Option<(Value, Option<Check>)>,
}

/// How a check deoptimizes when it fails.
#[derive(Clone, Copy)]
struct Check {
    state: State,
    reason: Reason,
}

/// An instruction in the making.
struct Draft {
    kind: Kind,
    operands: SmallVec<[Operand; 6]>,
    address: Option<Address>,
    temps: u8,
    clobbers: RegisterSet,
    state: Option<State>,
}

impl Draft {
    fn new(kind: Kind, operands: impl IntoIterator<Item = Operand>) -> Draft {
        let operands = operands.into_iter().collect();
        Draft { kind, operands, address: None, temps: 0, clobbers: RegisterSet::EMPTY, state: None }
    }

    fn with_temps(self, temps: u8) -> Draft {
        Draft { temps, ..self }
    }

    fn clobbering(self, clobbers: RegisterSet) -> Draft {
        Draft { clobbers, ..self }
    }

    fn with_state(self, state: Option<State>) -> Draft {
        Draft { state, ..self }
    }

    /// Makes a fault at the address a failure of `check`.
    fn trap_for(&mut self, check: Option<Check>) {
        self.state = check.map(|check| check.state);
        self.address.iter_mut().for_each(|address| address.on_fault = check.map(|check| check.reason));
    }
}

impl Lowerer<'_> {
    fn lower_block(&mut self, block: Block) -> SmallVec<[Vreg; 4]> {
        let data = &self.graph[block];
        let mut params = SmallVec::new();
        if block == Block::ENTRY {
            self.receive_arguments();
        } else {
            params.extend(data.params.iter().map(|&param| self.vreg(param)));
        }
        self.rest_of_block = &data.insts;
        while let Some(&value) = self.rest_of_block.split_off_first() {
            if !self.usage.is_skipped(self.graph, value) {
                self.lower_node(value);
            }
        }
        params
    }

    fn lower_node(&mut self, value: Value) {
        let node = &self.graph[value];
        match node.op {
            Op::Unary(op) => self.unary(value, op),
            Op::Binary(op) => self.binary(value, op),
            Op::Fma => self.fma(value),
            Op::Select(cond) => self.select(value, cond),
            Op::IsSubclass => self.is_subclass(value),
            Op::ClassOf | Op::ArrayLength | Op::Load(_) => self.load(value),
            Op::Store(access) => self.store(value, access),
            Op::NullCheck => self.check_for_null(value, Reason::NullCheck),
            // A guard that is never counted may fail again and again, which a trap is too slow for.
            Op::Guard(Cond::Ne, reason) if reason != Reason::Interpret && self.is_null(node.args[1]) => {
                self.check_for_null(value, reason)
            }
            Op::Guard(cond, reason) => {
                let test = self.final_test(value, cond);
                self.push(Draft::new(Kind::Guard(test, reason), []).with_state(node.state));
            }
            Op::Branch(cond) => {
                let test = self.final_test(value, cond);
                self.push(Draft::new(Kind::Branch(test), []));
            }
            _ => {
                self.settle();
                self.lower_effect(value);
            }
        }
    }

    /// Lowers a node that nothing deferred or pending may pass.
    fn lower_effect(&mut self, value: Value) {
        let node = &self.graph[value];
        let (kind, need, temps) = match node.op {
            Op::Atomic(op, access) => return self.atomic(value, op, access),
            Op::Call(target) => return self.call(value, target),
            Op::PureCall(function) | Op::Kernel(function, _) => return self.leaf_call(value, function),
            Op::Vector(op) => return self.vector(value, op),
            Op::New | Op::NewArray => return self.allocate(value),
            Op::CaughtException => return self.receive(value, Draft::new(Kind::CaughtException, [])),
            Op::Jump => return self.jump(value),
            Op::Return => return self.leave(value, Kind::Return),
            Op::Throw => return self.leave(value, Kind::Throw),
            Op::MonitorEnter => return self.lock(value, Kind::MonitorEnter),
            Op::MonitorExit => return self.lock(value, Kind::MonitorExit),
            Op::Fence(fence) => (Kind::Fence(fence), Need::Alive, 0),
            Op::KeepAlive => (Kind::KeepAlive, Need::Alive, 0),
            Op::Poll => (Kind::Poll, Need::Alive, 0),
            Op::Switch(table) => (Kind::Switch(table), Need::Register, 1),
            Op::Catch => (Kind::Catch, Need::Alive, 0),
            Op::Deopt(reason) => (Kind::Deopt(reason), Need::Alive, 0),
            Op::Unreachable => (Kind::Unreachable, Need::Alive, 0),
            other => unreachable!("{other:?} does not reach the back end"),
        };
        let draft = self.draft(kind, &node.args, need);
        self.push(draft.with_temps(temps).with_state(node.state));
    }

    fn jump(&mut self, value: Value) {
        let node = &self.graph[value];
        let draft = self.draft(Kind::Jump, &node.args, Need::Anywhere);
        let target = self.graph[node.block].succs[0];
        for (argument, &param) in draft.operands.iter().zip(&self.graph[target].params) {
            let param = self.vreg(param);
            self.function.vregs[argument.vreg].flows_into = Some(param);
        }
        self.push(draft);
    }

    /// Emits what is deferred or pending.
    fn settle(&mut self) {
        self.emit_deferred_load();
        self.emit_pending_null_check();
    }

    fn new_vreg(&mut self, ty: Type, origin: Origin) -> Vreg {
        self.function.vregs.push(VregData { ty, origin, address: None, preferred: None, flows_into: None })
    }

    fn vreg(&mut self, value: Value) -> Vreg {
        if self.is_deferred(value) {
            self.emit_deferred_load();
        }
        if let Some(vreg) = self.function.vreg_of[value] {
            return vreg;
        }
        let origin = match self.graph[value].op {
            Op::Const(bits) => Origin::Constant(bits),
            Op::Object(cell) => Origin::Object(cell),
            Op::Thread => Origin::Thread,
            _ => Origin::Computed,
        };
        let vreg = self.new_vreg(self.graph[value].ty, origin);
        self.function.vreg_of[value] = Some(vreg);
        vreg
    }

    fn operand(&mut self, value: Value, need: Need) -> Operand {
        let is_free = matches!(need, Need::Anywhere | Need::Alive) && self.graph.as_constant(value).is_some();
        Operand { vreg: self.vreg(value), need: if is_free { Need::Constant } else { need } }
    }

    fn register(&mut self, value: Value) -> Operand {
        self.operand(value, Need::Register)
    }

    /// The value of an integer or null constant that fits an immediate.
    fn small_constant(&self, value: Value) -> Option<i32> {
        self.graph.as_constant(value).filter(|_| !self.graph[value].ty.is_float())?.try_into().ok()
    }

    fn is_null(&self, value: Value) -> bool {
        self.graph[value].ty == Type::Ref && self.graph.as_constant(value).is_some()
    }

    /// An immediate if `value` can be one, else an operand of this `need`.
    fn immediate_or(&mut self, value: Value, need: Need) -> Operand {
        self.operand(value, if self.small_constant(value).is_some() { Need::Constant } else { need })
    }

    fn draft(&mut self, kind: Kind, values: &[Value], need: Need) -> Draft {
        Draft::new(kind, values.iter().map(|&value| self.operand(value, need)))
    }

    fn push(&mut self, draft: Draft) {
        self.push_inst(draft, None, Output::Anywhere);
    }

    /// Appends the instruction that computes `value`.
    fn define(&mut self, value: Value, output: Output, draft: Draft) {
        let result = self.vreg(value);
        if matches!(output, Output::OverFirst | Output::OverEither) {
            self.function.vregs[draft.operands[0].vreg].flows_into.get_or_insert(result);
        }
        self.push_inst(draft, Some(result), output);
    }

    fn push_inst(&mut self, draft: Draft, result: Option<Vreg>, output: Output) {
        let Draft { kind, operands, address, temps, clobbers, state } = draft;
        if let Some(state) = state {
            self.list_state_uses(state);
        }
        let start = self.function.operands.len();
        self.function.operands.extend_from_slice(&operands);
        let operands = Span::new(start, self.function.operands.len());
        self.function.insts.push(Inst { kind, operands, address, result, output, temps, clobbers, state });
    }

    fn list_state_uses(&mut self, state: State) {
        if self.function.state_spans[state].is_some() {
            return;
        }
        let (graph, start) = (self.graph, self.function.state_vregs.len());
        for value in graph.state_uses(state) {
            if self.listed_in[value].replace(state) != Some(state) && !graph[value].op.floats() {
                let vreg = self.vreg(value);
                self.function.state_vregs.push(vreg);
            }
        }
        self.function.state_spans[state] = Some(Span::new(start, self.function.state_vregs.len()));
    }
}
