//! The zones of a thread's stack. Java code finds its end by comparison, so an overflow needs no signal.
//!
//! ```text
//!   high | Java and native frames
//!        |------------------------  the limit: a Java frame that would cross it throws StackOverflowError
//!        | overflow zone            Java frames, only while that error is being built
//!        |------------------------
//!        | native zone              the VM and native code, called from the deepest Java frame
//!    low |------------------------
//!        | guard                    native code that gets here crashes the VM, with a report that says so
//! ```

use std::cell::Cell;

use cortado_classfile::VmAnnotations;
use cortado_platform::stack::{self, StackBounds};
use cortado_platform::{Addr, Bytes};

use super::poll;
use crate::continuations::scoped_values;
use crate::frames::{self, JavaFrame};
use crate::jdk::errors;
use crate::{Thread, Throws};

/// The JDK's own natives keep buffers of up to 64 KiB on the stack.
const NATIVE_ZONE: Bytes = Bytes::kib(96);
const OVERFLOW_ZONE: Bytes = Bytes::kib(32);
/// Enough to load a class and run a few calls.
const LEAST_FOR_JAVA: Bytes = Bytes::kib(64);

#[derive(Default)]
pub(crate) struct Stack {
    bounds: StackBounds,
    limit: Cell<Addr>,
    overflow_zone: Bytes,
    is_overflowing: Cell<bool>,
}

impl Stack {
    /// The size of a stack that has `wanted` bytes for frames. The zones cost only address space.
    pub fn size_for(wanted: Bytes) -> Bytes {
        Bytes::new(wanted.max(LEAST_FOR_JAVA).get().saturating_add((NATIVE_ZONE + OVERFLOW_ZONE).get()))
    }

    /// The zones shrink on a small stack that someone else has made.
    pub fn new(bounds: StackBounds) -> Stack {
        let zones = (NATIVE_ZONE + OVERFLOW_ZONE).min(bounds.size() / 3 * 2);
        let overflow_zone = zones / ((NATIVE_ZONE + OVERFLOW_ZONE) / OVERFLOW_ZONE);
        Stack { bounds, limit: Cell::new(bounds.low + zones), overflow_zone, is_overflowing: Cell::new(false) }
    }

    /// The sizes of the part for frames, the overflow zone and the native zone.
    pub fn zones(&self) -> [Bytes; 3] {
        let limit = self.limit() + if self.is_overflowing.get() { self.overflow_zone } else { Bytes::ZERO };
        [self.bounds.high - limit, self.overflow_zone, limit - self.overflow_zone - self.bounds.low]
    }

    pub fn bounds(&self) -> StackBounds {
        self.bounds
    }

    #[inline]
    pub fn limit(&self) -> Addr {
        self.limit.get()
    }
}

impl Thread {
    /// Throws `StackOverflowError` if the stack is nearly full. Recursion in the VM that Java input drives calls this.
    #[inline]
    pub fn check_stack(&mut self) -> Throws<()> {
        if stack::pointer() < self.stack.limit() { overflow(self) } else { Ok(()) }
    }

    /// Throws `StackOverflowError` unless a continuation's frames fit. They fitted a stack like this one when they were
    /// frozen, if perhaps at a slightly lesser depth, so they may reach into the overflow zone.
    pub(crate) fn check_room_for_frames(&mut self, size: Bytes) -> Throws<()> {
        let lowest = stack::pointer().saturating_sub(size);
        if lowest + self.stack.overflow_zone / 2 < self.stack.limit() { overflow(self) } else { Ok(()) }
    }

    /// Holds a new thread to the size that it has asked for. The C library may have given it a larger stack that an
    /// earlier thread has left.
    pub(super) fn confine_stack(&self, wanted: Bytes) {
        let room = wanted.max(LEAST_FOR_JAVA).align_up(Bytes::PAGE);
        self.move_stack_limit(self.stack.limit().max(self.stack.bounds.high.saturating_sub(room)));
    }

    /// The kernel starts the first stack at a random depth. This leaves a room that does not depend on that.
    pub(super) fn round_stack_room(&self) {
        const STEP: Bytes = Bytes::kib(256);
        let here = stack::pointer();
        let room = (here.max(self.stack.limit()) - self.stack.limit()).align_down(STEP);
        if room > Bytes::ZERO {
            self.move_stack_limit(here - room);
        }
    }

    fn move_stack_limit(&self, limit: Addr) {
        self.stack.limit.set(limit);
        self.control.set_stack_limit(limit);
    }
}

/// The slow path of the check at method entry. `lowest` is the lowest address that the new frame would use.
pub fn stack_check(t: &mut Thread, lowest: Addr) -> Throws<()> {
    poll(t)?;
    if lowest < t.stack.limit() && !is_reprieved(t, lowest) { overflow(t) } else { Ok(()) }
}

/// Code under a `@ReservedStackAccess` method may go a little further, so that no lock is left half taken.
fn is_reprieved(t: &Thread, lowest: Addr) -> bool {
    const NEAREST_FRAMES: usize = 12;
    let is_reserved = |frame: JavaFrame| frame.method.annotations.contains(VmAnnotations::RESERVED_STACK_ACCESS);
    lowest + t.stack.overflow_zone / 4 >= t.stack.limit()
        && frames::java_frames(t).take(NEAREST_FRAMES).any(is_reserved)
}

#[cold]
fn overflow(t: &mut Thread) -> Throws<()> {
    if t.stack.is_overflowing.replace(true) {
        // The constructor has overflowed too, so this error goes without one.
        let error = t.new_instance(errors::StackOverflowError.get())?;
        return Err(t.throw_object(&error));
    }
    scoped_values::forget_bindings(t);
    let limit = t.stack.limit();
    t.move_stack_limit(limit - t.stack.overflow_zone);
    let thrown = t.throw_plain(&errors::StackOverflowError);
    t.move_stack_limit(limit);
    t.stack.is_overflowing.set(false);
    Err(thrown)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stack_of(size: Bytes) -> Stack {
        Stack::new(StackBounds { low: Addr::new(1 << 30), high: Addr::new(1 << 30) + size, ..StackBounds::default() })
    }

    #[test]
    fn own_stack_has_the_wanted_room_above_its_zones() {
        let stack = stack_of(Stack::size_for(Bytes::mib(1)));
        assert_eq!(stack.bounds.high - stack.limit(), Bytes::mib(1));
        assert_eq!(stack.limit() - stack.overflow_zone - stack.bounds.low, NATIVE_ZONE);
    }

    #[test]
    fn small_foreign_stack_keeps_room_for_java() {
        let stack = stack_of(Bytes::kib(48));
        assert_eq!(stack.bounds.high - stack.limit(), Bytes::kib(16));
    }
}
