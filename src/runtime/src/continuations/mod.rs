//! Continuations, on which virtual threads run: their frames are copied to the heap at a yield, and back to resume.
//!
//! ```text
//!   older |  the carrier's Java frames
//!         |  exit frame of enterSpecial      <-- the mount's anchor
//!         |  Rust frames
//!         |  entry frame                     <-- a yield returns here
//!         |  Continuation.enter              -+
//!         |  ...                              | frozen and thawed as one block
//!   newer |  exit frame of doYield           -+
//! ```
//!
//! To yield, the exit frame is made to return to the entry frame, so the Rust frames below it end normally. To
//! resume, a stub makes a new entry frame, has the block copied below it, and returns from the old exit frame.

mod chunk;
mod preempt;
mod root_cache;
pub mod scoped_values;

pub use chunk::FrozenFrames;
use chunk::{Chunk, Extent};
use cortado_platform::Addr;
pub(crate) use preempt::awaited;
pub use preempt::{enter_monitor, wait};
pub(crate) use root_cache::{RootCache, code_has_changed};

use crate::frames::{self, Frames};
use crate::jdk::errors;
use crate::jdk::threads::{Continuation, JavaThread};
use crate::monitors::{self, Holdings};
use crate::{Handle, Ref, Thread, Throws, debugging, jdk};

/// Why a continuation cannot yield, numbered as the library does.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[repr(i32)]
pub enum Pinned {
    CriticalSection = 2,
    NativeFrame = 3,
    Monitor = 4,
}

/// A continuation while it runs.
#[derive(Clone, Copy)]
struct Mount {
    /// The newest exit frame of whoever has entered it.
    anchor: Addr,
    is_virtual: bool,
    /// Calls of `Continuation.pin` that are still open.
    pins: u32,
    /// The monitors that were held when it was entered, and that are none of its business.
    outer_monitors: u32,
}

/// What a thread knows of the continuations that it is running.
#[derive(Clone, Copy, Default)]
pub(crate) struct Mounts {
    innermost: Option<Mount>,
    /// Where the frames of the mounted virtual thread end, or null.
    pub virtual_anchor: Addr,
}

/// `Continuation.enterSpecial`: runs a continuation until it ends or yields.
pub fn enter(t: &mut Thread, continuation: &Handle, resume: bool, is_virtual: bool) -> Throws<()> {
    let chunk = Chunk::of(continuation.get(t)).filter(|_| resume);
    let own =
        t.current_object().filter(|_| is_virtual).map(|it| Holdings::of_virtual(it, chunk.map_or(0, Chunk::monitors)));
    let (outer, outer_holdings) = (t.mounts, monitors::exchange_holdings(t, own));
    let anchor = t.anchor.0.get();
    let outer_monitors = if is_virtual { 0 } else { outer_holdings.monitors };
    t.mounts = Mounts {
        innermost: Some(Mount { anchor, is_virtual, pins: 0, outer_monitors }),
        virtual_anchor: if is_virtual { anchor } else { outer.virtual_anchor },
    };
    if is_virtual {
        debugging::passenger_boarded(t, !resume);
    }
    let outcome = if resume { self::resume(t, continuation) } else { begin(t, continuation) };
    if is_virtual {
        debugging::passenger_leaving(t, continuation);
    }
    t.mounts = outer;
    if is_virtual {
        let own = monitors::exchange_holdings(t, Some(outer_holdings));
        Chunk::of(continuation.get(t)).inspect(|chunk| chunk.set_monitors(own.monitors));
        debugging::passenger_gone(t);
    }
    outcome
}

fn begin(t: &mut Thread, continuation: &Handle) -> Throws<()> {
    Continuation::enter.call(t, &[continuation.into(), false.into()]).map(drop)
}

fn resume(t: &mut Thread, continuation: &Handle) -> Throws<()> {
    let Some(size) = Chunk::of(continuation.get(t)).map(Chunk::size).filter(|size| size.get() > 0) else {
        return Err(t.throw(&errors::IllegalStateException, "the continuation has no frames to resume"));
    };
    t.check_room_for_frames(size)?;
    let Some(after_thaw) = preempt::retry(t, continuation) else { return Ok(()) };
    let fill = |t: &mut Thread, start: Addr| {
        // SAFETY: the stub has made room for `size` bytes at `start`, below the entry frame.
        unsafe { Chunk::of(continuation.get(t)).expect("it was there just now").thaw(t, start) };
        t.anchor.0.set(start);
        debugging::thawed(t);
        after_thaw(t)
    };
    // SAFETY: `fill` leaves complete frames that end with an exit frame.
    unsafe { frames::resume(t, size, fill) }
}

/// The continuation that the thread is running.
fn current(t: &Thread) -> Option<Ref<'_>> {
    t.mounts.innermost.and(t.carrier_object())?.read_ref(&JavaThread::cont)
}

/// Finds the running continuation's frames, if they can leave the stack.
#[inline]
fn measure(t: &Thread, extent: &mut Extent) -> Result<(), Pinned> {
    let mount = t.mounts.innermost.ok_or(Pinned::NativeFrame)?;
    if mount.pins > 0 {
        return Err(Pinned::CriticalSection);
    }
    extent.measure(t, mount.anchor).ok_or(Pinned::NativeFrame)?;
    // Before 24 the library cannot unmount a thread that is blocked on a monitor, so the holder must not leave either.
    let monitors_move = mount.is_virtual && jdk::release() >= 24;
    if !monitors_move && monitors::holds_more_than(t, mount.outer_monitors) {
        return Err(Pinned::Monitor);
    }
    Ok(())
}

/// `Continuation.isPinned0`.
pub fn pinned(t: &Thread) -> Option<Pinned> {
    t.mounts.innermost.and_then(|_| measure(t, &mut Extent::empty()).err())
}

/// `Continuation.doYield`. On success the caller of this native method goes on only when it is resumed.
pub fn yield_now(t: &mut Thread) -> Throws<Result<(), Pinned>> {
    let mut extent = Extent::empty();
    match measure(t, &mut extent) {
        Ok(()) => chunk::freeze(t, &extent).map(|frozen| frozen.leave(t)).map(Ok),
        Err(pinned) => Ok(Err(pinned)),
    }
}

/// `Continuation.pin`.
pub fn pin(t: &mut Thread) -> Throws<()> {
    change_pins(t, |pins| pins.checked_add(1), "Pin overflow")
}

/// `Continuation.unpin`.
pub fn unpin(t: &mut Thread) -> Throws<()> {
    change_pins(t, |pins| pins.checked_sub(1), "Not pinned")
}

#[inline]
fn change_pins(t: &mut Thread, change: fn(u32) -> Option<u32>, refusal: &str) -> Throws<()> {
    let Some(mount) = &mut t.mounts.innermost else { return Ok(()) };
    change(mount.pins).map(|pins| mount.pins = pins).ok_or_else(|| t.throw(&errors::IllegalStateException, refusal))
}

impl Thread {
    /// Whether the newest frames are those of a virtual thread.
    pub fn carries_virtual_frames(&self) -> bool {
        !self.mounts.virtual_anchor.is_null()
    }
}

/// The platform thread's own frames, without those of a virtual thread that it carries.
pub fn carrier_frames(thread: &Thread) -> Frames {
    match thread.mounts.virtual_anchor {
        Addr::NULL => frames::frames(thread),
        // SAFETY: the anchor of a mount is an exit frame for as long as the continuation runs.
        anchor => unsafe { Frames::callers_of(anchor) },
    }
}
