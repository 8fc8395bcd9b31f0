//! The type rule of each instruction, other than field accesses and calls.

use super::method::Verifier;
use super::types::Type;
use super::{Fault, Verified, require};
use crate::descriptor::MAX_DIMENSIONS;
use crate::{BasicType, Code, CpIndex, FieldType, Instruction, Opcode, OpcodeFlags, Tag};

impl<'a> Verifier<'a> {
    #[inline]
    pub(super) fn check_instruction(&mut self, code: Code<'a>, instruction: &Instruction<'_>) -> Verified {
        use Opcode::*;
        let (opcode, index) = (instruction.opcode, instruction.cp_index());
        let slot = usize::from(instruction.local());
        match opcode {
            AconstNull => self.frame.push(Type::Null),
            Ldc | Ldc2W => {
                let constant = self.loadable(index)?;
                if constant.is_wide() != (opcode == Ldc2W) {
                    return Err(self.illegal_constant(index));
                }
                self.frame.push(constant)
            }
            Iload | Lload | Fload | Dload | Aload => {
                let value = self.load(slot, opcode.pushes().map_or(Type::Top, Type::of))?;
                self.frame.push(value)
            }
            Iinc => self.load(slot, Type::Int).map(drop),
            Istore | Lstore | Fstore | Dstore | Astore => {
                let value = self.pop_kind(opcode.pops()[0])?;
                self.frame.store(slot, value)
            }
            Iaload | Laload | Faload | Daload | Aaload | Baload | Caload | Saload => {
                let element = self.pop_element(opcode)?;
                self.frame.push(element)
            }
            Iastore | Lastore | Fastore | Dastore | Aastore | Bastore | Castore | Sastore => {
                self.pop(Type::of(opcode.pops()[2]))?;
                self.pop_element(opcode).map(drop)
            }
            Arraylength => {
                let array = self.pop_reference()?;
                let is_array = array == Type::Null || self.types.name(array).starts_with(b"[");
                require(is_array, "Bad type on operand stack in arraylength")?;
                self.frame.push(Type::Int)
            }
            Tableswitch | Lookupswitch => self.check_switch(instruction),
            Ireturn | Lreturn | Freturn | Dreturn | Areturn | Return => self.check_return(opcode),
            Athrow => {
                let throwable = self.throwable();
                self.pop(throwable).map(drop)
            }
            Getstatic | Putstatic | Getfield | Putfield => self.check_field_access(opcode, index),
            Invokevirtual | Invokespecial | Invokestatic | Invokeinterface | Invokedynamic => {
                self.check_call(code, instruction)
            }
            New => self.check_new(index),
            Newarray | Anewarray | Multianewarray => self.check_new_array(instruction),
            Checkcast | Instanceof => {
                let class = self.class_operand(index)?;
                self.pop(Type::OBJECT)?;
                self.frame.push(if opcode == Checkcast { class } else { Type::Int })
            }
            Jsr | Ret => Err(Fault::verify("Bad instruction")),
            _ => match opcode.shuffle() {
                Some((count, order)) => self.frame.shuffle(count, order),
                None => self.check_by_table(instruction),
            },
        }
    }

    /// Constants, arithmetic, branches and monitors need only what the opcode table says.
    fn check_by_table(&mut self, instruction: &Instruction<'_>) -> Verified {
        let opcode = instruction.opcode;
        opcode.pops().iter().rev().try_for_each(|&operand| self.pop_kind(operand).map(drop))?;
        match opcode.pushes() {
            Some(result) => self.frame.push(Type::of(result)),
            None if opcode.is(OpcodeFlags::BRANCHES) => self.check_jump(instruction.target()),
            None => Ok(()),
        }
    }

    fn pop_kind(&mut self, kind: BasicType) -> Verified<Type> {
        if kind.is_reference() { self.pop_reference() } else { self.pop(Type::of(kind)) }
    }

    fn load(&self, slot: usize, wanted: Type) -> Verified<Type> {
        match self.frame.local(slot)? {
            found if found == wanted || (wanted == Type::OBJECT && found.is_reference()) => Ok(found),
            found => Err(self.mismatch("Bad local variable type", found, wanted)),
        }
    }

    #[cold]
    pub(super) fn illegal_constant(&self, index: CpIndex) -> Fault {
        let class = crate::descriptor::binary_name(self.class.name());
        Fault::verify(format_args!("Illegal type at constant pool entry {} in class {class}", index.0))
    }

