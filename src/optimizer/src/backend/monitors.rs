//! The start of the slow paths of locking: a monitor that the thread has used lately needs no call of the runtime.
//! [`RecentMonitors`] has the protocol.

use cortado_runtime::frames::layout::SLOT_SIZE;
use cortado_runtime::monitors::RecentMonitors;
use cortado_templates::masm::{Masm, member, thread};
use cortado_x64::Size::{S8, S32, S64};
use cortado_x64::*;

const MONITOR: Reg = RCX;
const OWNER: Reg = RDX;
const OWNER_OF_MONITOR: Mem = member(MONITOR, RecentMonitors::OWNER_OFFSET);
const HELD: Mem = thread(RecentMonitors::HELD_OFFSET);

/// Runs `attempt` with the monitor of the stub's argument and the thread's name as an owner. It goes to the label that
/// it is given, or else the stub returns. Only `rax` changes.
fn with_monitor(m: &mut Masm, attempt: impl FnOnce(&mut Masm, Label)) {
    let (saved, otherwise) = ([MONITOR, OWNER], m.label());
    saved.iter().for_each(|&reg| m.push(reg));
    m.mov(S32, RAX, Mem::base(RSP, (saved.len() as i32 + 1) * SLOT_SIZE));
    m.zero(MONITOR);
    for (object, monitor) in RecentMonitors::entry_offsets() {
        m.cmp(S32, RAX, thread(object));
        m.cmov(Cond::Equal, S64, MONITOR, thread(monitor));
    }
    m.test(S64, MONITOR, MONITOR);
    m.jcc(Cond::Equal, otherwise);
    m.mov(S64, OWNER, thread(RecentMonitors::NAME_OFFSET));
    attempt(m, otherwise);
    saved.iter().rev().for_each(|&reg| m.pop(reg));
    m.ret();
    m.bind(otherwise);
    saved.iter().rev().for_each(|&reg| m.pop(reg));
}

/// Returns if it has taken a free monitor.
pub(super) fn try_lock(m: &mut Masm) {
    with_monitor(m, |m, otherwise| {
        m.zero(RAX);
        m.lock_cmpxchg(S64, OWNER_OF_MONITOR, OWNER);
        m.jcc(Cond::NotEqual, otherwise);
        m.alu_imm(Alu::Add, S32, HELD, 1);
    });
}

/// Returns if it has freed a monitor and there is nobody to wake. The code that follows may find it freed or not.
pub(super) fn try_unlock(m: &mut Masm) {
    with_monitor(m, |m, otherwise| {
        m.cmp(S64, OWNER, OWNER_OF_MONITOR);
        m.jcc(Cond::NotEqual, otherwise);
        m.cmp_imm(S32, member(MONITOR, RecentMonitors::RECURSIONS_OFFSET), 0);
        m.jcc(Cond::NotEqual, otherwise);
        m.alu_imm(Alu::Sub, S32, HELD, 1);
        m.zero(RAX);
        m.xchg(S64, OWNER_OF_MONITOR, RAX);
        m.cmp_imm(S8, member(MONITOR, RecentMonitors::NEEDS_WAKE_OFFSET), 0);
        m.jcc(Cond::NotEqual, otherwise);
    });
}
