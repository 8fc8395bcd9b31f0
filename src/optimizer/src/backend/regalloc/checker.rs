//! An independent proof that an allocation is right.
//!
//! It runs the code on symbols: each register and slot holds the name of a value, or nothing. Where paths meet, only
//! what all agree on is kept. At a safepoint every reference that the stack map leaves out is forgotten, as if the
//! collector had moved its object. Then each operand, frame state and stack map must find what it expects.

use rustc_hash::FxHashMap;

use super::{Allocation, Edit, Place, Snapshot, address_fills};
use crate::backend::lir::{BlockId, Function, Inst, Kind, Need, Origin, Output, Vreg};
use crate::backend::registers::RegisterSet;
use crate::ir::{Table, Type};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Cell {
    Register(usize),
    Slot(u32),
}

type Contents = FxHashMap<Cell, Vreg>;

struct Machine<'a> {
    function: &'a Function,
    allocation: &'a Allocation,
    contents: Contents,
}

/// Finds the first fault of `allocation`, if it has any.
pub fn check(function: &Function, allocation: &Allocation) -> Result<(), String> {
    let mut entries: Table<BlockId, Option<Contents>> = Table::filled(function.blocks.len(), None);
    entries[BlockId::ENTRY] = Some(Contents::default());
    let mut stale = Table::filled(function.blocks.len(), true);
    // Contents only shrink from round to round, so what is missing in any round is missing for good.
    while let Some(block) = stale.keys().find(|&block| stale[block]) {
        stale[block] = false;
        let contents = entries[block].clone().ok_or_else(|| format!("{block:?} precedes its predecessors"))?;
        let mut machine = Machine { function, allocation, contents };
        machine.run(block).map_err(|fault| format!("{block:?}: {fault}"))?;
        for &successor in &function.blocks[block].successors {
            let entry = entries[successor].get_or_insert_with(|| machine.contents.clone());
            let before = entry.len();
            entry.retain(|cell, vreg| machine.contents.get(cell) == Some(vreg));
            stale[successor] |= entry.len() != before;
        }
    }
    Ok(())
}

