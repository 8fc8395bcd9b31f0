//! The scan over the instructions of a block.

use super::bits::VregSet;
use super::homes::Homes;
use super::liveness::{Event, Liveness};
use super::{Allocation, Assignment, Edge, Edit, Place, RegisterFile, Snapshot};
use crate::backend::lir::{BlockId, Function, Inst, Need, Origin, Output, Position, Span, Vreg};
use crate::backend::registers::{Register, RegisterSet};
use crate::ir::{Table, Type};

/// How far a wish for a register is followed along the values that one flows into.
const HINT_DEPTH: usize = 6;

pub(super) struct Scan<'a> {
    pub function: &'a Function,
    pub liveness: &'a Liveness,
    pub out: Allocation,
    pub exits: Table<BlockId, RegisterFile>,
    /// The register that each value would best be in.
    pub preferred: Table<Vreg, Option<Register>>,
    pub block: BlockId,
    pub now: Event,
    file: RegisterFile,
    /// The inverse of `file`.
    register_of: Table<Vreg, Option<Register>>,
    /// The registers that the present instruction has been promised.
    locked: RegisterSet,
    live: VregSet,
    /// The references that have a slot for a home.
    references: VregSet,
}

impl<'a> Scan<'a> {
    pub fn new(function: &'a Function, liveness: &'a Liveness) -> Scan<'a> {
        let mut references = VregSet::new(function.vregs.len());
        let mut preferred = Table::with_capacity(function.vregs.len());
        for (vreg, data) in function.vregs.keys().zip(function.vregs.values()) {
            preferred.push(data.preferred);
            if data.ty == Type::Ref && data.origin == Origin::Computed {
                references.insert(vreg);
            }
        }
        let out = Allocation {
            assignments: Vec::with_capacity(function.insts.len()),
            places: function.operands.iter().map(|operand| Place::Home(operand.vreg)).collect(),
            edits: Vec::with_capacity(function.insts.len()),
            entries: Table::with_capacity(function.blocks.len()),
            edges: Table::filled(function.blocks.len(), Edge::default()),
            edge_moves: Vec::new(),
            snapshots: Vec::new(),
            references: Vec::new(),
            homes: Homes::new(function, liveness),
        };
        Scan {
            function,
            liveness,
            out,
            exits: Table::with_capacity(function.blocks.len()),
            preferred,
            block: BlockId::ENTRY,
            now: Event::default(),
            file: RegisterFile::empty(),
            register_of: Table::filled(function.vregs.len(), None),
            locked: RegisterSet::EMPTY,
            live: VregSet::new(function.vregs.len()),
            references,
        }
    }

    pub fn finish(mut self) -> Allocation {
        self.out.homes.assign_slots(self.function, self.liveness);
        self.out
    }

    pub fn allocate_block(&mut self, block: BlockId) {
        let data = &self.function.blocks[block];
        self.block = block;
        self.now = Event { at: data.insts.start, frequency: data.frequency };
        self.file.occupied.iter().for_each(|register| self.release(register));
        self.file = self.choose_entry();
        for (register, vreg) in self.file.iter() {
            self.register_of[vreg] = Some(register);
        }
        self.out.entries.push(self.file);
        self.live.copy_from(&self.liveness.live_in[block]);
        for &param in &data.params {
            self.out.homes.define(param, self.now);
            if self.liveness.used_params.contains(param) {
                self.live.insert(param);
            }
        }
        for at in data.insts.range() {
            self.now.at = at as Position;
            self.allocate_inst(&self.function.insts[at]);
        }
    }

    fn allocate_inst(&mut self, inst: &Inst) {
        let liveness = self.liveness;
        let deaths = liveness.deaths[self.now.at as usize];
        let (dead_in_state, dead_operands) =
            (&liveness.dead[deaths.in_state.range()], &liveness.dead[deaths.operands.range()]);
        let first_edit = self.out.edits.len();
        self.locked = RegisterSet::EMPTY;
        self.place_operands(inst, dead_operands);
        self.evacuate(inst.clobbers, self.registers_of(dead_operands));
        let mut temps = RegisterSet::EMPTY;
        for _ in 0..inst.temps {
            let temp = self.take(RegisterSet::GENERAL - inst.clobbers, None);
            self.locked.insert(temp);
            temps.insert(temp);
        }
        let result = inst.result.map(|vreg| {
            let dying = self.registers_of(dead_in_state) | self.registers_of(dead_operands);
            self.choose_result(inst, vreg, dying)
        });
        if inst.kind.is_terminator() {
            // A jump's moves still need its arguments.
            self.exits.push(self.file);
        }
        self.kill(dead_operands);
        let snapshot = self.out.snapshots.len() as u32;
        if inst.state.is_some() {
            self.take_snapshot(inst);
        }
        self.kill(dead_in_state);
        if let (Some(vreg), Some(register)) = (inst.result, result) {
            self.out.homes.define(vreg, self.now);
            if !deaths.result_is_unused {
                self.live.insert(vreg);
                self.assign(register, vreg, true);
            }
        }
        let edits = Span::new(first_edit, self.out.edits.len());
        self.out.assignments.push(Assignment { edits, result, temps, snapshot });
    }

    fn place_operands(&mut self, inst: &Inst, dying: &[Vreg]) {
        let operands = self.function.operands_of(inst);
        for operand in operands.iter().filter(|operand| operand.need.prefers_register()) {
            if let Some(register) = self.register_of[operand.vreg] {
                self.locked.insert(register);
            }
        }
        for (index, operand) in inst.operands.range().zip(operands) {
            let vreg = operand.vreg;
            let allowed = RegisterSet::holding(self.function.vregs[vreg].ty) - inst.clobbers;
            let register = match (operand.need, self.register_of[vreg]) {
                (Need::Constant | Need::Alive, _) => None,
                (Need::Anywhere, register) => register,
                (_, Some(register)) if allowed.contains(register) => Some(register),
                (Need::RegisterOrMemory, None) if dying.contains(&vreg) || !self.is_worth_loading(vreg, allowed) => {
                    None
                }
                _ => Some(self.fill(vreg, allowed)),
            };
            if let Some(register) = register {
                self.locked.insert(register);
                self.out.places[index] = Place::Register(register);
            }
        }
    }

    /// Whether a value that could be read from memory is better kept in a register for its next use.
    fn is_worth_loading(&self, vreg: Vreg, allowed: RegisterSet) -> bool {
        let next_use = self.liveness.uses_from(vreg, self.now.at + 1).first();
        (allowed - self.file.occupied - self.locked).len() > 2
            && next_use.is_some_and(|next| next.at < self.next_call())
    }

    /// The position of the next call that is likely to run.
    pub fn next_call(&self) -> Position {
        let mut calls = self.liveness.calls_from(self.now.at).iter().take(8);
        calls.find(|call| call.frequency >= self.now.frequency / 2.0).map_or(Position::MAX, |call| call.at)
    }

    /// Brings `vreg` into one of `allowed`, from its home or from another register.
    fn fill(&mut self, vreg: Vreg, allowed: RegisterSet) -> Register {
        let to = self.take(allowed, self.preferred[vreg]);
        self.move_to(vreg, to);
        to
    }

    fn move_to(&mut self, vreg: Vreg, to: Register) {
        let old = self.register_of[vreg];
        let source = match self.function.vregs[vreg].origin {
            Origin::AddressOf(object) => object,
            _ => vreg,
        };
        let from = self.register_of[source].map_or(Place::Home(source), Place::Register);
        self.out.edits.push(Edit::Fill { vreg, to, from });
        let dirty = old.is_some_and(|old| self.file.dirty.contains(old));
        if let Some(old) = old {
            self.release(old);
        }
        self.assign(to, vreg, dirty);
    }

    /// Saves what an instruction would destroy, but for the values that it is the last to read.
    fn evacuate(&mut self, clobbers: RegisterSet, dying: RegisterSet) {
        for register in ((clobbers & self.file.occupied) - dying).iter() {
            let vreg = self.file.values[register.index()];
            let data = &self.function.vregs[vreg];
            let free = RegisterSet::holding(data.ty) - clobbers - self.file.occupied - self.locked;
            match free.first() {
                Some(to) if data.origin == Origin::Computed => self.move_to(vreg, to),
                _ => self.evict(register),
            }
        }
    }

    fn choose_result(&mut self, inst: &Inst, vreg: Vreg, dying: RegisterSet) -> Register {
        let allowed = RegisterSet::holding(self.function.vregs[vreg].ty) - inst.clobbers;
        let sharing = |count| {
            let mut shared = RegisterSet::EMPTY;
            for place in &self.out.places[inst.operands.range()][..count] {
                if let Place::Register(register) = *place {
                    shared.insert(register);
                }
            }
            shared & dying & allowed
        };
        let hint = self.hint(vreg);
        let hinted = |set: RegisterSet| hint.filter(|&hint| set.contains(hint));
        let shared = match inst.output {
            Output::Fixed(register) => return register,
            Output::Apart => None,
            Output::OverFirst => sharing(1).first(),
            Output::OverEither => hinted(sharing(2)).or(sharing(1).first()).or(sharing(2).first()),
            Output::Anywhere => {
                let free = allowed - self.file.occupied - self.locked;
                hinted(dying & allowed | free).or_else(|| self.least_wanted(dying & allowed | free, dying))
            }
        };
        let register = shared.unwrap_or_else(|| self.take(allowed, hint));
        // The other paths into the same block parameter will then aim for this register too.
        if let Some(next) = self.function.vregs[vreg].flows_into {
            self.preferred[next].get_or_insert(register);
        }
        register
    }

    /// The register that `vreg`, or a value that it flows into, would like.
    pub fn hint(&self, vreg: Vreg) -> Option<Register> {
        let flow = std::iter::successors(Some(vreg), |&vreg| self.function.vregs[vreg].flows_into);
        flow.take(HINT_DEPTH).find_map(|vreg| self.preferred[vreg])
    }

    /// One of `candidates`: if possible none that the loop's next iteration expects a value in, and one of `best`.
    fn least_wanted(&self, candidates: RegisterSet, best: RegisterSet) -> Option<Register> {
        let around = self.function.blocks[self.block].innermost_loop;
        let expected =
            around.map_or(RegisterSet::EMPTY, |id| self.out.entries[self.function.loops[id].header].occupied);
        let unexpected = candidates - expected;
        (unexpected & best).first().or(unexpected.first()).or(candidates.first())
    }

    /// An empty register among `allowed`, which may cost an eviction.
    fn take(&mut self, allowed: RegisterSet, hint: Option<Register>) -> Register {
        let candidates = allowed - self.locked;
        let free = candidates - self.file.occupied;
        if let Some(register) = hint.filter(|&hint| free.contains(hint)).or_else(|| self.least_wanted(free, free)) {
            return register;
        }
        let scored = candidates.iter().map(|register| (register, self.dispensability(register)));
        let (victim, _) = scored.max_by(|a, b| a.1.total_cmp(&b.1)).expect("no instruction needs every register");
        self.evict(victim);
        victim
    }

    fn dispensability(&self, register: Register) -> f32 {
        let vreg = self.file.values[register.index()];
        let cheapness = match self.function.vregs[vreg].origin {
            Origin::Computed if self.file.dirty.contains(register) => 0.25,
            Origin::Computed | Origin::AddressOf(_) => 0.5,
            _ => 1.0,
        };
        self.distance(vreg) * cheapness
    }

    pub fn distance(&self, vreg: Vreg) -> f32 {
        self.liveness.distance(self.function, vreg, self.now, self.function.blocks[self.block].innermost_loop)
    }

    fn evict(&mut self, register: Register) {
        if self.file.dirty.contains(register) {
            self.spill(self.file.values[register.index()], register, self.now.frequency);
        }
        self.release(register);
    }

    pub fn spill(&mut self, vreg: Vreg, from: Register, frequency: f32) {
        self.out.homes.count_spill(vreg, frequency);
        self.out.edits.push(Edit::Spill { vreg, from });
    }

    fn take_snapshot(&mut self, inst: &Inst) {
        let first = self.out.references.len();
        if inst.kind.is_safepoint() {
            self.out.references.extend(self.live.within(&self.references));
        }
        let references = Span::new(first, self.out.references.len());
        self.out.snapshots.push(Snapshot { registers: self.file, references });
    }

    fn registers_of(&self, vregs: &[Vreg]) -> RegisterSet {
        let mut registers = RegisterSet::EMPTY;
        vregs.iter().filter_map(|&vreg| self.register_of[vreg]).for_each(|register| registers.insert(register));
        registers
    }

    fn kill(&mut self, vregs: &[Vreg]) {
        for &vreg in vregs {
            self.live.remove(vreg);
            if let Some(register) = self.register_of[vreg] {
                self.release(register);
            }
        }
    }

    fn assign(&mut self, register: Register, vreg: Vreg, dirty: bool) {
        debug_assert!(!self.file.occupied.contains(register));
        self.file.put(register, vreg, dirty);
        self.register_of[vreg] = Some(register);
    }

    fn release(&mut self, register: Register) {
        self.register_of[self.file.values[register.index()]] = None;
        self.file.occupied.set(register, false);
        self.file.dirty.set(register, false);
    }
}
