//! Keeps a field that a loop both reads and writes in a register, so that no iteration waits for the store of the one
//! before. The stores stay, which leaves memory right at every exit. A position that is kept in a field thereby
//! becomes a counter that the other loop passes understand.

use rustc_hash::FxHashMap;

use crate::analysis::{Cfg, Loop};
use crate::ir::{Access, Barrier, Block, Graph, Location, MemType, Op, Value};

/// Each field takes a register for the whole loop.
const MOST_FIELDS: usize = 3;
/// The loads must run in at least this share of the iterations.
const LEAST_SHARE: f32 = 0.5;

/// A field of an object that does not change in the loop.
#[derive(Clone, Copy)]
pub(super) struct Cell {
    pub object: Value,
    pub load: Access,
}

impl Cell {
    /// The cell that `inst` accesses, if it is a whole field.
    fn of(graph: &Graph, inst: Value) -> Option<Cell> {
        let (Op::Load(access) | Op::Store(access)) = graph[inst].op else { return None };
        let is_narrow = matches!(access.ty, MemType::I8 | MemType::U8 | MemType::I16 | MemType::U16);
        let load = Access { barrier: Barrier::None, ..access };
        (matches!(access.location, Location::Field(_)) && !is_narrow)
            .then(|| Cell { object: graph[inst].args[0], load })
    }
}

/// The cells worth promoting in a loop that changes memory only by plain stores.
pub(super) fn candidates(graph: &Graph, cfg: &Cfg, id: Loop) -> Vec<Cell> {
    let data = &cfg.loops.all[id];
    let accesses =
        data.blocks.iter().flat_map(|&block| &graph[block].insts).filter_map(|&it| Some((it, Cell::of(graph, it)?)));
    // For each stored field: its one object, if there is just one, and how often that is read.
    let mut stored: FxHashMap<Location, Option<(Cell, f32)>> = FxHashMap::default();
    for (_, cell) in accesses.clone().filter(|&(inst, _)| matches!(graph[inst].op, Op::Store(_))) {
        let only = stored.entry(cell.load.location).or_insert(Some((cell, 0.0)));
        *only = only.filter(|(first, _)| first.object == cell.object && cfg.is_invariant(graph, id, cell.object));
    }
    for (inst, cell) in accesses.filter(|&(inst, _)| matches!(graph[inst].op, Op::Load(_))) {
        if let Some(Some((_, reads))) =
            stored.get_mut(&cell.load.location).filter(|it| it.is_some_and(|it| it.0.object == cell.object))
        {
            *reads += graph[graph[inst].block].frequency;
        }
    }
    let mut cells: Vec<_> =
        stored.into_values().flatten().filter(|it| it.1 >= graph[data.header].frequency * LEAST_SHARE).collect();
    cells.sort_by(|a, b| b.1.total_cmp(&a.1));
    cells.into_iter().take(MOST_FIELDS).map(|(cell, _)| cell).collect()
}

/// Replaces the loop's loads of a cell that may be read in `preheader`. Needless parameters are left to pruning.
pub(super) fn promote(graph: &mut Graph, blocks: &[Block], preheader: Block, cell: Cell) {
    let ty = cell.load.ty.value_type();
    let first = graph.insert_at_end(preheader, Op::Load(cell.load), ty, &[cell.object], None);
    let mut at_end = FxHashMap::from_iter([(preheader, first)]);
    for &block in blocks {
        let mut current = match graph[block].preds[..] {
            [only] => at_end[&only],
            _ => graph.add_param(block, ty),
        };
        let mut insts = std::mem::take(&mut graph[block].insts);
        insts.retain(|&inst| {
            if Cell::of(graph, inst).is_none_or(|it| (it.object, it.load) != (cell.object, cell.load)) {
                return true;
            }
            match graph[inst].args[..] {
                [_, stored] => current = stored,
                _ => graph.replace(inst, current),
            }
            graph[inst].op != Op::Alias
        });
        graph[block].insts = insts;
        at_end.insert(block, current);
    }
    for &block in blocks {
        let preds = graph[block].preds.clone();
        for pred in preds.iter().filter(|_| preds.len() > 1) {
            let jump = graph.terminator(*pred);
            graph[jump].args.push(at_end[pred]);
        }
    }
}
