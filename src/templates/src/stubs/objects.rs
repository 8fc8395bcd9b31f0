//! Stubs for allocation, barriers, locks and type checks.

use cortado_heap::{Mutator, Shape};
use cortado_runtime::class::Traits;
use cortado_runtime::code::services;
use cortado_runtime::{Class, Thread};
use cortado_x64::Size::*;
use cortado_x64::*;

use super::Service;
use crate::masm::*;

/// Calls a leaf, and preserves every register but `rax`. `prepare` sets its arguments.
pub(super) fn call_leaf_quietly(m: &mut Masm, function: *const (), prepare: impl FnOnce(&mut Masm)) {
    const XMM_SIZE: i32 = 16;
    let vectors = || (0..16).map(|number| (Xmm::new(number), Mem::base(RSP, i32::from(number) * XMM_SIZE)));
    m.preserving(&[RCX, RDX, RSI, RDI, R8, R9, R10, R11], |m| {
        prepare(m);
        m.alu_imm(Alu::Sub, S64, RSP, vectors().count() as i32 * XMM_SIZE);
        vectors().for_each(|(xmm, home)| m.sse_store(VecOp::Movups, home, xmm));
        m.call_leaf(function);
        vectors().for_each(|(xmm, home)| m.sse(VecOp::Movups, xmm, home));
        m.alu_imm(Alu::Add, S64, RSP, vectors().count() as i32 * XMM_SIZE);
    });
}

pub fn keep_alive(m: &mut Masm) {
    let room = thread(Thread::MUTATOR_OFFSET + Mutator::LOG_ROOM_OFFSET);
    let (done, full) = (m.label(), m.label());
    m.jump_if_zero(RAX, done);
    m.cmp_imm(S64, room, 0);
    m.jcc(Cond::Equal, full);
    m.preserving(&[RCX], |m| {
        m.unary(Unary::Dec, S64, room);
        m.imul_imm(S64, RCX, room, size_of::<u32>() as i32);
        m.alu(Alu::Add, S64, RCX, thread(Thread::MUTATOR_OFFSET + Mutator::LOG_OFFSET));
        m.store(S32, Mem::base(RCX, 0), RAX);
    });
    m.bind(done);
    m.ret();
    m.bind(full);
    call_leaf_quietly(m, Mutator::log_overwritten as *const (), |m| {
        m.lea(S64, RDI, thread(Thread::MUTATOR_OFFSET));
        m.mov(S32, RSI, RAX);
    });
    m.ret();
}

pub fn is_subtype(m: &mut Masm) {
    let (class, wanted, temps) = (RDI, RSI, [RAX, RCX]);
    let saved = [class, wanted, temps[0], temps[1]];
    m.preserving(&saved, |m| {
        let done = m.label();
        let unknown = m.cold(move |m| {
            call_leaf_quietly(m, services::is_subtype as *const (), |_| {});
            m.cmp_imm(S32, RAX, true.into());
            m.jmp(done);
        });
        m.mov(S32, class, member(RSP, (saved.len() + 1) * 8));
        m.mov(S32, wanted, member(RSP, (saved.len() + 2) * 8));
        m.cmp(S32, class, wanted);
        m.jcc(Cond::Equal, done);
        let answer = m.look_up(class, wanted, temps, unknown);
        m.cmp_imm(S32, answer, true.into());
        m.bind(done);
    });
    m.ret_popping(16);
}

/// A label that leads to `service`.
pub fn exit_to(m: &mut Masm, service: Service) -> Label {
    m.cold(move |m| m.jmp_absolute(service.address()))
}

pub fn new_instance(m: &mut Masm) {
    let slow = exit_to(m, Service::NewInstance);
    m.allocate(RAX, RSI.into(), RDX.into(), R11, slow);
    m.ret();
}

/// Makes an array of the class in `esi` and the length in `edx`, in `eax`. Changes `rcx` and `r11`.
fn allocate_any_array(m: &mut Masm, slow: Label) {
    m.movzx(S8, RCX, member(RSI, Shape::ELEMENT_SHIFT_OFFSET));
    m.mov(S32, R11, RDX);
    m.shift_cl(Shift::Shl, S64, R11);
    m.allocate_array_of_bytes(RAX, RSI.into(), RDX, R11, slow);
}

pub fn new_array(m: &mut Masm) {
    let slow = exit_to(m, Service::NewArray);
    allocate_any_array(m, slow);
    m.ret();
}

pub fn register_finalizer(m: &mut Masm) {
    let (slow, done) = (exit_to(m, Service::RegisterFinalizer), m.label());
    // A frame that was optimized has dropped its receiver, having seen that it needs nothing.
    m.jump_if_zero(RSI, done);
    m.load_class(R11, RSI);
    m.test_imm(S8, member(R11, Class::TRAITS_OFFSET), Traits::FINALIZABLE.bits().into());
    m.jcc(Cond::NotEqual, slow);
    m.bind(done);
    m.ret();
}

pub fn lock(m: &mut Masm) {
    let slow = exit_to(m, Service::Lock);
    m.jump_if_zero(RSI, slow);
    m.lock(RSI, R11, slow);
    m.ret();
}

pub fn unlock(m: &mut Masm) {
    let slow = exit_to(m, Service::Unlock);
    m.jump_if_zero(RSI, slow);
    m.unlock(RSI, R11, slow);
    m.ret();
}

pub fn check_store(m: &mut Masm) {
    m.test_subtype_of_any(R11, RBX, R10);
    m.unless(Cond::NotEqual, |m| m.ret());
    m.mov(S32, RSI, R11);
    m.jmp_absolute(Service::ThrowStore.address());
}
