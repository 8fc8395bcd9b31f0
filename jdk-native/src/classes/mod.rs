//! Classes, reflection, modules, stack traces and method handles.

use crate::abi::NativeClass;

pub static NATIVES: &[NativeClass] = &[];
