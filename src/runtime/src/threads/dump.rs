//! The thread dump, in the layout that people and tools know from HotSpot.

use std::fmt::{self, Write};

use cortado_platform::thread::CpuTime;
use cortado_platform::{Addr, Bytes, clock};
use rustc_hash::FxHashMap;

use super::inspect::{self, Snapshot};
use super::object::{self, Status};
use super::{lock_search, stop_the_world};
use crate::jdk::threads::VirtualThread;
use crate::{Handle, Thread, gc, jdk, logging, options};

/// A plain dump searches a heap of up to this size for virtual threads. A larger one would make the pause too long.
const LARGEST_SEARCH: Bytes = Bytes::mib(256);

/// Describes all platform threads, and the deadlocks among threads of both kinds. `is_thorough` adds the locks of
/// `java.util.concurrent` that each holds.
pub fn thread_dump(t: &mut Thread, is_thorough: bool) -> String {
    let all = stop_the_world(Some(t), |world| {
        let mut all: Vec<_> = inspect::snapshots_in(world, None, usize::MAX).into_iter().flatten().collect();
        let has_virtual_threads = VirtualThread::CLASS.loaded().is_some_and(|class| class.is_initialized());
        if has_virtual_threads && (is_thorough || gc::heap().usage().used() <= LARGEST_SEARCH) {
            lock_search::add_waiting_virtual_threads(world, &mut all);
        }
        all
    });
    let synchronizers = is_thorough.then(|| lock_search::owned_synchronizers(t));
    let mut text = String::new();
    Dump { t, out: &mut text, synchronizers: synchronizers.as_ref() }
        .all(&all)
        .expect("writing to a string cannot fail");
    text
}

struct Dump<'a> {
    t: &'a Thread,
    out: &'a mut String,
    synchronizers: Option<&'a FxHashMap<i64, Vec<Handle>>>,
}

/// The header's phrase for a status, and the `Thread.State` with its cause.
fn describe(status: Status) -> (&'static str, &'static str) {
    match status {
        Status::New => ("allocated", "NEW"),
        Status::Terminated => ("terminated", "TERMINATED"),
        Status::Runnable => ("runnable", "RUNNABLE"),
        Status::Sleeping => ("waiting on condition", "TIMED_WAITING (sleeping)"),
        Status::Waiting => ("in Object.wait()", "WAITING (on object monitor)"),
        Status::TimedWaiting => ("in Object.wait()", "TIMED_WAITING (on object monitor)"),
        Status::Parked => ("waiting on condition", "WAITING (parking)"),
        Status::TimedParked => ("waiting on condition", "TIMED_WAITING (parking)"),
        Status::Blocked => ("waiting for monitor entry", "BLOCKED (on object monitor)"),
    }
}

