//! The ways from generated code to Rust and back.

use std::mem::offset_of;

use cortado_runtime::code::services;
use cortado_runtime::frames::{self, Anchor, Link, Resume, layout};
use cortado_runtime::{Method, Thread, debugging};
use cortado_x64::Size::*;
use cortado_x64::*;

use super::{Service, Stub};
use crate::masm::*;

const ANCHOR: Mem = Mem::base(THREAD, Anchor::OFFSET);
const EXCEPTION: Mem = thread(Thread::EXCEPTION_OFFSET);
const CALLEE_SAVED: [Reg; 5] = [RBX, R12, R13, R14, R15];

/// Makes an exit frame, and passes the thread.
fn leave_java(m: &mut Masm) {
    m.enter_frame();
    m.store(S64, ANCHOR, RBP);
    m.align_stack();
    m.mov(S64, RDI, THREAD);
}

/// Calls the function in `rax`, and sets the flags to `NotEqual` if it has thrown.
fn call_runtime(m: &mut Masm) {
    leave_java(m);
    m.call_indirect(RAX);
    m.leave();
    m.cmp_imm(S32, EXCEPTION, 0);
}

pub fn exit(m: &mut Masm) {
    call_runtime(m);
    m.jcc_absolute(Cond::NotEqual, Stub::ThrowPending.address());
    m.ret();
}

pub fn throw_pending(m: &mut Masm) {
    go_where_told(m, frames::unwind);
}

pub fn before_instruction(m: &mut Masm) {
    go_where_told(m, debugging::before_instruction);
}

fn go_where_told(m: &mut Masm, decide: extern "C" fn(&mut Thread, &mut Resume)) {
    leave_java(m);
    m.alu_imm(Alu::Sub, S64, RSP, size_of::<Resume>().next_multiple_of(layout::STACK_ALIGNMENT as usize) as i32);
    m.mov(S64, RSI, RSP);
    m.call_function(decide as *const ());
    let fields = [offset_of!(Resume, pc), offset_of!(Resume, rax), offset_of!(Resume, fp), offset_of!(Resume, sp)];
    for (reg, offset) in [R11, RAX, RBP, RSP].into_iter().zip(fields) {
        m.mov(S64, reg, member(RSP, offset));
    }
    m.jmp_indirect(R11);
}

pub fn enter_method(m: &mut Masm) {
    m.mov_imm(RAX, services::enter_method as *const () as i64);
    call_runtime(m);
    m.unless(Cond::NotEqual, |m| m.ret());
    m.leave();
    m.jmp_absolute(Stub::ThrowPending.address());
}

pub fn turn_loop(m: &mut Masm) {
    m.enter_frame();
    m.call_absolute(Service::TurnLoop.address());
    m.pop(RBP);
    m.test(S64, RAX, RAX);
    m.unless(Cond::NotEqual, |m| m.ret());
    m.pop(R11);
    m.jmp_indirect(RAX);
}

/// Pushes the slots of `arguments` from number `count - 1` down to the first that has no register.
fn push_stack_arguments(m: &mut Masm, count: Reg, arguments: Mem) {
    m.cmp_imm(S32, count, ARGUMENTS.len() as i32);
    m.detour(Cond::Above, move |m| {
        m.test_imm(S8, count, 1);
        m.unless(Cond::Equal, |m| m.push(RAX));
        let again = m.here();
        m.unary(Unary::Dec, S32, count);
        m.push(arguments.with_index(count, layout::SLOT_SIZE as u8));
        m.cmp_imm(S32, count, ARGUMENTS.len() as i32);
        m.jcc(Cond::Above, again);
    });
}

/// Makes an entry frame for the thread in `rdi`, and sets the registers that generated code relies on.
fn open_entry_frame(m: &mut Masm) {
    m.enter_frame();
    m.push(Mem::base(RDI, Anchor::OFFSET));
    CALLEE_SAVED.iter().for_each(|&reg| m.push(reg));
    m.mov(S64, THREAD, RDI);
    m.mov_imm(HEAP, cortado_heap::base() as i64);
}

