//! Loops that step an integer by a constant until it passes a limit.

use super::linear::LARGEST_FACTOR;
use super::{Cfg, Linear, Loop};
use crate::ir::{Binary, Block, Cond, Graph, Op, Type, Value};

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

/// A parameter of a loop's header that each iteration adds a constant to.
#[derive(Clone, Copy)]
pub struct Induction {
    pub start: Value,
    pub next: Value,
    pub stride: i32,
}

impl Induction {
    pub fn of(graph: &Graph, cfg: &Cfg, id: Loop, param: Value) -> Option<Induction> {
        let position = graph[cfg.loops.all[id].header].params.iter().position(|&other| other == param)?;
        let (preheader, latch) = cfg.preheader_and_latch(graph, id)?;
        let (start, next) = (graph.jump_arg(preheader, position), graph.jump_arg(latch, position));
        as_step(graph, next).filter(|&(stepped, _)| stepped == param).map(|(_, stride)| Induction {
            start,
            next,
            stride,
        })
    }
}

/// A branch that every iteration passes, and that stays in the loop while `tested cond limit`.
#[derive(Clone, Copy)]
pub struct ExitTest {
    pub branch: Value,
    pub cond: Cond,
    pub tested: Value,
    pub limit: Value,
}

impl ExitTest {
    /// Those of a loop from its header on, each with its operands in both orders.
    pub fn all(graph: &Graph, cfg: &Cfg, id: Loop, latch: Block) -> Vec<ExitTest> {
        let header = cfg.loops.all[id].header;
        let spine =
            std::iter::successors(Some(latch), |&block| (block != header).then(|| cfg.dominators.parent(block)));
        let mut tests = Vec::new();
        for branch in spine.filter(|&block| cfg.loops.innermost(block) == Some(id)).map(|block| graph.terminator(block))
        {
            let (Op::Branch(cond), &[a, b]) = (graph[branch].op, &graph[branch].args[..]) else { continue };
            let cond = match [0, 1].map(|side| cfg.loops.contains(id, graph[graph[branch].block].succs[side])) {
                [true, false] => cond,
                [false, true] => cond.negate(graph[a].ty),
                _ => continue,
            };
            tests.extend(cond.swap().map(|cond| ExitTest { branch, cond, tested: b, limit: a }));
            tests.push(ExitTest { branch, cond, tested: a, limit: b });
        }
        tests.reverse();
        tests
    }

    /// Makes the branch test just this.
    pub fn install(self, graph: &mut Graph, cfg: &Cfg, id: Loop) {
        let stays_first = cfg.loops.contains(id, graph[graph[self.branch].block].succs[0]);
        let cond = if stays_first { self.cond } else { self.cond.negate(graph[self.tested].ty) };
        graph[self.branch].op = Op::Branch(cond);
        graph[self.branch].args.copy_from_slice(&[self.tested, self.limit]);
    }
}

impl CountedLoop {
    /// The loop, if it counts in an `int`.
    pub fn of(graph: &Graph, cfg: &Cfg, id: Loop) -> Option<CountedLoop> {
        CountedLoop::counting_in(Type::I32, graph, cfg, id)
    }

    /// The loops that count in an `int` and hold no other loop.
    pub fn all_innermost(graph: &Graph, cfg: &Cfg) -> impl Iterator<Item = CountedLoop> {
        let innermost = cfg.loops.all.keys().filter(|&id| cfg.loops.all[id].is_innermost);
        innermost.filter_map(|id| CountedLoop::of(graph, cfg, id))
    }

    pub fn counting_in(ty: Type, graph: &Graph, cfg: &Cfg, id: Loop) -> Option<CountedLoop> {
        let tests = ExitTest::all(graph, cfg, id, cfg.preheader_and_latch(graph, id)?.1);
        tests
            .into_iter()
            .filter(|test| graph[test.tested].ty == ty)
            .find_map(|test| CountedLoop::by(graph, cfg, id, test))
    }

    /// The loop as it is counted by `test`, which need not be installed.
    pub fn by(graph: &Graph, cfg: &Cfg, id: Loop, test: ExitTest) -> Option<CountedLoop> {
        let ExitTest { branch: test, cond, tested, limit } = test;
        let is_fixed = |value| cfg.is_invariant(graph, id, value);
        if !(is_fixed(limit) || graph[limit].op == Op::ArrayLength && is_fixed(graph[limit].args[0])) {
            return None;
        }
        let ((preheader, latch), header) = (cfg.preheader_and_latch(graph, id)?, cfg.loops.all[id].header);
        let counter = as_step(graph, tested).map_or(tested, |(counter, _)| counter);
        let Induction { start, next, stride } = Induction::of(graph, cfg, id, counter)?;
        let approaches = matches!((cond, stride), (Cond::Lt | Cond::Le, 1..) | (Cond::Gt | Cond::Ge, ..0));
        let tests_next = tested == next;
        (approaches && (tested == counter || tests_next)).then_some(CountedLoop {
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
    }

    /// Whether each iteration starts by comparing the counter itself with a limit that is known before the loop.
    pub fn is_top_tested(&self, graph: &Graph, cfg: &Cfg) -> bool {
        graph[self.test].block == self.header && !self.tests_next && cfg.is_invariant(graph, self.id, self.limit)
    }

    /// Whether only the header leads out of the loop. Guards do not count.
    pub fn has_one_exit(&self, graph: &Graph, cfg: &Cfg) -> bool {
        let mut succs = cfg.loops.all[self.id].blocks[1..].iter().flat_map(|&block| &graph[block].succs);
        succs.all(|&succ| cfg.loops.contains(self.id, succ))
    }

    /// Makes a loop that is tested in its header never repeat.
    pub fn leave_at_once(&self, graph: &mut Graph, cfg: &Cfg) {
        let exit = graph[self.header].succs[usize::from(cfg.loops.contains(self.id, graph[self.header].succs[0]))];
        let mut insts = std::mem::take(&mut graph[self.header].insts);
        insts.retain(|&inst| inst != self.test && graph[inst].op != Op::Poll);
        graph[self.header].insts = insts;
        graph.unlink_successors(self.header);
        graph.terminate(self.header, Op::Jump, &[], &[exit]);
    }

    /// How often the header is expected to run each time the loop is entered.
    pub fn trips(&self, graph: &Graph) -> f32 {
        graph[self.header].frequency / graph[self.preheader].frequency
    }

    /// What to add to the limit to get the furthest value that passes the test.
    pub fn limit_to_last(&self) -> i64 {
        match self.cond {
            Cond::Lt => -1,
            Cond::Gt => 1,
            _ => 0,
        }
    }

    /// The condition that holds of a value which the counter has yet to reach.
    pub fn before(&self) -> Cond {
        if self.stride > 0 { Cond::Lt } else { Cond::Gt }
    }

    /// `value` as a function of the counter, if it is linear and not constant.
    pub fn linear(&self, graph: &Graph, cfg: &Cfg, value: Value) -> Option<Linear> {
        Linear::of(graph, cfg, self.id, self.counter, value)
    }
}

/// `value` as `x + stride`.
fn as_step(graph: &Graph, value: Value) -> Option<(Value, i32)> {
    let (Op::Binary(Binary::Add), &[stepped, stride]) = (graph[value].op, &graph[value].args[..]) else { return None };
    let stride = graph.as_constant(stride).filter(|stride| (-LARGEST_FACTOR..=LARGEST_FACTOR).contains(stride))?;
    graph[value].ty.is_integer().then_some((stepped, stride as i32))
}
