//! Sends a graph through the [`Simplifier`] again, now that loops are known and other passes have made openings.

use crate::analysis::{Cfg, CountedLoop};
use crate::ir::{Block, Graph, Op, Range, Type, Value};
use crate::simplify::{Simplifier, Stage, Test, Writes};
use crate::world::World;

/// Whether a graph without loops would gain from the late stage.
pub(super) fn has_late_work(graph: &Graph) -> bool {
    graph
        .nodes
        .values()
        .any(|node| matches!(node.op, Op::Binary(op) if op.is_division() && graph[node.args[1]].op.floats()))
}

pub(super) fn run(graph: &mut Graph, world: &dyn World, stage: Stage) -> bool {
    let cfg = Cfg::compute(graph);
    let describe = |id| (Writes::of_blocks(graph, &cfg.loops.all[id].blocks), CountedLoop::of(graph, &cfg, id));
    let loops: Vec<_> = cfg.loops.all.keys().map(describe).collect();
    let mut simplifier = Simplifier::new(graph, world, stage);
    for &block in &cfg.order {
        if block != Block::ENTRY && !simplifier.graph[block].preds.iter().any(|&pred| simplifier.has_entered(pred)) {
            continue;
        }
        let headed = cfg.loops.headed_by(block).map(|id| &loops[crate::ir::Id::index(id)]);
        simplifier.enter(block, headed.map(|(writes, _)| writes));
        match headed {
            Some((_, Some(counted))) => bound_counter(&mut simplifier, counted),
            Some(_) => {}
            None => pass_single_arguments(&mut simplifier, block),
        }
        reemit_block(&mut simplifier, block);
    }
    true
}

/// Replaces the parameters of a merge of which only one predecessor is left.
fn pass_single_arguments(simplifier: &mut Simplifier, block: Block) {
    let mut preds = simplifier.graph[block].preds.iter().copied().filter(|&pred| simplifier.has_entered(pred));
    if let (Some(pred), None) = (preds.next(), preds.next()) {
        let graph = &mut *simplifier.graph;
        for position in 0..graph[block].params.len() {
            graph.replace(graph[block].params[position], graph.jump_arg(pred, position));
        }
    }
}

/// A counter that cannot wrap around stays on one side of its start.
fn bound_counter(simplifier: &mut Simplifier, counted: &CountedLoop) {
    let start = simplifier.range(simplifier.graph.resolve(counted.start));
    let limit = simplifier.range(simplifier.graph.resolve(counted.limit));
    let (stride, to_last) = (i64::from(counted.stride), counted.limit_to_last());
    let passing = Range::new(limit.low + to_last, limit.high + to_last);
    let stepped = if counted.tests_next { passing.union(start) } else { passing };
    let bounds = match stride > 0 {
        true => Range::new(start.low, start.high.max(stepped.high + stride)),
        false => Range::new(start.low.min(stepped.low + stride), start.high),
    };
    if bounds.is_within(Range::full(Type::I32)) {
        simplifier.assume_range(counted.counter, bounds);
    }
}

fn reemit_block(simplifier: &mut Simplifier, block: Block) {
    let mut insts = std::mem::take(&mut simplifier.graph[block].insts);
    simplifier.graph[block].insts.reserve(insts.len());
    let exit = insts.pop().expect("a block has a terminator");
    for inst in insts {
        simplifier.reemit(inst);
        if simplifier.block().is_none() {
            return simplifier.graph.unlink_successors(block);
        }
    }
    simplifier.graph.resolve_args(exit);
    let only_successor = settle_exit(simplifier, exit);
    simplifier.leave();
    let graph = &mut *simplifier.graph;
    match only_successor {
        Some(position) => {
            let succ = graph[block].succs[position];
            graph.unlink_successors(block);
            graph.terminate(block, Op::Jump, &[], &[succ]);
        }
        None => graph[block].insts.push(exit),
    }
}

/// Simplifies a terminator, and gives the position of its successor if only one can follow.
fn settle_exit(simplifier: &mut Simplifier, exit: Value) -> Option<usize> {
    let node = &simplifier.graph[exit];
    match (node.op, &node.args[..]) {
        (Op::Branch(cond), &[a, b]) => match simplifier.test(cond, a, b) {
            Test::Known(holds) => Some(usize::from(!holds)),
            Test::Open(cond, a, b) => {
                simplifier.graph[exit].op = Op::Branch(cond);
                simplifier.graph[exit].args.copy_from_slice(&[a, b]);
                None
            }
        },
        (Op::Switch(table), &[index]) => {
            let index = usize::try_from(simplifier.known_bits(index)?).ok()?;
            simplifier.graph.jump_tables[table as usize].get(index).map(|&position| position as usize)
        }
        _ => None,
    }
}
