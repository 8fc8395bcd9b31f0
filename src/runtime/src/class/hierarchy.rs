//! Subtype checks.
//!
//! Classes near the root, and arrays of them, have a fixed place in the *display* of each subtype, so the check is
//! one comparison. For interfaces, very deep classes and arrays of those, the answer is worked out once and kept in
//! the subtype's lookup table, under the supertype's address, as 1 or 0.

use std::mem::offset_of;

use super::{Class, ClassRef};
use crate::jdk::lang;

pub const DISPLAY_DEPTH: usize = 8;
const DISPLAY_START: usize = offset_of!(Class, display);

impl Class {
    /// If displays list this class: where each of its subtypes holds its address, in bytes from the subtype's start.
    #[inline]
    pub fn display_offset(&self) -> Option<usize> {
        (self.display_offset != 0).then_some(self.display_offset as usize)
    }

    /// Whether a value of this type can be assigned to `other`. It never reaches a safepoint.
    #[inline]
    pub fn is_subtype_of(&'static self, other: ClassRef) -> bool {
        match other.display_offset() {
            Some(offset) => self.display[(offset - DISPLAY_START) / size_of::<u32>()] == other.address(),
            None => self == other || self.is_unlisted_subtype_of(other),
        }
    }

    fn is_unlisted_subtype_of(&'static self, other: ClassRef) -> bool {
        let key = other.address();
        let answer = self
            .lookup_table
            .get(key)
            .unwrap_or_else(|| self.lookup_table.insert(&self.domain.arena, key, self.derives_from(other).into()));
        answer != 0
    }

    /// [`Class::is_subtype_of`] without the cache, for questions that are asked once.
    pub fn derives_from(&'static self, other: ClassRef) -> bool {
        match (self.component(), other.component()) {
            _ if self == other => true,
            (Some(component), Some(other)) => component.derives_from(other),
            _ if other.is_interface() => self.all_interfaces().any(|interface| interface == other),
            _ => self.ancestry().any(|ancestor| ancestor == other),
        }
    }

    /// Whether no other type is a subtype of this one.
    pub fn is_leaf(&self) -> bool {
        self.element().flags.is_final()
    }

    /// Fills the display of a new class at `address` from its parent's, and enters the class if it is `listed`.
    pub(super) fn inherit_display(&mut self, parent: Option<ClassRef>, address: u32, listed: bool) {
        self.display = parent.map_or([0; DISPLAY_DEPTH], |parent| parent.display);
        if let Some(depth) = self.display.iter().position(|&entry| entry == 0).filter(|_| listed) {
            self.display[depth] = address;
            self.display_offset = (DISPLAY_START + depth * size_of::<u32>()) as u32;
        }
    }

    /// The nearest other supertype that displays list. Absent for `Object` and primitives.
    pub(super) fn display_parent(&'static self) -> Option<ClassRef> {
        match self.component() {
            None => self.superclass().and_then(|it| it.ancestry().find(|class| class.display_offset().is_some())),
            Some(component) => {
                let array = component.display_parent().and_then(|parent| parent.existing_array_class());
                let mut candidates = std::iter::successors(array, |class| class.display_parent());
                candidates.find(|class| class.display_offset().is_some()).or(Some(lang::JavaObject::CLASS.get()))
            }
        }
    }
}
