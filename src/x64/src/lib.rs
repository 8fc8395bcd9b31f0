//! An x86-64 instruction encoder.
