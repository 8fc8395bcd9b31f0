//! Methods so simple that they need no frame, and no call where their target is known.

use cortado_runtime::MethodRef;
use cortado_runtime::code::{Intrinsic, Quick};

use super::*;
use crate::masm::field;

#[derive(Clone, Copy)]
pub enum Leaf {
    Empty,
    /// Returns the receiver's field of this type and offset.
    Getter(BasicType, u32),
}

impl Leaf {
    pub fn of(data: &MethodData) -> Option<Leaf> {
        const GETFIELD: u8 = Opcode::Getfield as u8;
        let (method, code) = (data.method(), data.code());
        if method.flags.is_synchronized() {
            return None;
        }
        match *code.bytes() {
            [only] if only == Opcode::Return as u8 => Some(Leaf::Empty),
            [this, GETFIELD, _, _, _] if this == Opcode::Aload0 as u8 && !method.flags.is_static() => {
                let (access, end) = (code.instruction_at(Bci(1)), code.instruction_at(Bci(4)));
                let (Quick::GetField(_), link) = data.try_link(&access)? else { return None };
                let held = method.pool().resolved_field(access.cp_index())?.basic_type;
                let is_plain = end.opcode.is(OpcodeFlags::RETURNS) && Intrinsic::of(method).is_none();
                (is_plain && held == method.result_type).then_some(Leaf::Getter(held, link.target))
            }
            _ => None,
        }
    }

    /// Only a method that has run is looked at.
    pub fn of_callee(method: MethodRef) -> Option<Leaf> {
        Leaf::of(method.code.data()?)
    }

    pub fn emit_method(self, m: &mut Masm) {
        if let Leaf::Getter(held, offset) = self {
            m.load_value(held, RAX, field(ARGUMENTS[0], offset as usize));
        }
        m.ret();
    }
}
