//! What threads are doing: their stacks, the locks that they hold and want, and the deadlocks among them.

use std::time::Duration;

use cortado_classfile::{Instruction, Opcode};
use cortado_heap::ObjRef;
use cortado_platform::thread::OsThreadId;
use rustc_hash::FxHashMap;

use super::object::{self, Status};
use super::{Request, State, Tally, World, handshake, stop_the_world};
use crate::continuations::{self, FrozenFrames};
use crate::frames::{JavaFrame, java_frames};
use crate::jdk::threads::{JavaThread, OwnableSynchronizer, VirtualThread};
use crate::stack::{Location, Trace};
use crate::{Handle, Ref, Thread, monitors};

/// A lock that a thread has taken. A thread in `Object.wait` has taken the one that it waits on, but does not hold it.
pub struct Locked {
    pub object: Handle,
    /// The position in the trace of the frame that took it. `None` for a lock taken through JNI.
    pub depth: Option<usize>,
    pub is_held: bool,
}

/// A stack, and the locks that its frames have taken.
#[derive(Default)]
pub struct Activity {
    pub trace: Trace,
    pub locked: Vec<Locked>,
    /// The object that the thread is blocked on, waits on, or has named as the reason for parking.
    pub blocker: Option<Handle>,
}

/// One thread at one moment.
pub struct Snapshot {
    pub thread: Handle,
    pub status: Status,
    pub os_id: Option<OsThreadId>,
    pub is_in_native: bool,
    pub is_suspended: bool,
    pub activity: Activity,
    /// The thread that holds the blocker.
    pub owner: Option<Handle>,
    /// How often and how long it has waited for monitors.
    pub blocked: (u64, Duration),
    /// How often and how long it has waited, slept or parked.
    pub waited: (u64, Duration),
    /// The virtual thread that it carries.
    pub passenger: Option<(Handle, Trace)>,
}

/// The objects that a frame has locked, innermost first. Frames keep no list of them, but compilers keep each in a
/// local for the handler that unlocks it: `astore; aload lock; monitorexit`.
pub(crate) fn locks_of<'t>(t: &'t Thread, frame: &JavaFrame) -> Vec<Ref<'t>> {
    let mut locals = Vec::new();
    if let Some(code) = frame.method.bytecode() {
        for handler in code.handlers().filter(|handler| handler.catch_type.is_none() && handler.covers(frame.bci)) {
            let start: Vec<Instruction<'_>> = code.instructions_from(handler.target).take(3).collect();
            let is_unlock = |pair: &&[Instruction<'_>]| is_aload(&pair[0]) && pair[1].opcode == Opcode::Monitorexit;
            locals.extend(start.windows(2).find(is_unlock).map(|pair| usize::from(pair[0].local())));
        }
    }
    let own = frame.method.flags.is_synchronized().then(|| match frame.method.flags.is_static() {
        true => Some(frame.method.holder().mirror(t)),
        false => frame.local(t, 0),
    });
    locals.into_iter().map(|local| frame.local(t, local)).chain(own).flatten().collect()
}

fn is_aload(instruction: &Instruction<'_>) -> bool {
    use Opcode::*;
    matches!(instruction.opcode, Aload | Aload0 | Aload1 | Aload2 | Aload3)
}

impl Activity {
    /// `monitor` is the object that the thread is blocked on or waits on.
    fn new(t: &Thread, thread: Ref<'_>, frames: impl Iterator<Item = JavaFrame>, monitor: Option<Ref<'_>>) -> Activity {
        let mut locked = Vec::new();
        let shown = frames.filter(|&frame| Location::from(frame).is_shown()).enumerate().map(|(depth, frame)| {
            // The top frame of a synchronized method may be still waiting for its lock.
            for object in locks_of(t, &frame).into_iter().filter(|&object| depth > 0 || Some(object) != monitor) {
                locked.push(Locked { object: object.root(t), depth: Some(depth), is_held: Some(object) != monitor });
            }
            frame
        });
        let trace = Trace::capture(t, shown);
        let blocker = monitor.or_else(|| thread.read_ref(&JavaThread::parkBlocker)).map(|it| it.root(t));
        Activity { trace, locked, blocker }
    }
}

