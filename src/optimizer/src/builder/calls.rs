//! Calls: finding the method that runs, from the receiver's type, the class hierarchy or the profile.

use cortado_classfile::{BasicType, MethodDescriptor, Opcode};
use cortado_runtime::code::{Dispatch as LinkedAs, Quick};
use cortado_runtime::linking::{Dispatch, Invoke};
use cortado_runtime::{ClassRef, MethodRef};

use super::Builder;
use super::paths::Outcomes;
use crate::ir::{Args, Cond, ObjectStamp, Range, Reason, Target, Type, Value};
use crate::vm::{Receivers, class_id, class_of_id, memory_type, method_id, value_type};

/// The operands of a call, which have been popped.
pub(super) struct Invocation {
    pub args: Args,
    pub result: BasicType,
}

/// A call that depends on its receiver's class.
#[derive(Clone, Copy)]
pub(super) struct Dispatched {
    pub method: MethodRef,
    /// The class or interface that the call names.
    pub named: ClassRef,
    /// The current instruction's profile is that of this call's receiver.
    pub is_profiled: bool,
}

impl Builder<'_> {
    pub(super) fn invoke(&mut self) {
        let outcomes = self.invoke_linked().unwrap_or_else(|| {
            self.unresolved();
            Outcomes::new()
        });
        self.finish_with(outcomes);
    }

    /// `None` if the instruction is not linked.
    fn invoke_linked(&mut self) -> Option<Outcomes> {
        let (instruction, pool) = (self.scope.instruction, self.scope.method.pool());
        let invoke = match instruction.opcode {
            Opcode::Invokestatic => Invoke::Static,
            Opcode::Invokespecial => Invoke::Special,
            Opcode::Invokevirtual => Invoke::Virtual,
            Opcode::Invokeinterface => Invoke::Interface,
            _ => return self.invoke_adapter(false),
        };
        let call = pool.resolved_call(instruction.cp_index(), invoke)?;
        let method = call.resolved;
        if matches!(call.dispatch, Dispatch::Polymorphic) {
            return self.invoke_polymorphic(method);
        }
        if invoke == Invoke::Special && method.is_constructor() {
            self.allocate_late(method.argument_slots.into());
        }
        let invocation = Invocation { args: self.pop_slots(method.argument_slots.into()), result: method.result_type };
        match invoke {
            Invoke::Static => self.ensure_initialized(method.holder()),
            _ => self.check_not_null(invocation.args[0]),
        }
        if invoke == Invoke::Special && pool.holder().is_interface() && !method.is_constructor() {
            self.require_instance(invocation.args[0], pool.holder());
        }
        let dispatched = |named| Dispatched { method, named, is_profiled: true };
        Some(match call.dispatch {
            _ if !self.is_live() => Outcomes::new(),
            Dispatch::Direct(target) => self.invoke_direct(target, &invocation),
            Dispatch::Interface(selector) => self.dispatch(dispatched(selector.interface.get()), &invocation),
            _ => {
                let named = pool.resolved_class(pool.file.pool().member_ref(instruction.cp_index()).class)?;
                self.dispatch(dispatched(named), &invocation)
            }
        })
    }

    /// Pops the operands that the instruction's own descriptor names.
    pub(super) fn pop_described(&mut self, has_receiver: bool) -> Invocation {
        let descriptor = self.scope.method.pool().file.pool().descriptor(self.scope.instruction.cp_index());
        let (slots, result) = MethodDescriptor(descriptor).slots_and_result();
        let invocation = Invocation { args: self.pop_slots(slots + usize::from(has_receiver)), result: result.basic() };
        if has_receiver {
            self.check_not_null(invocation.args[0]);
        }
        invocation
    }

    /// Calls the method that the class library has linked the instruction to.
    pub(super) fn invoke_adapter(&mut self, has_receiver: bool) -> Option<Outcomes> {
        let data = self.scope.data;
        data.quick(self.bci()).filter(|quick| matches!(quick, Quick::Invoke(LinkedAs::Appendix, _)))?;
        let (adapter, appendix) = self.vm.adapter(data.site(self.bci()));
        let mut invocation = self.pop_described(has_receiver);
        invocation.args.push(self.cell_value(appendix, self.scope.method.holder()));
        Some(self.invoke_direct(adapter, &invocation))
    }

    /// The verifier lets any object pass for an interface. The interpreter throws for one that is not.
    pub(super) fn require_instance(&mut self, receiver: Value, interface: ClassRef) {
        let (implements, zero) = (self.is_instance(receiver, class_id(interface)), self.s.graph.int(0));
        self.guard(Cond::Ne, implements, zero, Reason::Interpret);
    }

    /// Runs a known method: as an intrinsic, inlined or by a call. Its receiver, if any, is not null.
    pub(super) fn invoke_direct(&mut self, method: MethodRef, invocation: &Invocation) -> Outcomes {
        if !self.is_live() {
            return Outcomes::new();
        }
        self.vm.use_class(method.holder());
        if (!method.is_root_constructor() || self.rule_out_finalizer(invocation.args[0]))
            && let Some(outcomes) =
                self.try_intrinsic(method, invocation).or_else(|| self.try_inline(method, invocation))
        {
            return outcomes;
        }
        self.emit_call(Target::Direct(method_id(method)), Some(method), invocation)
    }

    /// `declaration` is a method whose result type holds for this call.
    pub(super) fn emit_call(
        &mut self,
        target: Target,
        declaration: Option<MethodRef>,
        invocation: &Invocation,
    ) -> Outcomes {
        let ty = value_type(invocation.result);
        let result = self.call(target, ty, &invocation.args);
        match (declaration.filter(|method| method.result_type == invocation.result), ty) {
            _ if !self.is_live() => {}
            (Some(method), Type::Ref) => {
                let declared = MethodDescriptor(method.descriptor()).result();
                self.s.graph[result].stamp = self.vm.declared(method.holder(), declared);
            }
            (Some(_), Type::I32) if invocation.result == BasicType::Boolean => {
                self.s.assume_range(result, Range::BOOLEAN)
            }
            (Some(_), Type::I32) => self.s.assume_range(result, Range::stored(memory_type(invocation.result))),
            _ => {}
        }
        self.outcome(result)
    }

    pub(super) fn dispatch(&mut self, call: Dispatched, invocation: &Invocation) -> Outcomes {
        let receiver = invocation.args[0];
        if !call.named.is_interface() {
            self.s.assume_object(receiver, ObjectStamp::of(class_id(call.named)));
        } else if call.method.is_statically_bound() {
            self.require_instance(receiver, call.named);
            return self.invoke_direct(call.method, invocation);
        }
        if let Some(target) = self.only_target(call, receiver) {
            return self.invoke_direct(target, invocation);
        }
        let mut seen = if call.is_profiled { self.receivers() } else { Receivers::default() };
        if seen.classes.is_empty() && call.named.is_interface() {
            seen.classes.extend(self.vm.sole_implementor(call.named).map(|class| (class, 1)));
        }
        self.dispatch_by_profile(call, &seen, invocation)
    }

    /// The method that runs for all receivers that there can be now.
    fn only_target(&self, call: Dispatched, receiver: Value) -> Option<MethodRef> {
        let stamp = self.s.stamp(receiver);
        let known =
            stamp.class.map(class_of_id).filter(|class| !class.is_interface() && class.is_subtype_of(call.named));
        let class = known.or(Some(call.named).filter(|named| !named.is_interface()))?;
        if stamp.exact {
            return known?.try_select(call.method);
        }
        let inherited = class.try_select(call.method).filter(|&target| self.vm.is_never_overridden(target));
        inherited.or_else(|| class_of_id(self.s.world.only_class(class_id(class))?).try_select(call.method))
    }
}
