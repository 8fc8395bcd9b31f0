//! Classes, reflection, modules, stack traces and method handles.

mod arrays;
mod class;
mod constant_pool;
mod handles;
mod loading;
mod members;
mod modules;
mod old_verifier;
mod stack;

use cortado_runtime::Ref;
pub use handles::NATIVES;

/// A `String` with a binary name, in internal form.
pub fn internal_name(name: Ref<'_>) -> Vec<u8> {
    let mut name = name.to_mutf8();
    name.iter_mut().filter(|byte| **byte == b'.').for_each(|dot| *dot = b'/');
    name
}
