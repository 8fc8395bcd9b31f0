//! Writes out every iteration of a small loop whose count is a constant. Its indexes become constants, so tables fold
//! and small arrays need not be allocated.

use super::edits::iterations::copy_iteration;
use crate::analysis::{Cfg, CountedLoop};
use crate::ir::{Graph, Op};

/// The most instructions that all iterations may have. It is enough for the neighbours of a cell in a grid.
const BUDGET: usize = 256;
const MOST_TRIPS: usize = 8;
/// A loop that is entered in fewer of its method's calls than this is left as it is.
const LEAST_FREQUENCY: f32 = 0.25;

pub(super) fn run(graph: &mut Graph) -> bool {
    let cfg = Cfg::compute(graph);
    let counted = CountedLoop::all_innermost(graph, &cfg);
    let plans: Vec<_> = counted.filter_map(|counted| Some((counted, trips(graph, &cfg, &counted)?))).collect();
    for (counted, trips) in &plans {
        flatten(graph, &cfg, counted, *trips);
    }
    !plans.is_empty()
}

/// How often the body runs, if the loop is worth writing out and has no exit but its test.
fn trips(graph: &Graph, cfg: &Cfg, counted: &CountedLoop) -> Option<usize> {
    let (start, limit) = (graph.as_constant(counted.start)?, graph.as_constant(counted.limit)?);
    let stride = i64::from(counted.stride);
    let trips = usize::try_from((limit + counted.limit_to_last() - start + stride) / stride).ok()?;
    let ends_within_int = i32::try_from(start + trips as i64 * stride).is_ok();
    let blocks = &cfg.loops.all[counted.id].blocks;
    let mut ops = blocks.iter().flat_map(|&block| &graph[block].insts).map(|&inst| graph[inst].op);
    let is_small = trips <= MOST_TRIPS && ops.clone().count() * trips <= BUDGET;
    let is_plain =
        is_small && counted.has_one_exit(graph, cfg) && ops.all(|op| !matches!(op, Op::Call(_) | Op::Switch(_)));
    let is_hot = graph[counted.preheader].frequency >= LEAST_FREQUENCY;
    (is_plain && is_hot && ends_within_int && counted.is_top_tested(graph, cfg)).then_some(trips)
}

/// The old header stays, as the test that fails.
fn flatten(graph: &mut Graph, cfg: &Cfg, counted: &CountedLoop, trips: usize) {
    let CountedLoop { preheader, header, .. } = *counted;
    let (entries, mut values) = (graph[preheader].frequency, graph[graph.terminator(preheader)].args.clone());
    let mut current = preheader;
    graph.remove_terminator(preheader);
    for _ in 0..trips {
        let start = graph.add_block(entries);
        graph.terminate(current, Op::Jump, &[], &[start]);
        (current, values, _) = copy_iteration(graph, cfg, counted, start, &values, header);
    }
    graph.terminate(current, Op::Jump, &values, &[header]);
    graph[header].frequency = entries;
    counted.leave_at_once(graph, cfg);
}
