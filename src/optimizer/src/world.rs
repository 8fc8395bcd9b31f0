//! What the passes may ask about the running program. The VM answers in a compilation, and a table in tests.

use crate::ir::{Access, BoxCache, ClassId, MemType, MethodId, Reason, RootCell};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Constant {
    /// A number as `Op::Const` holds it, or null.
    Bits(i64),
    /// A word of metadata, which may be the address of more.
    Address(u32),
    Object(RootCell),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ClassKind {
    Instance,
    Interface,
    /// `component` is the class of the elements, if they are references.
    Array {
        element: MemType,
        component: Option<ClassId>,
    },
}

/// How `valueOf` makes a box.
#[derive(Clone, Copy, Debug)]
pub struct BoxLayout {
    pub value: Access,
    pub cache: Option<BoxCache>,
}

pub trait World {
    /// Whether code may use AVX2.
    fn has_vectors(&self) -> bool;

    /// Whether every instance of `class` is an instance of `of`.
    fn is_subclass(&self, class: ClassId, of: ClassId) -> bool;

    fn class_kind(&self, class: ClassId) -> ClassKind;

    /// The class that all instances of `class` are of, if there is just one. The code comes to depend on that.
    fn only_class(&self, class: ClassId) -> Option<ClassId>;

    /// Whether allocating an instance has no effect that the program or the collector could miss.
    fn may_remove_allocation(&self, class: ClassId) -> bool;

    fn class_of(&self, object: RootCell) -> ClassId;

    fn length_of(&self, array: RootCell) -> i32;

    fn mirror_of(&self, class: ClassId) -> Option<RootCell>;

    fn class_of_mirror(&self, mirror: RootCell) -> Option<ClassId>;

    /// The value that `access` reads at `offset` in the object, if it can never change.
    fn constant_in_object(&self, object: RootCell, offset: i64, access: Access) -> Option<Constant>;

    /// The value that `access` reads at `address` in low space, which is immutable.
    fn constant_in_metadata(&self, address: u32, access: Access) -> Option<Constant>;

    /// Whether a field, once written, keeps its value even against reflection.
    fn is_trusted_final(&self, field: u32) -> bool;

    fn box_layout(&self, class: ClassId) -> BoxLayout;

    /// The read of a `Class` that gives its mirror.
    fn class_mirror_access(&self) -> Access;

    /// The read of a mirror that gives its `Class`.
    fn mirror_class_access(&self) -> Access;

    /// How often optimized code has given up at this bytecode for this reason.
    fn trap_count(&self, method: MethodId, bci: u16, reason: Reason) -> u32;
}
