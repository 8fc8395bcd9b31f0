//! Copies between registers, memory and constants, one at a time or many at once.

use cortado_templates::masm::field;
use cortado_x64::Size::{S32, S64};
use cortado_x64::{Mem, VecOp};
use smallvec::SmallVec;

use super::{Emitter, size_of_type};
use crate::backend::lir::{BlockId, Function, Kind, Origin};
use crate::backend::regalloc::{Allocation, EdgeMove, Edit, Place};
use crate::backend::registers::{Register, SCRATCH, SPARE};
use crate::ir::Type;

/// In a move, memory is a slot of the frame or a root cell, so its address depends on no allocated register.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Storage {
    Register(Register),
    Memory(Mem),
    Constant(i64),
}

#[derive(Clone, Copy, Debug)]
pub struct Move {
    pub ty: Type,
    pub to: Storage,
    pub from: Storage,
}

pub type Moves = SmallVec<[Move; 8]>;

/// Whether a block comes to nothing but its jump.
pub fn only_jumps(function: &Function, allocation: &Allocation, block: BlockId) -> bool {
    let edge = &allocation.edges[block];
    let slot = |place| if let Place::Home(vreg) = place { allocation.homes.slot(vreg) } else { None };
    let is_idle = |step: &EdgeMove| step.to == step.from || slot(step.to).is_some_and(|to| slot(step.from) == Some(to));
    function.blocks[block].insts.range().len() == 1
        && function.terminator(block).kind == Kind::Jump
        && allocation.edge_moves[edge.moves.range()].iter().all(is_idle)
        && allocation.edits(edge.spills).chain(allocation.edits(edge.addresses)).next().is_none()
        && allocation.stored_params(function, block).next().is_none()
}

/// Orders moves that are to happen at once. A cycle is broken by parking one value in [`SPARE`].
fn sequence(mut pending: Moves, mut emit: impl FnMut(Move)) {
    pending.retain(|step| step.to != step.from);
    while !pending.is_empty() {
        let before = pending.len();
        let mut position = 0;
        while let Some(&step) = pending.get(position) {
            if pending.iter().any(|other| other.from == step.to) {
                position += 1;
            } else {
                emit(pending.swap_remove(position));
            }
        }
        if pending.len() == before {
            // Only cycles are left, and this one is finished before the next is broken.
            let parked = Storage::Register(Register::vector(SPARE));
            emit(Move { to: parked, ..pending[0] });
            pending[0].from = parked;
        }
    }
}

