//! A JVMTI environment: its table of functions, its capabilities and its storage.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ptr;
use std::sync::LazyLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};

use cortado_runtime::native::JObject;
use cortado_runtime::{Thread, speculation};

use super::classes;
use super::events::{self, Listener};
use crate::abi::{CArray, Failure, Output, Plain, Settled, current_env, from_native, invoker, plain_argument};

const FUNCTION_COUNT: usize = 156;

pub const CAN_REDEFINE: u64 = 1 << 9;
pub const CAN_RETRANSFORM: u64 = 1 << 37;
const KEEPS_METHOD_ORDER: u64 = 1 << 15;
/// Agents that ask to know of virtual threads are content with a VM that reports nothing about threads.
const KNOWS_VIRTUAL_THREADS: u64 = 1 << 44;
const OFFERED: u64 = CAN_REDEFINE | CAN_RETRANSFORM | KEEPS_METHOD_ORDER | KNOWS_VIRTUAL_THREADS;

/// A `jvmtiEnv`. It is never freed.
#[repr(C)]
pub struct Environment {
    functions: &'static [usize; FUNCTION_COUNT],
    capabilities: AtomicU64,
    storage: AtomicUsize,
    pub(super) listener: Listener,
}

/// A `jvmtiError` other than success.
#[derive(Clone, Copy)]
pub struct Error(pub u32);

impl Error {
    pub const INVALID_CLASS: Error = Error(21);
    pub const NOT_AVAILABLE: Error = Error(98);
    pub const MUST_POSSESS_CAPABILITY: Error = Error(99);
    pub const ILLEGAL_ARGUMENT: Error = Error(103);
    pub const CLASS_LOADER_UNSUPPORTED: Error = Error(106);
    pub const OUT_OF_MEMORY: Error = Error(110);
}

pub type Status = Result<(), Error>;

impl Output for Status {
    fn settle(self) -> Result<Settled, Failure> {
        Ok(Settled::Bits(self.err().map_or(0, |error| error.0.into())))
    }
}

impl Plain for &'static Environment {
    unsafe fn from_word(word: u64) -> Option<Self> {
        // SAFETY: the caller's promise.
        unsafe { (word as *const Environment).as_ref() }
    }
}
plain_argument!([] &'static Environment);

/// Rows are the function's number in `jvmti.h`, then a function of the thread, the environment and the arguments.
macro_rules! functions {
    ($($number:literal $($function:ident)::+($($parameter:ident),*);)*) => {{
        let mut table = [not_available as *const () as usize; FUNCTION_COUNT];
        $({
            unsafe extern "C" fn entry(environment: u64 $(, $parameter: u64)*) -> u32 {
                let body = &[environment $(, $parameter)*];
                // SAFETY: the agent runs native code on an attached thread, and passes what `jvmti.h` declares.
                unsafe { from_native(current_env(), body, invoker!($($function)::+; environment $(, $parameter)*)) }.0 as u32
            }
            table[$number - 1] = entry as *const () as usize;
        })*
        table
    }};
}

static FUNCTIONS: LazyLock<[usize; FUNCTION_COUNT]> = LazyLock::new(|| {
    functions! {
        2 events::set_mode(mode, event, thread);
        40 classes::named_module(loader, package, module);
        45 classes::is_modifiable(class, answer);
        46 allocate(size, memory);
        47 deallocate(memory);
        78 classes::all(count, classes);
        79 classes::initiated_by(loader, count, classes);
        87 classes::redefine(count, definitions);
        89 capabilities(set);
        102 thread_storage(thread, value);
        103 set_thread_storage(thread, value);
        122 events::set_callbacks(callbacks, size);
        127 events::dispose();
        133 events::phase(phase);
        140 potential_capabilities(set);
        142 add_capabilities(set);
        147 storage(value);
        148 set_storage(value);
        149 classes::add_to_boot_path(path);
        151 classes::add_to_class_path(path);
        152 classes::retransform(count, classes);
        154 classes::object_size(object, size);
    }
});

extern "C" fn not_available() -> u32 {
    Error::NOT_AVAILABLE.0
}

/// What `GetEnv` gives for this version, if it is one of JVMTI.
pub fn new_environment(version: i32) -> Option<&'static Environment> {
    const INTERFACE_MASK: i32 = 0x7000_0000;
    const JVMTI: i32 = 0x3000_0000;
    (version & INTERFACE_MASK == JVMTI).then(|| {
        let (capabilities, storage, listener) = Default::default();
        let environment = &*Box::leak(Box::new(Environment { functions: &FUNCTIONS, capabilities, storage, listener }));
        events::register(environment);
        cortado_runtime::debugging::admit_agent();
        environment
    })
}