/// The platform threads `which`, in that order and with `None` for one that is not alive, or else all of them.
/// Traces stop after `most_frames`.
pub fn snapshots(t: &mut Thread, which: Option<&[Handle]>, most_frames: usize) -> Vec<Option<Snapshot>> {
    stop_the_world(Some(t), |world| snapshots_in(world, which, most_frames))
}

pub(super) fn snapshots_in(world: &World<'_>, which: Option<&[Handle]>, most_frames: usize) -> Vec<Option<Snapshot>> {
    let t = world.caller();
    let holders = monitors::holders(world);
    let mut held = FxHashMap::<u64, Vec<ObjRef>>::default();
    holders.iter().for_each(|(&object, holder)| held.entry(holder.life.serial).or_default().push(object));
    let take = |thread: &Thread| {
        let mut snapshot = Snapshot::new(t, thread, most_frames)?;
        snapshot.find_owner(t, &holders);
        snapshot.add_frameless_locks(t, held.get(&thread.life.serial).map_or(&[], Vec::as_slice));
        Some(snapshot)
    };
    match which {
        Some(which) => which.iter().map(|thread| take(world.find(thread.get(t))?)).collect(),
        None => world.threads().filter_map(take).map(Some).collect(),
    }
}

pub(super) fn synchronizer_owner(blocker: Ref<'_>) -> Option<Ref<'_>> {
    OwnableSynchronizer::CLASS.includes(blocker.class()).then(|| blocker.read_ref(&OwnableSynchronizer::owner))?
}

impl Snapshot {
    fn new(t: &Thread, thread: &Thread, most_frames: usize) -> Option<Snapshot> {
        let object = thread.carrier.get(t).filter(|_| thread.life.is_visible())?;
        let frames = continuations::carrier_frames(thread).java().filter(|&frame| Location::from(frame).is_shown());
        let passenger = thread.current.get(t).filter(|_| thread.carries_virtual_frames());
        let totals = |tally: &Tally| (tally.count(), tally.time());
        Some(Snapshot {
            thread: object.root(t),
            status: object::status(object),
            os_id: thread.os_id(),
            is_in_native: thread.state() == State::Native,
            is_suspended: thread.control.requests().contains(Request::SUSPEND),
            activity: Activity::new(t, object, frames.take(most_frames), monitors::blocker(t, thread)),
            owner: None,
            blocked: totals(&thread.life.blocked),
            waited: totals(&thread.life.waited),
            passenger: passenger.map(|it| (it.root(t), Trace::capture(t, java_frames(thread).take(most_frames)))),
        })
    }

    pub(super) fn of_virtual(thread: Handle, status: Status, activity: Activity) -> Snapshot {
        let (os_id, owner, passenger, (blocked, waited)) = Default::default();
        let (is_in_native, is_suspended) = (false, false);
        Snapshot { thread, status, os_id, is_in_native, is_suspended, activity, owner, blocked, waited, passenger }
    }

    /// `holders` has the platform thread that holds each monitor.
    pub(super) fn find_owner(&mut self, t: &Thread, holders: &FxHashMap<ObjRef, &Thread>) {
        let owner = self.activity.blocker.as_ref().and_then(|blocker| match self.status {
            Status::Parked | Status::TimedParked => synchronizer_owner(blocker.get(t)),
            _ => holders.get(&blocker.get(t).raw())?.carrier.get(t),
        });
        self.owner = owner.map(|owner| owner.root(t));
    }

    /// Adds those of the `held` objects that no frame accounts for.
    fn add_frameless_locks(&mut self, t: &Thread, held: &[ObjRef]) {
        let known: rustc_hash::FxHashSet<_> = self.activity.locked.iter().map(|it| it.object.get(t).raw()).collect();
        for &object in held.iter().filter(|object| !known.contains(object)) {
            // SAFETY: the world has been stopped since the reference was read.
            let object = unsafe { Ref::new(t, object) }.root(t);
            self.activity.locked.push(Locked { object, depth: None, is_held: true });
        }
    }
}

/// The cycles of threads that wait for each other's monitors, and if asked for their `java.util.concurrent` locks.
pub fn deadlocks<'s>(t: &Thread, all: &'s [Snapshot], with_synchronizers: bool) -> Vec<Vec<&'s Snapshot>> {
    let position: FxHashMap<_, _> = all.iter().enumerate().map(|(at, it)| (it.thread.get(t).raw(), at)).collect();
    let awaited = |at: usize| {
        let is_parked = matches!(all[at].status, Status::Parked | Status::TimedParked);
        let owner =
            all[at].owner.as_ref().filter(|_| all[at].status == Status::Blocked || (is_parked && with_synchronizers));
        position.get(&owner?.get(t).raw()).copied()
    };
    cycles(all.len(), awaited).into_iter().map(|cycle| cycle.into_iter().map(|at| &all[at]).collect()).collect()
}

