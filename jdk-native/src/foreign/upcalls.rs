//! Calls from C to a method handle.
//!
//! Each stub is tied for good to one [`Slot`]. Freeing it empties the slot and keeps both for the next handle, so
//! that code is never changed or given back while C might still be returning through it.

use std::collections::BTreeMap;
use std::ptr;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};

use cortado_classfile::BasicType;
use cortado_platform::thread_exit;
use cortado_runtime::jdk::foreign::{CallRegisters, IncubatorUpcalls};
use cortado_runtime::jdk::invoke::{LambdaForm, MethodHandle};
use cortado_runtime::native::{Env, JObject};
use cortado_runtime::{Handle, Ref, Thread, Throws, fatal, frames, invoke, threads};
use cortado_templates::foreign::{self, Place, Registers};
use parking_lot::Mutex;
use smallvec::SmallVec;

use super::{arguments_of, generated, results_of};
use crate::abi::Unused;
use crate::invocation;

struct Upcall {
    /// A global reference.
    handle: JObject,
    /// `None` if the handle takes the address of the registers, and does the rest itself.
    shape: Option<Shape>,
}

struct Shape {
    arguments: Vec<(BasicType, Place)>,
    results: Vec<Place>,
}

/// Null while its stub is free.
#[derive(Default)]
struct Slot(AtomicPtr<Upcall>);

struct Stubs {
    in_use: BTreeMap<u32, &'static Slot>,
    free: Vec<(u32, &'static Slot)>,
}

static STUBS: Mutex<Stubs> = Mutex::new(Stubs { in_use: BTreeMap::new(), free: Vec::new() });

pub fn stub(t: &mut Thread, handle: &Handle, _abi: Unused, registers: &Handle) -> Throws<u64> {
    let part = |object: &Handle, field| object.get(t).read_ref(field).expect("the linker fills it in");
    let arguments = arguments_of(part(handle, &MethodHandle::type_), part(registers, &CallRegisters::argRegs));
    let results = results_of(part(registers, &CallRegisters::retRegs));
    publish(t, handle, Some(Shape { arguments, results }))
}

pub fn buffered_stub(t: &mut Thread, handle: &Handle) -> Throws<u64> {
    publish(t, handle, None)
}

fn publish(t: &mut Thread, handle: &Handle, shape: Option<Shape>) -> Throws<u64> {
    let mut stubs = STUBS.lock();
    let vacant = stubs.free.pop().or_else(|| {
        let slot = &*Box::leak(Box::default());
        Some((foreign::upcall_stub(run, slot)?, slot))
    });
    if let Some((address, slot)) = vacant {
        let upcall = Upcall { handle: t.jni.globals.add(Some(handle.get(t).raw())), shape };
        slot.0.store(Box::into_raw(Box::new(upcall)), Release);
        stubs.in_use.insert(address, slot);
    }
    drop(stubs);
    generated(t, vacant.map(|(address, _)| address))
}

pub fn free(t: &Thread, address: u64) -> bool {
    let mut stubs = STUBS.lock();
    let Some((address, slot)) = u32::try_from(address).ok().and_then(|key| stubs.in_use.remove_entry(&key)) else {
        return false;
    };
    // SAFETY: a slot in use holds a box, whose reference nothing else deletes. Calling a freed stub is C's fault.
    unsafe { t.jni.globals.delete(Box::from_raw(slot.0.swap(ptr::null_mut(), AcqRel)).handle) };
    stubs.free.push((address, slot));
    true
}

extern "C" fn run(registers: &mut Registers, slot: &'static Slot) {
    // SAFETY: the caller keeps the stub's arena open until the call has begun.
    let Some(upcall) = (unsafe { slot.0.load(Acquire).as_ref() }) else {
        fatal(format_args!("native code has called an up-call stub whose arena is closed"));
    };
    // SAFETY: the environment is this thread's, which runs native code and so has lent its record to nobody.
    let t = unsafe { Env::current().unwrap_or_else(attach_until_exit).thread() };
    if t.state() != threads::State::Native {
        fatal(format_args!("a function that was linked as critical has made an up-call"));
    }
    t.leave_native();
    // SAFETY: the reference is live, and C has passed the arguments that the stub was made for.
    let outcome = unsafe {
        let handle = upcall.handle.resolve(t).expect("a global reference is not cleared");
        match &upcall.shape {
            Some(shape) => call(t, handle.raw(), shape, registers),
            None => {
                let (handle, address) = (handle.root(t), ptr::from_mut(registers) as i64);
                IncubatorUpcalls::invoke.call(t, &[(&handle).into(), address.into()]).map(drop)
            }
        }
    };
    if outcome.is_err() {
        let thrown = t.exception.get(t).map(|exception| exception.class().to_string()).unwrap_or_default();
        fatal(format_args!("{thrown} in an up-call, which cannot throw to native code"));
    }
    t.enter_native();
}

/// # Safety
/// `handle` is current, and it and `registers` have this shape.
unsafe fn call(t: &mut Thread, handle: cortado_heap::ObjRef, shape: &Shape, registers: &mut Registers) -> Throws<()> {
    // SAFETY: the caller's promise.
    let handle = unsafe { Ref::new(t, handle) };
    let entry = handle.read_ref(&MethodHandle::form).and_then(|form| form.read_ref(&LambdaForm::vmentry));
    let entry = entry.and_then(invoke::member_method).expect("a handle's form is prepared");
    // Room for two vector registers.
    let mut buffer = [0_u64; 4];
    let mut slots = SmallVec::<[u64; 16]>::new();
    slots.push(Ref::bits(Some(handle)).into());
    for &(kind, place) in &shape.arguments {
        slots.push(match place {
            Place::ResultBuffer => buffer.as_mut_ptr() as u64,
            // SAFETY: the caller's promise.
            _ => unsafe { registers.argument(place) },
        });
        if kind.slots() == 2 {
            slots.push(0);
        }
    }
    // The handle may free its own stub, and the shape with it.
    let results = [0, 1].map(|index| shape.results.get(index).copied());
    // SAFETY: a form's entry takes the handle, then the handle's own arguments.
    let word = unsafe { frames::call(t, entry, &slots) }?;
    match results {
        [Some(only), None] => registers.set_result(only, word),
        [Some(first), Some(second)] => {
            registers.set_result(first, buffer[0]);
            registers.set_result(second, buffer[first.size_in_buffer() / size_of::<u64>()]);
        }
        _ => {}
    }
    Ok(())
}

/// Attaches a thread that C has made as a daemon, and detaches it when it ends.
#[cold]
fn attach_until_exit() -> Env {
    let attached = threads::attach(None, true, |_| None);
    let t = attached.unwrap_or_else(|error| fatal(format_args!("cannot attach a thread for an up-call: {error}")));
    thread_exit::at_exit(|| _ = invocation::detach_current());
    t.enter_native();
    Env::of(t)
}
