//! Tidies up after a pass: drops unreachable blocks, needless parameters and dead instructions, resolves replaced
//! values, and joins blocks that always follow each other.

use crate::ir::{Block, Graph, IdSet, Op, State, Table, Value};

pub(super) fn run(graph: &mut Graph) {
    let order = graph.reverse_postorder();
    let mut reachable = IdSet::with_capacity(graph.blocks.len());
    order.iter().for_each(|&block| _ = reachable.insert(block));
    for &block in &order {
        graph[block].preds.retain(|pred| reachable.contains(*pred));
    }
    while replace_redundant_params(graph, &order) {}
    let live = mark(graph, &order);
    for &block in &order {
        sweep_params(graph, block, &live);
        graph[block].insts.retain(|&inst| live.contains(inst));
    }
    for &block in &order {
        absorb_successors(graph, block);
    }
}

/// Replaces the parameters that only ever get one value, and tells whether that may have made others redundant.
fn replace_redundant_params(graph: &mut Graph, order: &[Block]) -> bool {
    let mut changed = false;
    for &block in &order[1..] {
        for position in 0..graph[block].params.len() {
            let param = graph[block].params[position];
            if graph[param].op != Op::Param {
                continue;
            }
            let args = graph[block].preds.iter().map(|&pred| graph.resolve(graph.jump_arg(pred, position)));
            let mut others = args.filter(|&arg| arg != param);
            if let Some(only) = others.next().filter(|&first| others.all(|arg| arg == first)) {
                graph.replace(param, only);
                changed = true;
            }
        }
    }
    changed
}

/// Finds the values that an effect needs, and resolves their operands on the way.
fn mark(graph: &mut Graph, order: &[Block]) -> IdSet<Value> {
    let mut live = IdSet::with_capacity(graph.nodes.len());
    let mut live_states = IdSet::<State>::with_capacity(graph.states.len());
    let mut positions = Table::filled(graph.nodes.len(), 0u32);
    let mut work = Vec::with_capacity(graph.nodes.len() / 2);
    for &block in order {
        (0..).zip(&graph[block].params).for_each(|(position, &param)| positions[param] = position);
        work.extend(graph[block].insts.iter().filter(|&&inst| !graph[inst].op.is_removable()));
    }
    work.extend(&graph[Block::ENTRY].params);
    work.iter().for_each(|&root| _ = live.insert(root));
    while let Some(value) = work.pop() {
        graph.resolve_args(value);
        let mut need = |value| {
            if live.insert(value) {
                work.push(value);
            }
        };
        match graph[value].op {
            Op::Jump => {}
            Op::Param => {
                let preds = &graph[graph[value].block].preds;
                preds.iter().for_each(|&pred| need(graph.resolve(graph.jump_arg(pred, positions[value] as usize))));
            }
            _ => graph[value].args.iter().for_each(|&arg| need(arg)),
        }
        let mut next = graph[value].state;
        while let Some(state) = next.filter(|&state| live_states.insert(state)) {
            graph.resolve_state(state);
            graph[state].uses().for_each(&mut need);
            next = graph[state].caller;
        }
    }
    live
}

fn sweep_params(graph: &mut Graph, block: Block, live: &IdSet<Value>) {
    let is_kept = |param: &Value| live.contains(*param);
    if graph[block].params.iter().all(is_kept) {
        return;
    }
    let mut params = std::mem::take(&mut graph[block].params);
    for pred in graph[block].preds.clone() {
        let (jump, mut params) = (graph.terminator(pred), params.iter());
        graph[jump].args.retain(|_| params.next().is_some_and(is_kept));
    }
    params.retain(is_kept);
    graph[block].params = params;
}

fn absorb_successors(graph: &mut Graph, block: Block) {
    while let [next] = graph[block].succs[..]
        && graph[next].preds.len() == 1
        && graph[graph.terminator(block)].op == Op::Jump
    {
        let absorbed = std::mem::take(&mut graph[next]);
        absorbed.insts.iter().for_each(|&inst| graph[inst].block = block);
        for &succ in &absorbed.succs {
            graph.replace_pred(succ, next, block);
        }
        let data = &mut graph[block];
        data.insts.pop();
        data.insts.extend(absorbed.insts);
        data.succs = absorbed.succs;
    }
}