/// The cycles of a graph in which each of `count` nodes has at most one successor.
fn cycles(count: usize, successor: impl Fn(usize) -> Option<usize>) -> Vec<Vec<usize>> {
    let mut seen = vec![false; count];
    let mut cycle_from = |start| {
        let (mut path, mut next) = (Vec::new(), Some(start));
        while let Some(node) = next.filter(|&node| !std::mem::replace(&mut seen[node], true)) {
            path.push(node);
            next = successor(node);
        }
        path.iter().position(|&node| Some(node) == next).map(|first| path.split_off(first))
    };
    (0..count).filter_map(&mut cycle_from).collect()
}

/// The stack of a live platform thread, or of a virtual thread while it is mounted.
pub fn trace(t: &mut Thread, thread: &Handle, most_frames: usize) -> Option<Trace> {
    let shown = |frame: &JavaFrame| Location::from(*frame).is_shown();
    if !object::is_virtual(thread.get(t)) {
        let own = |target: &Thread| continuations::carrier_frames(target).java();
        return handshake(t, thread, |t, target| Trace::capture(t, own(target).filter(shown).take(most_frames)));
    }
    let carrier = thread.get(t).read_ref(&VirtualThread::carrierThread)?.root(t);
    handshake(t, &carrier, |t, target| {
        let is_mounted = target.carries_virtual_frames() && target.current.get(t) == Some(thread.get(t));
        is_mounted.then(|| Trace::capture(t, java_frames(target).filter(shown).take(most_frames)))
    })?
}

/// The status and activity of a live thread of either kind, and the carrier of a mounted virtual one.
pub fn activity(t: &mut Thread, thread: &Handle) -> Option<(Status, Activity, Option<Handle>)> {
    stop_the_world(Some(t), |world| activity_in(world, thread.get(world.stopper()?)))
}

pub(super) fn activity_in(world: &World<'_>, object: Ref<'_>) -> Option<(Status, Activity, Option<Handle>)> {
    let t = world.caller();
    if !object::is_virtual(object) {
        let snapshot = Snapshot::new(t, world.find(object)?, usize::MAX)?;
        return Some((snapshot.status, snapshot.activity, None));
    }
    let carrier = object.read_ref(&VirtualThread::carrierThread);
    if let Some(host) = carrier.and_then(|it| world.find(it)).filter(|host| host.carries_virtual_frames()) {
        let activity = Activity::new(t, object, java_frames(host), monitors::blocker(t, host));
        return Some((object::status(carrier?), activity, carrier.map(|carrier| carrier.root(t))));
    }
    let continuation = object.read_ref(&VirtualThread::continuation)?;
    let frozen = FrozenFrames::of(continuation);
    let activity = Activity::new(t, object, frozen.java_frames(), continuations::awaited(continuation));
    Some((object::unmounted_status(object)?, activity, None))
}

#[cfg(test)]
mod tests {
    use super::cycles;

    #[test]
    fn cycles_leave_out_the_paths_into_them() {
        let successors = [Some(1), Some(2), Some(1), Some(2), None, Some(4), Some(6)];
        assert_eq!(cycles(successors.len(), |node| successors[node]), [vec![1, 2], vec![6]]);
    }
}
