//! The interpreter, the baseline compiler and stubs.
