//! The runtime's side of garbage collection.

use cortado_heap::Mutator;

use crate::{ClassRef, Handle, Ref, Thread, Throws};

pub fn initialize() -> Result<(), String> {
    unimplemented!()
}

/// `System.initPhase1` has run.
pub fn library_started(_: &mut Thread) -> Throws<()> {
    unimplemented!()
}

pub fn attach(_: &Mutator) {}
pub fn detach(_: &Mutator) {}

/// # Safety
/// `size` is what the collector will compute for the object.
pub unsafe fn allocate(_: &mut Thread, _: ClassRef, _size: usize) -> Throws<Handle> {
    unimplemented!()
}

pub fn allocate_array(_: &mut Thread, _: ClassRef, _length: u32) -> Throws<Handle> {
    unimplemented!()
}

pub fn register_finalizer(_: &mut Thread, _: &Handle) -> Throws<()> {
    unimplemented!()
}

pub fn intern<'t>(_: &'t Thread, _string: Ref<'t>) -> Ref<'t> {
    unimplemented!()
}

/// Unloads classes if metadata has grown, or if `has_room` is false; throws `OutOfMemoryError` if it still is.
pub fn before_class_definition(_: &mut Thread, _has_room: impl Fn() -> bool) -> Throws<()> {
    unimplemented!()
}
