//! What each instruction translates to.

use cortado_classfile::{BasicType, Constant, Opcode, OpcodeFlags};
use smallvec::SmallVec;

use super::Builder;
use crate::ir::{Binary, Cond, Type, Unary, Value};
use crate::vm::value_type;

fn binary_of(opcode: Opcode) -> Option<Binary> {
    use Opcode::*;
    Some(match opcode {
        Iadd | Ladd | Fadd | Dadd => Binary::Add,
        Isub | Lsub | Fsub | Dsub => Binary::Sub,
        Imul | Lmul | Fmul | Dmul => Binary::Mul,
        Idiv | Ldiv | Fdiv | Ddiv => Binary::Div,
        Irem | Lrem | Frem | Drem => Binary::Rem,
        Ishl | Lshl => Binary::Shl,
        Ishr | Lshr => Binary::Shr,
        Iushr | Lushr => Binary::Ushr,
        Iand | Land => Binary::And,
        Ior | Lor => Binary::Or,
        Ixor | Lxor => Binary::Xor,
        Lcmp | Fcmpl | Dcmpl => Binary::CompareLess,
        Fcmpg | Dcmpg => Binary::CompareGreater,
        _ => return None,
    })
}

/// The condition of a conditional branch.
pub(super) fn condition_of(opcode: Opcode) -> Option<Cond> {
    use Opcode::*;
    Some(match opcode {
        Ifeq | IfIcmpeq | IfAcmpeq | Ifnull => Cond::Eq,
        Ifne | IfIcmpne | IfAcmpne | Ifnonnull => Cond::Ne,
        Iflt | IfIcmplt => Cond::Lt,
        Ifle | IfIcmple => Cond::Le,
        Ifgt | IfIcmpgt => Cond::Gt,
        Ifge | IfIcmpge => Cond::Ge,
        _ => return None,
    })
}

