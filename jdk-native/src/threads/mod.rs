//! Threads, monitors, signals, exit and continuations.

use crate::abi::NativeClass;

pub static NATIVES: &[NativeClass] = &[];
