//! Method handles. Their lambda forms are inlined like any method, and the calls that link those together are
//! followed wherever the handle or the member is a constant.

use cortado_classfile::MethodDescriptor;
use cortado_runtime::MethodRef;
use cortado_runtime::code::Intrinsic;
use cortado_runtime::jdk::invoke::{LambdaForm, MemberName, MethodHandle};

use super::Builder;
use super::calls::{Dispatched, Invocation};
use super::paths::Outcomes;
use crate::ir::{Access, Location, MemType, ObjectStamp, Op, Target, Type};
use crate::vm::{class_id, method_id, value_type};

impl Builder<'_> {
    /// A call of a signature-polymorphic method; `None` if it is not linked.
    pub(super) fn invoke_polymorphic(&mut self, method: MethodRef) -> Option<Outcomes> {
        let Some(linker) = Intrinsic::of(method) else { return self.invoke_adapter(true) };
        let mut invocation = self.pop_described(!method.flags.is_static());
        let operand = if linker == Intrinsic::InvokeBasic { invocation.args.first() } else { invocation.args.last() };
        let target = match (linker, self.s.graph[*operand?].op) {
            (Intrinsic::InvokeBasic, Op::Object(handle)) => self.vm.target_method(handle),
            (
                Intrinsic::LinkToStatic
                | Intrinsic::LinkToSpecial
                | Intrinsic::LinkToVirtual
                | Intrinsic::LinkToInterface,
                Op::Object(member),
            ) => self.vm.target_method(member),
            _ => None,
        };
        let member_slots = usize::from(linker != Intrinsic::InvokeBasic);
        let passed = invocation.args[..invocation.args.len() - member_slots].iter().map(|&arg| self.ty(arg));
        let fits = |target: &MethodRef| {
            let receiver = (!target.flags.is_static()).then_some(Type::Ref);
            let declared = MethodDescriptor(target.descriptor()).parameters().map(|it| value_type(it.basic()));
            !target.is_signature_polymorphic()
                && receiver.into_iter().chain(declared).eq(passed.clone())
                && value_type(target.result_type) == value_type(invocation.result)
        };
        let Some(target) = target.filter(fits) else {
            return Some(self.invoke_unknown(linker, method, invocation));
        };
        invocation.args.truncate(invocation.args.len() - member_slots);
        Some(self.invoke_member(linker, target, &Invocation { result: target.result_type, ..invocation }))
    }

    /// Finds the target at run time, without going through the linker's stub where no dispatch is needed.
    fn invoke_unknown(&mut self, linker: Intrinsic, method: MethodRef, mut invocation: Invocation) -> Outcomes {
        let mut read =
            |ty, offset: usize, object| self.s.load(Access::new(ty, offset as i32, Location::Any), &[object]);
        let member = match linker {
            Intrinsic::InvokeBasic => {
                let form = read(MemType::Ref, MethodHandle::form.offset(), invocation.args[0]);
                read(MemType::Ref, LambdaForm::vmentry.offset(), form)
            }
            Intrinsic::LinkToStatic => invocation.args.pop().expect("a linker takes a member"),
            _ => return self.emit_call(Target::Direct(method_id(method)), None, &invocation),
        };
        invocation.args.push(read(MemType::I32, MemberName::vm_target.offset(), member));
        self.emit_call(Target::Indirect, None, &invocation)
    }

    fn invoke_member(&mut self, linker: Intrinsic, target: MethodRef, invocation: &Invocation) -> Outcomes {
        let holder = target.holder();
        if !target.flags.is_static() {
            self.check_not_null(invocation.args[0]);
            if !holder.is_interface() {
                self.s.assume_object(invocation.args[0], ObjectStamp::of(class_id(holder)));
            }
        }
        if matches!(linker, Intrinsic::LinkToVirtual | Intrinsic::LinkToInterface) && !target.is_statically_bound() {
            return self.dispatch(Dispatched { method: target, named: holder, is_profiled: false }, invocation);
        }
        self.invoke_direct(target, invocation)
    }
}
