//! The natural loops of a reducible graph, and how they nest.

use smallvec::SmallVec;

use crate::ir::{Block, Graph, Table};

crate::ir::define_id! {
    /// Names a loop. An inner loop has a lower number than the loops around it.
    pub Loop, "loop"
}

pub struct LoopData {
    pub header: Block,
    /// The blocks that jump back to the header.
    pub latches: SmallVec<[Block; 4]>,
    /// All its blocks in reverse postorder, those of inner loops included.
    pub blocks: Vec<Block>,
    pub parent: Option<Loop>,
    pub is_innermost: bool,
}

pub struct Loops {
    pub all: Table<Loop, LoopData>,
    innermost: Table<Block, Option<Loop>>,
}

impl Loops {
    /// `order` is a reverse postorder of `graph`, none of whose blocks has an unreachable predecessor.
    pub fn compute(graph: &Graph, order: &[Block]) -> Loops {
        let mut position = Table::filled(graph.blocks.len(), 0);
        for (index, &block) in order.iter().enumerate() {
            position[block] = index;
        }
        let mut loops = Loops { all: Table::default(), innermost: Table::filled(graph.blocks.len(), None) };
        for &header in order.iter().rev() {
            let is_latch = |pred: &Block| position[*pred] >= position[header];
            if graph[header].preds.iter().any(is_latch) {
                loops.discover(graph, header, graph[header].preds.iter().copied().filter(is_latch).collect());
            }
        }
        for &block in order {
            let mut around = loops.innermost[block];
            while let Some(id) = around {
                loops.all[id].blocks.push(block);
                around = loops.all[id].parent;
            }
        }
        loops
    }

    /// Walks back from the latches to the header, stepping over the inner loops that are already known.
    fn discover(&mut self, graph: &Graph, header: Block, latches: SmallVec<[Block; 4]>) {
        let mut work = latches.to_vec();
        let id = self.all.push(LoopData { header, latches, blocks: Vec::new(), parent: None, is_innermost: true });
        self.innermost[header] = Some(id);
        while let Some(block) = work.pop() {
            match self.around(block).last() {
                None => {
                    self.innermost[block] = Some(id);
                    work.extend_from_slice(&graph[block].preds);
                }
                Some(inner) if inner != id => {
                    self.all[inner].parent = Some(id);
                    self.all[id].is_innermost = false;
                    work.extend_from_slice(&graph[self.all[inner].header].preds);
                }
                Some(_) => {}
            }
        }
    }

    /// The innermost loop that holds `block`. Blocks that were made after the analysis are in none.
    #[inline]
    pub fn innermost(&self, block: Block) -> Option<Loop> {
        self.innermost.get(block).copied().flatten()
    }

    /// The loops that hold `block`, from the innermost.
    pub fn around(&self, block: Block) -> impl Iterator<Item = Loop> {
        std::iter::successors(self.innermost(block), |&id| self.all[id].parent)
    }

    pub fn contains(&self, id: Loop, block: Block) -> bool {
        self.around(block).any(|around| around == id)
    }

    /// The loop whose header is `block`.
    pub fn headed_by(&self, block: Block) -> Option<Loop> {
        self.innermost(block).filter(|&id| self.all[id].header == block)
    }
}
