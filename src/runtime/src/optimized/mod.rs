//! Optimized code as the runtime sees it: its frames, what is known at each of its *sites*, and how it gives way to
//! the interpreter.
//!
//! ```text
//!   +8      return address
//!    0      the caller's frame pointer
//!   -8      the frame's own return address, once that has been redirected
//!   ...     spill slots; code that has taken over a baseline frame starts them below that frame's locals
//!   sp      outgoing arguments
//!   ------  at any site but a call, a stub has saved the registers below its own frame pointer:
//!   sp-8    return address
//!   sp-16   frame pointer
//!   sp-24   register 0, and so on downwards
//! ```
//!
//! Code is never patched. A guard that fails, or a null check that traps, calls the deoptimization stub. To take a
//! frame of invalid code out of use, the return address that leads into it is *redirected* to that stub.

mod amendment;
mod deoptimize;
mod frame;
mod metadata;
pub mod services;
mod values;

use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};

pub(crate) use amendment::{Amendment, Draft};
pub use deoptimize::{Cause, Handover, deoptimize};
pub use frame::{InlinedFrames, OptimizedFrame, redirect_invalid_frames};
pub use metadata::{FrameId, FrameRecord, Metadata, MetadataWriter, Resumption, Root, SiteKind};
pub use values::{FieldWidth, ObjectRecord, Source, Width};

use crate::{ClassRef, MethodRef};

/// From the frame pointer.
pub const ORIGINAL_PC: i32 = -8;
/// General registers are numbered from 0 and vector registers from 16. Eight bytes of each are saved.
pub const SAVED_REGISTERS: u8 = 32;

/// Where a stub saves a register, from the stub's frame pointer.
pub const fn saved_register(number: u8) -> i32 {
    -8 * (number as i32 + 1)
}

/// One method as the optimizer compiled it. The code is entered at its start.
pub struct OptimizedCode {
    pub method: MethodRef,
    /// A class of each other domain that could be unloaded and that the code names. Its frames keep them loaded.
    pub classes: Box<[ClassRef]>,
    /// From the frame pointer to the stack pointer.
    frame_size: u32,
    metadata: Metadata,
    is_invalid: AtomicBool,
}

impl OptimizedCode {
    pub fn new(method: MethodRef, classes: Box<[ClassRef]>, frame_size: u32, metadata: Metadata) -> OptimizedCode {
        OptimizedCode { method, classes, frame_size, metadata, is_invalid: false.into() }
    }

    pub(crate) fn frame_size(&self) -> u32 {
        self.frame_size
    }

    pub(crate) fn metadata(&self) -> &Metadata {
        &self.metadata
    }

    /// Says that no frame may go on in this code. [`redirect_invalid_frames`] then sees to it.
    pub fn invalidate(&self) {
        self.is_invalid.store(true, Release);
        crate::continuations::code_has_changed();
    }

    pub fn is_invalid(&self) -> bool {
        self.is_invalid.load(Acquire)
    }
}

/// The places in generated code that take an optimized frame to the interpreter.
#[derive(Clone, Copy)]
pub struct Exits {
    /// Called from a site.
    pub deoptimize: u32,
    /// The part of that stub that follows the saving of registers, for an exception: a site that has any saved them.
    pub deoptimize_unwinding: u32,
    /// Returned to instead of a site. Its blob is a [`Redirect`](crate::code::BlobKind::Redirect).
    pub redirect: u32,
}

static EXITS: OnceLock<Exits> = OnceLock::new();

/// Comes before the first optimized code is installed.
pub fn set_exits(exits: Exits) {
    _ = EXITS.set(exits);
}

pub(crate) fn exits() -> Exits {
    *EXITS.get().expect("optimized code exists, so its stubs do")
}
