//! Virtual threads that give up their carrier at `monitorenter` and in `Object.wait`, from JDK 24 on.
//!
//! The VM freezes the frames, queues the thread at the monitor and sets its state; the library does the rest as after
//! any yield. Whoever resumes the thread first tries for the lock, and thaws the frames only once it has it.

use super::chunk::{self, Chunk, Extent, Frozen};
use super::measure;
use crate::debugging::{self, Event, post_monitor};
use crate::jdk::threads::{StackChunk, VirtualThread};
use crate::monitors::{self, Claim, Ticket};
use crate::threads::object::{self, VirtualState};
use crate::{Handle, Ref, Thread, Throws, frames, jdk, threads};

/// `monitorenter`, called from generated code.
pub fn enter_monitor(t: &mut Thread, object: &Handle) {
    if monitors::spin_to_enter(t, object.get(t)) {
        return;
    }
    post_monitor(t, Event::MonitorContended, object, 0);
    let Some(frozen) = freeze_virtual(t) else {
        monitors::enter_blocking(t, object);
        return post_monitor(t, Event::MonitorEntered, object, 0);
    };
    let mut claim = Claim::new();
    if claim.try_enter(t, object.get(t)) {
        frozen.stay(t);
        post_monitor(t, Event::MonitorEntered, object, 0);
    } else {
        suspend(t, Chunk(frozen.chunk.get(t)), object.get(t), claim, VirtualState::Blocking);
        frozen.leave(t);
    }
}

/// `Object.wait`, with 0 for no time limit.
pub fn wait(t: &mut Thread, object: &Handle, millis: i64) -> Throws<()> {
    monitors::check_wait(t, object, millis)?;
    post_monitor(t, Event::MonitorWait, object, millis);
    let Some(frozen) = freeze_virtual(t) else { return monitors::wait_blocking(t, object, millis) };
    let thread = virtual_thread(t);
    thread.write(&VirtualThread::notified, false);
    thread.write(&VirtualThread::timeout, millis);
    let claim = Claim::begin_wait(t, object.get(t));
    let state = if millis == 0 { VirtualState::Waiting } else { VirtualState::TimedWaiting };
    suspend(t, Chunk(frozen.chunk.get(t)), object.get(t), claim, state);
    frozen.leave(t);
    Ok(())
}

fn virtual_thread(t: &Thread) -> Ref<'_> {
    t.current_object().expect("a virtual thread is mounted")
}

/// Freezes the mounted virtual thread, unless it must block with its carrier.
fn freeze_virtual(t: &mut Thread) -> Option<Frozen> {
    t.mounts.innermost.filter(|mount| mount.is_virtual && jdk::release() >= 24)?;
    // In any other state the library is in the middle of a transition of its own.
    object::virtual_state(virtual_thread(t)).filter(|&state| state == VirtualState::Running as i32)?;
    let mut extent = Extent::empty();
    measure(t, &mut extent).ok()?;
    chunk::freeze(t, &extent).inspect_err(|_| t.exception.set(None)).ok()
}

fn suspend(t: &Thread, chunk: Chunk<'_>, object: Ref<'_>, claim: Claim, state: VirtualState) {
    chunk.0.write_ref(t, &StackChunk::vm_awaited, Some(object));
    chunk.0.write(&StackChunk::vm_ticket, claim.ticket.0 as i64);
    chunk.0.write(&StackChunk::vm_recursions, claim.recursions as i32);
    chunk.0.write(&StackChunk::vm_gave_up, claim.gave_up);
    virtual_thread(t).write(&VirtualThread::state, state as i32);
}

/// What is left to do once the frames are back.
type AfterThaw = fn(&mut Thread) -> Throws<()>;

/// Takes the lock that a continuation is waiting for, if any. `None` means that it has to go on waiting.
#[inline]
pub(super) fn retry(t: &Thread, continuation: &Handle) -> Option<AfterThaw> {
    let chunk = Chunk::of(continuation.get(t))?;
    let Some(object) = chunk.0.read_ref(&StackChunk::vm_awaited) else { return Some(|_| Ok(())) };
    let mut claim = Claim {
        ticket: Ticket(chunk.0.read(&StackChunk::vm_ticket) as u64),
        recursions: chunk.0.read(&StackChunk::vm_recursions) as u32,
        gave_up: chunk.0.read(&StackChunk::vm_gave_up),
    };
    if !claim.try_enter(t, object) {
        suspend(t, chunk, object, claim, VirtualState::Blocking);
        return None;
    }
    chunk.0.write(&StackChunk::vm_gave_up, claim.gave_up);
    Some(go_on_with_lock)
}

fn go_on_with_lock(t: &mut Thread) -> Throws<()> {
    let chunk = super::current(t).and_then(Chunk::of).expect("the running continuation has just been thawed").0;
    let (object, gave_up) = (chunk.read_ref(&StackChunk::vm_awaited), chunk.read(&StackChunk::vm_gave_up));
    chunk.write_ref(t, &StackChunk::vm_awaited, None);
    if let Some(object) = object.filter(|_| debugging::has_agent()).map(|object| object.root(t)) {
        let has_waited = frames::java_frames(t).next().is_some_and(|frame| frame.method.flags.is_native());
        let event = if has_waited { Event::MonitorWaited } else { Event::MonitorEntered };
        post_monitor(t, event, &object, (gave_up && !t.is_interrupted()).into());
    }
    if gave_up { threads::throw_if_interrupted(t, None) } else { Ok(()) }
}

/// The object that an unmounted continuation is blocked on or waits on.
pub(crate) fn awaited(continuation: Ref<'_>) -> Option<Ref<'_>> {
    Chunk::of(continuation)?.0.read_ref(&StackChunk::vm_awaited)
}
