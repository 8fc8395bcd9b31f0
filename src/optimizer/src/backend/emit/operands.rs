//! The operands and the result of the present instruction, as the encoder takes them.

use cortado_runtime::frames::layout::SLOT_SIZE;
use cortado_templates::masm::{self, Input};
use cortado_x64::{Mem, Reg, Rm, Xmm, XmmRm};

use super::Emitter;
use super::moves::Storage;
use crate::backend::lir::{Base, Origin, Vreg};
use crate::backend::regalloc::Place;
use crate::backend::registers::Register;
use crate::ir::Type;

impl Emitter<'_> {
    /// How many slots below the frame pointer the home of `vreg` starts.
    pub(super) fn slot_of(&self, vreg: Vreg) -> Option<u32> {
        self.allocation.homes.slot(vreg).map(|slot| self.reserved_slots + slot + 1)
    }

    pub(super) fn storage(&self, place: Place) -> Storage {
        let vreg = match place {
            Place::Register(register) => return Storage::Register(register),
            Place::Home(vreg) => vreg,
        };
        match (self.function.vregs[vreg].origin, self.slot_of(vreg)) {
            (Origin::Constant(bits), _) => Storage::Constant(bits),
            (Origin::Object(cell), _) => Storage::Memory(Mem::absolute(cell.0)),
            (Origin::Thread, _) => Storage::Register(Register::general(masm::THREAD)),
            (Origin::Computed, Some(slot)) => Storage::Memory(masm::frame(-(slot as i32) * SLOT_SIZE)),
            (Origin::Computed | Origin::AddressOf(_), _) => unreachable!("{vreg:?} has no slot"),
        }
    }

    pub(super) fn operand(&self, position: usize) -> Storage {
        self.storage(self.allocation.places[self.inst.operands.start as usize + position])
    }

    pub(super) fn operand_type(&self, position: usize) -> Type {
        self.function.vregs[self.function.operands_of(self.inst)[position].vreg].ty
    }

    pub(super) fn register(&self, position: usize) -> Register {
        match self.operand(position) {
            Storage::Register(register) => register,
            other => unreachable!("operand {position} of {:?} is in {other:?}", self.inst.kind),
        }
    }

    pub(super) fn reg(&self, position: usize) -> Reg {
        self.register(position).reg()
    }

    pub(super) fn xmm(&self, position: usize) -> Xmm {
        self.register(position).xmm()
    }

    pub(super) fn result(&self) -> Register {
        self.allocation.assignments[self.at].result.expect("the instruction has a result")
    }

    pub(super) fn result_type(&self) -> Type {
        self.inst.result.map_or(Type::Void, |vreg| self.function.vregs[vreg].ty)
    }

    pub(super) fn temp(&self) -> Reg {
        self.allocation.assignments[self.at].temps.first().expect("the instruction has a temporary").reg()
    }

    /// Whether the instruction's address stands for the operand at `position`.
    pub(super) fn is_in_memory(&self, position: usize) -> bool {
        self.inst.address.is_some_and(|address| usize::from(address.first) == position)
    }

    /// If the operand is the instruction's address, the access must be the next thing emitted.
    fn source(&mut self, position: usize) -> Storage {
        if self.is_in_memory(position) { Storage::Memory(self.access()) } else { self.operand(position) }
    }

    /// An integer operand, on the terms of [`Self::source`].
    pub(super) fn input(&mut self, position: usize) -> Input {
        match self.source(position) {
            Storage::Register(register) => register.reg().into(),
            Storage::Memory(mem) => mem.into(),
            Storage::Constant(bits) => {
                i32::try_from(bits).map_or_else(|_| self.constant(bits as u64).into(), Input::Imm)
            }
        }
    }

    /// The same for an instruction that takes no immediate.
    pub(super) fn rm(&mut self, position: usize) -> Rm {
        match self.source(position) {
            Storage::Register(register) => register.reg().into(),
            Storage::Memory(mem) => mem.into(),
            Storage::Constant(bits) => self.constant(bits as u64).into(),
        }
    }

    /// The same for a float or a vector.
    pub(super) fn xmm_rm(&mut self, position: usize) -> XmmRm {
        match self.source(position) {
            Storage::Register(register) => register.xmm().into(),
            Storage::Memory(mem) => mem.into(),
            Storage::Constant(bits) => self.constant(bits as u64).into(),
        }
    }

    /// Copies an operand, wherever it is, to `reg`.
    pub(super) fn fetch(&mut self, reg: Reg, position: usize) {
        self.copy(self.operand_type(position), Storage::Register(Register::general(reg)), self.operand(position));
    }

    pub(super) fn address(&self) -> Mem {
        let address = self.inst.address.expect("the instruction has an address");
        let first = usize::from(address.first);
        let (base, index) = match address.base {
            Base::Object => (masm::field(self.reg(first), 0), first + 1),
            Base::Register => (Mem::base(self.reg(first), 0), first + 1),
            Base::Thread => (masm::thread(0), first),
            Base::None => (Mem::absolute(0), first),
        };
        address.shift.map_or(base, |shift| base.with_index(self.reg(index), 1 << shift)).offset(address.offset)
    }

    /// The address, for an access that is the next thing emitted and that may trap.
    pub(super) fn access(&mut self) -> Mem {
        if let Some(reason) = self.inst.address.and_then(|address| address.on_fault) {
            self.note_trap(reason);
        }
        self.address()
    }
}
