//! An inflated lock.
//!
//! Unlocking does not hand the lock over: it frees it and wakes one contender, the heir, who then competes with
//! newcomers. While an heir is awake no other is woken. A notified thread moves straight to the contenders, so it
//! wakes once, when the lock is free. An unmounted virtual thread is never an heir, but is woken besides one: it may
//! need the very carrier that sleeps here.
//!
//! ```text
//!   contender:  join the queue;  needs_wake = true;  fence;  try to lock, else sleep
//!   owner:      owner = none;                        fence;  if needs_wake { wake the first in the queue }
//! ```

use std::num::NonZeroU64;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};

use cortado_heap::{ObjRef, Slot};
use cortado_platform::clock::Deadline;
use parking_lot::{Mutex, MutexGuard};

use super::queues::{Queues, Ticket, Waiter};
use super::spinning::spin_until;
use super::unmounted;
use crate::thread::Root;
use crate::threads::Port;
use crate::threads::object::{self, Status};
use crate::{Ref, Thread};

/// Who holds a monitor. The three kinds differ in their two lowest bits.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
#[repr(transparent)]
pub(crate) struct Owner(NonZeroU64);

impl Owner {
    /// Whoever has the object on its lock stack.
    pub(super) const ANONYMOUS: Owner = Owner(NonZeroU64::new(2).unwrap());

    pub(super) fn platform(port: &'static Port) -> Owner {
        Owner(NonZeroU64::new(port.address() as u64).expect("a reference is not null"))
    }

    pub(super) fn of_virtual(thread: Ref<'_>) -> Owner {
        Owner(NonZeroU64::MIN | (object::id(thread) as u64) << 1)
    }
}

pub(super) struct Monitor {
    object: Root,
    /// An [`Owner`], or 0.
    pub(super) owner: AtomicU64,
    /// Entries beyond the first. Only the owner uses this.
    pub(super) recursions: AtomicU32,
    /// Whether an unlock has someone to wake. It follows from `queues`.
    pub(super) needs_wake: AtomicBool,
    queues: Mutex<Contention>,
}

#[derive(Default)]
struct Contention {
    queues: Queues,
    /// The sleeper that was woken last, until it has the lock or sleeps again.
    heir: Option<Ticket>,
}

/// The locked queues. No thread reaches a safepoint while it holds them.
struct Locked<'a>(&'a Monitor, MutexGuard<'a, Contention>);

impl Locked<'_> {
    /// Takes a thread out of the competition for the lock.
    fn withdraw(&mut self, ticket: Ticket) {
        self.remove_contender(ticket);
        self.1.heir.take_if(|heir| *heir == ticket);
    }
}

impl Deref for Locked<'_> {
    type Target = Queues;

    fn deref(&self) -> &Queues {
        &self.1.queues
    }
}

impl DerefMut for Locked<'_> {
    fn deref_mut(&mut self) -> &mut Queues {
        &mut self.1.queues
    }
}

impl Drop for Locked<'_> {
    fn drop(&mut self) {
        let needs_wake = !self.unmounted.is_empty() || (!self.sleeping.is_empty() && self.1.heir.is_none());
        if self.0.needs_wake.load(Relaxed) != needs_wake {
            self.0.needs_wake.store(needs_wake, SeqCst);
        }
    }
}

impl Monitor {
    pub fn new(object: Ref<'_>, owner: Option<Owner>) -> Monitor {
        Monitor {
            object: Root::new(Some(object)),
            owner: AtomicU64::new(owner.map_or(0, |owner| owner.0.get())),
            recursions: AtomicU32::new(0),
            needs_wake: AtomicBool::new(false),
            queues: Mutex::default(),
        }
    }

    #[inline]
    pub fn raw_object(&self) -> ObjRef {
        self.object.slot().load().expect("a monitor has an object")
    }

