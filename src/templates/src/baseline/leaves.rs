//! Methods so simple that they need no frame, and no call where their target is known.

use cortado_classfile::FieldType;
use cortado_runtime::MethodRef;
use cortado_runtime::code::Intrinsic;
use cortado_runtime::debugging::is_debuggable;

use super::*;
use crate::masm::field;

#[derive(Clone, Copy)]
pub enum Leaf {
    Empty,
    /// Returns the receiver's field of this type and offset.
    Getter(BasicType, u32),
}

/// The `getfield` of a method that takes no arguments and returns a field of its receiver, of its own result type.
pub fn getter_access(data: &MethodData) -> Option<Instruction<'static>> {
    let (method, code) = (data.method(), data.code());
    let &[load, access, _, _, _] = code.bytes() else { return None };
    if [load, access] != [Opcode::Aload0 as u8, Opcode::Getfield as u8] {
        return None;
    }
    let (access, end) = (code.instruction_at(Bci(1)), code.instruction_at(Bci(4)));
    let held = FieldType(method.pool().file.pool().descriptor(access.cp_index())).basic();
    let has_shape = end.opcode.is(OpcodeFlags::RETURNS) && held == method.result_type && method.argument_slots == 1;
    (has_shape && !is_debuggable() && !method.flags.is_static() && Intrinsic::of(method).is_none()).then_some(access)
}

impl Leaf {
    pub fn of(data: &MethodData) -> Option<Leaf> {
        match data.code().bytes() {
            _ if data.method().flags.is_synchronized() || is_debuggable() => None,
            &[only] if only == Opcode::Return as u8 => Some(Leaf::Empty),
            _ => Some(Leaf::Getter(data.method().result_type, data.try_link(&getter_access(data)?)?.1.target)),
        }
    }

    /// Only a method that has run is looked at.
    pub fn of_callee(method: MethodRef) -> Option<Leaf> {
        // Baseline code is never invalidated, so it must not copy a body that could be replaced.
        Leaf::of(method.code.data().filter(|_| !cortado_runtime::speculation::may_redefine())?)
    }

    pub fn emit_method(self, m: &mut Masm) {
        if let Leaf::Getter(held, offset) = self {
            m.load_value(held, RAX, field(ARGUMENTS[0], offset as usize));
        }
        m.ret();
    }
}
