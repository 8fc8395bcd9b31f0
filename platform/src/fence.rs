//! An asymmetric memory fence: free for the side that runs often, a system call for the side that runs rarely.
//!
//! ```text
//!   often:   store a;  light();  load b
//!   rarely:  store b;  heavy();  load a        at least one side sees the other's store
//! ```
//!
//! [`heavy`] interrupts every processor that is running a thread of this process. It uses `membarrier`, but
//! registering for that sleeps for several milliseconds once a process has two threads. So the first call starts the
//! registration in the background. Until it is done, and for good where the call is missing or forbidden, [`heavy`]
//! takes a page's permissions away instead, which makes the kernel interrupt the same processors.

use std::sync::atomic::{self, AtomicBool, Ordering};
use std::sync::{LazyLock, Mutex, PoisonError};

use rustix::thread::{MembarrierCommand, membarrier};

use crate::{Bytes, Owner, Reservation, thread};

static REGISTERED: AtomicBool = AtomicBool::new(false);

/// The frequent side's fence. It emits no instruction.
#[inline(always)]
pub fn light() {
    atomic::compiler_fence(Ordering::SeqCst);
}

/// Acts as a full fence in every thread of the process.
pub fn heavy() {
    if !REGISTERED.load(Ordering::Acquire) || membarrier(MembarrierCommand::PrivateExpedited).is_err() {
        revoke_page();
    }
}

fn revoke_page() {
    static PAGE: LazyLock<Mutex<Reservation>> = LazyLock::new(|| {
        let register = || {
            REGISTERED.store(membarrier(MembarrierCommand::RegisterPrivateExpedited).is_ok(), Ordering::Release);
        };
        // Without the thread, fences stay correct and somewhat slower.
        let _ = thread::spawn(Bytes::kib(64), register);
        Mutex::new(Reservation::new(Owner("fence"), Bytes::PAGE, Bytes::PAGE).expect("no page for fences"))
    });
    let page = PAGE.lock().unwrap_or_else(PoisonError::into_inner);
    page.commit(page.base(), Bytes::PAGE).expect("no page for fences");
    // SAFETY: the page is committed, and the lock makes it ours. The write makes it resident, so that there is a
    // translation to revoke.
    unsafe {
        page.base().as_ptr::<u8>().write_volatile(1);
        page.uncommit(page.base(), Bytes::PAGE).expect("cannot revoke the page for fences");
    }
}
