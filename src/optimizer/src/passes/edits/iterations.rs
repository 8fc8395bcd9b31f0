//! Doing several iterations of a counted loop at a time.

use rustc_hash::FxHashMap;

use super::clone::Substitution;
use super::preheader::Preheader;
use crate::analysis::{Cfg, CountedLoop};
use crate::ir::{Args, Binary, Block, Graph, Op, Type, Value};

/// The limit that leaves room for `factor` iterations, saturated.
pub fn reduced_limit(graph: &mut Graph, counted: &CountedLoop, factor: usize) -> Value {
    let room = i64::from(counted.stride) * (factor as i64 - 1);
    let (clamp, edge) = if counted.stride > 0 { (Binary::Max, i32::MIN) } else { (Binary::Min, i32::MAX) };
    // An inclusive test would pass at the saturated limit, so the new loop's test is exclusive.
    let beyond = counted.limit_to_last() + i64::from(counted.stride.signum());
    let mut before = Preheader { graph, block: counted.preheader };
    let limit = before.widen(counted.limit);
    let reduced = before.with_constant(Binary::Add, limit, beyond - room);
    let clamped = before.with_constant(clamp, reduced, edge.into());
    before.convert(Type::I32, clamped)
}

/// Appends one iteration to the open block `start`. Gives the open block, the values that it ends with, and what
/// stands for each instruction.
pub fn copy_iteration(
    graph: &mut Graph,
    cfg: &Cfg,
    counted: &CountedLoop,
    start: Block,
    values: &[Value],
    rest: Block,
) -> (Block, Args, Substitution) {
    let blocks = &cfg.loops.all[counted.id].blocks;
    let scale = graph[start].frequency / graph[counted.header].frequency;
    let mut substitution = Substitution::of(&graph[counted.header].params, values);
    let mut copies = FxHashMap::from_iter([(counted.header, start)]);
    copies.extend(blocks[1..].iter().map(|&block| (block, substitution.empty_copy(graph, block, scale))));
    for &block in blocks {
        let (copy, exit) = (copies[&block], graph.terminator(block));
        for inst in graph[block].insts.clone() {
            let is_dropped =
                graph[inst].op == Op::Poll || inst == counted.test || inst == exit && block == counted.latch;
            if !is_dropped {
                substitution.copy(graph, inst, copy);
            }
        }
        for succ in graph[block].succs.clone().into_iter().filter(|_| block != counted.latch) {
            match (copies.get(&succ), exit == counted.test) {
                (Some(&body), true) => graph.terminate(copy, Op::Jump, &[], &[body]),
                (None, true) => {}
                (Some(&inside), false) => graph.link(copy, inside),
                (None, false) => {
                    let side_exit = graph.add_block(graph[succ].frequency * scale);
                    graph.link(copy, side_exit);
                    graph.terminate(side_exit, Op::Jump, values, &[rest]);
                }
            }
        }
    }
    let next = graph[graph.terminator(counted.latch)].args.iter().map(|&arg| substitution.value(arg));
    (copies[&counted.latch], next.collect(), substitution)
}
