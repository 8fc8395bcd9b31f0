//! The order in which blocks are lowered and given registers.
//!
//! It is a reverse postorder in which each loop is contiguous and the likelier successor comes first. So a block
//! follows all its forward predecessors, and the hot path chooses registers before the cold ones must match it.

use smallvec::SmallVec;

use crate::analysis::{Loop, Loops};
use crate::ir::{Block, Graph, Table};

pub fn allocation_order(graph: &Graph, reverse_postorder: &[Block], loops: &Loops) -> Vec<Block> {
    let mut waiting = Table::filled(graph.blocks.len(), 0);
    for &block in reverse_postorder {
        let latches = loops.headed_by(block).map_or(0, |id| loops.all[id].latches.len());
        waiting[block] = graph[block].preds.len() - latches;
    }
    // A block that is ready waits with the innermost loop around it that is open when it becomes so.
    let mut open: Vec<(Option<Loop>, Vec<Block>)> = vec![(None, vec![Block::ENTRY])];
    let mut order = Vec::with_capacity(reverse_postorder.len());
    while let Some((_, ready)) = open.last_mut() {
        let Some(block) = ready.pop() else {
            open.pop();
            continue;
        };
        order.push(block);
        if let Some(id) = loops.headed_by(block) {
            open.push((Some(id), Vec::new()));
        }
        let mut successors: SmallVec<[Block; 4]> = graph[block].succs.iter().rev().copied().collect();
        successors.sort_by(|&a, &b| graph[a].frequency.total_cmp(&graph[b].frequency));
        for successor in successors {
            if waiting[successor] == 0 {
                continue;
            }
            waiting[successor] -= 1;
            if waiting[successor] == 0 {
                let mut around = open.iter_mut().rev();
                let home = around.find(|(id, _)| id.is_none_or(|id| loops.contains(id, successor)));
                home.expect("the method itself is always open").1.push(successor);
            }
        }
    }
    debug_assert_eq!(order.len(), reverse_postorder.len(), "the graph is reducible");
    order
}
