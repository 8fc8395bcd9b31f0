//! Replaces a counted loop that does nothing but step its variables by the values that they end with.

use super::edits::preheader::Preheader;
use crate::analysis::{Cfg, CountedLoop};
use crate::ir::{Binary, Cond, Graph, Op, Value};

pub(super) fn run(graph: &mut Graph) -> bool {
    let cfg = &Cfg::compute(graph);
    let small = cfg.loops.all.keys().filter(|&id| cfg.loops.all[id].blocks.len() == 2);
    let counted = small.filter_map(|id| CountedLoop::of(graph, cfg, id));
    let idle: Vec<_> = counted.filter_map(|counted| Some((counted, steps(graph, cfg, &counted)?))).collect();
    idle.iter().for_each(|(counted, steps)| collapse(graph, cfg, counted, steps));
    !idle.is_empty()
}

/// What each iteration adds to each parameter, if that is all that it does.
fn steps(graph: &Graph, cfg: &Cfg, counted: &CountedLoop) -> Option<Vec<Value>> {
    // With these tests and strides the counter cannot wrap around, so the loop ends.
    let is_plain = matches!((counted.cond, counted.stride), (Cond::Lt, 1) | (Cond::Gt, -1)) && !counted.tests_next;
    let only_tests = graph[counted.header].insts.iter().all(|&inst| inst == counted.test || graph[inst].op == Op::Poll);
    let only_adds =
        graph[counted.latch].insts.iter().all(|&it| matches!(graph[it].op, Op::Binary(Binary::Add) | Op::Jump));
    let step = |(position, &param): (usize, &Value)| {
        let next = &graph[graph.jump_arg(counted.latch, position)];
        let is_sum = next.op == Op::Binary(Binary::Add) && next.ty.is_integer() && next.args.contains(&param);
        next.args.iter().copied().find(|&arg| is_sum && cfg.is_invariant(graph, counted.id, arg))
    };
    (is_plain && only_tests && only_adds)
        .then(|| graph[counted.header].params.iter().enumerate().map(step).collect())?
}

fn collapse(graph: &mut Graph, cfg: &Cfg, counted: &CountedLoop, steps: &[Value]) {
    let preheader = counted.preheader;
    let (starts, zero) = (graph[graph.terminator(preheader)].args.clone(), graph.long(0));
    let mut before = Preheader { graph, block: preheader };
    let ends = if counted.stride > 0 { [counted.limit, counted.start] } else { [counted.start, counted.limit] };
    let [to, from] = ends.map(|end| before.widen(end));
    let distance = before.binary(Binary::Sub, to, from);
    let trips = before.binary(Binary::Max, distance, zero);
    let mut finals = Vec::new();
    for (&start, &step) in starts.iter().zip(steps) {
        let trips = before.convert(before.graph[start].ty, trips);
        let gain = before.binary(Binary::Mul, trips, step);
        finals.push(before.binary(Binary::Add, start, gain));
    }
    let entry = graph.terminator(preheader);
    graph[entry].args = finals.into();
    counted.leave_at_once(graph, cfg);
}
