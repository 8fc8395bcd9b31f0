//! The pass over one method: control flow, handlers, and agreement with the declared frames.

use super::frame::Frame;
use super::stack_map::{Declared, StackMap};
use super::types::{Type, Types};
use super::{Fault, Hierarchy, Verified, require};
use crate::{Bci, ClassFile, Code, ConstantPool, ErrorKind, Handler, MethodInfo, Opcode, OpcodeFlags};

bitflags::bitflags! {
    /// What starts at a position in the code.
    #[derive(Clone, Copy)]
    pub(super) struct Marks: u8 {
        const INSTRUCTION = 1;
        const NEW = 2;
        const HANDLER_RANGE = 4;
        const END = 8;
    }
}

/// The buffers are reused from method to method.
pub(super) struct Verifier<'a> {
    pub class: ClassFile<'a>,
    pub pool: ConstantPool<'a>,
    pub types: Types<'a>,
    pub this: Type,
    pub frame: Frame,
    /// The instruction being checked.
    pub bci: Bci,
    pub result: Option<Type>,
    pub in_constructor: bool,
    marks: Vec<Marks>,
    stack_map: StackMap,
    /// Each with the type that it catches.
    handlers: Vec<(Handler, Type)>,
}

impl<'a> Verifier<'a> {
    pub fn new(class: ClassFile<'a>, name: &'a [u8], hierarchy: &'a mut dyn Hierarchy) -> Self {
        let mut types = Types::new(class, name, hierarchy);
        Self {
            class,
            pool: class.pool(),
            this: types.of_constant(class.this_class()),
            types,
            frame: Frame::default(),
            bci: Bci(0),
            result: None,
            in_constructor: false,
            marks: Vec::new(),
            stack_map: StackMap::default(),
            handlers: Vec::new(),
        }
    }

    pub fn verify_method(&mut self, method: MethodInfo<'a>) -> Verified {
        let Some(code) = method.code() else { return Ok(()) };
        self.mark_instructions(code)?;
        self.bci = Bci(0);
        self.enter(method, code)?;
        self.read_handlers(code)?;
        for variable in code.local_variables() {
            self.require_boundaries([variable.start, variable.end], "Illegal local variable table range")?;
        }
        self.stack_map.read(code, &self.frame, &self.marks, &mut self.types)?;

        let (mut next_frame, mut falls_through) = (0, true);
        for instruction in code.instructions() {
            self.bci = instruction.bci;
            if let Some(&declared) = self.stack_map.frames.get(next_frame).filter(|frame| frame.bci == self.bci) {
                if falls_through {
                    self.match_frame(declared, None, format_args!("Instruction type does not match stack map"))?;
                }
                self.stack_map.load(declared, &mut self.frame);
                next_frame += 1;
            } else {
                require(falls_through, "Expecting a stack map frame")?;
            }
            if self.frame.locals_changed || self.marks[self.bci.index()].contains(Marks::HANDLER_RANGE) {
                self.check_handlers()?;
            }
            self.check_instruction(code, &instruction)?;
            falls_through = !instruction.opcode.is(OpcodeFlags::ENDS);
        }
        require(!falls_through, "Control flow falls through code end")
    }

    fn mark_instructions(&mut self, code: Code<'_>) -> Verified {
        self.marks.clear();
        self.marks.resize(code.bytes().len(), Marks::empty());
        self.marks.push(Marks::END);
        self.bci = Bci(0);
        for instruction in code.instructions() {
            let new = if instruction.opcode == Opcode::New { Marks::NEW } else { Marks::empty() };
            self.marks[instruction.bci.index()] = Marks::INSTRUCTION | new;
            self.bci = instruction.next();
        }
        require(self.bci.index() == code.bytes().len(), "Bad instruction")
    }

    fn enter(&mut self, method: MethodInfo<'a>, code: Code<'_>) -> Verified {
        self.in_constructor = method.name() == b"<init>";
        let frame = &mut self.frame;
        frame.locals.clear();
        frame.stack.clear();
        (frame.max_locals, frame.max_stack) = (code.max_locals().into(), code.max_stack().into());
        frame.this_is_uninitialized = self.in_constructor && self.this != Type::OBJECT;
        if !method.flags().is_static() {
            frame.store(0, if frame.this_is_uninitialized { Type::UninitializedThis } else { self.this })?;
        }
        let signature = self.types.signature(method.descriptor());
        self.result = signature.result;
        signature.parameters.into_iter().try_for_each(|at| frame.store(frame.locals.len(), self.types.parameter(at)))
    }

