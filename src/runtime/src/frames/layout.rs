//! Where things are in a frame. Offsets are from the frame pointer.
//!
//! ```text
//!          interpreted and baseline              native                        entry
//!  +16 ... arguments from the seventh slot on    the same
//!  +8      return address                        the same                      into Rust
//!   0      the caller's frame pointer            the same                      Rust's
//!  -4      MethodData (interpreted only)         Method                        -8: the previous anchor
//!  -8      place in the stream (the same)
//!  -12     top of the operands (the same)        all argument slots, the       Rust's callee-saved
//!  -16     lock of a synchronized method         first lowest                  registers
//!  -24 ... local 0, local 1, ... operand 0, operand 1, ...
//! ```
//!
//! A slot is eight bytes. A `long` or `double` takes two and lies in the first; any other value lies in the low half,
//! and the high half is zero on the operand stack. Locals are not cleared: reference maps name only assigned slots.
//!
//! The interpreter's stack pointer is the top of its operands. Baseline code keeps a fixed one, below its deepest
//! operand, and finds the rest of the header from its return addresses. Nothing in a frame but the saved frame pointer
//! is an address on the stack, so frames can be moved.

use cortado_classfile::Code;

pub const SLOT_SIZE: i32 = 8;
/// This many argument slots travel in registers.
pub const REGISTER_ARGUMENTS: usize = 6;
/// Calls are made with the stack pointer a multiple of this.
pub const STACK_ALIGNMENT: u32 = 16;

pub const STACK_ARGUMENTS: i32 = 16;
pub const RETURN_ADDRESS: i32 = 8;
pub const METHOD_DATA: i32 = -4;
pub const STREAM: i32 = -8;
/// An `i32`: the offset of the topmost operand that is not an argument of a call in progress.
pub const OPERAND_TOP: i32 = -12;
pub const LOCK: i32 = -16;
const HEADER_SIZE: u32 = 16;

pub const NATIVE_METHOD: i32 = -4;
pub const PREVIOUS_ANCHOR: i32 = -8;

/// A frame up to this size may be written before the stack limit is checked.
pub const UNCHECKED_FRAME_SIZE: u32 = 2048;

/// The offset of a slot, numbered through the locals and on through the operands.
pub const fn slot(number: usize) -> i32 {
    -(size_with(number + 1) as i32)
}

/// The size of the header and this many slots.
pub const fn size_with(slots: usize) -> u32 {
    HEADER_SIZE + slots as u32 * SLOT_SIZE as u32
}

/// The inverse of [`size_with`].
pub const fn slots_within(size: u32) -> usize {
    ((size - HEADER_SIZE) / SLOT_SIZE as u32) as usize
}

/// From the frame pointer to the stack pointer of baseline code. One operand more is for the appendix of a call.
pub fn baseline_size(code: Code<'_>) -> u32 {
    size_with(usize::from(code.max_locals()) + usize::from(code.max_stack()) + 1).next_multiple_of(STACK_ALIGNMENT)
}
