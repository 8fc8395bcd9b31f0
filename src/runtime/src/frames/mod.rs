//! Java frames on a thread's stack: walking them, finding their references, unwinding them, and making the first.
//!
//! Every frame of generated code starts with `push rbp; mov rbp, rsp`, and the [`Blob`](crate::code::Blob) of its
//! program counter says what else it holds. Rust and C frames are skipped in whole runs:
//!
//! ```text
//!   older |  Java frames
//!         |  exit frame     <------+  generated code calls the VM or a native method
//!         |  Rust and C frames     |
//!         |  entry frame    -------+  the VM calls Java code, and keeps the anchor that it found
//!         |  Java frames
//!         |  exit frame     <-- the thread's anchor
//!   newer |  Rust frames
//! ```
//!
//! An exit frame is only a return address and a saved frame pointer. Any frame starts like that, so the unwinder pops
//! a frame by making it the anchor.

mod call;
pub mod layout;
mod roots;
mod stale;
mod unwind;
mod walk;

use std::cell::Cell;
use std::mem::offset_of;

use cortado_platform::Addr;

pub use call::{call, resume};
pub use roots::visit_roots;
pub(crate) use stale::leave_stale_code;
pub use unwind::{Resume, unwind};
pub use walk::{BytecodeFrame, Frame, Frames, JavaFrame, JavaFrames, Link, frames, java_frames};

use crate::Thread;

/// The frame pointer of a thread's newest exit frame, or null. It means nothing while the thread runs Java code.
#[derive(Default)]
#[repr(transparent)]
pub struct Anchor(pub Cell<Addr>);

impl Anchor {
    /// From the thread.
    pub const OFFSET: i32 = offset_of!(Thread, anchor) as i32;
}
