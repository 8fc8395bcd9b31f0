//! The type rules of field accesses and calls, with those for protected members and constructors.

use super::method::Verifier;
use super::types::Type;
use super::{Fault, Verified, require};
use crate::{Bci, Code, CpIndex, Instruction, MemberRef, Opcode, Tag};

impl<'a> Verifier<'a> {
    pub(super) fn check_field_access(&mut self, opcode: Opcode, index: CpIndex) -> Verified {
        if self.pool.tag(index) != Tag::Fieldref {
            return Err(self.illegal_constant(index));
        }
        let class = self.types.of_constant(self.pool.first_index(index));
        require(!self.types.name(class).starts_with(b"["), "Expecting reference to class")?;
        let value = self.types.of_constant(index);
        let reads = matches!(opcode, Opcode::Getstatic | Opcode::Getfield);
        if !reads {
            self.pop(value)?;
        }
        // A constructor may set its own class's fields before it calls another.
        if opcode == Opcode::Putfield && self.frame.stack.last() == Some(&Type::UninitializedThis) && class == self.this
        {
            let wanted = self.pool.member_ref(index);
            if self.class.fields().any(|field| field.name() == wanted.name && field.descriptor() == wanted.descriptor) {
                return self.frame.pop_slot().map(drop);
            }
        }
        if matches!(opcode, Opcode::Getfield | Opcode::Putfield) {
            let receiver = self.pop(class)?;
            self.check_protected(opcode.mnemonic(), index, class, receiver)?;
        }
        if reads { self.frame.push(value) } else { Ok(()) }
    }

    /// A protected member of a superclass in another package may be used only on objects of this class.
    fn check_protected(&mut self, action: &str, index: CpIndex, class: Type, receiver: Type) -> Verified {
        if receiver == self.this || class == self.this {
            return Ok(());
        }
        let member = self.pool.member_ref(index);
        if !self.types.hierarchy.is_protected_elsewhere(self.pool.class_name(member.class), member) {
            return Ok(());
        }
        let clones_array =
            class == Type::OBJECT && member.name == b"clone" && self.types.name(receiver).starts_with(b"[");
        if clones_array || (receiver != Type::OBJECT && self.types.is_assignable(receiver, self.this)?) {
            return Ok(());
        }
        Err(self.mismatch(format_args!("Bad access to protected data in {action}"), receiver, self.this))
    }

    pub(super) fn check_call(&mut self, code: Code<'a>, instruction: &Instruction<'_>) -> Verified {
        let (opcode, index) = (instruction.opcode, instruction.cp_index());
        let suits = match (opcode, self.pool.tag(index)) {
            (Opcode::Invokedynamic, tag) => tag == Tag::InvokeDynamic,
            (Opcode::Invokeinterface, tag) => tag == Tag::InterfaceMethodref,
            (Opcode::Invokespecial | Opcode::Invokestatic, Tag::InterfaceMethodref) => self.class.major_version() >= 52,
            (_, tag) => tag == Tag::Methodref,
        };
        if !suits {
            return Err(self.illegal_constant(index));
        }
        let member = self.pool.member_ref(index);
        let signature = self.types.signature(member.descriptor);
        if let &[_, _, _, count, zero] = instruction.bytes() {
            let wanted = if opcode == Opcode::Invokeinterface { signature.slots + 1 } else { 0 };
            require(usize::from(count) == wanted, "Inconsistent args count operand in invoke instruction")?;
            require(zero == 0, "Fourth operand byte of invoke instruction must be zero")?;
        }
        let constructs = opcode == Opcode::Invokespecial && member.name == b"<init>";
        require(constructs || !member.name.starts_with(b"<"), "Illegal call to internal method")?;

        signature.parameters.rev().try_for_each(|at| self.pop(self.types.parameter(at)).map(drop))?;
        if !matches!(opcode, Opcode::Invokestatic | Opcode::Invokedynamic) {
            let class = self.types.of_constant(member.class);
            match opcode {
                _ if constructs => self.check_construction(code, index, class)?,
                Opcode::Invokespecial => self.check_super_call(member, class)?,
                Opcode::Invokeinterface => _ = self.pop(class)?,
                _ => {
                    let receiver = self.pop(class)?;
                    self.check_protected(opcode.mnemonic(), index, class, receiver)?;
                }
            }
        }
        signature.result.map_or(Ok(()), |result| self.frame.push(result))
    }

    fn is_this_or_superclass(&mut self, class: Type) -> bool {
        class == self.this || self.class.super_class().is_some_and(|index| self.types.of_constant(index) == class)
    }

    fn check_super_call(&mut self, member: MemberRef<'_>, class: Type) -> Verified {
        let mut interfaces = self.class.interfaces();
        if !self.is_this_or_superclass(class) && !interfaces.any(|index| self.types.of_constant(index) == class) {
            require(
                self.types.is_assignable(self.this, class)?,
                "Bad invokespecial instruction: current class isn't assignable to reference class.",
            )?;
            require(
                member.tag != Tag::InterfaceMethodref,
                "Bad invokespecial instruction: interface method reference is in an indirect superinterface.",
            )?;
        }
        self.pop(self.this).map(drop)
    }

    fn check_construction(&mut self, code: Code<'a>, index: CpIndex, class: Type) -> Verified {
        let object = self.pop_reference()?;
        let initialized = match object {
            Type::UninitializedThis => {
                require(self.is_this_or_superclass(class), "Bad <init> method call")?;
                self.this
            }
            Type::Uninitialized(position) => {
                let made = self.class_operand(code.instruction_at(Bci(position)).cp_index())?;
                require(made == class, "Call to wrong <init> method")?;
                self.check_protected("<init> method", index, class, made)?;
                made
            }
            _ => return Err(Fault::verify("Bad operand type when invoking <init>")),
        };
        // A handler must not get an object whose constructor failed, neither as uninitialized nor as initialized.
        self.frame.replace(object, initialized);
        if self.frame.locals_changed {
            self.check_handlers()?;
        }
        self.frame.this_is_uninitialized &= object != Type::UninitializedThis;
        Ok(())
    }
}
