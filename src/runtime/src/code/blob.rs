//! A piece of generated code, and what stack walks need to know about it.

use std::fmt;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use cortado_classfile::Bci;

use super::MethodData;
use crate::optimized::OptimizedCode;

pub struct Blob {
    pub start: u32,
    pub size: u32,
    pub kind: BlobKind,
    pub(super) was_frozen: AtomicBool,
}

/// Says which layout the frames of the code have; see [`crate::frames`].
pub enum BlobKind {
    /// Makes no frames, or frames without references.
    Stub(&'static str),
    /// Calls Java code on behalf of Rust.
    Entry,
    /// Calls a native method.
    Native,
    Interpreter,
    Baseline(BaselineCode),
    Optimized(OptimizedCode),
    /// Stands in for the return address of an optimized frame that is to be deoptimized. No walk yields it.
    Redirect,
}

/// A method as the baseline compiler translated it. The code is entered at its start.
pub struct BaselineCode {
    pub data: &'static MethodData,
    /// Every return address, and the second byte of every instruction that may trap on null. Ascending.
    pub stops: Box<[Stop]>,
    /// Where each loop and each handler starts, by ascending `bci`. The whole operand stack is in the frame there.
    pub entries: Box<[Stop]>,
}

impl BaselineCode {
    pub fn new(data: &'static MethodData, stops: Box<[Stop]>, entries: Box<[Stop]>) -> BaselineCode {
        BaselineCode { data, stops, entries }
    }
}

/// A place in baseline code at which the frame is what the interpreter's would be.
#[derive(Clone, Copy, Debug)]
pub struct Stop {
    /// From the start of the blob.
    pub offset: u32,
    pub bci: u16,
    /// How many slots of the operand stack are in the frame. A callee owns its arguments, and a throw needs none.
    pub depth: u16,
}

impl Blob {
    pub fn bytes(&self) -> &[u8] {
        // SAFETY: published code is readable, never changes, and is freed together with its blob.
        unsafe { std::slice::from_raw_parts(self.start as usize as *const u8, self.size as usize) }
    }

    /// Says that a frame of this code is being copied to the heap.
    #[inline]
    pub(crate) fn mark_frozen(&self) {
        if !self.was_frozen() {
            self.was_frozen.store(true, Relaxed);
        }
    }

    /// Whether a continuation may hold frames of this code in the heap. Then only unloading may free it.
    pub(crate) fn was_frozen(&self) -> bool {
        self.was_frozen.load(Relaxed)
    }

    /// The stop at `pc` of baseline code.
    #[inline]
    pub fn stop_at(&self, pc: usize) -> Option<Stop> {
        let BlobKind::Baseline(code) = &self.kind else { return None };
        let found = code.stops.binary_search_by_key(&(pc as u32 - self.start), |stop| stop.offset);
        found.ok().map(|index| code.stops[index])
    }

    /// Where baseline code takes over a frame at the loop or handler that starts at `bci`.
    pub fn entry_at(&self, bci: Bci) -> Option<u32> {
        let BlobKind::Baseline(code) = &self.kind else { return None };
        let found = code.entries.binary_search_by_key(&bci.0, |entry| entry.bci.into());
        found.ok().map(|index| self.start + code.entries[index].offset)
    }
}

impl BlobKind {
    /// Whether the VM cannot go on without this code.
    pub(super) fn is_essential(&self) -> bool {
        matches!(self, Self::Stub(_) | Self::Entry | Self::Native | Self::Interpreter | Self::Redirect)
    }
}

impl fmt::Display for Blob {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.kind {
            BlobKind::Stub(name) => write!(f, "stub {name}"),
            BlobKind::Entry => f.write_str("call from the VM"),
            BlobKind::Native => f.write_str("call of a native method"),
            BlobKind::Interpreter => f.write_str("interpreter"),
            BlobKind::Baseline(code) => write!(f, "baseline {}", code.data.method()),
            BlobKind::Optimized(code) => write!(f, "optimized {}", code.method),
            BlobKind::Redirect => f.write_str("return to invalid code"),
        }
    }
}
