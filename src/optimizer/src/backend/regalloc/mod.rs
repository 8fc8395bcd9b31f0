//! Register allocation: one forward scan that follows block frequencies.
//!
//! Each value has a *home*: a stack slot, or the recipe that remakes it if it is a constant or an object's address.
//! At any point a live value is in at most one register, and is *dirty* if its home does not have it yet.
//!
//! - [`scan`] walks the instructions. When registers run out it evicts the value that is needed last.
//! - [`edges`] chooses what the registers hold where paths meet. The hottest path decides and the others pay, so a
//!   rare call costs nothing on the paths around it. Loop headers load what the loop needs and drop the rest.
//! - [`homes`] gives out slots. A value whose spills would run more often than its definition is stored once, there.
//! - [`checker`] proves the result right, stack maps included, under `-XX:+VerifyIR`.
//!
//! A use in a frame state keeps a value alive but never asks for a register.

mod bits;
mod checker;
mod edges;
mod homes;
mod liveness;
mod scan;
#[cfg(test)]
mod tests;

pub use checker::check;
pub use homes::Homes;

use super::lir::{BlockId, Function, Origin, Span, Vreg};
use super::registers::{Register, RegisterSet};
use crate::ir::{Id, Table, Type};

/// Where a value is.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Place {
    Register(Register),
    Home(Vreg),
}

/// A move that allocation puts before an instruction. None of them changes the flags.
#[derive(Clone, Copy, Debug)]
pub enum Edit {
    /// Left out if the value turns out to be stored where it is defined.
    Spill { vreg: Vreg, from: Register },
    /// Puts `vreg` in a register. For the address of an object, `from` is the place of the reference.
    Fill { vreg: Vreg, to: Register, from: Place },
}

/// One of the moves of an edge, which all happen at once. Afterwards `to` holds `vreg`.
#[derive(Clone, Copy, Debug)]
pub struct EdgeMove {
    pub vreg: Vreg,
    pub to: Place,
    pub from: Place,
}

/// What a jump does before it leaves, in this order.
#[derive(Clone, Default)]
pub struct Edge {
    pub spills: Span,
    pub moves: Span,
    pub addresses: Span,
}

/// The contents of the registers.
#[derive(Clone, Copy)]
pub struct RegisterFile {
    values: [Vreg; Register::COUNT],
    pub occupied: RegisterSet,
    dirty: RegisterSet,
}

impl RegisterFile {
    fn empty() -> RegisterFile {
        RegisterFile {
            values: [Vreg::new(0); Register::COUNT],
            occupied: RegisterSet::EMPTY,
            dirty: RegisterSet::EMPTY,
        }
    }

    #[inline]
    fn put(&mut self, register: Register, vreg: Vreg, dirty: bool) {
        self.values[register.index()] = vreg;
        self.occupied.insert(register);
        self.dirty.set(register, dirty);
    }

    pub fn iter(&self) -> impl Iterator<Item = (Register, Vreg)> {
        self.occupied.iter().map(|register| (register, self.values[register.index()]))
    }

    pub fn find(&self, vreg: Vreg) -> Option<Register> {
        self.iter().find(|&(_, held)| held == vreg).map(|(register, _)| register)
    }

    pub fn place_of(&self, vreg: Vreg) -> Place {
        self.find(vreg).map_or(Place::Home(vreg), Place::Register)
    }

    fn is_dirty(&self, vreg: Vreg) -> bool {
        self.dirty.iter().any(|register| self.occupied.contains(register) && self.values[register.index()] == vreg)
    }
}

/// The machine state at an instruction that has a frame state.
pub struct Snapshot {
    pub registers: RegisterFile,
    /// At a safepoint, all live references that are not constants.
    references: Span,
}

/// The registers of one instruction, other than those of its operands.
#[derive(Clone, Copy, Default)]
pub struct Assignment {
    pub edits: Span,
    pub result: Option<Register>,
    pub temps: RegisterSet,
    pub snapshot: u32,
}

pub struct Allocation {
    /// By instruction.
    pub assignments: Vec<Assignment>,
    /// By operand.
    pub places: Vec<Place>,
    pub edits: Vec<Edit>,
    pub entries: Table<BlockId, RegisterFile>,
    pub edges: Table<BlockId, Edge>,
    pub edge_moves: Vec<EdgeMove>,
    pub snapshots: Vec<Snapshot>,
    references: Vec<Vreg>,
    pub homes: Homes,
}

impl Allocation {
    pub fn compute(function: &Function) -> Allocation {
        let liveness = liveness::Liveness::compute(function);
        let mut scan = scan::Scan::new(function, &liveness);
        for block in function.blocks.keys() {
            scan.allocate_block(block);
        }
        for block in function.blocks.keys() {
            scan.connect(block);
        }
        scan.finish()
    }

    /// The edits in `span` that are to be carried out.
    pub fn edits(&self, span: Span) -> impl Iterator<Item = Edit> {
        let needed = |edit: &Edit| !matches!(*edit, Edit::Spill { vreg, .. } if self.homes.is_stored_early(vreg));
        self.edits[span.range()].iter().copied().filter(needed)
    }

    /// The parameters of `block` that arrive in a register and are stored at once.
    pub fn stored_params<'a>(&'a self, function: &'a Function, block: BlockId) -> impl Iterator<Item = Edit> {
        let entry = &self.entries[block];
        let stored = function.blocks[block].params.iter().filter(|&&param| self.homes.is_stored_early(param));
        stored
            .filter(|&&param| entry.is_dirty(param))
            .filter_map(|&vreg| Some(Edit::Spill { vreg, from: entry.find(vreg)? }))
    }

    /// Every place that the collector must update at a safepoint: a reference may be both in a register and at home.
    pub fn roots<'a>(&'a self, function: &'a Function, snapshot: &'a Snapshot) -> impl Iterator<Item = Place> {
        let registers = snapshot.registers.iter().filter(|&(_, vreg)| function.vregs[vreg].ty == Type::Ref);
        let at_home = |&&vreg: &&Vreg| self.homes.is_stored_early(vreg) || !snapshot.registers.is_dirty(vreg);
        let homes = self.references[snapshot.references.range()].iter().filter(at_home);
        registers.map(|(register, _)| Place::Register(register)).chain(homes.map(|&vreg| Place::Home(vreg)))
    }
}

/// The edits that recompute the addresses in `registers`, after the collector may have moved their objects.
pub fn address_fills<'a>(function: &'a Function, registers: &'a RegisterFile) -> impl Iterator<Item = Edit> {
    registers.iter().filter_map(|(to, vreg)| match function.vregs[vreg].origin {
        Origin::AddressOf(object) => Some(Edit::Fill { vreg, to, from: registers.place_of(object) }),
        _ => None,
    })
}
