//! Stands in for the runtime's reflection until that exists.

use cortado_runtime::{FieldRef, Handle, MethodRef, Ref, Thread, Throws};

pub fn method_object(_: &mut Thread, _: MethodRef) -> Throws<Handle> {
    panic!("reflection is not built")
}
pub fn field_object(_: &mut Thread, _: FieldRef) -> Throws<Handle> {
    panic!("reflection is not built")
}
pub fn method_of(_: Ref<'_>) -> MethodRef {
    panic!("reflection is not built")
}
pub fn field_of(_: Ref<'_>) -> FieldRef {
    panic!("reflection is not built")
}
