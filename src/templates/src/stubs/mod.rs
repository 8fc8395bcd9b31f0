//! Shared pieces of machine code. Each is generated when its address is first asked for.
//!
//! A stub that may reach a safepoint or throw either jumps to a [`Service`], so that its caller seems to have called
//! that, or makes a frame first.

mod caches;
mod intrinsics;
mod kernels;
mod objects;
mod transitions;

use std::sync::{Mutex, OnceLock};

use cortado_runtime::code::{BlobKind, services};
use cortado_runtime::native;
use cortado_x64::RAX;

pub(crate) use intrinsics::intrinsic_entry;
pub(crate) use kernels::kernel_entry;

use crate::masm::Masm;

macro_rules! stubs {
    ($($(#[$doc:meta])* $name:ident $(in $kind:ident)? => $emit:path;)*) => {
        #[derive(Clone, Copy, PartialEq, Eq, Debug)]
        pub enum Stub { $($(#[$doc])* $name,)* }

        impl Stub {
            pub const ALL: &[Stub] = &[$(Stub::$name,)*];

            pub fn address(self) -> u32 {
                match self {
                    $(Stub::$name => {
                        static ADDRESS: OnceLock<u32> = OnceLock::new();
                        *ADDRESS.get_or_init(|| generate(stubs!(@kind $name $($kind)?), $emit))
                    })*
                }
            }
        }
    };
    (@kind $name:ident) => { BlobKind::Stub(stringify!($name)) };
    (@kind $name:ident $kind:ident) => { BlobKind::$kind };
}

stubs! {
    /// Calls the Rust function in `rax` with the thread and [`SERVICE_ARGUMENTS`](crate::masm::SERVICE_ARGUMENTS),
    /// whatever the stack's alignment, and throws what it leaves pending.
    Exit => transitions::exit;
    /// Throws the pending exception from the caller.
    ThrowPending => transitions::throw_pending;
    /// See [`cortado_runtime::frames::call`].
    EnterJava in Entry => transitions::enter_java;
    /// See [`cortado_runtime::frames::resume`].
    ResumeFrames in Entry => transitions::resume_frames;
    FirstCall => transitions::first_call;
    /// Passes a call on to the new body of a redefined method.
    Forward => transitions::forward;
    NativeEntry in Native => transitions::native_entry;
    TracedNativeEntry in Native => transitions::traced_native_entry;
    /// Enters the method in `ebx`.
    Dispatch => Masm::jump_to_method;
    /// Enters the method in `ebx` for a thread that a debugger follows.
    TracedCall => transitions::traced_call;
    /// Called by the interpreter, with its header complete. Goes on where the runtime says.
    BeforeInstruction => transitions::before_instruction;
    AbstractEntry => transitions::abstract_entry;
    /// The slow path of a prologue. An exception is thrown from the method's caller.
    EnterMethod => transitions::enter_method;
    /// The slow path of a loop of baseline code, which it may leave for optimized code.
    TurnLoop => transitions::turn_loop;

    /// Logs the reference in `eax`, which may be null. Preserves all other registers.
    KeepAlive => objects::keep_alive;
    /// Pops a class and then a supertype, and sets the flags to `Equal` if it is one. Preserves all registers.
    IsSubtype => objects::is_subtype;
    /// Makes in `eax` an instance of the class in `esi`, whose size in units of eight bytes is in `edx`.
    NewInstance => objects::new_instance;
    /// Makes in `eax` an array of the class in `esi`, with the length in `edx`.
    NewArray => objects::new_array;
    /// Has `esi` finalized in the end, if its class asks for that.
    RegisterFinalizer => objects::register_finalizer;
    /// `monitorenter` of `esi`.
    Lock => objects::lock;
    /// `monitorexit` of `esi`.
    Unlock => objects::unlock;
    /// Throws unless the class in `r11d` fits the component type in `ebx`. Otherwise changes only `r10`.
    CheckStore => objects::check_store;

    /// Turns the selector in `ebx` into the method that the class in `r11d` runs, or throws. Preserves the argument
    /// registers, `r10` and `r11`.
    Select => caches::select;
    /// The class in `r11d` has missed the first row of the cell in `r10`. Sets `ebx` to the answer and `r10` to the row
    /// to count it in. Changes `rax`, `r12` and `r13`.
    CallMiss => caches::call_miss;
    /// The same for `instanceof`, but it preserves `rax`.
    TestMiss => caches::test_miss;
    /// The same for `checkcast`, which throws if the answer is no.
    CastMiss => caches::cast_miss;
}

macro_rules! services {
    ($($name:ident => $function:path;)*) => {
        /// A function of the runtime that is called through [`Stub::Exit`]. It preserves no register.
        #[derive(Clone, Copy, PartialEq, Eq, Debug)]
        pub enum Service { $(#[doc = concat!("[`", stringify!($function), "`]")] $name,)* }

        impl Service {
            pub const ALL: &[Service] = &[$(Service::$name,)*];

            pub fn address(self) -> u32 {
                match self {
                    $(Service::$name => {
                        static ADDRESS: OnceLock<u32> = OnceLock::new();
                        *ADDRESS.get_or_init(|| generate_service(stringify!($name), $function as *const ()))
                    })*
                }
            }
        }
    };
}

services! {
    CallNative => native::call_native;
    CallTracedNative => cortado_runtime::debugging::call_native;
    TurnLoop => services::turn_loop;
    Link => services::link;
    Select => services::select;
    SelectForHandle => services::select_for_handle;
    NewInstance => services::new_instance;
    NewArray => services::new_array;
    NewMultiArray => services::new_multi_array;
    RegisterFinalizer => services::register_finalizer;
    Lock => services::lock;
    Unlock => services::unlock;
    Throw => services::throw;
    ThrowNull => services::throw_null;
    ThrowDivision => services::throw_division;
    ThrowIndex => services::throw_index;
    ThrowCast => services::throw_cast;
    ThrowStore => services::throw_store;
    ThrowAbstract => services::throw_abstract;
}

/// Stubs of one kind, with one for each key that has been asked for.
struct Family<K>(Mutex<Vec<(K, u32)>>);

impl<K: PartialEq> Family<K> {
    const fn new() -> Self {
        Family(Mutex::new(Vec::new()))
    }

    fn address(&self, key: K, name: &'static str, emit: impl FnOnce(&mut Masm)) -> u32 {
        let mut members = self.0.lock().expect("a panic ends the process");
        members.iter().find(|member| member.0 == key).map(|member| member.1).unwrap_or_else(|| {
            let address = generate(BlobKind::Stub(name), emit);
            members.push((key, address));
            address
        })
    }
}

#[cold]
fn generate(kind: BlobKind, emit: impl FnOnce(&mut Masm)) -> u32 {
    let mut masm = Masm::default();
    emit(&mut masm);
    masm.install_essential(kind)
}

#[cold]
fn generate_service(name: &'static str, function: *const ()) -> u32 {
    generate(BlobKind::Stub(name), |m| {
        m.mov_imm(RAX, function as i64);
        m.jmp_absolute(Stub::Exit.address());
    })
}
