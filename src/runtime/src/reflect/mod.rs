//! Core reflection: the objects of `java.lang.reflect`, calls through them, and what a class says of its relatives.

pub mod array;
mod boxing;
mod call;
mod members;
mod relatives;

pub use boxing::{box_class_name, boxed, unbox, widen};
pub use call::{invoke, new_instance};
pub use members::{
    attribute_bytes, declared_fields, declared_methods, field_object, field_of, generic_signature, method_object,
    method_of, parameters, record_components,
};
pub use relatives::{declared_classes, declaring_class, enclosing_method, nest_members, permitted_subclasses};

use crate::jdk::lang;
use crate::{ClassRef, Handle, Thread, Throws};

/// What `Class.getName` returns. The mirror keeps it.
pub fn class_name(t: &mut Thread, class: ClassRef) -> Throws<Handle> {
    if let Some(name) = class.mirror(t).read_ref(&lang::Class::name) {
        return Ok(name.root(t));
    }
    let name = t.intern_text(&class.binary_name())?;
    class.mirror(t).write_ref(t, &lang::Class::name, Some(name.get(t)));
    Ok(name)
}