impl Emitter<'_> {
    /// May change the flags.
    pub(super) fn copy_all(&mut self, moves: Moves) {
        sequence(moves, |Move { ty, to, from }| match (to, from) {
            (Storage::Register(to), Storage::Constant(0)) if to.is_general() => self.m.zero(to.reg()),
            _ => self.copy(ty, to, from),
        });
    }

    /// Leaves the flags alone.
    pub(super) fn copy(&mut self, ty: Type, to: Storage, from: Storage) {
        let size = size_of_type(ty);
        match (to, from) {
            _ if to == from => {}
            (Storage::Register(to), _) if !to.is_general() => self.copy_to_vector(ty, to, from),
            (Storage::Register(to), Storage::Register(from)) if from.is_general() => {
                self.m.mov(size, to.reg(), from.reg())
            }
            (Storage::Register(to), Storage::Register(from)) => self.move_from_xmm(size, to.reg(), from.xmm()),
            (Storage::Register(to), Storage::Memory(from)) => self.m.mov(size, to.reg(), from),
            (Storage::Register(to), Storage::Constant(bits)) => {
                self.m.mov_imm(to.reg(), if size == S64 { bits } else { (bits as u32).into() })
            }
            // All eight bytes, since a callee expects a reference among its arguments to be zero-extended.
            (Storage::Memory(to), Storage::Register(from)) if from.is_general() => self.m.store(S64, to, from.reg()),
            (Storage::Memory(to), Storage::Register(from)) => {
                self.store_xmm(if ty == Type::Vector { ty } else { Type::F64 }, to, from.xmm())
            }
            (Storage::Memory(to), Storage::Constant(bits)) if size == S32 || i32::try_from(bits).is_ok() => {
                self.m.store_imm(S64, to, bits as i32)
            }
            (Storage::Memory(_), _) => {
                let scratch = Storage::Register(Register::vector(SCRATCH));
                self.copy(ty, scratch, from);
                self.copy(ty, to, scratch);
            }
            (Storage::Constant(_), _) => unreachable!("nothing is copied to a constant"),
        }
    }

    fn copy_to_vector(&mut self, ty: Type, to: Register, from: Storage) {
        let to = to.xmm();
        match from {
            Storage::Register(from) if from.is_general() => self.move_to_xmm(size_of_type(ty), to, from.reg()),
            Storage::Register(from) => self.copy_xmm(ty, to, from.xmm()),
            Storage::Memory(from) => self.load_xmm(ty, to, from),
            Storage::Constant(0) => self.float_op(VecOp::Xorps, to, to, to.into()),
            Storage::Constant(bits) => {
                let constant = self.constant(bits as u64);
                self.load_xmm(ty, to, constant);
            }
        }
    }

    pub(super) fn edit(&mut self, edit: Edit) {
        match edit {
            Edit::Spill { vreg, from } => {
                self.copy(self.function.vregs[vreg].ty, self.storage(Place::Home(vreg)), Storage::Register(from))
            }
            Edit::Fill { vreg, to, from } => match (self.function.vregs[vreg].origin, self.storage(from)) {
                (Origin::AddressOf(_), Storage::Register(object)) => self.m.lea(S64, to.reg(), field(object.reg(), 0)),
                (Origin::AddressOf(_), object) => {
                    self.copy(Type::Ref, Storage::Register(to), object);
                    self.m.lea(S64, to.reg(), field(to.reg(), 0));
                }
                (_, from) => self.copy(self.function.vregs[vreg].ty, Storage::Register(to), from),
            },
        }
    }

    pub(super) fn follow_edge(&mut self) {
        let (allocation, edge) = (self.allocation, &self.allocation.edges[self.block]);
        allocation.edits(edge.spills).for_each(|edit| self.edit(edit));
        let resolve = |step: &EdgeMove| Move {
            ty: self.function.vregs[step.vreg].ty,
            to: self.storage(step.to),
            from: self.storage(step.from),
        };
        self.copy_all(allocation.edge_moves[edge.moves.range()].iter().map(resolve).collect());
        allocation.edits(edge.addresses).for_each(|edit| self.edit(edit));
        self.go_to(0);
    }
}

#[cfg(test)]
mod tests {
    use cortado_templates::masm::frame;

    use super::*;
    use crate::backend::registers::RegisterSet;

    #[test]
    fn sequenced_moves_act_as_if_at_once() {
        let registers = RegisterSet::GENERAL.iter().take(5).map(Storage::Register);
        let places: Vec<_> = registers.chain((1..5).map(|slot| Storage::Memory(frame(-8 * slot)))).collect();
        let index = |storage| places.iter().position(|&place| place == storage).unwrap_or(places.len());
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            // A permutation makes cycles, and the other sources make trees that hang from them.
            let mut sources = places.clone();
            random.shuffle(&mut sources);
            for _ in 0..random.usize(..4) {
                sources[random.usize(..places.len())] = places[random.usize(..places.len())];
            }
            let moves = places.iter().zip(&sources).map(|(&to, &from)| Move { ty: Type::I64, to, from });
            let mut contents: Vec<usize> = (0..=places.len()).collect();
            sequence(moves.collect(), |step| contents[index(step.to)] = contents[index(step.from)]);
            assert_eq!(contents[..places.len()], sources.into_iter().map(index).collect::<Vec<_>>());
        }
    }
}
