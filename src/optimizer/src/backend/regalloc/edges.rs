//! What the registers hold at the start of a block, and the moves that make each jump agree with that.

use smallvec::SmallVec;

use super::liveness::file_of;
use super::scan::Scan;
use super::{Edge, EdgeMove, Edit, Place, RegisterFile, address_fills};
use crate::backend::lir::{BlockId, Kind, LoopData, Origin, Position, Span, Vreg};
use crate::backend::registers::{Register, RegisterSet};

/// A path that carries less than this share of a block's frequency has no say in its registers.
const NEGLIGIBLE: f32 = 0.1;
const FILES: [RegisterSet; 2] = [RegisterSet::GENERAL, RegisterSet::VECTOR];
/// Registers that a loop header leaves to the values that are made and used within an iteration.
const WORKING_REGISTERS: usize = 2;

/// A value that is live into a block, and the value that it is on the hottest way there.
#[derive(Clone, Copy)]
struct Arrival {
    vreg: Vreg,
    source: Vreg,
}

impl Scan<'_> {
    pub fn choose_entry(&mut self) -> RegisterFile {
        let function = self.function;
        let data = &function.blocks[self.block];
        let earlier = data.predecessors.iter().copied().filter(|&pred| pred < self.block);
        let Some(hottest) =
            earlier.max_by(|&a, &b| function.blocks[a].frequency.total_cmp(&function.blocks[b].frequency))
        else {
            return RegisterFile::empty();
        };
        match data.innermost_loop.map(|id| &function.loops[id]) {
            Some(entered) if entered.header == self.block => self.enter_loop(hottest, entered),
            _ => self.merge(hottest),
        }
    }

    /// The used parameters of `block`, with the arguments that `pred` passes.
    fn params(&self, pred: BlockId, block: BlockId) -> impl Iterator<Item = Arrival> + use<'_> {
        let arguments = self.function.operands_of(self.function.terminator(pred));
        let pairs = self.function.blocks[block].params.iter().zip(arguments);
        let used = pairs.filter(|(param, _)| self.liveness.used_params.contains(**param));
        used.map(|(&vreg, argument)| Arrival { vreg, source: argument.vreg })
    }

    fn merge(&mut self, hottest: BlockId) -> RegisterFile {
        let (exit, blocks) = (&self.exits[hottest], &self.function.blocks);
        let live_in = &self.liveness.live_in[self.block];
        let others = blocks[self.block].predecessors.iter().copied().filter(|&pred| pred != hottest);
        let rivals: SmallVec<[BlockId; 4]> =
            others.filter(|&pred| blocks[pred].frequency >= NEGLIGIBLE * self.now.frequency).collect();
        let mut entry = RegisterFile::empty();
        for (register, vreg) in exit.iter().filter(|&(_, vreg)| live_in.contains(vreg)) {
            let everywhere = rivals.iter().all(|&pred| self.exits[pred].find(vreg).is_some());
            if everywhere || self.distance(vreg) <= (self.next_call() - self.now.at) as f32 + 1.0 {
                let dirty = exit.dirty.contains(register) || rivals.iter().any(|&pred| self.exits[pred].is_dirty(vreg));
                entry.put(register, vreg, dirty);
            }
        }
        // A parameter whose argument is in a slot stays in memory.
        let in_slot = |vreg| self.function.vregs[vreg].origin == Origin::Computed && exit.find(vreg).is_none();
        let shares_slot =
            |arrival: &Arrival| in_slot(arrival.source) && self.out.homes.shares(arrival.vreg, arrival.source);
        let wanted: SmallVec<[Arrival; 8]> =
            self.params(hottest, self.block).filter(|arrival| !shares_slot(arrival)).collect();
        self.seat(&mut entry, hottest, &wanted);
        entry
    }

    fn enter_loop(&mut self, hottest: BlockId, entered: &LoopData) -> RegisterFile {
        let (function, end) = (self.function, entered.insts.end);
        // Registers are of no use past a call that most iterations make.
        let mut calls_so_far = 0.0;
        let mut calls = self.liveness.calls_from(self.now.at).iter().take_while(|call| call.at < end);
        let first_call = calls.find(|call| {
            calls_so_far += call.frequency;
            calls_so_far >= self.now.frequency / 2.0
        });
        let horizon = first_call.map_or(end, |call| call.at + 1);

        let invariants = self.liveness.live_in[self.block].iter().map(|vreg| Arrival { vreg, source: vreg });
        let mut ranked: Vec<(f32, Arrival)> = self
            .params(hottest, self.block)
            .chain(invariants)
            .map(|arrival| (self.benefit(arrival, horizon), arrival))
            .collect();
        ranked.sort_by(|a, b| b.0.total_cmp(&a.0));

        let threshold = NEGLIGIBLE * self.now.frequency;
        let hot_blocks = entered.blocks().filter(|&block| function.blocks[block].frequency >= threshold);
        let pressures = hot_blocks.map(|block| self.liveness.pressure[block]);
        let pressure = pressures.fold([0; 2], |a, b| [a[0].max(b[0]), a[1].max(b[1])]);
        let mut wanted: SmallVec<[Arrival; 16]> = SmallVec::new();
        for (file, registers) in FILES.into_iter().enumerate() {
            let of_file = || ranked.iter().filter(move |(_, arrival)| file_of(function, arrival.vreg) == file);
            let busy = of_file().filter(|(benefit, _)| *benefit >= threshold).count();
            let idle = of_file().count() - busy;
            let needed = pressure[file].saturating_sub(idle);
            let reserve =
                if needed <= registers.len() { 0 } else { WORKING_REGISTERS.max((needed - busy.min(needed)).min(4)) };
            wanted.extend(of_file().take(busy.min(registers.len() - reserve)).map(|&(_, arrival)| arrival));
            // Idle values may stay where they are, if the loop can spare the registers.
            let spare = if first_call.is_some() { 0 } else { registers.len().saturating_sub(needed.max(busy)) };
            let seated = of_file().skip(busy).filter(|(_, arrival)| self.exits[hottest].find(arrival.source).is_some());
            wanted.extend(seated.take(spare).map(|&(_, arrival)| arrival));
        }
        let mut entry = RegisterFile::empty();
        self.seat(&mut entry, hottest, &wanted);
        for (register, vreg) in entry.iter() {
            self.preferred[vreg] = Some(register);
        }
        entry
    }

    /// How many loads a register would save a value, between the loop's header and `horizon`.
    fn benefit(&self, arrival: Arrival, horizon: Position) -> f32 {
        let uses = self.liveness.uses_from(arrival.vreg, self.now.at).iter().take_while(|next| next.at < horizon);
        let weight = match self.function.vregs[arrival.vreg].origin {
            // A parameter in memory costs a store as well, and puts both on the path from iteration to iteration.
            Origin::Computed if arrival.vreg != arrival.source => 3.0,
            Origin::Computed | Origin::AddressOf(_) => 1.0,
            _ => 0.5,
        };
        weight * uses.map(|next| next.frequency).sum::<f32>()
    }

    /// Gives registers to `wanted` while there are any: first those that `pred` has them in already.
    fn seat(&self, entry: &mut RegisterFile, pred: BlockId, wanted: &[Arrival]) {
        let exit = &self.exits[pred];
        let mut put = |arrival: &Arrival, choose: &dyn Fn(RegisterSet) -> Option<Register>| {
            let free = RegisterSet::holding(self.function.vregs[arrival.vreg].ty) - entry.occupied;
            let dirty = arrival.vreg != arrival.source || exit.is_dirty(arrival.vreg);
            choose(free).map(|register| entry.put(register, arrival.vreg, dirty)).is_some()
        };
        let mut unseated: SmallVec<[&Arrival; 8]> = SmallVec::new();
        for arrival in wanted {
            // A parameter that goes straight back into a loop is best put where the loop has it.
            let next = self.function.vregs[arrival.vreg].flows_into.filter(|_| arrival.vreg != arrival.source);
            let around = self.function.blocks[self.block].innermost_loop.map(|id| self.function.loops[id].header);
            let in_loop = around
                .filter(|&header| header != self.block)
                .zip(next)
                .and_then(|(header, next)| self.out.entries[header].find(next));
            if !put(arrival, &|free| {
                in_loop.into_iter().chain(exit.find(arrival.source)).find(|&register| free.contains(register))
            }) {
                unseated.push(arrival);
            }
        }
        for arrival in unseated {
            put(arrival, &|free| self.hint(arrival.vreg).filter(|&hint| free.contains(hint)).or(free.first()));
        }
    }

    /// Makes the jump that ends `block`, if any, leave values where its target expects them.
    pub fn connect(&mut self, block: BlockId) {
        let function = self.function;
        if !matches!(function.terminator(block).kind, Kind::Jump) {
            return;
        }
        let target = function.blocks[block].successors[0];
        let (exit, entry) = (self.exits[block], self.out.entries[target]);
        let live_in = &self.liveness.live_in[target];

        let first_spill = self.out.edits.len();
        for (register, vreg) in exit.iter() {
            if exit.dirty.contains(register) && live_in.contains(vreg) && !entry.is_dirty(vreg) {
                self.spill(vreg, register, function.blocks[block].frequency);
            }
        }
        let first_address = self.out.edits.len();
        let misplaced = |edit: &Edit| matches!(*edit, Edit::Fill { vreg, to, .. } if exit.find(vreg) != Some(to));
        self.out.edits.extend(address_fills(function, &entry).filter(misplaced));

        let is_address = |vreg: Vreg| matches!(function.vregs[vreg].origin, Origin::AddressOf(_));
        let carried = entry
            .iter()
            .filter(|&(to, vreg)| live_in.contains(vreg) && !is_address(vreg) && exit.find(vreg) != Some(to));
        let arrivals = carried.map(|(_, vreg)| Arrival { vreg, source: vreg }).chain(self.params(block, target));
        let moves: SmallVec<[EdgeMove; 8]> = arrivals
            .map(|Arrival { vreg, source }| {
                let to = entry.place_of(vreg);
                let is_there = to == Place::Home(vreg) && self.out.homes.shares(vreg, source) && !exit.is_dirty(source);
                EdgeMove { vreg, to, from: if is_there { Place::Home(source) } else { exit.place_of(source) } }
            })
            .collect();
        for step in moves.iter().filter(|step| step.to == Place::Home(step.vreg)) {
            self.out.homes.count_spill(step.vreg, 0.0);
        }
        let first_move = self.out.edge_moves.len();
        self.out.edge_moves.extend(moves);
        self.out.edges[block] = Edge {
            spills: Span::new(first_spill, first_address),
            moves: Span::new(first_move, self.out.edge_moves.len()),
            addresses: Span::new(first_address, self.out.edits.len()),
        };
    }
}
