//! Keeps a lock that would be released and soon taken again, where nothing between can wait.
//!
//! The stretch between may branch and have guards. Each way out of it then releases the lock itself.

use smallvec::SmallVec;

use crate::ir::{Block, Cond, Graph, Op, Reason, Type, Value};

/// The most instructions that a lock is held longer for.
const LONGEST_STRETCH: usize = 48;
/// The share of a guard's runs that are taken to fail.
const FAILING_SHARE: f32 = 1e-6;

/// All that lies between the releases of a lock and the instruction that takes it again.
#[derive(Default)]
struct Stretch {
    releases: SmallVec<[Value; 2]>,
    guards: SmallVec<[Value; 4]>,
    /// The blocks whose start is in the stretch, and those whose end is.
    entered: SmallVec<[Block; 4]>,
    left: SmallVec<[Block; 4]>,
    length: usize,
}

pub(super) fn run(graph: &mut Graph) -> bool {
    if !graph.nodes.values().any(|node| node.op == Op::MonitorExit) {
        return false;
    }
    let insts = graph.reverse_postorder().into_iter().flat_map(|block| graph[block].insts.iter().copied());
    let locks: Vec<Value> = insts.filter(|&inst| graph[inst].op == Op::MonitorEnter).collect();
    locks.into_iter().filter(|&lock| Stretch::before(graph, lock).map(|it| it.join(graph, lock)).is_some()).count() > 0
}

fn position(graph: &Graph, inst: Value) -> usize {
    graph[graph[inst].block].insts.iter().position(|&other| other == inst).expect("it is in its block")
}

impl Stretch {
    /// `None` unless every path to `lock` has just released it.
    fn before(graph: &Graph, lock: Value) -> Option<Stretch> {
        let (mut stretch, home) = (Stretch::default(), graph[lock].block);
        let mut work = vec![(home, position(graph, lock))];
        while let Some((block, end)) = work.pop() {
            if stretch.finds_release(graph, &graph[block].insts[..end], graph[lock].args[0])? {
                continue;
            }
            if block == Block::ENTRY {
                return None;
            }
            stretch.entered.push(block);
            for &pred in &graph[block].preds {
                if !stretch.left.contains(&pred) {
                    stretch.left.push(pred);
                    work.push((pred, graph[pred].insts.len()));
                }
            }
        }
        // Else the lock would be held from one turn of a loop to the next.
        (!stretch.left.contains(&home)).then_some(stretch)
    }

    /// Searches `insts` from their end. `None` if the lock cannot be held through them.
    fn finds_release(&mut self, graph: &Graph, insts: &[Value], object: Value) -> Option<bool> {
        for &inst in insts.iter().rev() {
            self.length = Some(self.length + 1).filter(|&length| length <= LONGEST_STRETCH)?;
            match graph[inst].op {
                Op::MonitorExit if graph[inst].args[0] == object => {
                    self.releases.push(inst);
                    return Some(true);
                }
                Op::Guard(..) | Op::NullCheck => self.guards.push(inst),
                Op::Checkpoint => {}
                Op::MonitorExit | Op::Kernel(..) | Op::Switch(_) => return None,
                op if op.needs_state() => return None,
                _ => {}
            }
        }
        Some(false)
    }

    fn join(self, graph: &mut Graph, lock: Value) {
        let object = graph[lock].args[0];
        for inst in self.releases.into_iter().chain([lock]) {
            let (block, position) = (graph[inst].block, position(graph, inst));
            graph[block].insts.remove(position);
        }
        let succs = self.left.iter().flat_map(|&block| graph[block].succs.clone());
        for way_out in succs.filter(|succ| !self.entered.contains(succ)).collect::<Vec<_>>() {
            let release = graph.add_node(way_out, Op::MonitorExit, Type::Void, &[object], None);
            graph[way_out].insts.insert(0, release);
        }
        self.guards.into_iter().for_each(|guard| release_if_failing(graph, guard, object));
    }
}

/// Turns a guard into a branch to code that releases `object` before it deoptimizes.
fn release_if_failing(graph: &mut Graph, guard: Value, object: Value) {
    let (node, null) = (graph[guard].clone(), graph.null());
    let (cond, operands, reason) = match node.op {
        Op::Guard(cond, reason) => (cond, [node.args[0], node.args[1]], reason),
        _ => (Cond::Ne, [node.args[0], null], Reason::NullCheck),
    };
    let passed = graph.split_off(node.block, position(graph, guard) + 1);
    let failed = graph.add_block(graph[passed].frequency * FAILING_SHARE);
    graph[node.block].insts.pop();
    graph.terminate(node.block, Op::Branch(cond), &operands, &[passed, failed]);
    graph.append(failed, Op::MonitorExit, Type::Void, &[object], None);
    graph.append(failed, Op::Deopt(reason), Type::Void, &[], node.state);
}
