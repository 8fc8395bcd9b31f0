//! Fields, elements, allocation and barriers.

use cortado_heap::Mutator;
use cortado_heap::layout::*;

use super::*;
use crate::stubs::Stub;

const TOP: Mem = thread(Thread::MUTATOR_OFFSET + Mutator::TOP_OFFSET);
const END: Mem = thread(Thread::MUTATOR_OFFSET + Mutator::END_OFFSET);
const MARKING: Mem = thread(Thread::MUTATOR_OFFSET + Mutator::MARKING_OFFSET);
/// Allocation fetches what the heap will zero next, so that the zeroing does not wait for memory.
const PREFETCH_DISTANCE: usize = 17 << 10;

/// The bytes at `offset` in an object.
pub const fn field(object: Reg, offset: usize) -> Mem {
    Mem::indexed(HEAP, object, 1 << REFERENCE_SHIFT, offset as i32)
}

pub const fn length_of(array: Reg) -> Mem {
    field(array, ARRAY_LENGTH_OFFSET)
}

/// An element of the array whose full address is in `array`. The index is zero-extended.
pub const fn element(array: Reg, index: Reg, held: BasicType) -> Mem {
    Mem::indexed(array, index, held.size() as u8, ARRAY_ELEMENTS_OFFSET as i32)
}

impl Masm {
    /// Makes a zeroed object of `units` times eight bytes in `dst`, or goes to `slow` with the inputs intact.
    /// The class is not memory, and the size is not negative.
    pub fn allocate(&mut self, dst: Reg, class: Input, units: Input, temp: Reg, slow: Label) {
        self.mov(S64, dst, TOP);
        match self.as_register_or_constant(units, temp) {
            Input::Imm(units) => self.lea(S64, temp, Mem::base(dst, units)),
            Input::Reg(units) => self.lea(S64, temp, Mem::indexed(dst, units, 1, 0)),
            Input::Mem(_) => unreachable!("it was loaded"),
        }
        self.cmp(S64, temp, END);
        self.jcc(Cond::Above, slow);
        self.store(S64, TOP, temp);
        self.prefetchw(field(temp, PREFETCH_DISTANCE));
        self.store_value(BasicType::Int, field(dst, CLASS_OFFSET), class);
    }

    /// Makes a zeroed array in `dst`, or goes to `slow`, as it does for a negative length. `length` is zero-extended.
    pub fn allocate_array(&mut self, dst: Reg, class: Input, length: Reg, held: BasicType, temp: Reg, slow: Label) {
        self.lea(S64, temp, Mem::scaled(length, held.size() as u8, 0));
        self.allocate_array_of_bytes(dst, class, length, temp, slow);
    }

    /// The same, with the size of all elements in `bytes`, which it changes.
    pub fn allocate_array_of_bytes(&mut self, dst: Reg, class: Input, length: Reg, bytes: Reg, slow: Label) {
        self.alu_imm(Alu::Add, S64, bytes, (ARRAY_ELEMENTS_OFFSET + OBJECT_ALIGNMENT - 1) as i32);
        self.shift_imm(Shift::Shr, S64, bytes, REFERENCE_SHIFT as u8);
        self.allocate(dst, class, bytes.into(), bytes, slow);
        self.store(S32, length_of(dst), length);
    }

    /// An input of 32 bits that can be stored with one instruction.
    pub fn as_register_or_constant(&mut self, input: Input, temp: Reg) -> Input {
        if matches!(input, Input::Mem(_)) { self.in_register(S32, input, temp).into() } else { input }
    }

    /// Tells a marking in progress that the object which `reference` holds is alive: before a slot is overwritten, and
    /// after a referent is read. A slot must not be relative to `rsp`.
    pub fn keep_alive(&mut self, reference: impl Into<Input>) {
        let reference = reference.into();
        self.cmp_imm(S8, MARKING, 0);
        self.detour(Cond::NotEqual, move |m| {
            m.preserving(&[RAX], |m| {
                m.load(S32, RAX, reference);
                m.call_absolute(Stub::KeepAlive.address());
            });
        });
    }

    /// Dirties the card of a slot of the heap. `temp` may be part of the address.
    pub fn mark_card(&mut self, slot: Mem, temp: Reg) {
        self.lea(S64, temp, slot);
        self.alu(Alu::Sub, S64, temp, HEAP);
        self.dirty_card(temp, CARD_SHIFT);
    }

    /// A shorter form for a field at a known offset. `temp` may be `object`.
    pub fn mark_field_card(&mut self, object: Reg, offset: usize, temp: Reg) {
        self.lea(S32, temp, member(object, offset >> REFERENCE_SHIFT));
        self.dirty_card(temp, CARD_SHIFT - REFERENCE_SHIFT);
    }

    fn dirty_card(&mut self, position: Reg, shift: u32) {
        self.shift_imm(Shift::Shr, S64, position, shift as u8);
        // Threads would otherwise fight over the table's cache lines. The cards of new objects are dirty already.
        let card = Mem::indexed(HEAP, position, 1, CARD_TABLE_OFFSET);
        self.cmp_imm(S8, card, CARD_DIRTY.into());
        self.detour(Cond::NotEqual, move |m| {
            m.store_imm(S8, card, CARD_DIRTY.into());
            m.shift_imm(Shift::Shr, S64, position, (REGION_SHIFT - CARD_SHIFT) as u8);
            m.store_imm(S8, Mem::indexed(HEAP, position, 1, SUMMARY_OFFSET), CARD_DIRTY.into());
        });
    }

    /// Stores a reference with both barriers. The object is not null, and the value is not memory.
    pub fn store_reference(&mut self, slot: Mem, value: Input, temp: Reg) {
        if self.overwrite_reference(slot, value) {
            self.mark_card(slot, temp);
        }
    }

    /// The same for a field at a known offset.
    pub fn store_reference_field(&mut self, object: Reg, offset: usize, value: Input, temp: Reg) {
        if self.overwrite_reference(field(object, offset), value) {
            self.mark_field_card(object, offset, temp);
        }
    }

    /// Says whether the card needs marking.
    fn overwrite_reference(&mut self, slot: Mem, value: Input) -> bool {
        self.keep_alive(slot);
        self.store_value(BasicType::Reference, slot, value);
        value != Input::Imm(0)
    }
}