    pub(super) fn class_operand(&mut self, index: CpIndex) -> Verified<Type> {
        match self.pool.tag(index) {
            Tag::Class => Ok(self.types.of_constant(index)),
            _ => Err(self.illegal_constant(index)),
        }
    }

    fn loadable(&mut self, index: CpIndex) -> Verified<Type> {
        Ok(match self.pool.tag(index) {
            Tag::Integer => Type::Int,
            Tag::Float => Type::Float,
            Tag::Long => Type::Long,
            Tag::Double => Type::Double,
            Tag::String => self.types.named(b"java/lang/String"),
            Tag::Class => self.types.named(b"java/lang/Class"),
            Tag::MethodHandle => self.types.named(b"java/lang/invoke/MethodHandle"),
            Tag::MethodType => self.types.named(b"java/lang/invoke/MethodType"),
            Tag::Dynamic => self.types.of_constant(index),
            _ => return Err(self.illegal_constant(index)),
        })
    }

    /// Pops the index and the array of a load or store, and returns the type of the elements.
    fn pop_element(&mut self, opcode: Opcode) -> Verified<Type> {
        let element = opcode.array_element().expect("an array access");
        self.pop(Type::Int)?;
        let array = self.pop_reference()?;
        let found = match (element, self.types.name(array)) {
            (BasicType::Reference, _) if array == Type::Null => Some(Type::Null),
            (BasicType::Reference, _) => self.types.component(array),
            (BasicType::Byte, b"[Z") => Some(Type::Int),
            (_, name) => (array == Type::Null || name == [b'[', element.letter()]).then(|| Type::of(element)),
        };
        found.ok_or_else(|| Fault::verify(format_args!("Bad type on operand stack in {}", opcode.mnemonic())))
    }

    fn check_switch(&mut self, instruction: &Instruction<'_>) -> Verified {
        let padding = &instruction.bytes()[1..4 - self.bci.index() % 4];
        let is_padded = self.class.major_version() >= 51 || padding.iter().all(|&byte| byte == 0);
        require(is_padded, "Nonzero padding byte in lookupswitch or tableswitch")?;
        let switch = instruction.switch();
        require(switch.cases().is_sorted_by(|a, b| a.0 < b.0), "Bad lookupswitch instruction")?;
        self.pop(Type::Int)?;
        self.check_jump(switch.default())?;
        switch.cases().try_for_each(|(_, target)| self.check_jump(target))
    }

    fn check_return(&mut self, opcode: Opcode) -> Verified {
        match (opcode.pops().first(), self.result) {
            (None, None) => require(
                !(self.in_constructor && self.frame.this_is_uninitialized),
                "Constructor must call super() or this() before return",
            ),
            (None, Some(_)) => Err(Fault::verify("Method expects a return value")),
            (Some(_), None) => Err(Fault::verify("Method does not expect a return value")),
            (Some(&kind), Some(wanted)) => match self.pop_kind(kind)? {
                found if self.types.is_assignable(found, wanted)? => Ok(()),
                found => Err(self.mismatch("Bad return type", found, wanted)),
            },
        }
    }

    fn check_new(&mut self, index: CpIndex) -> Verified {
        let class = self.class_operand(index)?;
        require(!self.types.name(class).starts_with(b"["), "Illegal new instruction")?;
        // An object from an earlier turn of a loop must not be initialized along with this one.
        let made = Type::Uninitialized(self.bci.0);
        self.frame.replace(made, Type::Top);
        self.frame.push(made)
    }

    fn check_new_array(&mut self, instruction: &Instruction<'_>) -> Verified {
        let dimensions = |verifier: &Self, array| FieldType(verifier.types.name(array)).dimensions();
        let (array, lengths) = match instruction.opcode {
            Opcode::Newarray => {
                let element =
                    instruction.element_type().ok_or_else(|| Fault::verify("Illegal primitive array type"))?;
                (self.types.primitive_array(element), 1)
            }
            Opcode::Anewarray => {
                let component = self.class_operand(instruction.cp_index())?;
                let fits = dimensions(self, component) < MAX_DIMENSIONS;
                require(fits, "Illegal anewarray instruction, array has more than 255 dimensions")?;
                (self.types.array_of(component), 1)
            }
            _ => (self.class_operand(instruction.cp_index())?, instruction.dimensions().into()),
        };
        require((1..=dimensions(self, array)).contains(&lengths), "Illegal dimension in multianewarray instruction")?;
        (0..lengths).try_for_each(|_| self.pop(Type::Int).map(drop))?;
        self.frame.push(array)
    }
}