impl Environment {
    pub(super) fn require(&self, capability: u64) -> Status {
        if self.capabilities.load(Relaxed) & capability == 0 { Err(Error::MUST_POSSESS_CAPABILITY) } else { Ok(()) }
    }
}

/// Sets an out-parameter.
pub fn answer<T: Copy>(out: CArray<'_, T>, value: T) -> Status {
    out.write(0, &[value]);
    Ok(())
}

/// A `jvmtiCapabilities`, whose second half is unused.
type CapabilitySet = [[u32; 2]; 2];

fn as_set(bits: u64) -> CapabilitySet {
    [[bits as u32, (bits >> u32::BITS) as u32], [0; 2]]
}

fn capabilities(_: &Thread, environment: &'static Environment, set: CArray<'_, CapabilitySet>) -> Status {
    answer(set, as_set(environment.capabilities.load(Relaxed)))
}

fn potential_capabilities(_: &Thread, _: &'static Environment, set: CArray<'_, CapabilitySet>) -> Status {
    answer(set, as_set(OFFERED))
}

fn add_capabilities(t: &mut Thread, environment: &'static Environment, set: CArray<'_, CapabilitySet>) -> Status {
    let [low, high] = set.as_slice(1)[0][0].map(u64::from);
    let wanted = high << u32::BITS | low;
    if wanted & !OFFERED != 0 {
        return Err(Error::NOT_AVAILABLE);
    }
    if wanted & (CAN_REDEFINE | CAN_RETRANSFORM) != 0 {
        speculation::allow_redefinition(t);
    }
    environment.capabilities.fetch_or(wanted, Relaxed);
    Ok(())
}

fn storage(_: &Thread, environment: &'static Environment, value: CArray<'_, usize>) -> Status {
    answer(value, environment.storage.load(Relaxed))
}

fn set_storage(_: &Thread, environment: &'static Environment, value: usize) -> Status {
    environment.storage.store(value, Relaxed);
    Ok(())
}

thread_local! {
    /// By the address of the environment.
    static THREAD_STORAGE: RefCell<BTreeMap<usize, usize>> = const { RefCell::new(BTreeMap::new()) };
}

/// Only the calling thread's own storage is kept, which a null thread stands for.
fn own_storage<R>(
    environment: &Environment,
    thread: JObject,
    use_it: impl FnOnce(&mut usize) -> R,
) -> Result<R, Error> {
    let key = ptr::from_ref(environment) as usize;
    let used = THREAD_STORAGE.try_with(|all| (thread.0 == 0).then(|| use_it(all.borrow_mut().entry(key).or_default())));
    used.ok().flatten().ok_or(Error::NOT_AVAILABLE)
}

fn thread_storage(_: &Thread, environment: &'static Environment, thread: JObject, value: CArray<'_, usize>) -> Status {
    answer(value, own_storage(environment, thread, |stored| *stored)?)
}

fn set_thread_storage(_: &Thread, environment: &'static Environment, thread: JObject, value: usize) -> Status {
    own_storage(environment, thread, |stored| *stored = value)
}

/// Memory that passes between an agent and the VM starts this far into its block, which begins with its size.
const BLOCK_HEADER: usize = 16;

/// A block that the agent frees with `Deallocate`.
pub fn new_block(size: usize) -> Result<*mut u8, Error> {
    let layout = Layout::from_size_align(size.saturating_add(BLOCK_HEADER), BLOCK_HEADER);
    let layout = layout.map_err(|_| Error::OUT_OF_MEMORY)?;
    // SAFETY: the layout is not empty, and has room for the header.
    unsafe {
        let block = ptr::NonNull::new(System.alloc(layout)).ok_or(Error::OUT_OF_MEMORY)?;
        block.cast::<Layout>().write(layout);
        Ok(block.add(BLOCK_HEADER).as_ptr())
    }
}

/// # Safety
/// `memory` is null or from [`new_block`], and is not used again.
pub unsafe fn free_block(memory: *mut u8) {
    if !memory.is_null() {
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(memory.sub(BLOCK_HEADER), memory.sub(BLOCK_HEADER).cast::<Layout>().read()) }
    }
}

fn allocate(_: &Thread, _: &'static Environment, size: i64, memory: CArray<'_, *mut u8>) -> Status {
    answer(memory, new_block(usize::try_from(size).map_err(|_| Error::ILLEGAL_ARGUMENT)?)?)
}

fn deallocate(_: &Thread, _: &'static Environment, memory: usize) -> Status {
    // SAFETY: the agent gives back what it was given.
    unsafe { free_block(memory as *mut u8) };
    Ok(())
}
