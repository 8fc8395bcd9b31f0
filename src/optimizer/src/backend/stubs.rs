//! The shared code that optimized code leaves through. It is generated when the first method is compiled.

use std::mem::offset_of;
use std::sync::LazyLock;

use cortado_runtime::code::{BlobKind, services};
use cortado_runtime::frames::Anchor;
use cortado_runtime::frames::layout::{SLOT_SIZE, STACK_ARGUMENTS};
use cortado_runtime::optimized::{self, Exits, Handover, SAVED_REGISTERS, saved_register};
use cortado_templates::masm::{Masm, SERVICE_ARGUMENTS, THREAD, frame, member};
use cortado_templates::stubs::{Service, Stub};
use cortado_x64::Size::S64;
use cortado_x64::*;

use super::monitors;
use super::registers::{Register, RegisterSet};

/// Each slow path preserves all registers. Its arguments are pushed, last first, and its result replaces the last.
pub struct Stubs {
    pub deoptimize: u32,
    pub poll: u32,
    /// `class`
    pub new_instance: u32,
    /// `class, length`
    pub new_array: u32,
    /// `object`
    pub lock: u32,
    /// `object`. It reaches no safepoint.
    pub unlock: u32,
}

pub fn stubs() -> &'static Stubs {
    static STUBS: LazyLock<Stubs> = LazyLock::new(|| Stubs {
        deoptimize: deoptimizer(),
        poll: slow_path("optimized poll", services::poll as *const (), 0),
        new_instance: slow_path("optimized new", optimized::services::new_instance as *const (), 1),
        new_array: slow_path("optimized new array", optimized::services::new_array as *const (), 2),
        lock: slow_path_after(monitors::try_lock, "optimized lock", services::lock as *const (), 1),
        unlock: slow_path_after(monitors::try_unlock, "optimized unlock", optimized::services::unlock as *const (), 1),
    });
    &STUBS
}

fn place_of(register: Register) -> Mem {
    frame(saved_register(register.index() as u8))
}

fn save_registers(m: &mut Masm) {
    m.enter_frame();
    m.alu_imm(Alu::Sub, S64, RSP, i32::from(SAVED_REGISTERS) * SLOT_SIZE);
    RegisterSet::GENERAL.iter().for_each(|register| m.store(S64, place_of(register), register.reg()));
    RegisterSet::VECTOR.iter().for_each(|register| m.sse_store(VecOp::Movsd, place_of(register), register.xmm()));
}

fn slow_path(name: &'static str, function: *const (), arguments: usize) -> u32 {
    slow_path_after(|_| {}, name, function, arguments)
}

/// A slow path that starts with a `shortcut`, which may return.
fn slow_path_after(shortcut: fn(&mut Masm), name: &'static str, function: *const (), arguments: usize) -> u32 {
    let m = &mut Masm::default();
    shortcut(m);
    let argument = |number: usize| frame(STACK_ARGUMENTS + number as i32 * SLOT_SIZE);
    save_registers(m);
    for (number, &reg) in SERVICE_ARGUMENTS[..arguments].iter().enumerate() {
        m.mov(S64, reg, argument(number));
    }
    m.mov_imm(RAX, function as i64);
    m.call_absolute(Stub::Exit.address());
    if let Some(last) = arguments.checked_sub(1) {
        m.store(S64, argument(last), RAX);
    }
    RegisterSet::GENERAL.iter().for_each(|register| m.mov(S64, register.reg(), place_of(register)));
    RegisterSet::VECTOR.iter().for_each(|register| m.sse(VecOp::Movsd, register.xmm(), place_of(register)));
    m.leave();
    m.ret();
    m.install_essential(BlobKind::Stub(name))
}

/// Generates the stub that carries out a [`Handover`], and tells the runtime the ways into it.
fn deoptimizer() -> u32 {
    let m = &mut Masm::default();
    save_registers(m);
    let after_saving = m.offset();
    m.store(S64, Mem::base(THREAD, Anchor::OFFSET), RBP);
    m.alu_imm(Alu::Sub, S64, RSP, size_of::<Handover>() as i32);
    m.align_stack();
    m.load_all([(RDI, THREAD.into()), (RSI, RSP.into())]);
    m.call_function(optimized::deoptimize as *const ());
    for (reg, offset) in [
        (RSI, offset_of!(Handover, image)),
        (RCX, offset_of!(Handover, words)),
        (R11, offset_of!(Handover, pc)),
        (RBP, offset_of!(Handover, fp)),
        (RSP, offset_of!(Handover, sp)),
    ] {
        m.mov(S64, reg, member(RSP, offset));
    }
    m.mov(S64, RDI, RSP);
    m.rep_movs(S64);
    m.jmp_indirect(R11);
    let deoptimize = m.install_essential(BlobKind::Stub("deoptimize"));

    let m = &mut Masm::default();
    m.call_absolute(deoptimize);
    m.int3();
    let redirect = m.install_essential(BlobKind::Redirect);
    optimized::set_exits(Exits { deoptimize, deoptimize_unwinding: deoptimize + after_saving, redirect });
    deoptimize
}

/// Every stub that optimized code could call, by a number that is the same in each run.
pub fn numbered_stub(number: usize) -> Option<u32> {
    let Stubs { deoptimize, poll, new_instance, new_array, lock, unlock } = *stubs();
    let own = [deoptimize, poll, new_instance, new_array, lock, unlock];
    let Some(number) = number.checked_sub(own.len()) else { return Some(own[number]) };
    match number.checked_sub(Stub::ALL.len()) {
        Some(number) => Some(Service::ALL.get(number)?.address()),
        None => Some(Stub::ALL[number].address()),
    }
}
