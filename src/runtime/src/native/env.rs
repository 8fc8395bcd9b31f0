//! `JNIEnv`, and what the runtime needs from the library that implements JNI.

use std::mem::offset_of;
use std::ptr::NonNull;
use std::sync::OnceLock;
use std::sync::atomic::AtomicUsize;

use cortado_heap::Slot;
use cortado_platform::Addr;

use super::{GLOBALS, GlobalStock, Locals, SuppliedFn, WEAK_GLOBALS};
use crate::{Method, MethodRef, Thread};

static HOST: OnceLock<Host> = OnceLock::new();

/// The part of JNI that lives above the runtime.
pub struct Host {
    /// The function table: the address of each function, by its number in `jni.h`. Agents may replace them.
    pub functions: &'static [AtomicUsize],
    /// Finds the VM's own implementation of a native method of the boot loader.
    pub supplied: fn(&Method) -> Option<SuppliedFn>,
    pub observer: Option<&'static dyn Observer>,
}

/// The JNI checker's view of what happens outside the function table.
pub trait Observer: Sync {
    /// `method` is about to run `code`. `words` are its C arguments, and may be replaced.
    fn entering(&self, t: &mut Thread, method: MethodRef, code: Addr, words: &mut [u64]);

    /// The method that entered last has returned `word`. Returns what it is taken to have returned.
    fn returning(&self, t: &mut Thread, method: MethodRef, word: u64) -> u64;

    /// The thread has run its last Java code, and still holds its monitors.
    fn thread_ending(&self, t: &mut Thread);

    /// Why no symbol was found for `method`.
    fn explain_unlinked(&self, method: MethodRef) -> String;
}

#[inline]
pub fn observer() -> Option<&'static dyn Observer> {
    host()?.observer
}

/// The table that every `JNIEnv` points to. It is empty until there is a host.
pub fn functions() -> &'static [AtomicUsize] {
    host().map_or(&[], |host| host.functions)
}

/// Must precede the first thread.
pub fn install(host: Host) {
    HOST.get_or_init(|| host);
}

#[inline]
pub(super) fn host() -> Option<&'static Host> {
    HOST.get()
}

/// A thread's share of JNI. Its address is the thread's `JNIEnv *`.
#[repr(C)]
pub struct JniState {
    functions: *const AtomicUsize,
    pub locals: Locals,
    pub globals: GlobalStock,
    pub weak_globals: GlobalStock,
}

impl JniState {
    /// Two addresses: see [`Locals`].
    pub const LOCALS_TOP_OFFSET: usize = offset_of!(JniState, locals) + Locals::TOP_OFFSET;
    pub const LOCALS_BASE_OFFSET: usize = offset_of!(JniState, locals) + Locals::BASE_OFFSET;

    /// The thread's roots. Some are null.
    pub fn for_each_slot(&self, visit: impl FnMut(Slot)) {
        self.locals.for_each_slot(visit);
    }
}

impl Default for JniState {
    fn default() -> JniState {
        JniState {
            functions: host().map_or(std::ptr::null(), |host| host.functions.as_ptr()),
            locals: Locals::default(),
            globals: GlobalStock::new(&GLOBALS),
            weak_globals: GlobalStock::new(&WEAK_GLOBALS),
        }
    }
}

/// `JNIEnv *`.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub struct Env(NonNull<JniState>);

impl Env {
    /// From the start of the thread.
    pub const OFFSET: usize = offset_of!(Thread, jni);

    #[inline(always)]
    pub fn of(t: &Thread) -> Env {
        Env::at(NonNull::from(t))
    }

    /// That of the calling thread, if it is attached.
    #[inline]
    pub fn current() -> Option<Env> {
        Thread::current().map(Env::at)
    }

    #[inline(always)]
    fn at(thread: NonNull<Thread>) -> Env {
        // SAFETY: the field is inside the thread.
        Env(unsafe { thread.byte_add(Env::OFFSET) }.cast())
    }

    #[inline(always)]
    pub fn address(self) -> usize {
        self.0.as_ptr() as usize
    }

    /// # Safety
    /// It is the calling thread's, which is attached and is running native code.
    #[inline(always)]
    pub unsafe fn thread<'t>(self) -> &'t mut Thread {
        // SAFETY: the caller's promise. Every other `&mut` to the thread is suspended in a call to that native code.
        unsafe { self.0.byte_sub(Env::OFFSET).cast().as_mut() }
    }
}