    fn require_boundaries<const N: usize>(&self, positions: [Bci; N], problem: &str) -> Verified {
        match positions.iter().all(|at| self.marks[at.index()].intersects(Marks::INSTRUCTION | Marks::END)) {
            true => Ok(()),
            false => Err(Fault::new(ErrorKind::ClassFormat, problem, None)),
        }
    }

    fn read_handlers(&mut self, code: Code<'_>) -> Verified {
        self.handlers.clear();
        for handler in code.handlers() {
            self.require_boundaries([handler.start, handler.end, handler.target], "Illegal exception table range")?;
            self.marks[handler.start.index()] |= Marks::HANDLER_RANGE;
            let throwable = self.throwable();
            let caught = handler.catch_type.map_or(throwable, |index| self.types.of_constant(index));
            if !self.types.is_assignable(caught, throwable)? {
                let target = handler.target.0;
                let problem = format_args!("Catch type is not a subclass of Throwable in exception handler {target}");
                return Err(self.mismatch(problem, caught, throwable));
            }
            self.handlers.push((handler, caught));
        }
        Ok(())
    }

    pub fn throwable(&mut self) -> Type {
        self.types.named(b"java/lang/Throwable")
    }

    pub fn check_handlers(&mut self) -> Verified {
        self.frame.locals_changed = false;
        for position in 0..self.handlers.len() {
            let (handler, caught) = self.handlers[position];
            if handler.covers(self.bci) {
                let target = handler.target.0;
                let missing =
                    || Fault::verify(format_args!("Expecting a stackmap frame at exception handler {target}"));
                let declared = self.stack_map.at(handler.target).ok_or_else(missing)?;
                let problem = format_args!("Stack map does not match the one at exception handler {target}");
                self.match_frame(declared, Some(caught), problem)?;
            }
        }
        Ok(())
    }

    pub fn check_jump(&mut self, target: Bci) -> Verified {
        let number = target.0 as i32;
        let missing = || Fault::verify(format_args!("Expecting a stackmap frame at branch target {number}"));
        let declared = self.stack_map.at(target).ok_or_else(missing)?;
        self.match_frame(declared, None, format_args!("Inconsistent stackmap frames at branch target {number}"))
    }

    /// Checks that the current frame can stand for `declared`. For a handler, the stack is just what is `caught`.
    fn match_frame(&mut self, declared: Declared, caught: Option<Type>, problem: std::fmt::Arguments<'_>) -> Verified {
        let stack = if caught.is_some() { caught.as_slice() } else { &self.frame.stack };
        let fault = |reason: &str| Err(Fault::new(ErrorKind::Verify, problem, Some(reason.to_owned())));
        if stack.len() != declared.stack.count as usize {
            return fault("Current frame's stack size doesn't match stackmap.");
        }
        if self.frame.this_is_uninitialized && !declared.this_is_uninitialized() {
            return fault("Current frame's flags are not assignable to stack map frame's.");
        }
        for (slots, current) in [(declared.locals, &*self.frame.locals), (declared.stack, stack)] {
            for (position, wanted) in self.stack_map.walk(slots) {
                let found = current.get(position).copied().unwrap_or(Type::Top);
                if !self.types.is_assignable(found, wanted)? {
                    return Err(self.mismatch(problem, found, wanted));
                }
            }
        }
        Ok(())
    }

    #[cold]
    pub fn mismatch(&self, problem: impl ToString, found: Type, wanted: Type) -> Fault {
        let (found, wanted) = (self.types.describe(found), self.types.describe(wanted));
        Fault::new(ErrorKind::Verify, problem, Some(format!("Type {found} is not assignable to {wanted}")))
    }

    /// Pops a value that can stand for `wanted`, and returns its own type.
    #[inline]
    pub fn pop(&mut self, wanted: Type) -> Verified<Type> {
        let mut found = self.frame.pop_slot()?;
        if found == Type::Half && wanted.is_wide() {
            found = self.frame.pop_slot()?;
        }
        match self.types.is_assignable(found, wanted)? {
            true => Ok(found),
            false => Err(self.mismatch("Bad type on operand stack", found, wanted)),
        }
    }

    /// Pops any reference, initialized or not.
    pub fn pop_reference(&mut self) -> Verified<Type> {
        match self.frame.pop_slot()? {
            found if found.is_reference() => Ok(found),
            found => Err(self.mismatch("Bad type on operand stack", found, Type::OBJECT)),
        }
    }
}
