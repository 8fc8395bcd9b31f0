//! The turns in a thread's life that agents follow: its start and end, and each time that a virtual one is mounted.

use super::attention::leave_optimized_code;
use super::records::{RECORDS, edit_own};
use super::{Attention, Event, events, post};

use crate::jdk::threads::Continuation;
use crate::{Handle, Thread, continuations};

/// The calling platform thread has its object, and has run none of its own code.
#[inline]
pub fn thread_started(t: &mut Thread) {
    if events::listener().is_some() {
        RECORDS.lock().summarize(t, t);
        post(t, Event::ThreadStart, &[]);
    }
}

#[inline]
pub(crate) fn thread_ended(t: &mut Thread) {
    if events::listener().is_some() {
        post(t, Event::ThreadEnd, &[]);
        edit_own(t, std::mem::take);
    }
}

/// A virtual thread has been mounted, and its frames are still to come.
#[inline]
pub(crate) fn passenger_boarded(t: &mut Thread, is_new: bool) {
    if events::listener().is_some() {
        t.debug.passenger.set(t.current_object());
        RECORDS.lock().summarize(t, t);
        if is_new {
            post_pinned(t, Event::VirtualThreadStart);
        }
        t.hold_if_asked();
    }
}

/// A virtual thread is still mounted, but its frames have left the stack.
#[inline]
pub(crate) fn passenger_leaving(t: &mut Thread, continuation: &Handle) {
    if events::listener().is_some() && continuation.get(t).read(&Continuation::done) {
        post_pinned(t, Event::VirtualThreadEnd);
        edit_own(t, std::mem::take);
    }
}

#[inline]
pub(crate) fn passenger_gone(t: &Thread) {
    if events::listener().is_some() {
        t.debug.passenger.set(None);
        RECORDS.lock().summarize(t, t);
    }
}

/// The virtual thread has no frames, so it could not tell where those of the callback end if they yielded.
fn post_pinned(t: &mut Thread, event: Event) {
    if continuations::pin(t).is_ok() {
        post(t, event, &[]);
        _ = continuations::unpin(t);
    }
}

/// The frames of a continuation are back on the stack.
#[inline]
pub(crate) fn thawed(t: &Thread) {
    if t.debug.attends(Attention::INTERPRETS | Attention::AMENDED) {
        leave_optimized_code(t);
    }
}
