//! The management beans.

use crate::abi::NativeClass;

pub static NATIVES: &[NativeClass] = &[];
