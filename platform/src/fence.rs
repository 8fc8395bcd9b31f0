//! An asymmetric memory fence: free for the side that runs often, a system call for the side that runs rarely.
//!
//! ```text
//!   often:   store a;  light();  load b
//!   rarely:  store b;  heavy();  load a        at least one side sees the other's store
//! ```
//!
//! [`heavy`] interrupts every processor that is running a thread of this process. `membarrier` does that, but
//! registering for it sleeps for milliseconds once a process has two threads, and even holds up its exit. So the
//! first fences take a page's permissions away instead, which makes the kernel interrupt the same processors, and a
//! process that goes on fencing registers in the background. Where `membarrier` is missing or forbidden, the page stays.

use std::sync::atomic::{self, AtomicBool, AtomicUsize, Ordering};
use std::sync::{LazyLock, Once};

use parking_lot::Mutex;
use rustix::thread::{MembarrierCommand, membarrier};

use crate::{Bytes, Owner, Reservation, thread};

const FENCES_BEFORE_REGISTERING: usize = 256;

static REGISTERED: AtomicBool = AtomicBool::new(false);

/// The frequent side's fence. It emits no instruction.
#[inline(always)]
pub fn light() {
    atomic::compiler_fence(Ordering::SeqCst);
}

/// Acts as a full fence in every thread of the process.
pub fn heavy() {
    static PREPARED: Once = Once::new();
    PREPARED.call_once(|| {
        if revokes_pages_without_interrupts() {
            register();
        }
    });
    if !REGISTERED.load(Ordering::Acquire) || membarrier(MembarrierCommand::PrivateExpedited).is_err() {
        revoke_page();
    }
}

fn register() {
    REGISTERED.store(membarrier(MembarrierCommand::RegisterPrivateExpedited).is_ok(), Ordering::Release);
}

/// Whether the processor has AMD's `INVLPGB`, with which the kernel can drop a translation everywhere by broadcast.
fn revokes_pages_without_interrupts() -> bool {
    const EXTENDED_FEATURES: u32 = 0x8000_0008;
    const INVLPGB: u32 = 1 << 3;
    std::arch::x86_64::__cpuid(EXTENDED_FEATURES).ebx & INVLPGB != 0
}

fn revoke_page() {
    static USES: AtomicUsize = AtomicUsize::new(0);
    static PAGE: LazyLock<Mutex<Reservation>> = LazyLock::new(|| {
        Mutex::new(Reservation::new(Owner("fence"), Bytes::PAGE, Bytes::PAGE).expect("no page for fences"))
    });
    if USES.fetch_add(1, Ordering::Relaxed) == FENCES_BEFORE_REGISTERING {
        // Without the thread, fences stay correct and somewhat slower.
        let _ = thread::spawn(Bytes::kib(64), register);
    }
    let page = PAGE.lock();
    page.commit(page.base(), Bytes::PAGE).expect("no page for fences");
    // SAFETY: the page is committed, and the lock makes it ours. The write makes it resident, so that there is a
    // translation to revoke.
    unsafe {
        page.base().as_ptr::<u8>().write_volatile(1);
        page.uncommit(page.base(), Bytes::PAGE).expect("cannot revoke the page for fences");
    }
}
