//! Entries of the methods that have a [`Kernel`].

use cortado_classfile::{BasicType, MethodDescriptor};
use cortado_kernels::{DECLINED, Effect, Kernel};
use cortado_runtime::MethodRef;
use cortado_x64::Size::*;
use cortado_x64::*;

use super::{Family, Stub};
use crate::masm::*;

/// The entry that calls `kernel`, and goes on to `own_code` if that declines. It is generated on first use.
pub fn kernel_entry(method: MethodRef, kernel: Kernel, own_code: u32) -> u32 {
    static ENTRIES: Family<u32> = Family::new();
    ENTRIES.address(method.address(), kernel.name, |m| match kernel.effect {
        Effect::Pure => call_pure(m, kernel),
        Effect::Lengthy => call_lengthy(m, kernel),
        _ => call_or_decline(m, method, kernel, own_code),
    })
}

fn call_pure(m: &mut Masm, kernel: Kernel) {
    m.mov_to_xmm(S64, XMM0, ARGUMENTS[0]);
    m.mov_to_xmm(S64, XMM1, ARGUMENTS[BasicType::Double.slots()]);
    m.call_leaf(kernel.function);
    m.mov_from_xmm(S64, RAX, XMM0);
    m.ret();
}

fn call_lengthy(m: &mut Masm, kernel: Kernel) {
    m.enter_frame();
    ARGUMENTS.windows(2).rev().for_each(|pair| m.mov(S64, pair[1], pair[0]));
    m.mov_imm(RAX, kernel.function as i64);
    m.call_absolute(Stub::Exit.address());
    m.leave();
    m.ret();
}

fn call_or_decline(m: &mut Masm, method: MethodRef, kernel: Kernel, own_code: u32) {
    // C has one argument for a `long`, where Java has two slots.
    let receiver = (!method.flags.is_static()).then_some(BasicType::Reference);
    let types = receiver
        .into_iter()
        .chain(MethodDescriptor(method.descriptor()).parameters().map(|parameter| parameter.basic()));
    let slots: Vec<usize> = types.scan(0, |next, held| Some(std::mem::replace(next, *next + held.slots()))).collect();
    let (in_registers, on_stack) = slots.split_at(slots.len().min(ARGUMENTS.len()));

    m.enter_frame();
    ARGUMENTS.iter().for_each(|&reg| m.push(reg));
    if on_stack.len() % 2 == 1 {
        m.push(RAX);
    }
    on_stack.iter().rev().for_each(|&slot| m.push(pushed_argument(slot)));
    for (position, &slot) in in_registers.iter().enumerate().filter(|&(position, &slot)| position != slot) {
        m.mov(S64, ARGUMENTS[position], pushed_argument(slot));
    }
    m.call_function(kernel.function);
    m.cmp_imm(S64, RAX, DECLINED as i32);
    m.unless(Cond::Equal, |m| {
        m.leave();
        m.ret();
    });
    ARGUMENTS.iter().enumerate().for_each(|(slot, &reg)| m.mov(S64, reg, pushed_argument(slot)));
    m.leave();
    m.jmp_absolute(own_code);
}
