//! How threads begin and end: those that Java code starts, and foreign ones that attach.
//!
//! A thread's record is in the registry, and so among the roots, from before it holds its first reference until
//! after it has dropped its last.

use std::cell::Cell;
use std::io;
use std::ptr::NonNull;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use cortado_platform::Bytes;
use cortado_platform::signal::SignalStack;
use cortado_platform::stack::{GuardPages, StackBounds};
use cortado_platform::thread::{self as os, OsThreadId};

use super::object::{self, Status};
use super::{Port, Stack, Tally, crash, has_halted, registry};
use crate::jdk::errors;
use crate::jdk::threads::{JavaThread, ThreadGroup};
use crate::metadata::RootCell;
use crate::thread::Root;
use crate::{Arg, Handle, Loader, Ref, Thread, Throws, debugging, errln, monitors, options, recording};

/// The groups that threads join when they attach.
struct Groups {
    system: &'static RootCell,
    main: &'static RootCell,
}

static GROUPS: OnceLock<Groups> = OnceLock::new();

/// Who a thread is, and what it has been through.
pub(crate) struct Life {
    pub serial: u64,
    pub port: &'static Port,
    pub daemon: bool,
    /// Whether it is one of the VM's own, which Java code never learns of.
    pub is_hidden: bool,
    /// Whether the thread existed before it joined the VM.
    is_attached: bool,
    /// Whether the thread's object is complete and has not terminated.
    is_visible: AtomicBool,
    /// Set once the thread runs.
    pub os_id: OnceLock<OsThreadId>,
    /// What the thread throws at its next poll.
    pub async_exception: Root,
    /// Times that it had to wait for a monitor.
    pub blocked: Tally,
    /// Times that it waited, slept or parked.
    pub waited: Tally,
    /// What has to be undone on the thread itself when it leaves.
    fittings: Cell<(Option<SignalStack>, Option<GuardPages>)>,
}

impl Thread {
    /// Renames the operating system's thread, unless it is a host's, which keeps the name that the host gave it.
    pub fn set_native_name(&self, name: &str) {
        if !self.life.is_attached {
            os::set_name(name);
        }
    }
}

impl Life {
    pub fn is_visible(&self) -> bool {
        self.is_visible.load(Relaxed)
    }
}

/// A record that is in the registry, and whose thread is still to take it over.
struct Listed(NonNull<Thread>);

// SAFETY: the record holds nothing of the thread that made it, and that thread does not use it again.
unsafe impl Send for Listed {}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Java { daemon: bool },
    Hidden,
}

impl Listed {
    /// Lists a new record. `starter` is the calling thread and the object for the new one, if it has one yet.
    fn new(role: Role, starter: Option<(&mut Thread, &Handle)>) -> Listed {
        static SERIAL: AtomicU64 = AtomicU64::new(0);
        let thread = Thread::new(Life {
            serial: SERIAL.fetch_add(1, Relaxed),
            port: Port::acquire(),
            daemon: role != Role::Java { daemon: false },
            is_hidden: role == Role::Hidden,
            is_attached: starter.is_none(),
            is_visible: AtomicBool::new(starter.is_some()),
            os_id: OnceLock::new(),
            async_exception: Root::default(),
            blocked: Tally::default(),
            waited: Tally::default(),
            fittings: Cell::default(),
        });
        let mut registry = match starter {
            Some((t, object)) => {
                let registry = registry::lock(Some(t));
                bind(&thread, object.get(t));
                registry
            }
            None => registry::lock(None),
        };
        let thread = NonNull::from(Box::leak(thread));
        registry.add(thread);
        Listed(thread)
    }

