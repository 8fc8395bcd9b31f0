//! Unrolls small, hot counted loops.
//!
//! A new loop in front does several iterations at a time for as long as that many remain, and the old loop does the
//! rest. All leave through the old loop, so nothing after it changes: a side exit of the new loop goes to the old one
//! with the values that its iteration started with, which is sound if the iteration has had no effect yet.

use super::edits::clone::{Substitution, block_like};
use super::edits::iterations::{copy_iteration, reduced_limit};
use super::edits::preheader::copy_through_poll;
use crate::analysis::{Cfg, CountedLoop};
use crate::ir::{Args, Graph, IdSet, Op, Type, Value};

/// The most instructions that an unrolled body may have.
const BUDGET: usize = 72;
const LARGEST_FACTOR: usize = 4;
/// The loop must run this many unrolled iterations on average.
const LEAST_TRIPS: f32 = 3.0;

pub(super) fn run(graph: &mut Graph) -> bool {
    let cfg = Cfg::compute(graph);
    let counted = CountedLoop::all_innermost(graph, &cfg);
    let plans: Vec<_> = counted.filter_map(|counted| Some((counted, factor(graph, &cfg, &counted)?))).collect();
    for (counted, factor) in &plans {
        unroll(graph, &cfg, counted, *factor);
    }
    !plans.is_empty()
}

fn factor(graph: &Graph, cfg: &Cfg, counted: &CountedLoop) -> Option<usize> {
    if !counted.is_top_tested(graph, cfg) {
        return None;
    }
    let (mut size, mut after_effect) = (0, IdSet::default());
    for &block in &cfg.loops.all[counted.id].blocks {
        let mut has_effect = graph[block].preds.iter().any(|&pred| after_effect.contains(pred));
        for &inst in &graph[block].insts {
            match graph[inst].op {
                Op::Poll | Op::Jump | Op::KeepAlive => continue,
                op if op.is_safepoint() && op != Op::MonitorEnter
                    || matches!(op, Op::PureCall(_) | Op::Kernel(..) | Op::Vector(_) | Op::Switch(_)) =>
                {
                    return None;
                }
                op => has_effect |= op.writes().is_some() || op == Op::MonitorExit,
            }
            size += 1;
        }
        let leaves = graph[block].succs.iter().any(|&succ| !cfg.loops.contains(counted.id, succ));
        if has_effect && leaves {
            return None;
        }
        if has_effect {
            after_effect.insert(block);
        }
    }
    let trips = counted.trips(graph);
    let fits = |&factor: &usize| size * factor <= BUDGET && trips >= LEAST_TRIPS * factor as f32;
    [LARGEST_FACTOR, LARGEST_FACTOR / 2].into_iter().find(fits).filter(|_| graph[counted.header].frequency >= 4.0)
}

/// An access whose address has a `long` part that grows by `step` bytes in each iteration.
struct Walk {
    access: Value,
    /// Which operand that part is.
    position: usize,
    step: i32,
}

fn walks(graph: &Graph, cfg: &Cfg, counted: &CountedLoop) -> Vec<Walk> {
    let spine =
        cfg.loops.all[counted.id].blocks.iter().filter(|&&block| cfg.dominators.dominates(block, counted.latch));
    let walk = |&inst: &Value| {
        let (Op::Load(access) | Op::Store(access)) = graph[inst].op else { return None };
        let position = graph[inst].args.len() - 1 - usize::from(graph[inst].ty == Type::Void);
        let part = Some(graph[inst].args[position]).filter(|&part| graph[part].ty == Type::I64)?;
        let function = counted.linear(graph, cfg, part).filter(|function| function.widened.is_empty())?;
        let step = (function.scale * i64::from(counted.stride)) << if position == 0 { 0 } else { access.shift };
        let is_near = i16::try_from(step).is_ok() && i16::try_from(access.offset).is_ok();
        is_near.then_some(Walk { access: inst, position, step: step as i32 })
    };
    spine.flat_map(|&block| &graph[block].insts).filter_map(walk).collect()
}

impl Walk {
    /// Makes each copy of the access use the address of the first, with a greater offset.
    fn share_address(&self, graph: &mut Graph, copies: &[Substitution]) {
        let first = graph[copies[0].value(self.access)].args[self.position];
        for (ahead, copy) in (0..).zip(copies) {
            let node = &mut graph[copy.value(self.access)];
            node.args[self.position] = first;
            if let Op::Load(access) | Op::Store(access) = &mut node.op {
                access.offset += ahead * self.step;
            }
        }
    }
}

fn unroll(graph: &mut Graph, cfg: &Cfg, counted: &CountedLoop, factor: usize) {
    let walks = walks(graph, cfg, counted);
    let CountedLoop { preheader, header, .. } = *counted;
    let (entries, iterations) = (graph[preheader].frequency, graph[header].frequency);
    let limit = reduced_limit(graph, counted, factor);
    let unrolled = block_like(graph, header, iterations / factor as f32);
    let rest = block_like(graph, header, entries);
    let starts = graph[graph.terminator(preheader)].args.clone();
    graph.remove_terminator(preheader);
    graph.terminate(preheader, Op::Jump, &starts, &[unrolled]);
    graph.terminate(rest, Op::Jump, &graph[rest].params.clone(), &[header]);

    let mut values = Args::from_slice(&graph[unrolled].params);
    let mut first = Substitution::of(&graph[header].params, &values);
    copy_through_poll(graph, header, &mut first, unrolled);
    let (mut current, done) = (graph.add_block(iterations / factor as f32), graph.add_block(entries));
    graph.terminate(unrolled, Op::Branch(counted.before()), &[first.value(counted.counter), limit], &[current, done]);
    graph.terminate(done, Op::Jump, &values, &[rest]);
    let mut copies = Vec::new();
    for _ in 0..factor {
        let copy;
        (current, values, copy) = copy_iteration(graph, cfg, counted, current, &values, rest);
        copies.push(copy);
    }
    walks.iter().for_each(|walk| walk.share_address(graph, &copies));
    graph.terminate(current, Op::Jump, &values, &[unrolled]);
    let remaining = entries * factor as f32 / 2.0 / iterations;
    cfg.loops.all[counted.id].blocks.iter().for_each(|&block| graph[block].frequency *= remaining);
}
