//! The monitors of agents. They work on any thread, attached or not, and before the VM runs.
//!
//! A thread that a debugger has suspended must not come to hold one, or the debugger could not get it back. So it
//! lets go at once of a monitor that it gets, and tries again when it is resumed.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use cortado_platform::clock::Deadline;
use parking_lot::{Condvar, Mutex};

use crate::Thread;
use crate::threads::{self, Event, Port, State};

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum RawMonitorError {
    NotOwner,
    Interrupted,
}

#[derive(Default)]
pub struct RawMonitor {
    state: Mutex<Holding>,
    is_free: Condvar,
}

#[derive(Default)]
struct Holding {
    /// See [`caller`]. 0 if there is none.
    owner: usize,
    entries: u32,
    waiting: VecDeque<(usize, Bell)>,
}

/// What wakes a waiting thread. An interrupt rings that of a Java thread too.
#[derive(Clone)]
enum Bell {
    Java(&'static Port),
    Own(Arc<Event>),
}

impl Bell {
    fn event(&self) -> &Event {
        match self {
            Bell::Java(port) => &port.bell,
            Bell::Own(event) => event,
        }
    }
}

/// A number that only the calling thread has.
fn caller() -> usize {
    thread_local!(static PLACE: u8 = const { 0 });
    PLACE.with(|place| std::ptr::from_ref(place) as usize)
}

/// The calling thread, if it is attached and has come from native code. In a collector's callback it has not.
fn native_thread() -> Option<&'static mut Thread> {
    // SAFETY: in native code, every other `&mut` to the thread is suspended.
    Thread::current().map(|mut t| unsafe { t.as_mut() }).filter(|t| t.state() == State::Native)
}

/// Runs `look` in the VM, once the thread is not suspended.
fn in_vm<R>(t: &mut Thread, look: impl FnOnce(&Thread) -> R) -> R {
    t.leave_native();
    let outcome = look(t);
    t.enter_native();
    outcome
}

impl RawMonitor {
    pub fn enter(&self) {
        self.enter_times(1);
    }

    fn enter_times(&self, entries: u32) {
        loop {
            let mut state = self.state.lock();
            if state.owner != caller() {
                self.is_free.wait_while(&mut state, |state| state.owner != 0);
            }
            match native_thread().filter(|t| state.owner == 0 && t.is_held()) {
                None => return (state.owner, state.entries) = (caller(), state.entries + entries),
                Some(t) => {
                    drop(state);
                    self.is_free.notify_one();
                    in_vm(t, |_| ());
                }
            }
        }
    }

    fn owned(&self) -> Result<parking_lot::MutexGuard<'_, Holding>, RawMonitorError> {
        Some(self.state.lock()).filter(|state| state.owner == caller()).ok_or(RawMonitorError::NotOwner)
    }

    pub fn exit(&self) -> Result<(), RawMonitorError> {
        let mut state = self.owned()?;
        state.entries -= 1;
        if state.entries == 0 {
            state.owner = 0;
            self.is_free.notify_one();
        }
        Ok(())
    }

    /// Whether no other thread holds the monitor or waits at it.
    pub fn is_unused(&self) -> bool {
        let state = self.state.lock();
        [0, caller()].contains(&state.owner) && state.waiting.is_empty()
    }

    pub fn wait(&self, limit: Option<Duration>) -> Result<(), RawMonitorError> {
        let bell = native_thread().map_or_else(|| Bell::Own(Arc::default()), |t| Bell::Java(t.life.port));
        let entries = {
            let mut state = self.owned()?;
            state.waiting.push_back((caller(), bell.clone()));
            state.owner = 0;
            std::mem::take(&mut state.entries)
        };
        self.is_free.notify_one();

        let deadline = limit.map_or(Deadline::Never, Deadline::after);
        let is_waiting = || self.state.lock().waiting.iter().any(|it| it.0 == caller());
        let is_interrupted =
            |look: fn(&Thread) -> bool| native_thread().is_some_and(|t| !threads::has_halted() && in_vm(t, look));
        while is_waiting() && !is_interrupted(Thread::is_interrupted) && bell.event().take(deadline) {}
        let was_notified = {
            let waiting = &mut self.state.lock().waiting;
            waiting.iter().position(|it| it.0 == caller()).and_then(|position| waiting.remove(position)).is_none()
        };
        // A thread that has taken a notification leaves an interrupt for later, or the notification would be lost.
        let ends_by_interrupt = !was_notified && is_interrupted(threads::take_interrupt);
        self.enter_times(entries);
        if ends_by_interrupt { Err(RawMonitorError::Interrupted) } else { Ok(()) }
    }

    /// Wakes up to `count` waiting threads.
    pub fn notify(&self, count: usize) -> Result<(), RawMonitorError> {
        let waiting = &mut self.owned()?.waiting;
        waiting.drain(..count.min(waiting.len())).for_each(|(_, bell)| bell.event().give());
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::AtomicBool;
    use std::sync::atomic::Ordering::Relaxed;

    use super::*;

    #[test]
    fn wait_gives_up_every_entry_and_takes_them_back() {
        let (monitor, is_done) = (RawMonitor::default(), AtomicBool::new(false));
        monitor.enter();
        monitor.enter();
        std::thread::scope(|scope| {
            scope.spawn(|| {
                assert_eq!(monitor.notify(1), Err(RawMonitorError::NotOwner));
                monitor.enter();
                is_done.store(true, Relaxed);
                assert_eq!(monitor.notify(1).and(monitor.exit()), Ok(()));
            });
            while !is_done.load(Relaxed) {
                assert_eq!(monitor.wait(None), Ok(()));
            }
        });
        assert_eq!([(); 3].map(|()| monitor.exit()), [Ok(()), Ok(()), Err(RawMonitorError::NotOwner)]);
    }
}