    /// Makes the record the calling thread's, and enters `Java`.
    fn take_over(self, bounds: StackBounds, guard: Option<GuardPages>) -> &'static mut Thread {
        // SAFETY: this is the only `&mut` there will be, and the record lives until this thread unlists it.
        let t = unsafe { &mut *self.0.as_ptr() };
        Thread::set_current(Some(self.0));
        let signal_stack = SignalStack::install();
        // Whoever sees the id may read the bounds.
        t.stack = Stack::new(bounds);
        t.life.os_id.get_or_init(OsThreadId::current);
        t.control.unblock();
        t.life.fittings.set((signal_stack, guard));
        t.control.set_stack_limit(t.stack.limit());
        if options::get().repeatable_stack_depth && OsThreadId::current().is_first() {
            t.round_stack_room();
        }
        t
    }
}

/// Makes `object` the live `java.lang.Thread` of `thread`.
fn bind(thread: &Thread, object: Ref<'_>) {
    thread.carrier.set(Some(object));
    thread.current.set(Some(object));
    object::set_status(object, Status::Runnable);
    object.write(&JavaThread::eetop, thread.life.port.address() as i64);
}

/// # Safety
/// The record is listed, and nothing uses it afterwards. `registry` is held from a caller that is in `Java`.
unsafe fn unlist(thread: NonNull<Thread>, mut registry: registry::Locked) {
    // SAFETY: the record came from a box, and the caller gives it up.
    let thread = unsafe { Box::from_raw(thread.as_ptr()) };
    registry.remove(&thread);
    thread.life.port.release();
    // The record's parts may still hand things to the collector, which must not be running.
    drop(thread);
}

/// Attaches the thread that creates the VM. It is in `Java`, and has no object until [`create_main_object`].
pub fn attach_first() -> io::Result<&'static mut Thread> {
    crash::install()?;
    let bounds = StackBounds::current()?;
    // The launcher makes this thread without a guard. An embedding host's stack is left as it is.
    let from_launcher = options::get().properties.get("sun.java.launcher") == Some("SUN_STANDARD");
    let guarded = (from_launcher && bounds.guard == Bytes::ZERO).then(GuardPages::install).and_then(Result::ok);
    let (guard, bounds) = guarded.map_or((None, bounds), |(guard, bounds)| (Some(guard), bounds));
    Ok(Listed::new(Role::Java { daemon: false }, None).take_over(bounds, guard))
}

/// Makes the system and main thread groups, and the first thread's `java.lang.Thread`.
pub fn create_main_object(t: &mut Thread) -> Throws<()> {
    let name = t.new_string("main")?;
    let system = ThreadGroup::system.construct(t, &[])?;
    let main = ThreadGroup::child.construct(t, &[(&system).into(), (&name).into()])?;
    let cell = |group: &Handle| Loader::boot().domain.new_cell(Some(group.get(t)));
    GROUPS.get_or_init(|| Groups { system: cell(&system), main: cell(&main) });
    construct_object(t, &main, Some(&name)).map(drop)
}

/// The constructor asks for the current thread, so the object becomes that first.
fn construct_object(t: &mut Thread, group: &Handle, name: Option<&Handle>) -> Throws<Handle> {
    let thread = JavaThread::CLASS.allocate(t)?;
    bind(t, thread.get(t));
    object::set_priority(thread.get(t), object::NORMAL_PRIORITY);
    let constructor = if name.is_some() { &JavaThread::named } else { &JavaThread::unnamed }.get(t)?;
    t.call(constructor, &[(&thread).into(), group.into(), Arg::Ref(name)])?;
    object::set_daemon(thread.get(t), t.life.daemon);
    object::set_status(thread.get(t), Status::Runnable);
    t.life.is_visible.store(true, Relaxed);
    Ok(thread)
}

/// Attaches the calling thread, which must not be attached, and leaves it in `Java`. `group` is asked for the thread
/// group once there is a thread to hold a handle; the default is the main group.
pub fn attach(
    name: Option<&str>,
    daemon: bool,
    group: impl FnOnce(&mut Thread) -> Option<Handle>,
) -> io::Result<&'static mut Thread> {
    let bounds = StackBounds::current()?;
    let t = Listed::new(Role::Java { daemon }, None).take_over(bounds, None);
    let group = group(t).unwrap_or_else(|| known_group(t, |groups| groups.main));
    let joined = join_group(t, name, group);
    if joined.is_err() {
        t.exception.set(None);
        // SAFETY: the caller gets no reference to the record.
        unsafe { leave(t) };
        return Err(io::ErrorKind::OutOfMemory.into());
    }
    recording::thread_started(t);
    debugging::thread_started(t);
    Ok(t)
}

