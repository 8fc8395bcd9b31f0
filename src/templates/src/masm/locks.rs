//! Thin locks, by the protocol of [`LockStack`].

use cortado_heap::layout::{LOCK_MASK, LOCK_THIN, STATUS_OFFSET};
use cortado_runtime::monitors::LockStack;

use super::*;

const TOP: Mem = thread(LockStack::TOP_OFFSET);
const ENTRY_SIZE: i32 = LockStack::ENTRY_SIZE as i32;

/// The newest entry, given the top.
const fn newest(top: Reg) -> Mem {
    Mem::indexed(THREAD, top, 1, -ENTRY_SIZE)
}

const fn recursions(top: Reg) -> Mem {
    newest(top).offset(LockStack::RECURSIONS_OFFSET as i32)
}

impl Masm {
    /// Takes a free lock, or the thread's newest one again, or goes to `slow`. Changes `rax`. `object` is not null.
    pub fn lock(&mut self, object: Reg, temp: Reg, slow: Label) {
        let done = self.label();
        let again = self.cold(move |m| {
            m.alu_imm(Alu::Add, S32, recursions(temp), 1);
            m.jmp(done);
        });
        self.mov(S32, temp, TOP);
        self.cmp(S32, object, newest(temp));
        self.jcc(Cond::Equal, again);
        self.cmp_imm(S32, temp, LockStack::END as i32);
        self.jcc(Cond::Equal, slow);
        self.load_free_status(RAX, object);
        self.lea(S32, temp, Mem::base(RAX, LOCK_THIN as i32));
        self.lock_cmpxchg(S8, field(object, STATUS_OFFSET), temp);
        self.jcc(Cond::NotEqual, slow);
        self.mov(S32, temp, TOP);
        self.alu_imm(Alu::Add, S32, temp, ENTRY_SIZE);
        self.store(S64, newest(temp), object);
        self.store(S32, TOP, temp);
        self.bind(done);
    }

    /// Leaves the thread's newest lock if it is thin, or goes to `slow`. Changes `rax`. `object` is not null.
    pub fn unlock(&mut self, object: Reg, temp: Reg, slow: Label) {
        let done = self.label();
        let nested = self.cold(move |m| {
            m.alu_imm(Alu::Sub, S32, recursions(temp), 1);
            m.jmp(done);
        });
        self.mov(S32, temp, TOP);
        // One load of both halves would stall until a recent change of the count has reached the cache.
        self.cmp(S32, object, newest(temp));
        self.jcc(Cond::NotEqual, slow);
        self.cmp_imm(S32, recursions(temp), 0);
        self.jcc(Cond::NotEqual, nested);
        self.load_free_status(temp, object);
        self.lea(S32, RAX, Mem::base(temp, LOCK_THIN as i32));
        self.cmpxchg(S8, field(object, STATUS_OFFSET), temp);
        self.jcc(Cond::NotEqual, slow);
        self.alu_imm(Alu::Sub, S32, TOP, ENTRY_SIZE);
        self.bind(done);
    }

    fn load_free_status(&mut self, dst: Reg, object: Reg) {
        self.movzx(S8, dst, field(object, STATUS_OFFSET));
        self.alu_imm(Alu::And, S32, dst, !LOCK_MASK as i32);
    }
}
