//! The VM's answers to the passes.

use cortado_classfile::Bci;
use cortado_heap::Kind;
use cortado_runtime::jdk::lang;
use cortado_runtime::speculation::Assumption;
use cortado_runtime::warm::Sighting;
use cortado_runtime::{Class, Method};

use super::constants::read_number;
use super::metadata::{at, is_trusted};
use super::{Vm, class_id, class_of_id, element_type};
use crate::ir::{Access, ClassId, Location, MemType, MethodId, Reason, RootCell};
use crate::world::{BoxLayout, ClassKind, Constant, World};

impl World for Vm {
    fn has_vectors(&self) -> bool {
        crate::backend::Options::configured().avx2
    }

    fn is_subclass(&self, class: ClassId, of: ClassId) -> bool {
        class_of_id(class).is_subtype_of(class_of_id(of))
    }

    fn class_kind(&self, class: ClassId) -> ClassKind {
        let class = class_of_id(class);
        match class.component() {
            Some(component) => ClassKind::Array {
                element: element_type(component.basic_type()),
                component: (!component.is_primitive()).then(|| class_id(component)),
            },
            None if class.is_interface() => ClassKind::Interface,
            None => ClassKind::Instance,
        }
    }

    fn only_class(&self, id: ClassId) -> Option<ClassId> {
        let class = class_of_id(id);
        if class.is_leaf() {
            return Some(id);
        }
        // Arrays need no linking, and lambdas and proxies make interfaces a poor bet.
        if class.is_array() || class.is_interface() {
            return None;
        }
        let only = self.sole_implementor(class)?;
        self.assume(Assumption::OnlyClass { of: class, is: only });
        Some(class_id(only))
    }

    fn may_remove_allocation(&self, class: ClassId) -> bool {
        matches!(class_of_id(class).shape.kind(), Kind::Instance)
    }

    fn class_of(&self, object: RootCell) -> ClassId {
        class_id(self.constants.borrow().get(object).class)
    }

    fn length_of(&self, array: RootCell) -> i32 {
        let known = self.constants.borrow().get(array);
        self.saw(Sighting::Length { array: known.cell, length: known.length as u32 });
        known.length
    }

    fn mirror_of(&self, class: ClassId) -> Option<RootCell> {
        let class = class_of_id(class);
        self.constant(class.mirror_cell(), class.domain)
    }

    fn class_of_mirror(&self, mirror: RootCell) -> Option<ClassId> {
        self.constants.borrow().get(mirror).mirrored.map(class_id)
    }

    fn constant_in_object(&self, object: RootCell, offset: i64, access: Access) -> Option<Constant> {
        self.fold_read(object, offset, access)
    }

    fn constant_in_metadata(&self, address: u32, access: Access) -> Option<Constant> {
        // SAFETY: the builder makes such a load only of a field of a `Class`.
        let bits = (access.ty != MemType::Ref).then(|| unsafe { read_number(address as usize, access.ty) })?;
        Some(if access.ty == MemType::I32 { Constant::Address(bits as u32) } else { Constant::Bits(bits) })
    }

    fn is_trusted_final(&self, field: u32) -> bool {
        at(field).is_some_and(is_trusted)
    }

    fn box_layout(&self, class: ClassId) -> BoxLayout {
        self.boxes.borrow()[&class]
    }

    fn class_mirror_access(&self) -> Access {
        Access::new(MemType::Ref, Class::MIRROR_OFFSET as i32, Location::Immutable)
    }

    fn mirror_class_access(&self) -> Access {
        Access::new(MemType::I32, lang::Class::vm_class.offset() as i32, Location::Immutable)
    }

    fn trap_count(&self, method: MethodId, bci: u16, reason: Reason) -> u32 {
        let data = at::<Method>(method.0).and_then(|method| method.code.data());
        data.map_or(0, |data| data.traps.count(Bci(bci.into()), reason as u8))
    }
}
