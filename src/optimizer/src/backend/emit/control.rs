//! Whatever reads the flags or leaves a block.

use cortado_runtime::optimized::SiteKind;
use cortado_templates::masm::SERVICE_ARGUMENTS;
use cortado_templates::stubs::Service;
use cortado_x64::Size::S8;
use cortado_x64::{Cond, Label, RAX, Reg};

use super::moves::Storage;
use super::{Emitter, size_of_type};
use crate::backend::lir::Test;
use crate::backend::stubs::stubs;
use crate::ir::Reason;

impl Emitter<'_> {
    pub(super) fn successor(&self, position: usize) -> Label {
        self.labels[self.function.blocks[self.block].successors[position]]
    }

    pub(super) fn jump_to(&mut self, target: Label) {
        if self.next != Some(target) {
            self.m.jmp(target);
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
        let (if_true, if_false) = (self.successor(0), self.successor(1));
        let blocks = &self.function.blocks;
        let frequency = |position: usize| blocks[blocks[self.block].successors[position]].frequency;
        // If neither follows, the likelier one should take one jump and not two.
        if self.next == Some(if_true) || self.next != Some(if_false) && frequency(1) > frequency(0) {
            self.jump_if(test.negated(), if_false);
            self.jump_to(if_true);
        } else {
            self.jump_if(test, if_true);
            self.jump_to(if_false);
        }
    }

    pub(super) fn switch(&mut self, table: u32) {
        let targets = self.graph.jump_tables[table as usize].iter().map(|&position| self.successor(position as usize));
        let (targets, label, index, temp) = (targets.collect(), self.m.label(), self.reg(0), self.temp());
        self.m.jmp_table(label, index, temp);
        self.jump_tables.push((label, targets));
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
