//! What the checker knows about the calling thread.

use std::cell::{Cell, RefCell};
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use cortado_platform::Addr;
use cortado_runtime::native::JObject;
use rustc_hash::FxHashMap;

use super::fault::Fault;
use super::globals::KnownGlobals;
use super::ids::KnownIds;
use super::loans::{Loan, Quarantine};
use super::locals::LocalRecords;
use super::site::Site;
use super::trace::Origin;

#[derive(Default)]
pub struct State {
    pub locals: LocalRecords,
    pub globals: KnownGlobals,
    pub ids: KnownIds,
    /// The native methods that are running, outermost first.
    pub natives: Vec<NativeCall>,
    /// The errors that they are to throw, each with the length of that list when it was found.
    pub errors: Vec<(usize, String)>,
    /// Tells one native call from any other, on any thread.
    pub epoch: u64,
    /// The open critical sections, oldest first.
    pub criticals: Vec<Loan>,
    /// The addresses of other loans that the running native methods have taken, and may still give back.
    pub fresh_loans: Vec<usize>,
    pub quarantine: Quarantine,
    /// Each `MonitorEnter` that has not been undone, with a weak reference to its object.
    pub monitors: Vec<(JObject, Site)>,
    /// A call into Java that nobody has asked the outcome of.
    pub unchecked: Option<Site>,
    /// Faults of the current call that do not prevent it.
    #[expect(clippy::vec_box, reason = "faults travel boxed, to keep results small")]
    pub noted: Vec<Box<Fault>>,
    /// The last class that a native method was seen to return rightly, as its address, with that method's.
    pub good_result: (u32, u32),
    pub origins: FxHashMap<Addr, Origin>,
}

pub struct NativeCall {
    pub code: Addr,
    /// The lengths of the lists of the same names, at its start.
    pub frames: usize,
    pub criticals: usize,
    pub fresh_loans: usize,
}

thread_local! {
    /// A leaked box. It has no destructor, since libraries use JNI from theirs; [`discard`] frees it.
    static STATE: Cell<*const RefCell<State>> = const { Cell::new(std::ptr::null()) };
}

/// Runs `work`, which runs no Java or native code, on the calling thread's state.
#[inline(always)]
pub fn with<R>(work: impl FnOnce(&mut State) -> R) -> R {
    // SAFETY: the box is this thread's, and `discard` does not free it while it is borrowed.
    work(&mut unsafe { STATE.get().as_ref() }.unwrap_or_else(fresh).borrow_mut())
}

#[cold]
fn fresh() -> &'static RefCell<State> {
    static THREADS: AtomicU32 = AtomicU32::new(0);
    let state = State { epoch: u64::from(THREADS.fetch_add(1, Relaxed)) << u32::BITS, ..State::default() };
    let state = Box::leak(Box::new(RefCell::new(state)));
    STATE.set(state);
    state
}

pub fn discard() {
    // Borrowing it proves that it exists and is not in use.
    with(|_| ());
    // SAFETY: it came from a box, and this was the only pointer to it.
    drop(unsafe { Box::from_raw(STATE.replace(std::ptr::null()).cast_mut()) });
}
