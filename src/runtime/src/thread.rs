//! The VM's record of one operating-system thread. Generated code keeps its address in `r15`.

use std::cell::{Cell, RefCell};
use std::marker::PhantomPinned;
use std::mem::offset_of;
use std::ptr::NonNull;
use std::sync::atomic::AtomicU32;

use cortado_heap::{Mutator, Slot};
use cortado_platform::thread::OsThreadId;

use crate::Ref;
use crate::continuations::{Mounts, RootCache};
use crate::debugging::DebugState;
use crate::frames::Anchor;
use crate::linking::OldVerification;
use crate::monitors::Locks;
use crate::native::JniState;
use crate::object::Handles;
use crate::stack::Walks;
use crate::threads::{self, Control, Life, Stack};

/// A thread that may run Java code. It never moves, and only that thread has a `&mut` to it.
///
/// Other threads use its [`Control`] at any time, and the rest only while they have it stopped.
///
/// State that has a destructor belongs here and not in a `thread_local!`: libraries call Java from their own
/// thread-exit destructors, which run after those of Rust.
#[repr(C)]
pub struct Thread {
    // What generated code uses most comes first, within reach of a one-byte displacement.
    pub(crate) control: Control,
    pub mutator: Mutator,
    pub anchor: Anchor,
    /// The exception that is being thrown.
    pub exception: Root,
    /// What `Thread.currentThread()` returns: the mounted virtual thread, or else the carrier.
    pub(crate) current: Root,
    /// The platform thread's own `java.lang.Thread`.
    pub(crate) carrier: Root,
    pub scoped_value_cache: Root,
    pub(crate) locks: Locks,
    pub handles: Handles,
    pub jni: JniState,
    pub(crate) stack: Stack,
    pub(crate) life: Life,
    pub(crate) mounts: Mounts,
    pub(crate) root_cache: RefCell<RootCache>,
    pub debug: DebugState,
    pub(crate) walks: Walks,
    pub(crate) old_verification: OldVerification,
    /// What the last deoptimization has built, for its stub to copy to the stack.
    pub(crate) deoptimized_frames: RefCell<Vec<u64>>,
    hash_state: Cell<u32>,
    /// Tells the compiler that a `&mut Thread` is not the only way to this memory.
    shared: PhantomPinned,
}

thread_local! {
    static CURRENT: Cell<Option<NonNull<Thread>>> = const { Cell::new(None) };
}

impl Thread {
    /// A `u64`. A method whose frame would reach below it calls [`stack_check`](crate::threads::stack_check).
    pub const STACK_LIMIT_OFFSET: usize = offset_of!(Thread, control.stack_limit);
    /// A `u32`. While it is not 0, a loop calls [`poll`](crate::threads::poll).
    pub const POLL_OFFSET: usize = offset_of!(Thread, control.requests);
    /// A `u32` that holds a [`State`](crate::threads::State).
    pub const STATE_OFFSET: usize = offset_of!(Thread, control.state);
    pub const MUTATOR_OFFSET: usize = offset_of!(Thread, mutator);
    /// A reference.
    pub const EXCEPTION_OFFSET: usize = offset_of!(Thread, exception);
    /// A reference.
    pub const CURRENT_THREAD_OFFSET: usize = offset_of!(Thread, current);
    /// A reference.
    pub const CARRIER_THREAD_OFFSET: usize = offset_of!(Thread, carrier);
    /// A reference.
    pub const SCOPED_VALUE_CACHE_OFFSET: usize = offset_of!(Thread, scoped_value_cache);

    pub(crate) fn new(life: Life) -> Box<Thread> {
        Box::new(Thread {
            control: Control::default(),
            mutator: Mutator::new(),
            anchor: Anchor::default(),
            exception: Root::default(),
            current: Root::default(),
            carrier: Root::default(),
            scoped_value_cache: Root::default(),
            locks: Locks::new(life.port),
            handles: Handles::default(),
            jni: JniState::default(),
            stack: Stack::default(),
            hash_state: Cell::new((life.serial as u32).wrapping_mul(0x9e37_79b9) ^ 0x2545_f491 | 1),
            life,
            mounts: Mounts::default(),
            root_cache: RefCell::default(),
            debug: DebugState::default(),
            walks: Walks::default(),
            old_verification: OldVerification::default(),
            deoptimized_frames: RefCell::default(),
            shared: PhantomPinned,
        })
    }

