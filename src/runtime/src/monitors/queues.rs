//! The threads that wait at one monitor. Each has a ticket, which gives both its place and a way to find it again.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use cortado_heap::Slot;

use crate::thread::Root;
use crate::threads::Port;

/// Lower tickets go first. A thread keeps its ticket until it has the lock, so it never loses its place.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub(crate) struct Ticket(pub u64);

impl Ticket {
    /// No two are alike, as a monitor may be deflated and made again while an unmounted thread holds its ticket.
    pub fn next() -> Ticket {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Ticket(NEXT.fetch_add(1, Relaxed))
    }
}

pub(super) struct Waiter {
    /// The `java.lang.Thread` that shows the wait in its state.
    pub thread: Root,
    /// Where it sleeps. An unmounted virtual thread has no port.
    pub port: Option<&'static Port>,
}

type Queue = BTreeMap<Ticket, Waiter>;

#[derive(Default)]
pub(super) struct Queues {
    /// In `Object.wait`.
    pub waiting: Queue,
    /// Asleep until the lock is free.
    pub sleeping: Queue,
    /// Unmounted until the lock is free.
    pub unmounted: Queue,
}

impl Queues {
    /// Queues a thread for the lock.
    pub fn add_contender(&mut self, ticket: Ticket, waiter: Waiter) {
        if waiter.port.is_some() { &mut self.sleeping } else { &mut self.unmounted }.insert(ticket, waiter);
    }

    pub fn remove_contender(&mut self, ticket: Ticket) {
        self.sleeping.remove(&ticket).or_else(|| self.unmounted.remove(&ticket));
    }

    pub fn is_empty(&self) -> bool {
        self.all().next().is_none()
    }

    pub fn for_each_root(&self, mut visit: impl FnMut(Slot)) {
        self.all().for_each(|waiter| visit(waiter.thread.slot()));
    }

    fn all(&self) -> impl Iterator<Item = &Waiter> {
        [&self.waiting, &self.sleeping, &self.unmounted].into_iter().flat_map(Queue::values)
    }
}
