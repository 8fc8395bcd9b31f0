//! Jumps, calls and returns.

use crate::assembler::Fixup;
use crate::encode::{Immediate, Opcode};
use crate::{Assembler, Cond, Label, Mem, RAX, Reg, RelocationKind, Rm, Size};

const CALL: Opcode = Opcode::primary(0xe8);
const JUMP: Opcode = Opcode::primary(0xe9);
const SHORT_JUMP: u8 = 0xeb;

const fn conditional_jump(cond: Cond) -> Opcode {
    Opcode::escaped(0x80 | cond as u8)
}

const fn short_conditional_jump(cond: Cond) -> u8 {
    0x70 | cond as u8
}

impl Assembler {
    /// Jumps to `label`; in two bytes if it is bound and near.
    pub fn jmp(&mut self, label: Label) {
        if self.is_near(label) { self.jmp_short(label) } else { self.branch(JUMP, label) }
    }

    /// Jumps to `label` if `cond` holds; in two bytes if it is bound and near.
    pub fn jcc(&mut self, cond: Cond, label: Label) {
        if self.is_near(label) { self.jcc_short(cond, label) } else { self.branch(conditional_jump(cond), label) }
    }

    /// Jumps to a label that the caller knows to be within 127 bytes.
    pub fn jmp_short(&mut self, label: Label) {
        self.short_branch(SHORT_JUMP, label);
    }

    /// Jumps, if `cond` holds, to a label that the caller knows to be within 127 bytes.
    pub fn jcc_short(&mut self, cond: Cond, label: Label) {
        self.short_branch(short_conditional_jump(cond), label);
    }

    pub fn call(&mut self, label: Label) {
        self.branch(CALL, label);
    }

    /// Returns, and then pops `bytes` of arguments.
    pub fn ret_popping(&mut self, bytes: u16) {
        let [low, high] = bytes.to_le_bytes();
        self.data(&[0xc2, low, high]);
    }

    /// Jumps to an address below 2 GiB.
    pub fn jmp_absolute(&mut self, address: u32) {
        self.branch_absolute(JUMP, address);
    }

    /// Jumps to an address below 2 GiB if `cond` holds.
    pub fn jcc_absolute(&mut self, cond: Cond, address: u32) {
        self.branch_absolute(conditional_jump(cond), address);
    }

    /// Calls an address below 2 GiB.
    pub fn call_absolute(&mut self, address: u32) {
        self.branch_absolute(CALL, address);
    }

    /// Jumps to the 64-bit address in `target`.
    pub fn jmp_indirect(&mut self, target: impl Into<Rm>) {
        self.extended(Opcode::primary(0xff), 4, target.into(), Immediate::NONE);
    }

    /// Calls the 64-bit address in `target`.
    pub fn call_indirect(&mut self, target: impl Into<Rm>) {
        self.extended(Opcode::primary(0xff), 2, target.into(), Immediate::NONE);
    }

    /// Jumps to entry `index` (zero-extended) of the [`Assembler::data_address`] entries at `table`.
    pub fn jmp_table(&mut self, table: Label, index: Reg, scratch: Reg) {
        self.mov(Size::S32, scratch, Mem::scaled(index, 4, 0));
        self.relocate_last_field(RelocationKind::AddressOf(table));
        self.jmp_indirect(scratch);
    }

    fn is_near(&self, label: Label) -> bool {
        self.offset_of(label).is_some_and(|target| self.offset() + 2 - target <= 128)
    }

    fn short_branch(&mut self, opcode: u8, label: Label) {
        self.data(&[opcode, 0]);
        self.fixups.push(Fixup { field: self.offset() - 1, label, short: true, to_end: 1 });
    }

    fn branch(&mut self, opcode: Opcode, label: Label) {
        self.plain(opcode, RAX, Immediate::sized(Size::S32, 0));
        self.fixups.push(Fixup { field: self.offset() - 4, label, short: false, to_end: 4 });
    }

    fn branch_absolute(&mut self, opcode: Opcode, address: u32) {
        self.plain(opcode, RAX, Immediate::sized(Size::S32, 0));
        self.relocate_last_field(RelocationKind::BranchTo(address));
    }
}
