//! The foreign function and memory API.

use crate::abi::NativeClass;

pub static NATIVES: &[NativeClass] = &[];
