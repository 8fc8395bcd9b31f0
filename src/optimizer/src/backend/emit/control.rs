//! Whatever reads the flags or leaves a block.

use cortado_runtime::optimized::SiteKind;
use cortado_templates::masm::SERVICE_ARGUMENTS;
use cortado_templates::stubs::Service;
use cortado_x64::Size::S8;
use cortado_x64::{Cond, Label, RAX, Reg};

use super::moves::Storage;
use super::{Emitter, size_of_type};
use crate::backend::layout::is_worth_copying;
use crate::backend::lir::{BlockId, Test};
use crate::backend::stubs::stubs;
use crate::ir::Reason;

impl Emitter<'_> {
    pub(super) fn successor(&self, position: usize) -> Label {
        self.labels[self.function.blocks[self.block].successors[position]]
    }

    fn successor_block(&self, position: usize) -> BlockId {
        self.layout.target[self.function.blocks[self.block].successors[position]]
    }

    /// Ends the block by going on with a successor: by falling through, with a copy of it, or by a jump.
    pub(super) fn go_to(&mut self, position: usize) {
        let (target, label) = (self.successor_block(position), self.successor(position));
        match self.next == Some(label) {
            true => {}
            false if is_worth_copying(self.function, self.block, target) => self.emit_block(target),
            false => self.m.jmp(label),
        }
    }

    fn jump_if(&mut self, test: Test, target: Label) {
        match test {
            Test::Is(cond) => self.m.jcc(cond, target),
            Test::OrderedAndEqual => self.m.unless(Cond::Parity, |m| m.jcc(Cond::Equal, target)),
            Test::UnorderedOrUnequal => {
                self.m.jcc(Cond::NotEqual, target);
                self.m.jcc(Cond::Parity, target);
            }
        }
    }

    pub(super) fn branch(&mut self, test: Test) {
        let blocks = &self.function.blocks;
        let frequency = |position: usize| blocks[blocks[self.block].successors[position]].frequency;
        let likelier = usize::from(frequency(1) > frequency(0));
        let follows = (0..2).find(|&position| self.next == Some(self.successor(position)));
        // If neither follows, the likelier one should take no jump or one, and not two.
        let is_copied = is_worth_copying(self.function, self.block, self.successor_block(likelier));
        let last = follows.unwrap_or(if is_copied { likelier } else { 1 - likelier });
        self.jump_if(if last == 0 { test.negated() } else { test }, self.successor(1 - last));
        self.go_to(last);
    }

    pub(super) fn switch(&mut self, table: u32) {
        if !self.jump_tables.contains_key(&table) {
            let positions = self.graph.jump_tables[table as usize].iter();
            let targets = positions.map(|&position| self.successor(position as usize)).collect();
            self.jump_tables.insert(table, (self.m.label(), targets));
        }
        let (index, temp) = (self.reg(0), self.temp());
        self.m.jmp_table(self.jump_tables[&table].0, index, temp);
    }

    pub(super) fn set_if(&mut self, test: Test) {
        let result = self.result().reg();
        let (cond, for_nan) = match test {
            Test::Is(cond) => (cond, None),
            Test::OrderedAndEqual => (Cond::Equal, Some(0)),
            Test::UnorderedOrUnequal => (Cond::NotEqual, Some(1)),
        };
        self.m.setcc(cond, result);
        self.m.movzx(S8, result, result);
        if let Some(value) = for_nan {
            self.m.unless(Cond::NoParity, |m| m.mov_imm(result, value));
        }
    }

    pub(super) fn select(&mut self, mut test: Test) {
        let (ty, result) = (self.result_type(), self.result());
        let (mut kept, mut taken) = (self.register(0), self.register(1));
        if taken == result {
            (kept, taken, test) = (taken, kept, test.negated());
        }
        self.copy(ty, Storage::Register(result), Storage::Register(kept));
        match test {
            Test::Is(cond) if result.is_general() => self.m.cmov(cond, size_of_type(ty), result.reg(), taken.reg()),
            _ => {
                let skip = self.m.label();
                self.jump_if(test.negated(), skip);
                self.copy(ty, Storage::Register(result), Storage::Register(taken));
                self.m.bind(skip);
            }
        }
    }

    pub(super) fn guard(&mut self, test: Test, reason: Reason) {
        let failed = self.cold(move |emitter| emitter.deoptimize(reason));
        self.jump_if(test.negated(), failed);
    }

    pub(super) fn deoptimize(&mut self, reason: Reason) {
        self.m.call_absolute(stubs().deoptimize);
        self.note_site(SiteKind::Guard(reason as u8));
    }

    /// Pops the frame, with the operand, if there is one, in `reg`.
    fn leave_with(&mut self, reg: Reg) {
        if !self.inst.operands.range().is_empty() {
            self.fetch(reg, 0);
        }
        self.epilogue();
    }

    pub(super) fn leave_with_result(&mut self) {
        self.leave_with(RAX);
        self.m.ret();
    }

    /// The exception seems to come from the caller's call, so this frame needs no site.
    pub(super) fn throw(&mut self) {
        self.leave_with(SERVICE_ARGUMENTS[0]);
        self.m.jmp_absolute(Service::Throw.address());
    }
}
