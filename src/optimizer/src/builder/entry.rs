//! Entering and leaving methods: the root's parameters and exits, results, and the lock of a synchronized method.

use cortado_classfile::{BasicType, Bci, Code, MethodDescriptor, OpcodeFlags, StackEffect};

use super::Builder;
use super::paths::Outcome;
use crate::ir::{Block, Entry, ObjectStamp, Op, OsrSlot, Type, Value};
use crate::vm::{class_id, value_type};

/// The type that the code from `start` on takes a local to have, unless it is the second half of a wider one.
fn type_of_live_local(code: Code<'_>, start: Bci, local: u16) -> Option<Type> {
    let (mut work, mut seen) = (vec![start], vec![false; code.bytes().len()]);
    while let Some(bci) = work.pop() {
        if std::mem::replace(&mut seen[bci.index()], true) {
            continue;
        }
        let instruction = code.instruction_at(bci);
        let opcode = instruction.opcode;
        work.extend(code.handlers().filter(|handler| handler.covers(bci)).map(|handler| handler.target));
        if opcode.is(OpcodeFlags::LOADS | OpcodeFlags::STORES) {
            let held = opcode.pushes().or(opcode.pops().first().copied()).unwrap_or(BasicType::Int);
            let is_accessed = local.checked_sub(instruction.local()).is_some_and(|it| usize::from(it) < held.slots());
            if is_accessed && opcode.is(OpcodeFlags::LOADS) {
                return (instruction.local() == local).then(|| value_type(held));
            } else if is_accessed {
                continue;
            }
        }
        instruction.for_each_target(|target| work.push(target));
        work.extend((!opcode.is(OpcodeFlags::ENDS)).then(|| instruction.next()));
    }
    None
}

/// The types of the operands at `goal`, by slot. The second slot of a wide one is `Void`.
fn operand_types(code: Code<'_>, goal: Bci) -> Vec<Type> {
    let (mut work, mut seen) = (vec![(Bci(0), Vec::new())], vec![false; code.bytes().len()]);
    while let Some((bci, mut stack)) = work.pop() {
        if bci == goal {
            return stack;
        } else if std::mem::replace(&mut seen[bci.index()], true) {
            continue;
        }
        let instruction = code.instruction_at(bci);
        work.extend(code.handlers().filter(|it| it.covers(bci)).map(|it| (it.target, vec![Type::Ref])));
        if let Some((count, order)) = instruction.opcode.shuffle() {
            let popped = stack.split_off(stack.len() - count);
            stack.extend(order.iter().map(|&position| popped[position]));
        } else {
            let StackEffect { popped, pushed } = StackEffect::of(code, &instruction);
            stack.truncate(stack.len() - popped);
            stack.extend([value_type(pushed), Type::Void].into_iter().take(pushed.slots()));
        }
        instruction.for_each_target(|target| work.push((target, stack.clone())));
        work.extend((!instruction.opcode.is(OpcodeFlags::ENDS)).then(|| (instruction.next(), stack)));
    }
    unreachable!("a loop that runs can be reached")
}

impl Builder<'_> {
    pub(super) fn read_root(&mut self) {
        self.s.enter(Block::ENTRY, None);
        match self.request.osr {
            Some(bci) => self.take_over_frame(bci),
            None => {
                let args = self.add_parameters();
                self.pass_arguments(&args);
            }
        }
        self.read_method();
        for Outcome { block, value } in std::mem::take(&mut self.scope.returns) {
            self.s.resume(block);
            self.s.end(Op::Return, if value.is_some() { std::slice::from_ref(&value) } else { &[] }, &[]);
        }
        let throws = std::mem::take(&mut self.scope.throws);
        let exception = self.join(&throws);
        self.s.end(Op::Throw, &[exception], &[]);
    }

    /// What is known of the receiver and each argument, in order.
    fn parameter_stamps(&self) -> Vec<(Type, ObjectStamp)> {
        let (method, holder) = (self.scope.method, self.scope.method.holder());
        let receiver =
            (!method.flags.is_static()).then(|| (Type::Ref, ObjectStamp::of(class_id(holder)).and_non_null()));
        let declared = MethodDescriptor(method.descriptor()).parameters();
        receiver.into_iter().chain(declared.map(|it| (value_type(it.basic()), self.vm.declared(holder, it)))).collect()
    }

    fn add_parameter(&mut self, ty: Type, stamp: ObjectStamp) -> Value {
        let param = self.s.graph.add_param(Block::ENTRY, ty);
        self.s.graph[param].stamp = stamp;
        param
    }

    fn add_parameters(&mut self) -> Vec<Value> {
        self.parameter_stamps().into_iter().map(|(ty, stamp)| self.add_parameter(ty, stamp)).collect()
    }

    /// Starts the scope's method with these arguments.
    pub(super) fn pass_arguments(&mut self, args: &[Value]) {
        let mut slot = 0;
        for &arg in args {
            self.set_local(slot, arg);
            slot += self.ty(arg).slots();
        }
        let method = self.scope.method;
        if method.flags.is_synchronized() {
            let object = if method.flags.is_static() { self.mirror(method.holder()) } else { args[0] };
            self.lock(object, Bci(0));
        }
    }

    fn take_over_frame(&mut self, bci: Bci) {
        let (code, flow) = (self.scope.code, self.scope.flow.clone());
        let stores: Vec<_> =
            code.instructions().filter(|it| it.opcode.is(OpcodeFlags::STORES)).map(|it| it.local()).collect();
        let by_slot = |(ty, stamp): (Type, ObjectStamp)| std::iter::repeat_n(stamp, ty.slots());
        let declared: Vec<_> = self.parameter_stamps().into_iter().flat_map(by_slot).collect();
        let mut slots = Vec::new();
        for local in flow.liveness.at(bci).iter().map(|local| local as u16) {
            let kept = || flow.types.as_ref()?.at(bci, local.into()).map(value_type);
            if let Some(ty) = type_of_live_local(code, bci, local).or_else(kept) {
                let stamp = declared.get(usize::from(local)).filter(|_| !stores.contains(&local));
                self.scope.frame.slots[usize::from(local)] =
                    self.add_parameter(ty, *stamp.unwrap_or(&ObjectStamp::ANY));
                slots.push(OsrSlot::Local(local));
            }
        }
        for ty in operand_types(code, bci).into_iter().filter(|&ty| ty != Type::Void) {
            slots.push(OsrSlot::Local(self.scope.frame.top as u16));
            let operand = self.add_parameter(ty, ObjectStamp::ANY);
            self.push(operand);
        }
        if self.scope.method.flags.is_synchronized() {
            let lock = self.add_parameter(Type::Ref, ObjectStamp::NON_NULL);
            self.scope.frame.locks.push(lock);
            slots.push(OsrSlot::Lock(0));
        }
        self.s.graph.entry = Entry::Osr { bci: bci.0 as u16, slots };
    }

    pub(super) fn return_from_method(&mut self) {
        let result_type = self.scope.method.result_type;
        let mut value = Value::NONE;
        if result_type != BasicType::Void {
            value = self.pop();
            value = self.narrow(result_type, value);
        }
        if self.callers.is_empty() && self.scope.frame.locks.is_empty() && value.is_some() {
            self.offer_checkpoint(&[value]);
        }
        self.unlock_method();
        let outcome = self.outcome(value);
        self.scope.returns.extend(outcome);
    }
}
