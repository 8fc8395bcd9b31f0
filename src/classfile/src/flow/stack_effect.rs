//! What an instruction of verified code does to the operand stack.

use crate::{BasicType, Code, FieldType, Instruction, MethodDescriptor, Opcode, OpcodeFlags};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StackEffect {
    /// Slots.
    pub popped: usize,
    /// `Void` for nothing. A return address is an `Int`.
    pub pushed: BasicType,
}

impl StackEffect {
    /// Not for the opcodes that have an [`Opcode::shuffle`].
    #[inline]
    pub fn of(code: Code<'_>, instruction: &Instruction<'_>) -> Self {
        use Opcode::*;
        let opcode = instruction.opcode;
        let descriptor = || code.pool.descriptor(instruction.cp_index());
        let field = || FieldType(descriptor()).basic();
        let (popped, pushed) = match opcode {
            _ if !opcode.is(OpcodeFlags::VARIABLE) => {
                (opcode.pops().iter().map(|popped| popped.slots()).sum(), opcode.pushes().unwrap_or(BasicType::Void))
            }
            Ldc | Ldc2W => (0, code.pool.constant(instruction.cp_index()).expect("a verified ldc").basic_type()),
            Getstatic => (0, field()),
            Putstatic => (field().slots(), BasicType::Void),
            Getfield => (1, field()),
            Putfield => (1 + field().slots(), BasicType::Void),
            Invokevirtual | Invokespecial | Invokestatic | Invokeinterface | Invokedynamic => {
                let (slots, result) = MethodDescriptor(descriptor()).slots_and_result();
                (slots + usize::from(!matches!(opcode, Invokestatic | Invokedynamic)), result.basic())
            }
            Multianewarray => (instruction.dimensions().into(), BasicType::Reference),
            Jsr => (0, BasicType::Int),
            _ => panic!("{opcode:?} shuffles the stack"),
        };
        Self { popped, pushed }
    }
}
