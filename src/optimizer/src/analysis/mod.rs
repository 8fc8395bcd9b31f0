//! Facts computed from a graph. They describe it until its edges change.

mod counted;
mod dominators;
mod linear;
mod loops;

pub use counted::{CountedLoop, ExitTest, Induction};
pub use dominators::Dominators;
pub use linear::Linear;
pub use loops::{Loop, Loops};

use crate::ir::{Block, Graph};

/// The shape of a graph's control flow.
pub struct Cfg {
    /// The blocks in reverse postorder.
    pub order: Vec<Block>,
    pub dominators: Dominators,
    pub loops: Loops,
}

impl Cfg {
    pub fn compute(graph: &Graph) -> Cfg {
        let order = graph.reverse_postorder();
        Cfg { dominators: Dominators::compute(graph, &order), loops: Loops::compute(graph, &order), order }
    }

    /// The one block that enters the loop and the one that repeats it. The builder makes all loops so.
    pub fn preheader_and_latch(&self, graph: &Graph, id: Loop) -> Option<(Block, Block)> {
        let data = &self.loops.all[id];
        match (&data.latches[..], &graph[data.header].preds[..]) {
            (&[latch], &[a, b]) => Some((if a == latch { b } else { a }, latch)),
            _ => None,
        }
    }

    pub fn is_invariant(&self, graph: &Graph, id: Loop, value: crate::ir::Value) -> bool {
        !self.loops.contains(id, graph[value].block)
    }
}