fn known_group(t: &Thread, which: fn(&Groups) -> &'static RootCell) -> Handle {
    GROUPS.get().and_then(|groups| which(groups).get(t)).expect("boot makes the thread groups").root(t)
}

fn join_group(t: &mut Thread, name: Option<&str>, group: Handle) -> Throws<()> {
    let name = name.map(|name| t.new_string(name)).transpose()?;
    let thread = construct_object(t, &group, name.as_ref())?;
    if ThreadGroup::add.exists() {
        ThreadGroup::add.call(t, &[(&group).into(), (&thread).into()])?;
    }
    Ok(())
}

/// Attaches the calling thread as a daemon in the system group.
fn attach_system(name: &str) -> io::Result<&'static mut Thread> {
    attach(Some(name), true, |t| Some(system_group(t)))
}

pub fn system_group(t: &Thread) -> Handle {
    known_group(t, |groups| groups.system)
}

/// Runs `body` on a new thread with the stack of a Java thread.
pub fn spawn_unattached(body: impl FnOnce() + Send + 'static) -> io::Result<()> {
    os::spawn(Stack::size_for(options::get().thread_stack_size()), body)
}

/// Runs `body` on a new daemon thread of the system group. For the VM's own threads that need to run Java code.
pub fn spawn_daemon(name: &'static str, body: impl FnOnce(&mut Thread) + Send + 'static) -> io::Result<()> {
    spawn_unattached(move || {
        os::set_name(name);
        if let Ok(t) = attach_system(name) {
            body(t);
            // SAFETY: the thread ends here.
            unsafe { detach(t) };
        }
    })
}

/// Serves requests on the calling thread, which becomes a daemon of the system group at the first. While it cannot, as
/// when the heap is full, it serves them as a [hidden](spawn_hidden) one: that is when people ask for dumps.
pub fn serve_as_daemon<R>(name: &str, mut next: impl FnMut() -> Option<R>, mut serve: impl FnMut(&mut Thread, R)) {
    os::set_name(name);
    while let Some(request) = next() {
        let Ok(t) = attach_system(name) else {
            run_hidden(|t| serve(t, request));
            continue;
        };
        serve(t, request);
        while let Some(request) = t.blocking(&mut next) {
            serve(t, request);
        }
        // SAFETY: the record is not used again.
        return unsafe { detach(t) };
    }
}

/// Runs `body` on a new thread that has no `java.lang.Thread`. It may look at the heap, but runs no Java code.
pub fn spawn_hidden(name: &'static str, body: fn(&mut Thread)) -> io::Result<()> {
    const STACK: Bytes = Bytes::new(8 << 20);
    os::spawn(STACK, move || {
        os::set_name(name);
        run_hidden(body);
    })
}

fn run_hidden(body: impl FnOnce(&mut Thread)) {
    if let Ok(bounds) = StackBounds::current() {
        let t = Listed::new(Role::Hidden, None).take_over(bounds, None);
        body(t);
        // SAFETY: the record is not used again.
        unsafe { leave(t) };
    }
}

/// `Thread.start`.
pub fn start(t: &mut Thread, thread: &Handle) -> Throws<()> {
    // An exception stays pending, for `detach` to report.
    start_with(t, thread, |t, thread| _ = JavaThread::run.call(t, &[thread.into()]))
}

