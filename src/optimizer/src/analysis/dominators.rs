//! The dominator tree. In a reducible graph a block's immediate dominator is the common dominator of its forward
//! predecessors, so one pass in reverse postorder finds the tree, and it can be grown along with the graph.

use crate::ir::{Block, Graph, Table};

#[derive(Clone, Copy)]
struct Link {
    parent: Block,
    /// 1 for the entry, and 0 for a block that is not in the tree.
    depth: u32,
}

const ABSENT: Link = Link { parent: Block::ENTRY, depth: 0 };

#[derive(Default)]
pub struct Dominators {
    links: Table<Block, Link>,
}

impl Dominators {
    /// `order` is a reverse postorder of `graph`.
    pub fn compute(graph: &Graph, order: &[Block]) -> Dominators {
        let mut tree = Dominators { links: Table::filled(graph.blocks.len(), ABSENT) };
        for &block in order {
            tree.add(graph, block);
        }
        tree
    }

    /// Adds a block whose forward predecessors are all in the tree.
    pub fn add(&mut self, graph: &Graph, block: Block) {
        let preds = graph[block].preds.iter().copied().filter(|&pred| pred != block && self.contains(pred));
        let link = match preds.reduce(|a, b| self.common(a, b)) {
            Some(parent) => Link { parent, depth: self.depth(parent) + 1 },
            None => Link { parent: block, depth: 1 },
        };
        *self.links.grow_to(block, ABSENT) = link;
    }

    #[inline]
    pub fn contains(&self, block: Block) -> bool {
        self.depth(block) != 0
    }

    /// The number of blocks that dominate `block`, itself included.
    #[inline]
    pub fn depth(&self, block: Block) -> u32 {
        self.links.get(block).map_or(0, |link| link.depth)
    }

    /// The immediate dominator; the entry is its own.
    #[inline]
    pub fn parent(&self, block: Block) -> Block {
        self.links[block].parent
    }

    /// The deepest block that dominates both.
    pub fn common(&self, mut a: Block, mut b: Block) -> Block {
        while a != b {
            if self.depth(a) > self.depth(b) {
                a = self.parent(a);
            } else {
                b = self.parent(b);
            }
        }
        a
    }

    pub fn dominates(&self, above: Block, mut below: Block) -> bool {
        while self.depth(below) > self.depth(above).max(1) {
            below = self.parent(below);
        }
        above == below
    }
}
