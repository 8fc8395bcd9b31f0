//! What an operating-system thread has to tell agents of. It is a summary of the [record](super::records) of the Java
//! thread that it runs, in a form that generated code can test.

use std::cell::Cell;
use std::mem::offset_of;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

use bitflags::bitflags;
use cortado_platform::Addr;

use super::{Event, EventSet, events};
use crate::frames::frames;
use crate::{Ref, Root, Thread};

bitflags! {
    /// What a thread has to tell the runtime of.
    #[derive(Clone, Copy, PartialEq, Eq)]
    pub struct Attention: u8 {
        const STEPS = 1;
        const RETURNS = 1 << 1;
        const CALLS = 1 << 2;
        /// The next instruction, which is the first of a method.
        const ENTERING = 1 << 3;
        const THROWS = 1 << 4;
        /// An optimized frame has an [`Amendment`].
        const AMENDED = 1 << 5;

        const EACH_INSTRUCTION = Self::STEPS.bits() | Self::ENTERING.bits();
        /// The thread runs no compiled code.
        const INTERPRETS = Self::STEPS.bits() | Self::RETURNS.bits() | Self::CALLS.bits();
    }
}

/// The part of a [`Thread`] that is about agents.
#[derive(Default)]
pub struct DebugState {
    attention: AtomicU8,
    /// The events that some agent wants of the present Java thread in particular.
    pub(super) events: Cell<EventSet>,
    pub(super) hides_steps: Cell<bool>,
    /// The exception that was reported last, until it is caught.
    pub(super) reported: Root,
    /// The newest frame of a native method that is being followed, and its receiver.
    pub(super) native_frame: Cell<Addr>,
    pub(super) native_receiver: Root,
    /// The virtual thread whose frames are the newest.
    pub(super) passenger: Root,
}

impl DebugState {
    /// From the thread: a byte.
    pub const ATTENTION_OFFSET: usize = offset_of!(Thread, debug.attention);

    #[inline]
    pub fn attends(&self, any_of: Attention) -> bool {
        self.attention.load(Relaxed) & any_of.bits() != 0
    }

    /// Leaves `ENTERING`, which the thread keeps for itself, as it is.
    pub(super) fn set_attention(&self, attention: Attention) {
        let entering = self.attention.load(Relaxed) & Attention::ENTERING.bits();
        self.attention.store(attention.bits() | entering, Relaxed);
    }

    /// Returns what it was.
    pub(super) fn set_entering(&self, is_entering: bool) -> bool {
        let (old, bit) = (self.attention.load(Relaxed), Attention::ENTERING.bits());
        self.attention.store(if is_entering { old | bit } else { old & !bit }, Relaxed);
        old & bit != 0
    }

    pub(super) fn wants(&self, event: Event) -> bool {
        self.events.get().has(event) || events::everywhere().has(event)
    }

    pub(crate) fn roots(&self) -> [&Root; 3] {
        [&self.reported, &self.native_receiver, &self.passenger]
    }
}

/// `host` is the calling thread, or is stopped.
pub(super) fn leave_optimized_code(host: &Thread) {
    let end = host.mounts.virtual_anchor;
    // SAFETY: such a thread does not touch its Java frames.
    frames(host).take_while(|frame| end.is_null() || frame.fp < end).for_each(|frame| unsafe { frame.redirect() });
}

pub(super) fn identity_of<'t>(t: &'t Thread, host: &Thread) -> Option<Ref<'t>> {
    match host.carries_virtual_frames() {
        // There is no passenger if it was mounted before the first agent came.
        true => host.debug.passenger.get(t).or_else(|| host.current.get(t)),
        false => host.carrier.get(t),
    }
}

/// The Java thread whose frames the calling thread runs. The library's idea of it differs around a yield.
pub fn identity(t: &Thread) -> Option<Ref<'_>> {
    identity_of(t, t)
}