pub fn enter_java(m: &mut Masm) {
    let (slots, count, call) = (R10, R11, m.label());
    open_entry_frame(m);
    m.load_all([(METHOD, RSI), (slots, RDX), (count, RCX)].map(|(dst, src)| (dst, src.into())));
    for (number, reg) in (0..).zip(ARGUMENTS) {
        m.cmp_imm(S32, count, number);
        m.jcc(Cond::Equal, call);
        m.mov(S64, reg, Mem::base(slots, number * layout::SLOT_SIZE));
    }
    push_stack_arguments(m, count, Mem::base(slots, 0));
    m.bind(call);
    m.call_method_unless_traced();
    close_entry_frame(m);
}

pub fn resume_frames(m: &mut Masm) {
    let (size, fill, start, below) = (RDX, RCX, RBX, m.label());
    open_entry_frame(m);
    m.call(below);
    close_entry_frame(m);
    m.bind(below);
    // With the return address, this is the link of the oldest frame.
    m.push(RBP);
    m.lea(S64, start, Mem::base(RSP, size_of::<Link>() as i32));
    m.alu(Alu::Sub, S64, start, size);
    m.mov(S64, RSP, start);
    m.align_stack();
    m.mov(S64, RDX, start);
    m.call_indirect(fill);
    m.mov(S64, RBP, start);
    m.leave();
    m.mov_imm(RAX, 0);
    m.cmp_imm(S32, EXCEPTION, 0);
    m.jcc_absolute(Cond::NotEqual, Stub::ThrowPending.address());
    m.ret();
}

/// Returns to Rust, wherever the stack pointer is.
fn close_entry_frame(m: &mut Masm) {
    m.mov(S64, RCX, frame(layout::PREVIOUS_ANCHOR));
    m.store(S64, ANCHOR, RCX);
    for (position, reg) in (1..).zip(CALLEE_SAVED) {
        m.mov(S64, reg, frame(layout::PREVIOUS_ANCHOR - position * layout::SLOT_SIZE));
    }
    m.leave();
    m.ret();
}

pub fn first_call(m: &mut Masm) {
    enter_where_told(m, services::first_call as *const ());
}

pub fn traced_call(m: &mut Masm) {
    enter_where_told(m, debugging::traced_entry as *const ());
}

/// `decide` is a leaf of the method and the thread.
fn enter_where_told(m: &mut Masm, decide: *const ()) {
    m.preserving(&[RAX, RDI, RSI, RDX, RCX, R8, R9], |m| {
        m.mov(S32, RDI, METHOD);
        m.mov(S64, RSI, THREAD);
        m.call_leaf(decide);
        m.mov(S64, R11, RAX);
    });
    m.jmp_indirect(R11);
}

pub fn forward(m: &mut Masm) {
    m.mov(S32, METHOD, Mem::base(METHOD, cortado_runtime::code::MethodCode::SUCCESSOR_OFFSET));
    m.jump_to_method();
}

pub fn native_entry(m: &mut Masm) {
    enter_native(m, Service::CallNative);
}

pub fn traced_native_entry(m: &mut Masm) {
    enter_native(m, Service::CallTracedNative);
}

fn enter_native(m: &mut Masm, call: Service) {
    m.enter_frame();
    m.push(RAX);
    m.store(S32, frame(layout::NATIVE_METHOD), METHOD);
    m.movzx(S8, R11, member(METHOD, offset_of!(Method, argument_slots)));
    push_stack_arguments(m, R11, frame(layout::STACK_ARGUMENTS - ARGUMENTS.len() as i32 * layout::SLOT_SIZE));
    ARGUMENTS.iter().rev().for_each(|&reg| m.push(reg));
    m.mov(S32, RSI, METHOD);
    m.mov(S64, RDX, RSP);
    m.call_absolute(call.address());
    m.leave();
    m.ret();
}

pub fn abstract_entry(m: &mut Masm) {
    m.mov(S32, RSI, RDI);
    m.mov(S32, RDX, METHOD);
    m.jmp_absolute(Service::ThrowAbstract.address());
}