    /// The calling thread, if it is attached. Pass the thread on instead wherever that is possible.
    #[inline]
    pub fn current() -> Option<NonNull<Thread>> {
        CURRENT.get()
    }

    pub(crate) fn set_current(thread: Option<NonNull<Thread>>) {
        CURRENT.set(thread);
    }

    /// `None` until the thread has begun to run.
    pub fn os_id(&self) -> Option<OsThreadId> {
        self.life.os_id.get().copied()
    }

    /// What `Thread.currentThread()` returns. There is none in the first moments of boot.
    #[inline]
    pub fn current_object(&self) -> Option<Ref<'_>> {
        self.current.get(self)
    }

    /// The `java.lang.Thread` of the platform thread, even while it carries a virtual thread.
    #[inline]
    pub fn carrier_object(&self) -> Option<Ref<'_>> {
        self.carrier.get(self)
    }

    /// The name of [`Thread::current_object`], or nothing.
    pub fn name(&self) -> String {
        self.current_object().map(threads::object::name).unwrap_or_default()
    }

    /// The name of [`Thread::carrier_object`], or nothing.
    pub fn carrier_name(&self) -> String {
        self.carrier_object().map(threads::object::name).unwrap_or_default()
    }

    #[inline]
    pub fn set_current_object(&self, object: Ref<'_>) {
        self.current.set(Some(object));
    }

    /// Goes on with another fixed sequence.
    pub(crate) fn restart_identity_hashes(&self) {
        self.hash_state.set(0x6c07_8965);
    }

    /// `System.identityHashCode`.
    #[inline]
    pub fn identity_hash(&self, object: Ref<'_>) -> u32 {
        object.raw().identity_hash(|| {
            // Marsaglia's xorshift.
            let mut state = self.hash_state.get();
            state ^= state << 13;
            state ^= state >> 17;
            state ^= state << 5;
            self.hash_state.set(state);
            state
        })
    }

    /// Visits all of this thread's roots but those in its frames. Some may hold null.
    pub fn for_each_root(&self, mut visit: impl FnMut(Slot)) {
        let own = [&self.exception, &self.current, &self.carrier, &self.scoped_value_cache, &self.life.async_exception];
        own.into_iter().chain(self.debug.roots()).for_each(|root| visit(root.slot()));
        self.locks.for_each_root(&mut visit);
        self.handles.for_each_slot(&mut visit);
        self.jni.for_each_slot(&mut visit);
    }
}

/// A reference outside the heap. Whoever owns one shows its slot to the collector.
#[derive(Default)]
#[repr(transparent)]
pub struct Root(AtomicU32);

impl Root {
    pub const fn null() -> Root {
        Root(AtomicU32::new(0))
    }

    #[inline]
    pub fn new(object: Option<Ref<'_>>) -> Root {
        Root(AtomicU32::new(Ref::bits(object)))
    }

    #[inline]
    pub fn get<'t>(&self, t: &'t Thread) -> Option<Ref<'t>> {
        Ref::load(t, self.slot())
    }

    #[inline]
    pub fn set(&self, object: Option<Ref<'_>>) {
        self.slot().set(object.map(Ref::raw));
    }

    /// Returns the object and leaves null.
    #[inline]
    pub fn take<'t>(&self, t: &'t Thread) -> Option<Ref<'t>> {
        let object = self.get(t);
        self.set(None);
        object
    }

    #[inline]
    pub fn slot(&self) -> Slot {
        // SAFETY: the owner has the collector keep the reference current.
        unsafe { Slot::at(self.0.as_ptr() as usize) }
    }
}