impl Builder<'_> {
    pub(super) fn translate(&mut self) {
        use Opcode::*;
        let instruction = self.scope.instruction;
        let (opcode, local) = (instruction.opcode, usize::from(instruction.local()));
        let result_type = || opcode.pushes().map_or(Type::Void, value_type);
        let value = match opcode {
            Nop => return,
            AconstNull => self.s.graph.null(),
            IconstM1 | Iconst0 | Iconst1 | Iconst2 | Iconst3 | Iconst4 | Iconst5 | Bipush | Sipush => {
                self.s.graph.int(instruction.int())
            }
            Lconst0 | Lconst1 => self.s.graph.long(opcode as i64 - Lconst0 as i64),
            Fconst0 | Fconst1 | Fconst2 => self.number(Constant::Float((opcode as u8 - Fconst0 as u8).into())),
            Dconst0 | Dconst1 => self.number(Constant::Double((opcode as u8 - Dconst0 as u8).into())),
            Ldc | Ldc2W => self.load_constant(),
            Iload | Lload | Fload | Dload | Aload => self.scope.frame.slots[local],
            Istore | Lstore | Fstore | Dstore | Astore => {
                let value = self.pop();
                return self.set_local(local, value);
            }
            Iinc => {
                let sum =
                    self.s.binary_const(Binary::Add, self.scope.frame.slots[local], instruction.increment().into());
                return self.set_local(local, sum);
            }
            Iaload | Laload | Faload | Daload | Aaload | Baload | Caload | Saload => self.load_element(),
            Iastore | Lastore | Fastore | Dastore | Aastore | Bastore | Castore | Sastore => {
                return self.store_element();
            }
            Ineg | Lneg | Fneg | Dneg => self.unary_on_stack(Unary::Neg, result_type()),
            I2l | I2f | I2d | L2i | L2f | L2d | F2i | F2l | F2d | D2i | D2l | D2f => {
                self.unary_on_stack(Unary::Convert, result_type())
            }
            I2b | I2c | I2s => {
                let (value, types) = (self.pop(), [BasicType::Byte, BasicType::Char, BasicType::Short]);
                self.narrow(types[opcode as usize - I2b as usize], value)
            }
            Goto => return self.go_to(instruction.target()),
            Tableswitch | Lookupswitch => return self.switch(),
            Getstatic | Getfield => self.get_field(),
            Putstatic | Putfield => return self.put_field(),
            Invokevirtual | Invokespecial | Invokestatic | Invokeinterface | Invokedynamic => return self.invoke(),
            New => self.new_instance(),
            Newarray | Anewarray => self.new_array(),
            Multianewarray => self.new_multi_array(),
            Arraylength => {
                let array = self.pop();
                self.length_of(array)
            }
            Athrow => return self.throw(),
            Checkcast => return self.check_cast(),
            Instanceof => return self.instance_of(),
            Monitorenter => return self.monitor_enter(),
            Monitorexit => return self.monitor_exit(),
            _ if let Some(op) = binary_of(opcode) => self.binary_on_stack(op, result_type()),
            _ if let Some((count, order)) = opcode.shuffle() => return self.shuffle(count, order),
            _ => return self.end_stretch(),
        };
        self.push(value);
    }

    /// Pops the operands of the current instruction and gives its test, if it is a conditional branch.
    pub(super) fn pop_test(&mut self) -> Option<(Cond, Value, Value)> {
        let opcode = self.scope.instruction.opcode;
        let cond = condition_of(opcode)?;
        let b = match opcode.pops() {
            &[held] => self.s.graph.constant(value_type(held), 0),
            _ => self.pop(),
        };
        Some((cond, self.pop(), b))
    }

    fn end_stretch(&mut self) {
        match self.pop_test() {
            Some((cond, a, b)) => self.branch(cond, a, b),
            None if self.scope.instruction.opcode.is(OpcodeFlags::RETURNS) => self.return_from_method(),
            None => self.refuse("a subroutine"),
        }
    }

    fn unary_on_stack(&mut self, op: Unary, ty: Type) -> Value {
        let a = self.pop();
        self.s.unary(op, ty, a)
    }

    fn binary_on_stack(&mut self, op: Binary, ty: Type) -> Value {
        let (a, b) = self.pop_pair();
        if op.is_division() && ty.is_integer() {
            self.check_divisor(b);
        }
        self.s.emit(crate::ir::Op::Binary(op), ty, &[a, b], None)
    }

    fn shuffle(&mut self, count: usize, order: &[usize]) {
        let frame = &mut self.scope.frame;
        frame.top -= count;
        let popped = SmallVec::<[Value; 4]>::from_slice(&frame.slots[frame.top..][..count]);
        order.iter().for_each(|&position| frame.push_slot(popped[position]));
    }

    /// What is left of an `int` in a variable of type `held`.
    pub(super) fn narrow(&mut self, held: BasicType, value: Value) -> Value {
        match held {
            BasicType::Boolean => self.s.binary_const(Binary::And, value, 1),
            BasicType::Byte => self.s.unary(Unary::ExtendI8, Type::I32, value),
            BasicType::Char => self.s.binary_const(Binary::And, value, u16::MAX.into()),
            BasicType::Short => self.s.unary(Unary::ExtendI16, Type::I32, value),
            _ => value,
        }
    }

    fn number(&mut self, constant: Constant<'_>) -> Value {
        let bits = match constant {
            Constant::Integer(value) => value.into(),
            Constant::Long(value) => value,
            Constant::Float(value) => value.to_bits().into(),
            Constant::Double(value) => value.to_bits() as i64,
            _ => unreachable!("not a number"),
        };
        self.s.graph.constant(value_type(constant.basic_type()), bits)
    }

    fn load_constant(&mut self) -> Value {
        let (instruction, pool) = (self.scope.instruction, self.scope.method.pool());
        let index = instruction.cp_index();
        let value = match pool.file.pool().constant(index).expect("a verified ldc") {
            number @ (Constant::Integer(_) | Constant::Long(_) | Constant::Float(_) | Constant::Double(_)) => {
                Some(self.number(number))
            }
            Constant::Class(_) => pool.resolved_class(index).map(|class| self.mirror(class)),
            object if object.basic_type().is_reference() => {
                pool.resolved_object(index).map(|cell| self.cell_value(cell, pool.holder()))
            }
            computed => self.scope.data.try_link(&instruction).map(|(_, link)| {
                let bits = u64::from(link.target) | u64::from(link.detail) << u32::BITS;
                self.s.graph.constant(value_type(computed.basic_type()), bits as i64)
            }),
        };
        value.unwrap_or_else(|| self.unresolved())
    }
}
