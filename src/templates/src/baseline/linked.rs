//! Instructions that have a site, linked or not.

use cortado_classfile::{FieldType, MethodDescriptor};
use cortado_runtime::code::{Dispatch, Intrinsic, Quick};
use cortado_runtime::metadata::Low;
use cortado_runtime::{Method, MethodRef};

use super::leaves::Leaf;
use super::*;
use crate::bytecodes::{calls, objects};
use crate::masm::Input;

impl Compiler {
    pub(super) fn emit_with_site(&mut self) {
        use Opcode::*;
        let (instruction, pool) = (self.instruction, self.data.method().pool().file.pool());
        let linked = self.data.try_link(&instruction);
        self.link = linked.map(|(_, link)| link);
        if linked.is_none() {
            self.link_when_run();
        }
        // Quick opcodes do not tell all types apart, and an instruction that is not linked has none.
        let field = || FieldType(pool.descriptor(instruction.cp_index())).basic();
        let quick = match instruction.opcode {
            Getstatic if self.fold_static(field()) => return,
            Getfield => Quick::GetField(field()),
            Putfield => Quick::PutField(field()),
            Getstatic => Quick::GetStatic(field()),
            Putstatic => Quick::PutStatic(field()),
            Ldc | Ldc2W => Quick::Constant(pool.constant(instruction.cp_index()).expect("a verified ldc").basic_type()),
            New => Quick::New,
            Anewarray => Quick::NewArray,
            Checkcast => Quick::CheckCast,
            Instanceof => Quick::InstanceOf,
            _ => return self.invoke(linked.map(|(quick, _)| quick)),
        };
        bytecodes::emit_linked(self, quick);
    }

    /// Compares the instruction's opcode in the stream.
    fn compare_opcode(&mut self, with: u8) {
        self.masm.cmp_imm(S8, Mem::absolute(self.data.stream_at(self.instruction.bci)), (with as i8).into());
    }

    fn link_when_run(&mut self) {
        self.flush();
        let linked = self.masm.label();
        let slow = self.cold_call(Service::Link.address(), Some(linked));
        if matches!(self.instruction.opcode, Opcode::Checkcast | Opcode::Instanceof) {
            // A test of null loads no class, and does not look at its site.
            self.masm.cmp_imm(S32, self.operands.home(self.operands.depth() - 1), 0);
            self.masm.jcc_short(Cond::Equal, linked);
        }
        self.compare_opcode(self.instruction.bytes()[0]);
        self.masm.jcc(Cond::Equal, slow);
        self.masm.bind(linked);
    }

    /// Pushes the value of a primitive `static final` field of an initialized class, and says whether it was one.
    fn fold_static(&mut self, held: BasicType) -> bool {
        let field = self.link.and_then(|_| self.data.method().pool().resolved_field(self.instruction.cp_index()));
        let Some(field) = field.filter(|field| !held.is_reference() && field.is_set_once()) else { return false };
        let mirror = field.holder().mirror_cell().slot().load().expect("a class has a mirror");
        let offset = field.offset as usize;
        // SAFETY: the mirror has this field, and nothing moves it while this thread reaches no safepoint.
        let bits = unsafe {
            match held {
                BasicType::Boolean | BasicType::Byte => mirror.field::<i8>(offset).read().into(),
                BasicType::Char => mirror.field::<u16>(offset).read().into(),
                BasicType::Short => mirror.field::<i16>(offset).read().into(),
                BasicType::Int | BasicType::Float => mirror.field::<i32>(offset).read().into(),
                _ => mirror.field::<i64>(offset).read(),
            }
        };
        self.push_constant(held.on_stack(), bits);
        true
    }

    /// The argument slots of the instruction's call without an appendix, and its result.
    pub(super) fn call_shape(&self) -> (usize, BasicType) {
        let descriptor = self.data.method().pool().file.pool().descriptor(self.instruction.cp_index());
        let (slots, result) = MethodDescriptor(descriptor).slots_and_result();
        let has_receiver = !matches!(self.instruction.opcode, Opcode::Invokestatic | Opcode::Invokedynamic);
        (slots + usize::from(has_receiver), result.basic())
    }

    /// The name of the called method, if it may be signature-polymorphic.
    fn handle_method(&self) -> Option<&'static [u8]> {
        let pool = self.data.method().pool().file.pool();
        let member = pool.member_ref(self.instruction.cp_index());
        pool.class_name(member.class).starts_with(b"java/lang/invoke/").then_some(member.name)
    }

    /// Whether the callee may want a copy of its last argument.
    pub(super) fn may_link_to_member(&self) -> bool {
        self.instruction.opcode == Opcode::Invokestatic
            && self.handle_method().is_some_and(|it| it.starts_with(b"linkTo"))
    }

    fn invoke(&mut self, quick: Option<Quick>) {
        let result = self.call_shape().1;
        let dispatch = match (quick, self.instruction.opcode) {
            (Some(Quick::Invoke(dispatch, _)), _) => Some(dispatch),
            (_, Opcode::Invokestatic) => Some(Dispatch::Static),
            _ if cortado_runtime::code::checks_special_receiver(self.data.method(), &self.instruction) => {
                Some(Dispatch::Interface)
            }
            (_, Opcode::Invokespecial) => Some(Dispatch::Direct),
            (_, Opcode::Invokedynamic) => Some(Dispatch::Appendix),
            (_, Opcode::Invokevirtual) if self.handle_method().is_some() => {
                return self.invoke_either(result.on_stack());
            }
            _ => None,
        };
        let bound = self.link.filter(|_| matches!(dispatch, Some(Dispatch::Static | Dispatch::Direct)));
        // SAFETY: the target of such a link is a method, which lives as long as the caller does.
        let callee = bound.and_then(|link| unsafe { Low::<Method>::target(link.target) });
        if !callee.is_some_and(|callee| self.inline(callee)) {
            calls::invoke(self, dispatch, result.on_stack());
        }
    }

    /// A call that is not linked yet, and may turn out to need an appendix.
    fn invoke_either(&mut self, result: BasicType) {
        let (ordinary, done, depth) = (self.masm.label(), self.masm.label(), self.operands.depth());
        self.compare_opcode(Quick::Invoke(Dispatch::Appendix, result.slots() as u8).byte());
        self.masm.jcc(Cond::NotEqual, ordinary);
        calls::invoke(self, Some(Dispatch::Appendix), result);
        self.masm.jmp(done);
        self.masm.bind(ordinary);
        self.operands.reset(depth);
        calls::invoke(self, None, result);
        self.masm.bind(done);
    }

    fn inline(&mut self, callee: MethodRef) -> bool {
        let Some(leaf) = Leaf::of_callee(callee).filter(|_| Intrinsic::of(callee).is_none()) else { return false };
        let has_receiver = !callee.flags.is_static();
        self.shuffle(usize::from(callee.argument_slots) - usize::from(has_receiver), &[]);
        match leaf {
            Leaf::Empty if !has_receiver => {}
            Leaf::Empty if callee.is_root_constructor() => {
                bytecodes::call_with_object(self, Stub::RegisterFinalizer.address())
            }
            // The verifier has seen to it that the receiver of a constructor is not null.
            Leaf::Empty if callee.is_constructor() => self.shuffle(1, &[]),
            Leaf::Empty => {
                let receiver = self.pop_shared(BasicType::Reference);
                self.check_null(receiver);
            }
            Leaf::Getter(held, offset) => {
                let receiver = self.pop(BasicType::Reference);
                objects::read_field(self, held, receiver, Input::from(offset));
            }
        }
        true
    }
}
