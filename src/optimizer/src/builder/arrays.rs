//! Arrays: their elements, and making them.

use cortado_classfile::{BasicType, Opcode};
use cortado_heap::layout::ARRAY_ELEMENTS_OFFSET;
use cortado_runtime::Class;
use cortado_runtime::code::services;

use super::Builder;
use super::checks::service;
use crate::ir::{Access, Binary, Cond, Location, MemType, ObjectStamp, Op, Range, Reason, Type, Value};
use crate::vm::{self, class_id, element_type};

/// The access to an element of an array of `ty`.
pub(super) fn element_access(ty: MemType) -> Access {
    Access { shift: ty.shift(), ..Access::new(ty, ARRAY_ELEMENTS_OFFSET as i32, Location::Element(ty)) }
}

impl Builder<'_> {
    fn current_element(&self) -> MemType {
        element_type(self.scope.instruction.opcode.array_element().expect("an array instruction"))
    }

    pub(super) fn load_element(&mut self) -> Value {
        let (array, index) = self.pop_pair();
        self.check_index(array, index);
        self.s.load(element_access(self.current_element()), &[array, index])
    }

    pub(super) fn store_element(&mut self) {
        let mut value = self.pop();
        let ((array, index), ty) = (self.pop_pair(), self.current_element());
        self.check_index(array, index);
        match ty {
            MemType::Ref => self.check_store(array, value),
            MemType::I8 => value = self.byte_or_boolean(array, value),
            _ => {}
        }
        self.offer_checkpoint(&[value]);
        self.store(element_access(ty), &[array, index], value);
    }

    /// `bastore` serves both, and keeps only the lowest bit of a boolean.
    fn byte_or_boolean(&mut self, array: Value, value: Value) -> Value {
        if self.s.range(value).is_within(Range::BOOLEAN) {
            return value;
        }
        let (class, bytes) =
            (self.class_of(array), self.s.class_constant(class_id(Class::primitive_array(BasicType::Byte))));
        let is_boolean_value = matches!(self.s.graph[value].op, Op::Param | Op::Call(_));
        if self.s.as_class(class).is_none() && !is_boolean_value && self.may_speculate(Reason::TypeProfile) {
            self.guard(Cond::Eq, class, bytes, Reason::TypeProfile);
        }
        let bit = self.s.binary_const(Binary::And, value, 1);
        self.s.select(Cond::Eq, class, bytes, value, bit)
    }

    /// `newarray` and `anewarray`
    pub(super) fn new_array(&mut self) -> Value {
        let (instruction, length) = (self.scope.instruction, self.pop());
        let class = match instruction.opcode {
            Opcode::Newarray => instruction.element_type().map(Class::primitive_array),
            _ => self.scope.method.pool().resolved_class(instruction.cp_index()).and_then(Class::existing_array_class),
        };
        let Some(class) = class else { return self.unresolved() };
        let class = self.s.class_constant(class_id(class));
        self.allocate_array(class, length)
    }

    /// An array of the class at the address `class`, as the result of the current instruction.
    pub(super) fn allocate_array(&mut self, class: Value, length: Value) -> Value {
        let zero = self.s.graph.int(0);
        self.check((Cond::Ge, length, zero), Reason::NegativeSize, service!(services::new_array), &[class, length]);
        let state = self.state_before();
        self.s.emit(Op::NewArray, Type::Ref, &[class, length], Some(state))
    }

    pub(super) fn new_multi_array(&mut self) -> Value {
        let instruction = self.scope.instruction;
        let Some(class) = self.scope.method.pool().resolved_class(instruction.cp_index()) else {
            return self.unresolved();
        };
        let lengths = self.pop_slots(instruction.dimensions().into());
        let (ints, count) = (class_id(Class::primitive_array(BasicType::Int)), self.s.graph.int(lengths.len() as i32));
        let ints = self.s.class_constant(ints);
        let list = self.allocate_array(ints, count);
        for (position, &length) in lengths.iter().enumerate() {
            let index = self.s.graph.int(position as i32);
            self.store(element_access(MemType::I32), &[list, index], length);
        }
        let (address, state) = (self.s.class_constant(class_id(class)), self.state_before());
        let array = self.call_with_state(service!(vm::services::new_multi_array), Type::Ref, &[address, list], state);
        self.s.assume_object(array, ObjectStamp::exactly(class_id(class)));
        array
    }
}
