//! Fields, allocation and constant objects.

use cortado_classfile::{BasicType, FieldType, Opcode};
use cortado_runtime::class::Traits;
use cortado_runtime::code::services;
use cortado_runtime::jdk::references::Reference;
use cortado_runtime::linking::FieldAccess;
use cortado_runtime::metadata::RootCell;
use cortado_runtime::{Class, ClassRef, FieldRef};

use super::Builder;
use super::checks::service;
use crate::ir::{Access, Barrier, Binary, Cond, Fence, Location, MemType, ObjectStamp, Op, Range, Reason, Type, Value};
use crate::vm::{class_id, class_of_id, field_access};

/// An instruction that runs this much less often than an allocation is worth moving the allocation to.
const COLDER: f32 = 0.5;

impl Builder<'_> {
    /// The object in a cell of `owner`'s domain, or null.
    pub(super) fn cell_value(&mut self, cell: &'static RootCell, owner: ClassRef) -> Value {
        match self.vm.constant(cell, owner.domain) {
            Some(cell) => self.s.graph.object(cell),
            None => self.s.graph.null(),
        }
    }

    pub(super) fn mirror(&mut self, class: ClassRef) -> Value {
        self.cell_value(class.mirror_cell(), class)
    }

    /// The field of the current instruction and the object that holds it, with all checks made.
    fn field_and_object(&mut self) -> Option<(FieldRef, Value)> {
        let (method, instruction) = (self.scope.method, self.scope.instruction);
        let is_static = matches!(instruction.opcode, Opcode::Getstatic | Opcode::Putstatic);
        let usage =
            FieldAccess { is_static, is_write: matches!(instruction.opcode, Opcode::Putstatic | Opcode::Putfield) };
        let Some(field) = method.pool().resolved_field(instruction.cp_index()).filter(|it| usage.may_use(method, it))
        else {
            self.unresolved();
            return None;
        };
        if is_static {
            self.ensure_initialized(field.holder());
            return Some((field, self.mirror(field.holder())));
        }
        let object = self.pop();
        self.check_not_null(object);
        Some((field, object))
    }

    pub(super) fn get_field(&mut self) -> Value {
        self.field_and_object().map_or(Value::NONE, |(field, object)| self.load_field(field, object))
    }

    pub(super) fn load_field(&mut self, field: FieldRef, object: Value) -> Value {
        let mut access = field_access(field);
        if self.is_untouched(object, access) {
            return self.s.graph.constant(access.ty.value_type(), 0);
        }
        let is_ordered = field.flags.is_volatile() && !self.is_private(object);
        if Reference::CLASS.is(field.holder()) && field.offset as usize == Reference::referent.offset() {
            access = Access { location: Location::Any, barrier: Barrier::KeepAlive, ..access };
        } else if is_ordered && !self.is_constant_at(access, object) {
            access.location = Location::Any;
        }
        let value = match field.basic_type {
            BasicType::Reference => {
                let stamp = self.vm.declared(field.holder(), FieldType(field.descriptor()));
                self.s.emit_object(Op::Load(access), &[object], None, stamp)
            }
            _ => self.s.load(access, &[object]),
        };
        if field.basic_type == BasicType::Boolean {
            self.s.assume_range(value, Range::BOOLEAN);
        }
        if is_ordered && !self.s.graph[value].op.floats() {
            self.s.fence(Fence::Acquire);
        }
        value
    }

    /// Whether the current `getstatic` gives a constant.
    pub(super) fn reads_constant(&mut self) -> bool {
        let field = self.scope.method.pool().resolved_field(self.scope.instruction.cp_index());
        field.filter(|it| it.flags.is_static() && it.flags.is_final() && it.holder().is_initialized()).is_some_and(
            |field| {
                let mirror = self.mirror(field.holder());
                self.is_constant_at(field_access(field), mirror)
            },
        )
    }

    fn is_constant_at(&self, access: Access, object: Value) -> bool {
        let Op::Object(cell) = self.s.graph[object].op else { return false };
        self.s.world.constant_in_object(cell, access.offset.into(), access).is_some()
    }

    pub(super) fn put_field(&mut self) {
        let mut value = self.pop();
        let Some((field, object)) = self.field_and_object() else { return };
        if field.basic_type == BasicType::Boolean {
            value = self.narrow(BasicType::Boolean, value);
        }
        let access = field_access(field);
        let is_first = self.is_untouched(object, access);
        if is_first && self.s.graph.as_constant(value) == Some(0) {
            return;
        }
        self.offer_checkpoint(&[value]);
        self.store_with(if is_first { Barrier::CardOnly } else { Barrier::Full }, access, &[object], value);
        if field.flags.is_volatile() && !self.is_private(object) {
            self.s.fence(Fence::Full);
        }
    }

    pub(super) fn store(&mut self, access: Access, address: &[Value], value: Value) {
        self.store_with(Barrier::Full, access, address, value);
    }

    /// `barrier` applies if the value is a reference.
    fn store_with(&mut self, barrier: Barrier, access: Access, address: &[Value], value: Value) {
        let barrier = if self.ty(value) == Type::Ref { barrier } else { Barrier::None };
        let args: crate::ir::Args = address.iter().copied().chain([value]).collect();
        self.s.emit(Op::Store(Access { barrier, ..access }), Type::Void, &args, None);
    }

    /// Lets escape analysis allocate here, if one of `values` is allocated where the code runs much more often.
    pub(super) fn offer_checkpoint(&mut self, values: &[Value]) {
        let graph = &*self.s.graph;
        let is_hotter_allocation = |&value: &Value| {
            matches!(graph[value].op, Op::New | Op::NewArray | Op::Box(_))
                && graph[graph[value].block].frequency * COLDER > self.frequency()
        };
        if values.iter().any(is_hotter_allocation) {
            let state = self.state_before();
            self.s.emit(Op::Checkpoint, Type::Void, &[], Some(state));
        }
    }

    /// `new`
    pub(super) fn new_instance(&mut self) -> Value {
        let resolved = self.scope.method.pool().resolved_class(self.scope.instruction.cp_index());
        match resolved.filter(|class| !class.flags.is_abstract()) {
            Some(class) => {
                self.ensure_initialized(class);
                self.allocate(class)
            }
            None => self.unresolved(),
        }
    }

    /// Makes sure that an object needs no finalization, or tells that it cannot.
    pub(super) fn rule_out_finalizer(&mut self, object: Value) -> bool {
        if let Some(class) = self.s.exact_class(object) {
            return !class_of_id(class).is_finalizable();
        }
        if !self.may_speculate(Reason::Intrinsic) {
            return false;
        }
        let (class, zero) = (self.class_of(object), self.s.graph.int(0));
        let traits = self.s.load(Access::new(MemType::U8, Class::TRAITS_OFFSET as i32, Location::Immutable), &[class]);
        let finalizable = self.s.binary_const(Binary::And, traits, Traits::FINALIZABLE.bits().into());
        self.guard(Cond::Eq, finalizable, zero, Reason::Intrinsic);
        true
    }

    /// An instance of a concrete class, as the result of the current instruction.
    pub(super) fn allocate(&mut self, class: ClassRef) -> Value {
        let (address, state) = (self.s.class_constant(class_id(class)), self.state_before());
        if class.allocates_inline() {
            return self.s.emit(Op::New, Type::Ref, &[address], Some(state));
        }
        let object = self.call_with_state(service!(services::new_instance), Type::Ref, &[address], state);
        self.s.assume_object(object, ObjectStamp::exactly(class_id(class)));
        object
    }
}
