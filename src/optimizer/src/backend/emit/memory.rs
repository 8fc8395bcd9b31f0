//! Loads, stores and atomic updates, with their barriers.

use cortado_x64::Size::{S8, S16, S32, S64};
use cortado_x64::{Alu, Cond, RAX, Reg, Rm, Size};

use super::Emitter;
use super::moves::Storage;
use crate::backend::lir::Base;
use crate::ir::{Atomic, Barrier, Fence, MemType};

fn size_in_memory(ty: MemType) -> Size {
    [S8, S16, S32, S64][usize::from(ty.shift())]
}

impl Emitter<'_> {
    /// Reads a value of type `ty` from memory, or extends one that fills only part of its register.
    fn extend(&mut self, ty: MemType, dst: Reg, src: impl Into<Rm>) {
        match ty {
            MemType::I8 | MemType::I16 => self.m.movsx(S32, size_in_memory(ty), dst, src),
            _ => self.m.movzx(size_in_memory(ty), dst, src),
        }
    }

    pub(super) fn load(&mut self, ty: MemType, barrier: Barrier) {
        let (result, address) = (self.result(), self.access());
        if result.is_general() {
            self.extend(ty, result.reg(), address);
        } else {
            self.load_xmm(ty.value_type(), result.xmm(), address);
        }
        if barrier == Barrier::KeepAlive {
            self.m.keep_alive(result.reg());
        }
    }

    pub(super) fn store(&mut self, ty: MemType, barrier: Barrier) {
        if matches!(barrier, Barrier::Full | Barrier::LogOnly) {
            let slot = self.address();
            self.m.keep_alive(slot);
        }
        let (size, address) = (size_in_memory(ty), self.access());
        match self.operand(0) {
            Storage::Constant(bits) => self.m.store_imm(size, address, bits as i32),
            Storage::Register(value) if value.is_general() => self.m.store(size, address, value.reg()),
            _ => self.store_xmm(ty.value_type(), address, self.xmm(0)),
        }
        if matches!(barrier, Barrier::Full | Barrier::CardOnly) {
            self.mark_card();
        }
    }

    fn mark_card(&mut self) {
        let (temp, slot) = (self.temp(), self.address());
        match self.inst.address.filter(|address| address.base == Base::Object && address.offset >= 0) {
            Some(field) => {
                let object = self.reg(field.first.into());
                self.m.mark_field_card(object, field.offset as usize, temp);
            }
            None => self.m.mark_card(slot, temp),
        }
    }

    pub(super) fn update(&mut self, op: Alu, ty: MemType) {
        let (size, address) = (size_in_memory(ty), self.access());
        if let Storage::Constant(bits) = self.operand(0) {
            return self.m.alu_imm(op, size, address, bits as i32);
        }
        let value = self.reg(0);
        self.m.alu_to(op, size, address, value);
    }

    /// The first operand is the new value or the addend, and the second the expected value.
    pub(super) fn atomic(&mut self, op: Atomic, ty: MemType) {
        let (size, result, operand) = (size_in_memory(ty), self.result().reg(), self.reg(0));
        let compares = matches!(op, Atomic::CompareAndSet | Atomic::CompareAndExchange);
        self.fetch(result, usize::from(compares));
        let address = self.access();
        match op {
            Atomic::Exchange => self.m.xchg(size, address, result),
            Atomic::FetchAdd => self.m.lock_xadd(size, address, result),
            Atomic::CompareAndSet | Atomic::CompareAndExchange => self.m.lock_cmpxchg(size, address, operand),
        }
        if op == Atomic::CompareAndSet && ty == MemType::Ref {
            // The barriers would change the flags, so they run only on success, which they then restate.
            let failed = self.m.label();
            self.m.jcc(Cond::NotEqual, failed);
            self.barriers_after_exchange(RAX);
            self.m.cmp(S32, RAX, RAX);
            self.m.bind(failed);
        } else if ty == MemType::Ref {
            self.barriers_after_exchange(result);
        }
        if op == Atomic::CompareAndSet {
            self.m.setcc(Cond::Equal, result);
            self.extend(MemType::U8, result, result);
        } else if size < S32 {
            self.extend(ty, result, result);
        }
    }

    /// Logging the old value afterwards is as good as before, since marking cannot end without a safepoint.
    fn barriers_after_exchange(&mut self, old: Reg) {
        self.m.keep_alive(old);
        self.mark_card();
    }

    pub(super) fn fence(&mut self, fence: Fence) {
        match fence {
            Fence::Acquire | Fence::Release => {}
            Fence::Full => self.m.store_load_fence(),
            Fence::Pause => self.m.pause(),
        }
    }
}
