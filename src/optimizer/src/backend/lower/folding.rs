//! Use counts, and the pure nodes that their one user computes as part of itself.

use crate::ir::{Binary, Block, Cond, Graph, IdSet, Op, Table, Unary, Value};

/// Stands for any count above one. A use in a frame state counts as this, since it needs the value itself.
const MANY: u8 = 2;

pub struct Usage {
    counts: Table<Value, u8>,
    folded: IdSet<Value>,
}

impl Usage {
    pub fn compute(graph: &Graph, order: &[Block]) -> Usage {
        let mut usage = Usage { counts: Table::filled(graph.nodes.len(), 0), folded: IdSet::default() };
        let mut seen_states = IdSet::with_capacity(graph.states.len());
        let insts = || order.iter().flat_map(|&block| &graph[block].insts).copied();
        for value in insts() {
            for &argument in &graph[value].args {
                usage.counts[argument] = MANY.min(usage.counts[argument] + 1);
            }
            let frames = std::iter::successors(graph[value].state, |&state| graph[state].caller);
            for state in frames.take_while(|&state| seen_states.insert(state)) {
                graph[state].uses().for_each(|used| usage.counts[used] = MANY);
            }
        }
        // Backwards, so that a node which is itself folded takes nothing in.
        for value in insts().rev() {
            if let Some(operand) = usage.foldable_operand(graph, value).filter(|_| !usage.is_folded(value)) {
                usage.folded.insert(operand);
            }
        }
        usage
    }

    fn foldable_operand(&self, graph: &Graph, user: Value) -> Option<Value> {
        let node = &graph[user];
        let is_own = |operand: Value| self.is_used_once(operand) && graph[operand].block == node.block;
        match node.op {
            Op::Guard(cond, _) | Op::Branch(cond) | Op::Select(cond) if matches!(cond, Cond::Eq | Cond::Ne) => {
                let (tested, against) = (node.args[0], graph.as_constant(node.args[1])?);
                let is_test =
                    matches!((graph[tested].op, against), (Op::Binary(Binary::And), 0) | (Op::IsSubclass, 0 | 1));
                (is_test && is_own(tested)).then_some(tested)
            }
            Op::Store(access) => node.args.last().copied().filter(|&stored| {
                let is_dropped = matches!(
                    (graph[stored].op, access.ty.shift()),
                    (Op::Unary(Unary::ExtendI8), 0) | (Op::Unary(Unary::ExtendI16), 0 | 1)
                );
                is_dropped && is_own(stored)
            }),
            Op::Binary(Binary::Add) if node.ty.is_integer() => {
                let adds_constant = graph.as_constant(node.args[1]).is_some_and(|bits| i32::try_from(bits).is_ok());
                node.args.iter().copied().filter(|&operand| is_own(operand)).find(|&operand| match graph[operand].op {
                    Op::Binary(Binary::Shl) => matches!(graph.as_constant(graph[operand].args[1]), Some(1..=3)),
                    Op::Binary(Binary::Add) => adds_constant,
                    _ => false,
                })
            }
            _ => None,
        }
    }

    pub fn is_used(&self, value: Value) -> bool {
        self.counts[value] != 0
    }

    pub fn is_used_once(&self, value: Value) -> bool {
        self.counts[value] == 1
    }

    pub fn is_folded(&self, value: Value) -> bool {
        self.folded.contains(value)
    }

    /// Whether `value` needs no instruction of its own.
    pub fn is_skipped(&self, graph: &Graph, value: Value) -> bool {
        self.is_folded(value) || !self.is_used(value) && graph[value].op.is_pure()
    }
}
