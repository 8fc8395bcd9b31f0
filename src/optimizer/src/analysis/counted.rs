//! Loops that step an `int` by a constant until it passes a limit, and indexes that follow that counter.

use smallvec::SmallVec;

use super::{Cfg, Loop};
use crate::ir::{Binary, Block, Cond, Graph, Op, Type, Value};

/// Larger strides and scales are left alone, so that no bound computed from them overflows 64 bits.
const LARGEST_FACTOR: i64 = 1 << 20;

#[derive(Clone, Copy, Debug)]
pub struct CountedLoop {
    pub id: Loop,
    pub preheader: Block,
    pub header: Block,
    pub latch: Block,
    /// A parameter of the header.
    pub counter: Value,
    pub start: Value,
    pub stride: i32,
    /// The branch that every iteration passes. The loop goes on while `counter cond limit`.
    pub test: Value,
    /// `Lt` or `Le` if the stride is positive, else `Gt` or `Ge`.
    pub cond: Cond,
    /// Defined outside the loop, unless it is the length of such an array.
    pub limit: Value,
    /// The test is of `counter + stride`, as in `do ... while (++i < n)`.
    pub tests_next: bool,
}

/// `scale * counter + constant + Σ factor * invariant`, in wrapping arithmetic.
#[derive(Clone, Debug, Default)]
pub struct Linear {
    pub scale: i64,
    pub constant: i64,
    pub invariants: SmallVec<[(i64, Value); 2]>,
}

impl CountedLoop {
    pub fn of(graph: &Graph, cfg: &Cfg, id: Loop) -> Option<CountedLoop> {
        let (preheader, latch) = cfg.preheader_and_latch(graph, id)?;
        let header = cfg.loops.all[id].header;
        let mut spine: Vec<Block> =
            std::iter::successors(Some(latch), |&block| (block != header).then(|| cfg.dominators.parent(block)))
                .collect();
        spine.retain(|&block| cfg.loops.innermost(block) == Some(id));
        let insts = spine.iter().rev().map(|&block| graph.terminator(block));
        let tests = insts.filter_map(|test| Some((test, continuing_condition(graph, cfg, id, test)?)));
        let mut candidates = tests.flat_map(|(test, cond)| {
            let args = &graph[test].args;
            [Some((test, cond, args[0], args[1])), cond.swap().map(|cond| (test, cond, args[1], args[0]))]
        });
        candidates.find_map(|candidate| {
            let (test, cond, tested, limit) = candidate?;
            let is_fixed = |value| cfg.is_invariant(graph, id, value);
            if !(is_fixed(limit) || graph[limit].op == Op::ArrayLength && is_fixed(graph[limit].args[0])) {
                return None;
            }
            let counter = as_step(graph, tested).map_or(tested, |(counter, _)| counter);
            let position = graph[header].params.iter().position(|&param| param == counter)?;
            let next = graph.jump_arg(latch, position);
            let (stepped, stride) = as_step(graph, next)?;
            let approaches = matches!((cond, stride), (Cond::Lt | Cond::Le, 1..) | (Cond::Gt | Cond::Ge, ..0));
            let is_counted = stepped == counter && approaches && (tested == counter || tested == next);
            let (start, tests_next) = (graph.jump_arg(preheader, position), tested == next);
            is_counted.then_some(CountedLoop {
                id,
                preheader,
                header,
                latch,
                counter,
                start,
                stride,
                test,
                cond,
                limit,
                tests_next,
            })
        })
    }

    /// What to add to the limit to get the furthest value that passes the test.
    pub fn limit_to_last(&self) -> i64 {
        match self.cond {
            Cond::Lt => -1,
            Cond::Gt => 1,
            _ => 0,
        }
    }

    /// `value` as a function of the counter, if it is linear and not constant.
    pub fn linear(&self, graph: &Graph, cfg: &Cfg, value: Value) -> Option<Linear> {
        let mut sum = Linear::default();
        self.add_terms(graph, cfg, value, 1, 4, &mut sum)?;
        (sum.scale != 0).then_some(sum)
    }

    fn add_terms(
        &self,
        graph: &Graph,
        cfg: &Cfg,
        value: Value,
        factor: i64,
        depth: u32,
        sum: &mut Linear,
    ) -> Option<()> {
        let node = &graph[value];
        if node.ty != Type::I32 || factor.abs() > LARGEST_FACTOR {
            return None;
        }
        if value == self.counter {
            sum.scale += factor;
        } else if let Some(bits) = graph.as_constant(value) {
            sum.constant += factor * bits;
        } else if cfg.is_invariant(graph, self.id, value) {
            sum.invariants.push((factor, value));
        } else {
            let (Op::Binary(op), &[a, b]) = (node.op, &node.args[..]) else { return None };
            let depth = depth.checked_sub(1)?;
            let mut add = |value, factor| self.add_terms(graph, cfg, value, factor, depth, sum);
            match op {
                Binary::Add => add(a, factor).and(add(b, factor))?,
                Binary::Sub => add(a, factor).and(add(b, -factor))?,
                Binary::Mul => add(a, factor * graph.as_constant(b)?)?,
                Binary::Shl => add(a, factor << (graph.as_constant(b)? & 31))?,
                _ => return None,
            }
        }
        Some(())
    }
}

/// `value` as `x + stride`.
fn as_step(graph: &Graph, value: Value) -> Option<(Value, i32)> {
    let node = &graph[value];
    if node.op != Op::Binary(Binary::Add) || node.ty != Type::I32 {
        return None;
    }
    graph
        .as_constant(node.args[1])
        .filter(|stride| stride.abs() <= LARGEST_FACTOR)
        .map(|stride| (node.args[0], stride as i32))
}

/// The condition under which `inst` stays in the loop, if it can leave it.
fn continuing_condition(graph: &Graph, cfg: &Cfg, id: Loop, inst: Value) -> Option<Cond> {
    let node = &graph[inst];
    let Op::Branch(cond) = node.op else { return None };
    match [0, 1].map(|side| cfg.loops.contains(id, graph[node.block].succs[side])) {
        [true, false] => Some(cond),
        [false, true] => Some(cond.negate(graph[node.args[0]].ty)),
        _ => None,
    }
}
