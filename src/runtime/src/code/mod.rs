//! Generated code as the runtime sees it: where it lives, what it keeps for each method, and what it calls.
//!
//! The calling convention is the same in all tiers:
//!
//! | | |
//! | --- | --- |
//! | `r15`, `r14` | the thread and the heap base, always |
//! | `ebx` | the `Method`; the call is `call [rbx + entry]` |
//! | `rdi rsi rdx rcx r8 r9` | the first six argument slots. The rest are on the stack, first lowest; the caller pops |
//! | `rax` | the result. On entry to `MethodHandle.linkTo*`, a copy of the last argument |
//!
//! A `long` or `double` takes two slots and lies in the first. Floating-point values travel as their bits. A reference
//! is zero-extended, but the upper half of an `int` or `float` may hold anything. A call preserves no other register.

mod blob;
mod cache;
mod fusion;
mod intrinsics;
mod link;
mod method;
mod profile;
mod reclaim;
pub mod remainder;
pub mod services;
mod stream;
pub mod tiering;

use std::io;
use std::sync::OnceLock;

use cortado_heap::layout::NULL_GUARD;
use cortado_platform::Addr;

pub use blob::{BaselineCode, Blob, BlobKind, Stop};
pub use cache::{CODE_ALIGNMENT, CodeUsage, blob_at, contains, free, install, usage};
pub use fusion::{Fusion, untyped};
pub use intrinsics::{Intrinsic, Memory};
pub(crate) use link::PreparedLink;
pub use link::checks_special_receiver;
pub use method::{Counter, MethodCode, MethodData};
pub use profile::{BranchCounts, Profile, TrapLog, TypeCell};
pub(crate) use reclaim::RunningCode;
pub use stream::{Dispatch, Link, Quick, Site, has_site};

use crate::MethodRef;
use crate::metadata::{Domain, for_each_domain};

/// The code generator that the VM cannot run without. Nothing in it may reach a safepoint.
pub trait Generator: Sync {
    /// Where calls of a method go until it is compiled.
    fn first_entry(&self, method: MethodRef) -> u32;

    /// Where they go on a thread that a debugger follows.
    fn traced_entry(&self, method: MethodRef) -> u32;
    /// Gives a JNI method that is not synchronized an entry that calls its C function directly, if it can.
    fn wrap_native(&self, method: MethodRef);

    /// Baseline code. `None` if the method gains nothing from it, or the code cache is full.
    fn compile(&self, data: &'static MethodData) -> Option<&'static Blob>;

    /// See [`frames::resume`](crate::frames::resume). Few programs need it.
    fn resume_frames(&self) -> u32;
}

/// The places in generated code that the runtime sends execution to.
#[derive(Clone, Copy)]
pub struct Stubs {
    /// The entry of a method that has never been called.
    pub first_call: u32,
    /// The entry of a native method that has none of its own.
    pub native_entry: u32,
    /// The entry of a method whose body has been replaced.
    pub forward: u32,
    /// See [`frames::call`](crate::frames::call).
    pub enter_java: u32,
    /// Called, throws `NullPointerException`.
    pub throw_null: u32,
    /// Called, throws the pending exception.
    pub throw_pending: u32,
    /// Jumped to with `rbp` set, interprets the frame from the place that its header names.
    pub resume: u32,
    /// The same, but without a stop for a debugger before the first instruction.
    pub run_instruction: u32,
    /// The return address of an interpreted frame whose header names a call, by the slots of the call's result.
    pub after_call: [u32; 3],
}

static GENERATOR: OnceLock<(&dyn Generator, Stubs)> = OnceLock::new();

/// Reserves the code cache and has `generate` fill in the interpreter. It comes before the first class is loaded.
pub fn start(generate: impl FnOnce() -> (&'static dyn Generator, Stubs)) -> io::Result<()> {
    cache::reserve()?;
    GENERATOR.get_or_init(generate);
    Ok(())
}

#[inline]
fn started() -> &'static (&'static dyn Generator, Stubs) {
    GENERATOR.get().expect("the interpreter is generated before the first class is loaded")
}

#[inline]
pub fn stubs() -> &'static Stubs {
    &started().1
}

#[inline]
pub(crate) fn generator() -> &'static dyn Generator {
    started().0
}

/// Decides about a memory fault at `pc`, in a signal handler. If it is a null check, the thread must push `pc + 1`, as
/// if it had made a call, and go on at the returned address.
pub fn handle_trap(pc: usize, address: Addr) -> Option<usize> {
    if address.get().wrapping_sub(cortado_heap::base()) >= NULL_GUARD {
        return None;
    }
    let blob = blob_at(pc)?;
    blob.stop_at(pc + 1).map(|_| stubs().throw_null as usize).or_else(|| blob.exit_for_trap(pc))
}

/// Decides about a bus error at `pc`. If it is in the entry of a method of `Unsafe`, the thread goes on at the returned
/// address, where the VM repeats the access and can turn the fault into an error.
pub fn handle_bus_error(pc: usize) -> Option<usize> {
    matches!(blob_at(pc)?.kind, BlobKind::Stub(Intrinsic::UNSAFE_NAME)).then(|| stubs().native_entry as usize)
}

fn all_data(domain: &Domain) -> impl Iterator<Item = &'static MethodData> + use<> {
    domain.methods().filter_map(|method| method.code.data())
}

/// Frees the code of domains that are being unloaded, and empties the inline caches that name their classes.
///
/// # Safety
/// The world is stopped, and no frame runs a method of those domains.
pub unsafe fn forget_domains(dead: &[&'static Domain]) {
    // SAFETY: the caller's promise.
    unsafe { crate::speculation::forget_domains(dead) };
    for blob in dead.iter().flat_map(|domain| all_data(domain)).filter_map(|data| data.replace_baseline(None)) {
        // SAFETY: the caller's promise; only the method's entry led to the code.
        unsafe { free(blob) };
    }

    for_each_domain(|domain| {
        for (data, profile) in all_data(domain).filter_map(|data| Some((data, data.profile()?))) {
            profile.forget_unloading(data);
        }
    });
}
