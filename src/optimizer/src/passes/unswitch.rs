//! Makes two loops of one that branches on what it does not change, and branches before them.
//!
//! Code after the loop may use the loop's values. Each block that the loop's blocks dominate directly gets parameters
//! for those, which then stand for them in all that this block dominates.

use rustc_hash::FxHashMap;

use super::edits::clone::{Substitution, param_like};
use crate::analysis::{Cfg, Loop};
use crate::ir::{Args, Block, Graph, Op, Value};

/// The most instructions that are worth a second copy.
const BUDGET: usize = 120;
const LEAST_TRIPS: f32 = 6.0;
/// The branch must run in at least this share of the iterations.
const LEAST_SHARE: f32 = 0.5;

/// What a block that the loop dominates directly passes on: the loop's values, and their new names.
struct Gate {
    values: Args,
    names: Substitution,
}

/// Unswitches the most frequent such branch.
pub(super) fn run(graph: &mut Graph) -> bool {
    let cfg = Cfg::compute(graph);
    let candidates = cfg.loops.all.keys().filter_map(|id| Some((id, invariant_branch(graph, &cfg, id)?)));
    let best = candidates.max_by(|a, b| graph[a.1].frequency.total_cmp(&graph[b.1].frequency));
    best.inspect(|&(id, block)| unswitch(graph, &cfg, id, block)).is_some()
}

fn invariant_branch(graph: &Graph, cfg: &Cfg, id: Loop) -> Option<Block> {
    let (data, (preheader, _)) = (&cfg.loops.all[id], cfg.preheader_and_latch(graph, id)?);
    let iterations = graph[data.header].frequency;
    let is_hot = iterations >= LEAST_TRIPS * graph[preheader].frequency.max(1.0);
    let is_invariant = |&&block: &&Block| {
        let exit = &graph[graph.terminator(block)];
        matches!(exit.op, Op::Branch(_))
            && graph[block].frequency >= iterations * LEAST_SHARE
            && exit.args.iter().all(|&arg| cfg.is_invariant(graph, id, arg))
            && graph[block].succs.iter().all(|&succ| cfg.loops.contains(id, succ))
    };
    let found = data.blocks.iter().filter(|_| data.is_innermost && is_hot).find(is_invariant)?;
    let mut insts = data.blocks.iter().flat_map(|&block| &graph[block].insts);
    let is_copyable =
        insts.clone().count() <= BUDGET && insts.all(|&it| !matches!(graph[it].op, Op::Catch | Op::Switch(_)));
    is_copyable.then_some(*found)
}

fn unswitch(graph: &mut Graph, cfg: &Cfg, id: Loop, switch: Block) {
    let (blocks, header) = (&cfg.loops.all[id].blocks, cfg.loops.all[id].header);
    let (preheader, _) = cfg.preheader_and_latch(graph, id).expect("the candidate has them");
    let gates = add_gates(graph, cfg, id);
    let mut copied = Substitution::default();
    let copies: FxHashMap<Block, Block> = blocks.iter().map(|&it| (it, copied.empty_copy(graph, it, 1.0))).collect();
    for &block in blocks {
        graph[block].insts.clone().into_iter().for_each(|inst| _ = copied.copy(graph, inst, copies[&block]));
        let succs = graph[block].succs.clone();
        graph.unlink_successors(block);
        for succ in succs {
            for (from, inside, names) in
                [(block, Some(&succ), None), (copies[&block], copies.get(&succ), Some(&copied))]
            {
                let Some(gate) = gates.get(&succ) else {
                    graph.link(from, *inside.expect("the loop's exits are gates"));
                    continue;
                };
                let args: Args = gate.values.iter().map(|&it| names.map_or(it, |names| names.value(it))).collect();
                let landing = graph.add_block(graph[succ].frequency / 2.0);
                graph.link(from, landing);
                graph.terminate(landing, Op::Jump, &args, &[succ]);
            }
        }
    }

    let (test, sides) = (graph[graph.terminator(switch)].clone(), graph[switch].succs.clone());
    let starts = graph[graph.terminator(preheader)].args.clone();
    let total = graph[sides[0]].frequency + graph[sides[1]].frequency;
    let shares = [0, 1].map(|side| graph[sides[side]].frequency / total.max(f32::MIN_POSITIVE));
    let entries = shares.map(|share| graph.add_block(graph[preheader].frequency * share));
    graph.remove_terminator(preheader);
    graph.terminate(preheader, test.op, &test.args, &entries);
    for side in 0..2 {
        let version = |block| if side == 0 { block } else { copies[&block] };
        graph.terminate(entries[side], Op::Jump, &starts, &[version(header)]);
        graph.remove_terminator(version(switch));
        graph.terminate(version(switch), Op::Jump, &[], &[version(sides[side])]);
        let shared = blocks.iter().filter(|&&block| !cfg.dominators.dominates(sides[side], block));
        shared.for_each(|&block| graph[version(block)].frequency *= shares[side]);
    }
}

/// Makes all code after the loop get the loop's values through parameters. The exits still lack their arguments.
fn add_gates(graph: &mut Graph, cfg: &Cfg, id: Loop) -> FxHashMap<Block, Gate> {
    let mut gate_of = FxHashMap::default();
    let mut after = Vec::new();
    for &block in cfg.order.iter().filter(|&&block| !cfg.loops.contains(id, block)) {
        let parent = cfg.dominators.parent(block);
        let gate = if cfg.loops.contains(id, parent) { Some(block) } else { gate_of.get(&parent).copied() };
        gate_of.extend(gate.map(|gate| (block, gate)));
        after.extend(gate.map(|gate| (block, gate)));
    }
    let mut escaping = Vec::new();
    for &inst in after.iter().flat_map(|&(block, _)| &graph[block].insts) {
        let in_state = graph[inst].state.into_iter().flat_map(|state| graph.state_uses(state));
        escaping
            .extend(graph[inst].args.iter().copied().chain(in_state).filter(|&it| !cfg.is_invariant(graph, id, it)));
    }
    escaping.sort_unstable();
    escaping.dedup();

    let mut gates = FxHashMap::default();
    for &(block, gate) in &after {
        if block == gate {
            let reaches = |value: &Value| cfg.dominators.dominates(graph[*value].block, block);
            let values: Args = escaping.iter().copied().filter(reaches).collect();
            let names =
                Substitution::of(&values, &values.iter().map(|&it| param_like(graph, block, it)).collect::<Args>());
            for pred in graph[block].preds.clone() {
                let Some(earlier): Option<&Gate> = gate_of.get(&pred).map(|gate| &gates[gate]) else { continue };
                let jump = graph.terminator(pred);
                graph[jump].args.extend(values.iter().map(|&value| earlier.names.value(value)));
            }
            gates.insert(block, Gate { values, names });
        }
        let names = &mut gates.get_mut(&gate).expect("a gate comes before what it dominates").names;
        graph[block].insts.clone().into_iter().for_each(|inst| names.apply(graph, inst));
    }
    gates
}
