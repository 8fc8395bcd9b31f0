//! Verification by type checking (JVMS 4.10.1): one pass over each method, against its stack map frames.
//!
//! Types are compared by name. A class is loaded, through [`Hierarchy`], only when two different names meet.

mod calls;
mod frame;
mod instructions;
mod method;
mod stack_map;
mod types;

use crate::mutf8::Text;
use crate::{Bci, ClassError, ClassFile, ErrorKind, Instruction, MemberRef, MethodInfo};

/// Older class files need verification by type inference.
pub const FIRST_VERSION_WITH_STACK_MAPS: u16 = 50;

/// A class could not be loaded. The [`Hierarchy`] keeps the reason.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LoadFailed;

/// The classes that the loader of the class being verified can see. No name is that of an array.
pub trait Hierarchy {
    fn is_interface(&mut self, class: &[u8]) -> Result<bool, LoadFailed>;

    fn is_subclass(&mut self, class: &[u8], ancestor: &[u8]) -> Result<bool, LoadFailed>;

    /// Whether `class` names a superclass of the class being verified, in which `member` resolves to a protected
    /// member of another run-time package.
    fn is_protected_elsewhere(&mut self, class: &[u8], member: MemberRef<'_>) -> bool;
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Rejection {
    Invalid(ClassError),
    LoadFailed,
}

/// Checks every method of a class that has passed the format checks.
pub fn verify(class: ClassFile<'_>, hierarchy: &mut dyn Hierarchy) -> Result<(), Rejection> {
    verify_as(class, class.name(), hierarchy)
}

/// The same for a hidden class, which gets a new `name`. The old one, in a descriptor, then means another class.
pub fn verify_as(class: ClassFile<'_>, name: &[u8], hierarchy: &mut dyn Hierarchy) -> Result<(), Rejection> {
    let mut verifier = method::Verifier::new(class, name, hierarchy);
    for method in class.methods() {
        verifier.verify_method(method).map_err(|fault| fault.into_rejection(class, method, verifier.bci))?;
    }
    Ok(())
}

/// Why a method is refused. It is one word, so that the many results on the way stay in registers.
struct Fault(Box<Cause>);

enum Cause {
    LoadFailed,
    Invalid { kind: ErrorKind, problem: String, reason: Option<String> },
}

type Verified<T = ()> = Result<T, Fault>;

impl From<LoadFailed> for Fault {
    fn from(_: LoadFailed) -> Self {
        Self(Box::new(Cause::LoadFailed))
    }
}

impl Fault {
    #[cold]
    fn new(kind: ErrorKind, problem: impl ToString, reason: Option<String>) -> Self {
        Self(Box::new(Cause::Invalid { kind, problem: problem.to_string(), reason }))
    }

    fn verify(problem: impl ToString) -> Self {
        Self::new(ErrorKind::Verify, problem, None)
    }

    fn into_rejection(self, class: ClassFile<'_>, method: MethodInfo<'_>, bci: Bci) -> Rejection {
        let Cause::Invalid { kind, problem, reason } = *self.0 else { return Rejection::LoadFailed };
        let place = format!("{}.{}{}", Text(class.name()), Text(method.name()), Text(method.descriptor()));
        if kind != ErrorKind::Verify {
            return Rejection::Invalid(ClassError::new(kind, format!("{problem} in method '{place}'")));
        }
        let instruction = method.code().and_then(|code| Instruction::decode(code.bytes(), bci));
        let opcode = instruction.map_or("<invalid>", |instruction| instruction.opcode.mnemonic());
        let reason = reason.unwrap_or_else(|| "Error exists in the bytecode".to_owned());
        let details = format!("  Location:\n    {place} @{}: {opcode}\n  Reason:\n    {reason}\n", bci.0);
        Rejection::Invalid(ClassError::new(kind, format!("{problem}\nException Details:\n{details}")))
    }
}

#[inline]
fn require(holds: bool, problem: &'static str) -> Verified {
    if holds { Ok(()) } else { Err(Fault::verify(problem)) }
}
