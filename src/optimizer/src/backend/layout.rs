//! The order of blocks in memory.
//!
//! Edges are made fall-throughs from the most frequent down, which strings blocks into chains. Since a jump that
//! falls through also saves an instruction, jumps weigh more than branches; that moves a loop's test to its end.

use super::lir::{BlockId, Function, Kind};
use crate::ir::{Id, Table};

/// A chain that runs less often than this, for each call of the method or turn of its loop, goes after all others.
const COLD: f32 = 0.01;
const JUMP_BONUS: f32 = 1.4;
/// A loop that runs at least this often for each call is worth the padding that aligns it.
const ALIGNED_LOOP: f32 = 4.0;
/// And only if this share of its turns come by the branch back, as the others run through the padding.
const ALIGNED_SHARE: f32 = 0.88;

/// The most instructions that are copied to save a jump to a return, and to give a jump its own `switch`.
const COPIED_BEFORE_RETURN: usize = 2;
const COPIED_BEFORE_SWITCH: usize = 16;

pub struct Layout {
    /// The blocks that have code.
    pub order: Vec<BlockId>,
    /// Where a branch to each block really goes: past the blocks that do nothing but jump. A block that
    /// nothing leads to stands for the entry, and so has no code.
    pub target: Table<BlockId, BlockId>,
    /// Whether a block is the top of a hot loop.
    pub aligned: Table<BlockId, bool>,
}

impl Layout {
    pub fn compute(function: &Function, only_jumps: impl Fn(BlockId) -> bool) -> Layout {
        let target = thread_jumps(function, only_jumps);
        let mut edges = Vec::with_capacity(2 * target.len());
        for from in target.keys().filter(|&block| target[block] == block) {
            let (successors, bonus) = match function.terminator(from).kind {
                Kind::Jump => (&function.blocks[from].successors[..], JUMP_BONUS),
                Kind::Catch => (&function.blocks[from].successors[..1], JUMP_BONUS),
                Kind::Branch(_) => (&function.blocks[from].successors[..], 1.0),
                _ => continue,
            };
            for &to in successors {
                let frequency = function.blocks[from].frequency.min(function.blocks[to].frequency);
                edges.push((frequency * bonus, from, target[to]));
            }
        }
        edges.sort_by(|a, b| b.0.total_cmp(&a.0));
        let order = chain(function, &target, &edges);
        let aligned = loop_tops(function, &order, &edges);
        Layout { order, target, aligned }
    }
}

/// Whether `from` should go on with a copy of `target` instead of jumping there. An interpreter's loop gains most: each
/// case then dispatches the next itself, from a place whose history the processor keeps apart.
pub fn is_worth_copying(function: &Function, from: BlockId, target: BlockId) -> bool {
    let frequency = |block: BlockId| function.blocks[block].frequency;
    if frequency(from) < COLD * frequency(target).max(1.0) {
        return false;
    }
    let likeliest = |&block: &BlockId| {
        function.blocks[block].successors.iter().copied().max_by(|&a, &b| frequency(a).total_cmp(&frequency(b)))
    };
    let mut size = 0;
    for block in std::iter::successors(Some(target), likeliest) {
        let insts = &function.insts[function.blocks[block].insts.range()];
        size += insts.len();
        if size > COPIED_BEFORE_SWITCH || insts.iter().any(|inst| inst.kind.is_safepoint() && inst.kind != Kind::Poll) {
            break;
        }
        match function.terminator(block).kind {
            Kind::Return => return size <= COPIED_BEFORE_RETURN,
            Kind::Switch(_) => return function.blocks[block].innermost_loop.is_some(),
            _ => {}
        }
    }
    false
}

fn thread_jumps(function: &Function, only_jumps: impl Fn(BlockId) -> bool) -> Table<BlockId, BlockId> {
    let mut target = Table::filled(function.blocks.len(), BlockId::ENTRY);
    for block in function.blocks.keys().rev() {
        let data = &function.blocks[block];
        // Loop headers stay, so that an empty loop keeps a block and a back edge needs no second look.
        let skipped = block != BlockId::ENTRY && !function.is_loop_header(block) && only_jumps(block);
        target[block] = match data.successors.first() {
            _ if data.predecessors.is_empty() => BlockId::ENTRY,
            Some(&next) if skipped && next > block => target[next],
            Some(&header) if skipped => header,
            _ => block,
        };
    }
    target
}

fn chain(function: &Function, target: &Table<BlockId, BlockId>, edges: &[(f32, BlockId, BlockId)]) -> Vec<BlockId> {
    let mut next = Table::filled(target.len(), None);
    let mut is_first = Table::filled(target.len(), true);
    // For the first block of a chain its last, and the other way round.
    let mut other_end: Table<BlockId, BlockId> = Table::default();
    for block in target.keys() {
        other_end.push(block);
    }
    for &(_, from, to) in edges {
        if next[from].is_none() && is_first[to] && other_end[from] != to {
            next[from] = Some(to);
            is_first[to] = false;
            let (first, last) = (other_end[from], other_end[to]);
            (other_end[first], other_end[last]) = (last, first);
        }
    }
    let blocks_from = |first| std::iter::successors(Some(first), |&block| next[block]);
    let mut firsts: Vec<_> = target.keys().filter(|&block| target[block] == block && is_first[block]).collect();
    let is_cold = |block: BlockId| {
        let header = function.blocks[block].innermost_loop.map(|id| function.loops[id].header);
        function.blocks[block].frequency
            < COLD * header.map_or(1.0, |header| function.blocks[header].frequency.max(1.0))
    };
    firsts.sort_by_cached_key(|&first| first != BlockId::ENTRY && blocks_from(first).all(is_cold));
    firsts.into_iter().flat_map(blocks_from).collect()
}

/// The blocks that are mostly reached by branching back a short way.
fn loop_tops(function: &Function, order: &[BlockId], edges: &[(f32, BlockId, BlockId)]) -> Table<BlockId, bool> {
    let mut position = Table::filled(function.blocks.len(), 0);
    for (index, &block) in order.iter().enumerate() {
        position[block] = index;
    }
    let mut aligned = Table::filled(function.blocks.len(), false);
    for &(frequency, from, to) in edges.iter().take_while(|edge| edge.0 >= ALIGNED_LOOP) {
        let mostly = frequency >= ALIGNED_SHARE * function.blocks[to].frequency;
        aligned[to] |= position[to] <= position[from] && mostly && to.index() != 0;
    }
    aligned
}