impl Dump<'_> {
    fn all(&mut self, all: &[Snapshot]) -> fmt::Result {
        let (release, mode) = (jdk::release(), options::get().vm_info());
        let date = logging::date(clock::wall());
        writeln!(self.out, "{} {}", &date[..10], &date[11..19])?;
        writeln!(self.out, "Full thread dump {} (JDK {release}, {mode}):\n", options::VM_NAME)?;
        let t = self.t;
        all.iter().filter(|it| !object::is_virtual(it.thread.get(t))).try_for_each(|thread| self.thread(thread))?;
        let deadlocks = inspect::deadlocks(self.t, all, true);
        deadlocks.iter().try_for_each(|cycle| self.deadlock(cycle))?;
        match deadlocks.len() {
            0 => Ok(()),
            1 => writeln!(self.out, "Found 1 deadlock.\n"),
            count => writeln!(self.out, "Found {count} deadlocks.\n"),
        }
    }

    fn thread(&mut self, snapshot: &Snapshot) -> fmt::Result {
        let thread = snapshot.thread.get(self.t);
        let (name, id, priority) = (object::name(thread), object::id(thread), object::priority(thread));
        let daemon = if object::is_daemon(thread) { " daemon" } else { "" };
        let cpu = snapshot.os_id.and_then(|id| id.cpu_time(CpuTime::Total)).unwrap_or_default().as_secs_f64() * 1e3;
        let (address, os_id) = (Addr::new(thread.raw().address()), snapshot.os_id.map_or(0, |id| id.0));
        let (phrase, state) = describe(snapshot.status);
        write!(self.out, "\"{name}\" #{id}{daemon} prio={priority} os_prio=0 cpu={cpu:.2}ms ")?;
        writeln!(self.out, "tid={address} nid={os_id:#x} {phrase}\n   java.lang.Thread.State: {state}")?;
        self.stack(snapshot)?;
        if let Some((passenger, trace)) = &snapshot.passenger {
            writeln!(self.out, "   Mounted virtual thread #{}", object::id(passenger.get(self.t)))?;
            trace.locations().iter().try_for_each(|location| writeln!(self.out, "\tat {location}"))?;
        }
        if let Some(synchronizers) = self.synchronizers {
            writeln!(self.out, "\n   Locked ownable synchronizers:")?;
            match synchronizers.get(&id) {
                Some(held) => held.iter().try_for_each(|lock| writeln!(self.out, "\t- {}", self.identify(lock)))?,
                None => writeln!(self.out, "\t- None")?,
            }
        }
        writeln!(self.out)
    }

    fn stack(&mut self, snapshot: &Snapshot) -> fmt::Result {
        let activity = &snapshot.activity;
        let mut locked = activity.locked.iter().peekable();
        for (depth, location) in activity.trace.locations().iter().enumerate() {
            writeln!(self.out, "\tat {location}")?;
            if let Some(blocker) = activity.blocker.as_ref().filter(|_| depth == 0) {
                match snapshot.status {
                    Status::Blocked => self.lock("waiting to lock", blocker)?,
                    Status::Waiting | Status::TimedWaiting => self.lock("waiting on", blocker)?,
                    Status::Parked | Status::TimedParked => self.lock("parking to wait for ", blocker)?,
                    _ => {}
                }
            }
            while let Some(lock) = locked.next_if(|lock| lock.depth == Some(depth)) {
                self.lock("locked", &lock.object)?;
            }
        }
        locked.try_for_each(|lock| self.lock("locked", &lock.object))
    }

    fn lock(&mut self, relation: &str, object: &Handle) -> fmt::Result {
        writeln!(self.out, "\t- {relation} {}", self.identify(object))
    }

    fn identify(&self, object: &Handle) -> String {
        let object = object.get(self.t);
        let mirrored = object.as_class().map(|class| format!(" for {class}")).unwrap_or_default();
        format!("<{}> (a {}{mirrored})", Addr::new(object.raw().address()), object.class())
    }

    fn deadlock(&mut self, cycle: &[&Snapshot]) -> fmt::Result {
        let t = self.t;
        let name = |snapshot: &Snapshot| match (snapshot.thread.get(t), object::name(snapshot.thread.get(t))) {
            (thread, name) if name.is_empty() && object::is_virtual(thread) => {
                format!("virtual thread #{}", object::id(thread))
            }
            (_, name) => name,
        };
        writeln!(self.out, "Found one Java-level deadlock:\n=============================")?;
        for (waiter, holder) in cycle.iter().zip(cycle.iter().cycle().skip(1)) {
            let wish = if waiter.status == Status::Blocked { "to lock monitor" } else { "for ownable synchronizer" };
            let lock = waiter.activity.blocker.as_ref().map(|it| self.identify(it)).unwrap_or_default();
            writeln!(self.out, "\"{}\":\n  waiting {wish} {lock},", name(waiter))?;
            writeln!(self.out, "  which is held by \"{}\"\n", name(holder))?;
        }
        writeln!(self.out, "Java stack information for the threads listed above:\n{:=<51}", "")?;
        for waiter in cycle {
            writeln!(self.out, "\"{}\":", name(waiter))?;
            self.stack(waiter)?;
        }
        writeln!(self.out)
    }
}
