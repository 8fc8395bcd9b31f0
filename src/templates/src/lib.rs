//! The first two tiers, and the machine code that all tiers share.
//!
//! [`bytecodes`] has one template for each instruction, written against a [`tier::Tier`]. The interpreter and the
//! baseline compiler are the two tiers: one runs each template once, with operands that come from the stream, and the
//! other runs it for each instruction of a method, with operands that it knows.

mod baseline;
mod bytecodes;
pub mod foreign;
mod interpreter;
pub mod masm;
mod native_wrapper;
pub mod stubs;
mod tier;

use std::io;

use cortado_kernels::Kernel;
use cortado_runtime::MethodRef;
use cortado_runtime::code::{self, Blob, Generator, Intrinsic, MethodData, Stubs};

use interpreter::Interpreter;
use stubs::{Service, Stub};

/// Generates the interpreter and hands it to the runtime. It comes after the options and before the first class.
pub fn install() -> io::Result<()> {
    let table = interpreter::DispatchTable::new()?;
    code::start(|| {
        let interpreter = Interpreter::generate(table);
        let stubs = Stubs {
            first_call: Stub::FirstCall.address(),
            native_entry: Stub::NativeEntry.address(),
            forward: Stub::Forward.address(),
            enter_java: Stub::EnterJava.address(),
            throw_null: Service::ThrowNull.address(),
            throw_pending: Stub::ThrowPending.address(),
            resume: interpreter.resume,
            run_instruction: interpreter.run_instruction,
            after_call: interpreter.after_call,
        };
        (Box::leak(Box::new(Templates { interpreter })), stubs)
    })
}

struct Templates {
    interpreter: Interpreter,
}

impl Generator for Templates {
    fn first_entry(&self, method: MethodRef) -> u32 {
        let own_code = match Intrinsic::of(method).map(stubs::intrinsic_entry) {
            Some(entry) => entry,
            None if method.flags.is_native() => Stub::NativeEntry.address(),
            None if method.flags.is_abstract() => Stub::AbstractEntry.address(),
            None => self.interpreter.entry(MethodData::of(method)),
        };
        Kernel::of(method).map_or(own_code, |kernel| stubs::kernel_entry(method, kernel, own_code))
    }

    fn traced_entry(&self, method: MethodRef) -> u32 {
        match () {
            _ if Intrinsic::of(method).is_some() || method.flags.is_abstract() => self.first_entry(method),
            _ if method.flags.is_native() => Stub::TracedNativeEntry.address(),
            _ => self.interpreter.entry(MethodData::of(method)),
        }
    }

    fn wrap_native(&self, method: MethodRef) {
        let general = Stub::NativeEntry.address();
        if let Some(wrapper) = (method.code.entry() == general).then(|| native_wrapper::wrapper(method)).flatten() {
            method.code.replace_entry(general, wrapper);
        }
    }

    fn compile(&self, data: &'static MethodData) -> Option<&'static Blob> {
        // Compiled code would take the kernel's place.
        Kernel::of(data.method()).is_none().then(|| baseline::compile(data))?
    }

    fn resume_frames(&self) -> u32 {
        Stub::ResumeFrames.address()
    }
}
