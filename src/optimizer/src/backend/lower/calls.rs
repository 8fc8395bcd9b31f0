//! Arguments, calls and returns, and the operations that may call the runtime.

use cortado_runtime::frames::layout::{LOCK, REGISTER_ARGUMENTS, SLOT_SIZE, STACK_ARGUMENTS, slot};
use cortado_templates::masm::ARGUMENTS;
use cortado_x64::{RAX, RCX, Reg, XMM0};

use super::{Draft, Lowerer};
use crate::backend::convention::{Passed, argument_places};
use crate::backend::lir::{Kind, Need, Operand, Origin, Output};
use crate::backend::registers::{Register, RegisterSet};
use crate::ir::{Block, Entry, Op, OsrSlot, Target, Type, Unary, Value};

impl Lowerer<'_> {
    pub(super) fn receive_arguments(&mut self) {
        let (graph, params) = (self.graph, &self.graph[Block::ENTRY].params);
        let mut in_frame = Vec::new();
        match &graph.entry {
            Entry::Osr { slots, .. } => in_frame.extend(params.iter().zip(slots).map(|(&param, from)| match *from {
                OsrSlot::Local(number) => (param, slot(number.into())),
                OsrSlot::Lock(_) => (param, LOCK),
            })),
            Entry::Call => {
                // Nothing else may take a register until all arguments have been seen in theirs.
                let (mut number, mut casts) = (0, Vec::new());
                for &param in params {
                    match ARGUMENTS.get(number) {
                        Some(&reg) if self.usage.is_used(param) => {
                            casts.extend(self.receive_bits(param, reg, Draft::new(Kind::Argument, [])));
                        }
                        Some(_) => {}
                        None => {
                            in_frame.push((param, STACK_ARGUMENTS + (number - REGISTER_ARGUMENTS) as i32 * SLOT_SIZE))
                        }
                    }
                    number += graph[param].ty.slots();
                }
                casts.into_iter().for_each(|(param, cast)| self.define(param, Output::Anywhere, cast));
            }
        }
        for (param, offset) in in_frame {
            if self.usage.is_used(param) {
                self.define(param, Output::Anywhere, Draft::new(Kind::FromFrame(offset), []));
            }
        }
    }

    /// Appends `draft`, which leaves `value` in `reg`. For a float, returns the instruction that is still needed.
    fn receive_bits(&mut self, value: Value, reg: Reg, mut draft: Draft) -> Option<(Value, Draft)> {
        draft.clobbers |= RegisterSet::of(&[reg]);
        let output = Output::Fixed(Register::general(reg));
        let ty = match self.graph[value].ty {
            Type::F32 => Type::I32,
            Type::F64 => Type::I64,
            _ => {
                self.define(value, output, draft);
                return None;
            }
        };
        let bits = self.new_vreg(ty, Origin::Computed);
        self.push_inst(draft, Some(bits), output);
        Some((value, Draft::new(Kind::Unary(Unary::Bitcast), [Operand { vreg: bits, need: Need::Register }])))
    }

    /// Appends `draft`, which leaves `value`, if it is not void, in `rax`.
    pub(super) fn receive(&mut self, value: Value, draft: Draft) {
        if self.graph[value].ty == Type::Void {
            self.push(draft);
        } else if let Some((value, cast)) = self.receive_bits(value, RAX, draft) {
            self.define(value, Output::Anywhere, cast);
        }
    }

    fn prefer(&mut self, operand: &Operand, register: Register) {
        let data = &mut self.function.vregs[operand.vreg];
        if RegisterSet::holding(data.ty).contains(register) {
            data.preferred.get_or_insert(register);
        }
    }

    /// A call whose arguments would each like to be computed where they are passed.
    fn passing_arguments(&mut self, kind: Kind, value: Value) -> Draft {
        let (graph, args) = (self.graph, &self.graph[value].args);
        let draft = self.draft(kind, args, Need::Anywhere);
        let places = argument_places(kind, args.iter().map(|&argument| graph[argument].ty));
        for (operand, place) in draft.operands.iter().zip(places) {
            if let Passed::In(register) = place {
                self.prefer(operand, register);
            }
        }
        draft
    }

    pub(super) fn call(&mut self, value: Value, target: Target) {
        let draft = self.passing_arguments(Kind::Call(target), value);
        self.receive(value, draft.clobbering(RegisterSet::ALL).with_state(self.graph[value].state));
    }

    pub(super) fn leaf_call(&mut self, value: Value, function: usize) {
        let draft = self.passing_arguments(Kind::LeafCall(function), value).clobbering(RegisterSet::C_VOLATILE);
        if self.graph[value].ty.is_float() {
            self.define(value, Output::Fixed(Register::vector(XMM0)), draft);
        } else {
            self.receive(value, draft);
        }
    }

    pub(super) fn leave(&mut self, value: Value, kind: Kind) {
        let draft = self.draft(kind, &self.graph[value].args, Need::Anywhere);
        draft.operands.iter().for_each(|operand| self.prefer(operand, Register::general(RAX)));
        self.push(draft);
    }

    pub(super) fn allocate(&mut self, value: Value) {
        let node = &self.graph[value];
        let kind = if node.op == Op::New { Kind::New } else { Kind::NewArray };
        let draft = if self.small_constant(node.args[0]).is_some() {
            Draft::new(kind, node.args.iter().map(|&argument| self.immediate_or(argument, Need::Register)))
        } else {
            // A length has to be shifted by the class's element size.
            self.draft(kind, &node.args, Need::Register).clobbering(RegisterSet::of(&[RCX]))
        };
        self.define(value, Output::Apart, draft.with_temps(1).with_state(node.state));
    }

    pub(super) fn lock(&mut self, value: Value, kind: Kind) {
        let node = &self.graph[value];
        let draft = self.draft(kind, &node.args, Need::Register);
        self.push(draft.with_temps(1).clobbering(RegisterSet::of(&[RAX])).with_state(node.state));
    }

    /// The instruction that sets the flags for an `IsSubclass`.
    pub(super) fn subclass_test(&mut self, value: Value) -> Draft {
        let args = &self.graph[value].args;
        let operands = [self.register(args[0]), self.immediate_or(args[1], Need::Register)];
        Draft::new(Kind::TestSubclass, operands).with_temps(1)
    }
}