/// Starts a thread that runs `body`, which is given the thread's object.
pub fn start_with(
    t: &mut Thread,
    thread: &Handle,
    body: impl FnOnce(&mut Thread, &Handle) + Send + 'static,
) -> Throws<()> {
    if Port::of(thread.get(t)).is_some() {
        return Err(t.throw_plain(&errors::IllegalThreadStateException));
    }
    crate::gc::before_thread_start(t)?;
    let size = object::stack_size(thread.get(t)).map_or_else(|| options::get().thread_stack_size(), Bytes::new);
    let listed = Listed::new(Role::Java { daemon: object::is_daemon(thread.get(t)) }, Some((t, thread)));
    let record = listed.0;
    if t.blocking(|| os::spawn(Stack::size_for(size), move || run(listed, size, body))).is_ok() {
        return Ok(());
    }
    thread.get(t).write(&JavaThread::eetop, 0);
    object::set_status(thread.get(t), Status::New);
    // SAFETY: no thread was made, so nothing else has the record.
    unsafe {
        let mut registry = registry::lock(Some(t));
        registry.discount(record.as_ref());
        unlist(record, registry);
    }
    let message = "unable to create native thread: possibly out of memory or process/resource limits reached";
    Err(t.throw(&errors::OutOfMemoryError, message))
}

fn run(listed: Listed, stack_size: Bytes, body: impl FnOnce(&mut Thread, &Handle)) {
    let t = listed.take_over(StackBounds::current().expect("pthreads knows the stack that it has just made"), None);
    t.confine_stack(stack_size);
    let thread = t.carrier_object().expect("a started thread has an object").root(t);
    t.set_native_name(&object::name(thread.get(t)));
    recording::thread_started(t);
    debugging::thread_started(t);
    if !(JavaThread::stillborn.exists() && thread.get(t).read(&JavaThread::stillborn)) {
        body(t, &thread);
    }
    drop(thread);
    // SAFETY: the thread ends here.
    unsafe { detach(t) };
}

/// Ends the calling thread's life as a Java thread. A pending exception goes to its uncaught-exception handler.
///
/// # Safety
/// `t` is in `Java`, has no Java frames or handles, and is not used afterwards.
pub unsafe fn detach(t: &mut Thread) {
    if !has_halted() {
        say_farewell(t);
        // SAFETY: the caller's promise.
        unsafe { leave(t) };
    }
}

/// The Java side of a thread's end.
pub(super) fn say_farewell(t: &mut Thread) {
    let Some(thread) = t.carrier_object().map(|thread| thread.root(t)) else { return };
    if let Some(uncaught) = t.take_exception() {
        let _ = JavaThread::dispatchUncaughtException.call(t, &[(&thread).into(), (&uncaught).into()]);
        if let Some(second) = t.exception.take(t) {
            let (class, name) = (second.class(), object::name(thread.get(t)));
            errln!("\nException: {class} thrown from the UncaughtExceptionHandler in thread \"{name}\"");
        }
    }
    if JavaThread::exit.call(t, &[(&thread).into()]).is_err() {
        t.exception.set(None);
    }
    if let Some(observer) = crate::native::observer() {
        observer.thread_ending(t);
    }
    debugging::thread_ended(t);
    recording::thread_ending(t);
    monitors::release_all(t);
}

/// Marks the thread terminated, wakes those who have joined it, and frees its record.
///
/// # Safety
/// As for [`detach`].
pub(super) unsafe fn leave(t: &mut Thread) {
    t.life.is_visible.store(false, Relaxed);
    // Whoever has joined the thread must not find it counted.
    registry::lock(Some(t)).discount(t);
    if let Some(thread) = t.carrier_object().map(|thread| thread.root(t)) {
        monitors::enter(t, &thread);
        object::set_status(thread.get(t), Status::Terminated);
        thread.get(t).write(&JavaThread::eetop, 0);
        let released = monitors::notify_all(t, &thread).and_then(|()| monitors::exit(t, &thread));
        debug_assert!(released.is_ok(), "the monitor was entered just now");
    }
    let registry = registry::lock(Some(t));
    Thread::set_current(None);
    // SAFETY: the caller's promise.
    unsafe { unlist(NonNull::from(t), registry) };
}