    pub fn object<'t>(&self, t: &'t Thread) -> Ref<'t> {
        self.object.get(t).expect("a monitor has an object")
    }

    #[inline]
    pub fn owner(&self) -> Option<Owner> {
        NonZeroU64::new(self.owner.load(SeqCst)).map(Owner)
    }

    #[inline]
    pub fn is_owned_by(&self, t: &Thread) -> bool {
        self.owner() == Some(t.locks.owner.get())
    }

    pub fn is_idle(&self) -> bool {
        self.owner().is_none() && self.lock().is_empty()
    }

    pub fn for_each_root(&self, mut visit: impl FnMut(Slot)) {
        visit(self.object.slot());
        self.lock().for_each_root(visit);
    }

    fn lock(&self) -> Locked<'_> {
        Locked(self, self.queues.lock())
    }

    /// Moves the lock from `t`'s lock stack into this monitor, if it is there.
    #[inline]
    pub fn claim(&self, t: &Thread) {
        if self.owner() == Some(Owner::ANONYMOUS)
            && let Some(recursions) = t.locks.stack.remove(self.object(t))
        {
            self.recursions.store(recursions, Relaxed);
            self.owner.store(t.locks.owner.get().0.get(), Relaxed);
            t.locks.inflated.update(|count| count + 1);
        }
    }

    #[inline]
    pub fn try_enter(&self, t: &Thread) -> bool {
        let me = t.locks.owner.get();
        match self.owner() {
            None if self.owner.compare_exchange(0, me.0.get(), SeqCst, SeqCst).is_ok() => {
                t.locks.inflated.update(|count| count + 1);
            }
            Some(owner) if owner == me => self.recursions.store(self.recursions.load(Relaxed) + 1, Relaxed),
            _ => return false,
        }
        true
    }

    /// `t` must be the owner.
    #[inline]
    pub fn exit(&self, t: &Thread) {
        match self.recursions.load(Relaxed) {
            0 => self.release(t),
            recursions => self.recursions.store(recursions - 1, Relaxed),
        }
    }

    #[inline]
    fn release(&self, t: &Thread) {
        t.locks.inflated.update(|count| count - 1);
        self.owner.store(0, SeqCst);
        self.after_release(t);
    }

    #[inline]
    pub fn after_release(&self, t: &Thread) {
        if self.needs_wake.load(SeqCst) {
            self.wake_contenders(t);
        }
    }

    #[cold]
    fn wake_contenders(&self, t: &Thread) {
        let mut locked = self.lock();
        let heir = locked.1.heir.is_none().then(|| locked.sleeping.pop_first()).flatten();
        locked.1.heir = locked.1.heir.or(heir.as_ref().map(|&(ticket, _)| ticket));
        let unmounted = locked.unmounted.pop_first();
        drop(locked);
        for (_, waiter) in heir.into_iter().chain(unmounted) {
            match waiter.port {
                Some(port) => port.bell.give(),
                None => unmounted::unblock(t, waiter.thread.get(t).expect("a virtual thread has an object")),
            }
        }
    }

    fn sleeper(t: &Thread) -> Waiter {
        Waiter { thread: Root::new(t.carrier_object()), port: Some(t.life.port) }
    }

    /// Takes the lock, which `t` must not have, or else leaves `waiter` in the queue for it.
    pub fn enter_or_queue(&self, t: &Thread, ticket: Ticket, waiter: Waiter) -> bool {
        let entered = self.try_enter(t) || {
            let mut locked = self.lock();
            locked.withdraw(ticket);
            locked.add_contender(ticket, waiter);
            drop(locked);
            self.try_enter(t)
        };
        if entered {
            self.lock().withdraw(ticket);
        }
        entered
    }

    /// Sleeps until `t` has the lock, which it must not have now.
    pub fn enter_blocking(&self, t: &mut Thread, ticket: Ticket) {
        let (port, try_or_queue) = (t.life.port, |t: &Thread| self.enter_or_queue(t, ticket, Monitor::sleeper(t)));
        if try_or_queue(t) {
            return;
        }
        t.with_status(Status::Blocked, |t| {
            loop {
                t.blocking(|| port.bell.take(Deadline::Never));
                // The heir takes its time, so that a busy owner is not made to wake another at once.
                let _ = self.owner().is_none() || spin_until(|| self.owner().is_none());
                self.stand_aside_if_held(t, ticket);
                if try_or_queue(t) {
                    break;
                }
            }
        });
    }

    /// A thread that is suspended leaves the competition until it is resumed, and passes its wake on.
    fn stand_aside_if_held(&self, t: &mut Thread, ticket: Ticket) {
        if t.is_held() {
            self.lock().withdraw(ticket);
            self.wake_contenders(t);
            t.hold_if_asked();
        }
    }

    /// Joins the wait set and unlocks completely. Returns the ticket, and the recursions to restore afterwards.
    pub fn begin_wait(&self, t: &Thread, waiter: Waiter) -> (Ticket, u32) {
        let ticket = Ticket::next();
        self.lock().waiting.insert(ticket, waiter);
        let recursions = self.recursions.swap(0, Relaxed);
        self.release(t);
        (ticket, recursions)
    }

    /// Leaves the wait set. Returns false if a notification has taken the thread out already.
    pub fn stop_waiting(&self, ticket: Ticket) -> bool {
        self.lock().waiting.remove(&ticket).is_some()
    }

    pub fn restore_recursions(&self, recursions: u32) {
        self.recursions.store(recursions, Relaxed);
    }

    /// `Object.wait` for the owner. Returns with the lock, and says whether the thread was notified.
    pub fn wait_blocking(&self, t: &mut Thread, status: Status, deadline: Deadline) -> bool {
        let port = t.life.port;
        // A notification changes the status, so it is set before one can come, and reset after none can.
        let (ticket, recursions, notified) = t.with_status(status, |t| {
            let (ticket, recursions) = self.begin_wait(t, Monitor::sleeper(t));
            while !t.is_interrupted()
                && t.blocking(|| port.bell.take(deadline))
                && self.lock().waiting.contains_key(&ticket)
            {}
            let notified = !self.stop_waiting(ticket);
            self.stand_aside_if_held(t, ticket);
            (ticket, recursions, notified)
        });
        self.enter_blocking(t, ticket);
        self.restore_recursions(recursions);
        notified
    }

    /// Moves up to `count` waiting threads to the contenders. `t` must be the owner.
    pub fn notify(&self, t: &Thread, count: usize) {
        let mut locked = self.lock();
        for _ in 0..count {
            let Some((ticket, waiter)) = locked.waiting.pop_first() else { break };
            match waiter.thread.get(t) {
                Some(thread) if waiter.port.is_some() => object::set_status(thread, Status::Blocked),
                Some(thread) => object::mark_notified(thread),
                None => {}
            }
            locked.add_contender(ticket, waiter);
        }
    }
}
