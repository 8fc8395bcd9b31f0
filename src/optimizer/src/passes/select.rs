//! Turns small diamonds whose branch is hard to predict into conditional moves.

use crate::ir::{Binary, Block, Graph, Op, Unary, Value};

/// The most instructions of an arm that are worth running in vain.
const ARM_SIZE: usize = 2;
const MOST_MOVES: usize = 2;
/// A branch whose rarer side has less than this share is predicted well, and a move would only add a dependency.
const UNPREDICTABLE_SHARE: f32 = 0.08;

pub(super) fn run(graph: &mut Graph) -> bool {
    let order = graph.reverse_postorder();
    order.into_iter().rev().filter(|&block| convert(graph, block).is_some()).count() > 0
}

fn is_cheap(op: Op) -> bool {
    use Binary::*;
    matches!(
        op,
        Op::Binary(Add | Sub | And | Or | Xor | Shl | Shr | Ushr | Min | Max)
            | Op::Unary(Unary::Neg | Unary::ExtendI8 | Unary::ExtendI16)
    )
}

/// The block that `arm` jumps to, if the arm can run whichever way the branch goes.
fn merge_after(graph: &Graph, arm: Block) -> Option<Block> {
    let (&exit, body) = graph[arm].insts.split_last()?;
    let is_small = body.len() <= ARM_SIZE && body.iter().all(|&it| is_cheap(graph[it].op) && graph[it].ty.is_integer());
    (graph[exit].op == Op::Jump && is_small).then(|| graph[arm].succs[0])
}

fn convert(graph: &mut Graph, block: Block) -> Option<()> {
    let branch = graph.terminator(block);
    let (Op::Branch(cond), &[a, b], &[yes, no]) = (graph[branch].op, &graph[branch].args[..], &graph[block].succs[..])
    else {
        return None;
    };
    let merge = merge_after(graph, yes).filter(|&merge| merge_after(graph, no) == Some(merge))?;
    let pairs: Vec<_> = (0..graph[merge].params.len())
        .map(|position| (graph.jump_arg(yes, position), graph.jump_arg(no, position)))
        .collect();
    let moves = || pairs.iter().filter(|(x, y)| x != y);
    let rarer = graph[yes].frequency.min(graph[no].frequency);
    let is_free = moves().all(|&(x, y)| graph[x].op.floats() && graph[y].op.floats());
    let is_wanted = is_free || rarer >= (graph[yes].frequency + graph[no].frequency) * UNPREDICTABLE_SHARE;
    let is_possible = graph[a].op != Op::IsSubclass && moves().all(|&(x, _)| !graph[x].ty.is_float());
    if !is_wanted || !is_possible || moves().count() > MOST_MOVES {
        return None;
    }
    graph.remove_terminator(block);
    for arm in [yes, no] {
        graph.remove_terminator(arm);
        for inst in std::mem::take(&mut graph[arm].insts) {
            graph[inst].block = block;
            graph[block].insts.push(inst);
        }
    }
    let choose = |(x, y): (Value, Value)| {
        if x == y { x } else { graph.append(block, Op::Select(cond), graph[x].ty, &[a, b, x, y], None) }
    };
    let args: Vec<_> = pairs.into_iter().map(choose).collect();
    graph.terminate(block, Op::Jump, &args, &[merge]);
    Some(())
}
