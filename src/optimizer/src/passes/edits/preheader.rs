//! Code that runs before a loop: arithmetic in 64 bits, where bounds made of `int`s cannot wrap, and guards on it.

use super::clone::Substitution;
use crate::analysis::Linear;
use crate::ir::{Binary, Block, Cond, Graph, Op, Reason, State, Type, Unary, Value};
use crate::world::World;

/// Where a loop's poll is in its header. Only arithmetic that its state needs may come before it.
pub fn poll_of(graph: &Graph, header: Block) -> Option<usize> {
    let is_arithmetic = |inst: Value| matches!(graph[inst].op, Op::Unary(_) | Op::Binary(Binary::Add));
    let position = graph[header].insts.iter().position(|&inst| !is_arithmetic(inst))?;
    (graph[graph[header].insts[position]].op == Op::Poll).then_some(position)
}

/// Appends the header's poll, if it has one, to the open block `to`.
pub fn copy_through_poll(graph: &mut Graph, header: Block, values: &mut Substitution, to: Block) {
    for position in poll_of(graph, header).into_iter().flat_map(|poll| 0..=poll) {
        values.copy(graph, graph[header].insts[position], to);
    }
}

/// The state in which the interpreter would enter the loop, if its header still has the poll that tells.
pub fn entry_state(graph: &mut Graph, preheader: Block) -> Option<State> {
    let (header, jump) = (graph[preheader].succs[0], graph.terminator(preheader));
    let poll = poll_of(graph, header)?;
    let mut on_entry = Substitution::of(&graph[header].params, &graph[jump].args);
    graph[preheader].insts.pop();
    (0..poll).for_each(|position| _ = on_entry.copy(graph, graph[header].insts[position], preheader));
    graph[preheader].insts.push(jump);
    graph[graph[header].insts[poll]].state.map(|state| on_entry.state(graph, state))
}

/// How often guards with this state and reason have failed.
pub fn failures(graph: &Graph, world: &dyn World, state: State, reason: Reason) -> u32 {
    world.trap_count(graph[state].method, graph[state].bci, reason)
}

/// Adds instructions to the end of a finished block. The next simplification folds most of them.
pub struct Preheader<'a> {
    pub graph: &'a mut Graph,
    pub block: Block,
}

impl Preheader<'_> {
    pub fn emit(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        self.graph.insert_at_end(self.block, op, ty, args, None)
    }

    pub fn convert(&mut self, ty: Type, value: Value) -> Value {
        if self.graph[value].ty == ty { value } else { self.emit(Op::Unary(Unary::Convert), ty, &[value]) }
    }

    pub fn widen(&mut self, value: Value) -> Value {
        self.convert(Type::I64, value)
    }

    pub fn binary(&mut self, op: Binary, a: Value, b: Value) -> Value {
        self.emit(Op::Binary(op), self.graph[a].ty, &[a, b])
    }

    pub fn with_constant(&mut self, op: Binary, a: Value, bits: i64) -> Value {
        if matches!((op, bits), (Binary::Add, 0) | (Binary::Mul, 1)) {
            return a;
        }
        let constant = self.graph.constant(self.graph[a].ty, bits);
        self.binary(op, a, constant)
    }

    /// The value of `function` where the counter is the `long` given.
    pub fn evaluate(&mut self, function: &Linear, counter: Value) -> Value {
        let mut sum = self.with_constant(Binary::Mul, counter, function.scale);
        for term in &function.terms {
            let read = self.convert(term.ty, term.value);
            let wide = self.widen(read);
            let product = self.with_constant(Binary::Mul, wide, term.factor);
            sum = self.binary(Binary::Add, sum, product);
        }
        self.with_constant(Binary::Add, sum, function.constant)
    }

    pub fn guard(&mut self, (cond, a, b): (Cond, Value, Value), reason: Reason, state: State) {
        self.graph.insert_at_end(self.block, Op::Guard(cond, reason), Type::Void, &[a, b], Some(state));
    }

    /// The test that a `long` is within the range of `int`.
    pub fn fits_int(&mut self, value: Value) -> (Cond, Value, Value) {
        let narrow = self.convert(Type::I32, value);
        (Cond::Eq, self.widen(narrow), value)
    }
}
