//! Allocation, locks, type checks and polls. Their fast paths are the macro assembler's.

use cortado_heap::Shape;
use cortado_heap::layout::{REFERENCE_SHIFT, array_size};
use cortado_runtime::frames::layout::SLOT_SIZE;
use cortado_runtime::optimized::SiteKind;
use cortado_runtime::{ClassRef, Thread};
use cortado_templates::masm::{Input, length_of, member, thread};
use cortado_x64::Size::{S8, S32, S64};
use cortado_x64::{Cond, Label, Mem, RCX, RSP, Shift};

use super::Emitter;
use crate::backend::lir::Kind;
use crate::backend::regalloc::address_fills;
use crate::backend::stubs::stubs;
use crate::ir::ClassId;
use crate::vm::class_of_id;

/// The class that a constant operand names.
fn class(address: i32) -> ClassRef {
    class_of_id(ClassId(address as u32))
}

impl Emitter<'_> {
    /// A path that passes the instruction's operands to `stub`, and comes back to `done` with the result, if any.
    fn slow_path(&mut self, stub: u32, done: Label) -> Label {
        self.cold(move |emitter| {
            let count = emitter.inst.operands.range().len();
            for position in (0..count).rev() {
                match emitter.input(position) {
                    Input::Imm(value) => emitter.m.push_imm(value),
                    Input::Reg(operand) => emitter.m.push(operand),
                    Input::Mem(_) => unreachable!("a slow path's operands are in registers"),
                }
            }
            emitter.m.call_absolute(stub);
            if emitter.inst.state.is_some() {
                emitter.note_site(SiteKind::SlowPath);
                address_fills(emitter.function, &emitter.snapshot().registers).for_each(|edit| emitter.edit(edit));
            }
            match emitter.inst.result.map(|_| emitter.result().reg()) {
                Some(result) => (0..count).for_each(|_| emitter.m.pop(result)),
                None if count > 0 => emitter.m.lea(S64, RSP, Mem::base(RSP, count as i32 * SLOT_SIZE)),
                None => {}
            }
            emitter.m.jmp(done);
        })
    }

    pub(super) fn poll(&mut self) {
        let done = self.m.label();
        let slow = self.slow_path(stubs().poll, done);
        self.m.cmp_imm(S32, thread(Thread::POLL_OFFSET), 0);
        self.m.jcc(Cond::NotEqual, slow);
        self.m.bind(done);
    }

    pub(super) fn allocate(&mut self) {
        let done = self.m.label();
        if self.inst.kind == Kind::New {
            let slow = self.slow_path(stubs().new_instance, done);
            self.allocate_instance(slow);
        } else {
            let slow = self.slow_path(stubs().new_array, done);
            self.allocate_array(slow);
        }
        self.m.bind(done);
    }

    fn allocate_instance(&mut self, slow: Label) {
        let (result, temp, wanted) = (self.result().reg(), self.temp(), self.input(0));
        let units = if let Input::Imm(address) = wanted {
            Input::Imm((class(address).shape.instance_size() >> REFERENCE_SHIFT) as i32)
        } else {
            let size = member(self.reg(0), Shape::INSTANCE_SIZE_OFFSET);
            self.m.mov(S32, temp, size);
            self.m.shift_imm(Shift::Shr, S32, temp, REFERENCE_SHIFT as u8);
            temp.into()
        };
        self.m.allocate(result, wanted, units, temp, slow);
    }

    fn allocate_array(&mut self, slow: Label) {
        let (result, temp, wanted, length) = (self.result().reg(), self.temp(), self.input(0), self.input(1));
        match (wanted, length) {
            (Input::Imm(address), Input::Imm(length)) => {
                let units = array_size(class(address).shape.element_shift(), length as u32) >> REFERENCE_SHIFT;
                let Some(units) = i32::try_from(units).ok().filter(|_| length >= 0) else { return self.m.jmp(slow) };
                self.m.allocate(result, wanted, Input::Imm(units), temp, slow);
                self.m.store_imm(S32, length_of(result), length);
            }
            (Input::Imm(address), _) => {
                let length = self.reg(1);
                self.m.lea(S64, temp, Mem::scaled(length, 1 << class(address).shape.element_shift(), 0));
                self.m.allocate_array_of_bytes(result, wanted, length, temp, slow);
            }
            _ => {
                let (shift, length) = (member(self.reg(0), Shape::ELEMENT_SHIFT_OFFSET), self.reg(1));
                self.m.movzx(S8, RCX, shift);
                self.m.mov(S32, temp, length);
                self.m.shift_cl(Shift::Shl, S64, temp);
                self.m.allocate_array_of_bytes(result, wanted, length, temp, slow);
            }
        }
    }

    pub(super) fn monitor(&mut self) {
        let (object, temp, done) = (self.reg(0), self.temp(), self.m.label());
        if self.inst.kind == Kind::MonitorEnter {
            let slow = self.slow_path(stubs().lock, done);
            self.m.lock(object, temp, slow);
        } else {
            let slow = self.slow_path(stubs().unlock, done);
            self.m.unlock(object, temp, slow);
        }
        self.m.bind(done);
    }

    pub(super) fn test_subclass(&mut self) {
        let (tested, temp) = (self.reg(0), self.temp());
        if let Input::Imm(address) = self.input(1) {
            return self.m.test_subtype(tested, class(address), temp);
        }
        let wanted = self.reg(1);
        self.m.test_subtype_of_any(tested, wanted, temp);
    }
}
