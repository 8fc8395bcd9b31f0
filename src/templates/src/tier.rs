//! What a template may ask of the tier that it is generating code for.
//!
//! A template pops its operands, computes, and pushes its result last. The registers that it is given are its own until
//! it ends, and so are `rbx`, `r10` and `r11`; [`Tier::link`] may use `r10`. An `int`, `float` or reference in a
//! register is always zero-extended.

use cortado_classfile::BasicType;
use cortado_runtime::ClassRef;
use cortado_runtime::code::Dispatch;
use cortado_x64::{Cond, Mem, Reg, Xmm};

use crate::masm::{Input, Masm};
use crate::stubs::Service;

/// The two halves of a [`Link`](cortado_runtime::code::Link), as constants or as memory.
#[derive(Clone, Copy)]
pub struct LinkInputs {
    pub target: Input,
    pub detail: Input,
}

pub trait Tier {
    fn masm(&mut self) -> &mut Masm;

    /// Pops a value for reading only.
    fn pop_input(&mut self, held: BasicType) -> Input;
    /// Pops a value into a register that the template must not change.
    fn pop_shared(&mut self, held: BasicType) -> Reg;
    fn pop(&mut self, held: BasicType) -> Reg;
    /// Pops into a certain register. That comes before any pop that leaves the choice to the tier.
    fn pop_to(&mut self, held: BasicType, reg: Reg);
    /// Takes a certain register, under the same rule.
    fn claim(&mut self, reg: Reg);
    fn temp(&mut self) -> Reg;
    fn pop_float(&mut self, held: BasicType) -> Xmm;
    fn float_temp(&mut self) -> Xmm;
    /// The value on top of the stack, if it is a known constant.
    fn peek_constant(&self, held: BasicType) -> Option<i64>;

    fn push(&mut self, held: BasicType, reg: Reg);
    fn push_float(&mut self, held: BasicType, xmm: Xmm);
    fn push_constant(&mut self, held: BasicType, bits: i64);
    /// Takes `count` slots, and puts back those that `order` names; 0 is the deepest.
    fn shuffle(&mut self, count: usize, order: &[usize]);
    /// Moves all operands to the frame, as a call needs them. It changes `r11`, and not the flags.
    fn flush(&mut self);

    /// Pushes the instruction's local variable.
    fn load_local(&mut self, held: BasicType);
    /// The instruction's local variable, which is about to be written.
    fn local_for_store(&mut self) -> Mem;
    /// The number in `bipush`, `sipush` or `iinc`.
    fn immediate(&mut self) -> Input;
    /// What the instruction is linked to. Its use must not span a call.
    fn link(&mut self) -> LinkInputs;
    /// The class that [`Tier::link`] targets, if it is known.
    fn known_class(&self) -> Option<ClassRef>;
    /// The address of the instruction's inline cache, if it is to use one.
    fn type_cell(&self) -> Option<u32>;

    /// Goes to the instruction's target if `cond` holds.
    fn branch(&mut self, cond: Cond);
    /// Offers to run a following `ifeq` to `ifle` as part of this instruction, if `accepts` its condition. The template
    /// must then [`branch`](Tier::branch), and push nothing.
    fn fuse_branch(&mut self, accepts: impl Fn(Cond) -> bool) -> Option<Cond>;

    /// Throws if `object` is null.
    fn check_null(&mut self, object: Reg);
    /// The same, where the next machine instruction reads or writes that object at an offset of at most `offset`.
    fn check_null_by_access(&mut self, object: Reg, offset: Input);
    /// If `cond` holds, calls a service that throws.
    fn throw_if(&mut self, cond: Cond, service: Service, arguments: &[Input]);
    /// Calls code that preserves the tier's registers unless it throws, and that reaches no safepoint before then.
    fn call_checker(&mut self, address: u32);
    /// Calls code that preserves no register and may reach a safepoint. The operands are flushed.
    fn call(&mut self, address: u32);

    /// Pops the arguments of the instruction's call into their places. `dispatch` is absent if it is not known yet.
    fn pass_arguments(&mut self, dispatch: Option<Dispatch>);
    /// Calls a stub that finds the method, between passing the arguments and calling it.
    fn call_selector(&mut self, address: u32);
    /// Calls the method in `ebx`, and pushes its result.
    fn call_method(&mut self, result: BasicType);
}