impl Machine<'_> {
    fn run(&mut self, block: BlockId) -> Result<(), String> {
        let (function, allocation) = (self.function, self.allocation);
        allocation.stored_params(function, block).try_for_each(|edit| self.edit(edit))?;
        for at in function.blocks[block].insts.range() {
            let inst = &function.insts[at];
            self.execute(at, inst).map_err(|fault| format!("at {at}, {:?}: {fault}", inst.kind))?;
        }
        if matches!(function.terminator(block).kind, Kind::Jump) { self.follow_edge(block) } else { Ok(()) }
    }

    fn execute(&mut self, at: usize, inst: &Inst) -> Result<(), String> {
        let (function, allocation) = (self.function, self.allocation);
        let assignment = allocation.assignments[at];
        allocation.edits(assignment.edits).try_for_each(|edit| self.edit(edit))?;
        let places = &allocation.places[inst.operands.range()];
        for (index, (operand, &place)) in function.operands_of(inst).iter().zip(places).enumerate() {
            if matches!(operand.need, Need::Alive | Need::Constant) {
                continue;
            }
            self.expect(place, operand.vreg)?;
            let may_be_result = match inst.output {
                Output::Anywhere | Output::Fixed(_) => true,
                Output::OverFirst => place == places[0],
                Output::OverEither => place == places[0] || place == places[1],
                Output::Apart => false,
            };
            let is_fit = match place {
                Place::Home(_) => operand.need != Need::Register,
                Place::Register(register) => {
                    !assignment.temps.contains(register)
                        && (operand.need == Need::Anywhere || !inst.clobbers.contains(register))
                        && (may_be_result || assignment.result != Some(register))
                }
            };
            if !is_fit {
                return Err(format!("operand {index} may not be in {place:?}"));
            }
        }
        self.destroy(inst.clobbers | assignment.temps);
        if let (Output::Apart, Some(register)) = (inst.output, assignment.result) {
            self.contents.remove(&Cell::Register(register.index()));
        }
        if inst.state.is_some() {
            let snapshot = &allocation.snapshots[assignment.snapshot as usize];
            if inst.kind.is_safepoint() {
                self.collect(snapshot)?;
            }
            function
                .state_uses(inst)
                .iter()
                .try_for_each(|&vreg| self.expect(snapshot.registers.place_of(vreg), vreg))?;
        }
        if let (Some(vreg), Some(register)) = (inst.result, assignment.result) {
            self.forget(vreg);
            self.write(Place::Register(register), vreg)?;
            if allocation.homes.is_stored_early(vreg) {
                self.write(Place::Home(vreg), vreg)?;
            }
        }
        Ok(())
    }

    fn collect(&mut self, snapshot: &Snapshot) -> Result<(), String> {
        let function = self.function;
        let roots: Vec<Cell> =
            self.allocation.roots(function, snapshot).map(|root| self.cell(root)).collect::<Result<_, _>>()?;
        if !roots.iter().all(|root| self.contents.get(root).is_some_and(|&vreg| function.vregs[vreg].ty == Type::Ref)) {
            return Err("the stack map names a place that holds no reference".into());
        }
        self.contents.retain(|cell, &mut vreg| match function.vregs[vreg].origin {
            Origin::AddressOf(_) => false,
            _ => function.vregs[vreg].ty != Type::Ref || roots.contains(cell),
        });
        address_fills(function, &snapshot.registers).try_for_each(|edit| self.edit(edit))
    }

    fn follow_edge(&mut self, block: BlockId) -> Result<(), String> {
        let (function, allocation) = (self.function, self.allocation);
        let edge = &allocation.edges[block];
        allocation.edits(edge.spills).try_for_each(|edit| self.edit(edit))?;
        let params = &function.blocks[function.blocks[block].successors[0]].params;
        let arguments = function.operands_of(function.terminator(block));
        let moves = &allocation.edge_moves[edge.moves.range()];
        for step in moves {
            let position = params.iter().position(|&param| param == step.vreg);
            self.expect(step.from, position.map_or(step.vreg, |position| arguments[position].vreg))?;
        }
        params.iter().for_each(|&param| self.forget(param));
        moves.iter().try_for_each(|step| self.write(step.to, step.vreg))?;
        allocation.edits(edge.addresses).try_for_each(|edit| self.edit(edit))
    }

    fn edit(&mut self, edit: Edit) -> Result<(), String> {
        match edit {
            Edit::Spill { vreg, from } => {
                self.expect(Place::Register(from), vreg)?;
                self.write(Place::Home(vreg), vreg)
            }
            Edit::Fill { vreg, to, from } => {
                match self.function.vregs[vreg].origin {
                    Origin::AddressOf(object) => self.expect(from, object)?,
                    _ => self.expect(from, vreg)?,
                }
                self.write(Place::Register(to), vreg)
            }
        }
    }

    fn cell(&self, place: Place) -> Result<Cell, String> {
        match place {
            Place::Register(register) => Ok(Cell::Register(register.index())),
            Place::Home(vreg) => {
                self.allocation.homes.slot(vreg).map(Cell::Slot).ok_or_else(|| format!("{vreg:?} has no slot"))
            }
        }
    }

    fn expect(&self, place: Place, vreg: Vreg) -> Result<(), String> {
        let is_constant = !matches!(self.function.vregs[vreg].origin, Origin::Computed | Origin::AddressOf(_));
        if is_constant && place == Place::Home(vreg) {
            return Ok(());
        }
        match self.contents.get(&self.cell(place)?) {
            Some(&found) if found == vreg => Ok(()),
            found => Err(format!("{place:?} holds {found:?} instead of {vreg:?}")),
        }
    }

    fn write(&mut self, place: Place, vreg: Vreg) -> Result<(), String> {
        if matches!(place, Place::Register(register) if !RegisterSet::holding(self.function.vregs[vreg].ty).contains(register))
        {
            return Err(format!("{place:?} cannot hold {vreg:?}"));
        }
        self.contents.insert(self.cell(place)?, vreg);
        Ok(())
    }

    fn destroy(&mut self, registers: RegisterSet) {
        for register in registers.iter() {
            self.contents.remove(&Cell::Register(register.index()));
        }
    }

    /// Drops the copies of `vreg` from an earlier iteration, when it is defined anew.
    fn forget(&mut self, vreg: Vreg) {
        let address = self.function.vregs[vreg].address;
        self.contents.retain(|_, held| *held != vreg && Some(*held) != address);
    }
}
