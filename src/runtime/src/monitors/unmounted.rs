//! Virtual threads at monitors, while they have no carrier.
//!
//! Such a thread cannot be woken directly. It goes on a list that the library's unblocker thread takes from the VM.

use parking_lot::Mutex;

use super::queues::{Ticket, Waiter};
use super::{Owner, table};
use crate::jdk::threads::VirtualThread;
use crate::thread::Root;
use crate::threads::Event;
use crate::{Handle, Ref, Thread};

/// The threads to unblock, linked through their `next` fields.
pub(super) static TO_UNBLOCK: Mutex<Root> = Mutex::new(Root::null());
static LIST_HAS_GROWN: Event = Event::new();

/// Whose monitors a platform thread holds for the moment, and how many.
#[derive(Clone, Copy)]
pub(crate) struct Holdings {
    owner: Owner,
    pub monitors: u32,
}

impl Holdings {
    pub fn of_virtual(thread: Ref<'_>, monitors: u32) -> Holdings {
        Holdings { owner: Owner::of_virtual(thread), monitors }
    }
}

/// Returns the thread's holdings, and replaces them if there are `new` ones. Thin locks are inflated first, since a
/// lock stack does not say whose its entries are.
#[inline]
pub(crate) fn exchange_holdings(t: &Thread, new: Option<Holdings>) -> Holdings {
    while let Some(object) = t.locks.stack.objects(t).next() {
        table::inflate(t, object);
    }
    let old = Holdings { owner: t.locks.owner.get(), monitors: t.locks.inflated.get() };
    t.locks.owner.set(new.unwrap_or(old).owner);
    t.locks.inflated.set(new.unwrap_or(old).monitors);
    old
}

/// Whether the thread has taken locks since it held these many monitors and no thin lock.
pub(crate) fn holds_more_than(t: &Thread, monitors: u32) -> bool {
    t.locks.stack.objects(t).next().is_some() || t.locks.inflated.get() > monitors
}

/// The current virtual thread's place at a monitor, which it keeps from one mount to the next.
#[derive(Clone, Copy)]
pub(crate) struct Claim {
    pub ticket: Ticket,
    /// To restore after a wait.
    pub recursions: u32,
    /// Whether a wait has ended without a notification.
    pub gave_up: bool,
}

impl Claim {
    pub fn new() -> Claim {
        Claim { ticket: Ticket::next(), recursions: 0, gave_up: false }
    }

    /// Joins the wait set of `object`, which the thread holds, and unlocks it.
    pub fn begin_wait(t: &Thread, object: Ref<'_>) -> Claim {
        let (ticket, recursions) = table::inflate(t, object).begin_wait(t, waiter(t));
        Claim { ticket, recursions, gave_up: false }
    }

    /// Takes the lock, or else queues the thread to be unblocked when it is free.
    pub fn try_enter(&mut self, t: &Thread, object: Ref<'_>) -> bool {
        let monitor = table::inflate(t, object);
        self.gave_up |= monitor.stop_waiting(self.ticket);
        let entered = monitor.enter_or_queue(t, self.ticket, waiter(t));
        if entered {
            monitor.restore_recursions(self.recursions);
        }
        entered
    }
}

fn waiter(t: &Thread) -> Waiter {
    Waiter { thread: Root::new(t.current_object()), port: None }
}

/// Has the library schedule `thread` again.
pub(super) fn unblock(t: &Thread, thread: Ref<'_>) {
    let head = TO_UNBLOCK.lock();
    // The library clears the flag before it unblocks the thread.
    if !thread.read(&VirtualThread::onWaitingList) {
        thread.write(&VirtualThread::onWaitingList, true);
        thread.write_ref(t, &VirtualThread::next, head.get(t));
        head.set(Some(thread));
        drop(head);
        LIST_HAS_GROWN.give();
    }
}

/// `VirtualThread.takeVirtualThreadListToUnblock`: waits until the list is not empty.
pub fn take_threads_to_unblock(t: &mut Thread) -> Handle {
    loop {
        if let Some(first) = TO_UNBLOCK.lock().take(t) {
            return first.root(t);
        }
        t.blocking(|| LIST_HAS_GROWN.take(cortado_platform::clock::Deadline::Never));
    }
}
