//! Verifying class files that have no stack maps, with the JDK's `libverify`. It calls back through `JVM_*` functions
//! to read the class and to load others, which may be verified in their turn.

use std::cell::RefCell;
use std::ffi::{CStr, c_char};
use std::sync::OnceLock;

use cortado_classfile::{FrameMaps, Opcode};

use crate::jdk::{self, errors};
use crate::native::{Env, JObject};
use crate::{ClassRef, Loader, Text, Thread, Throws};

/// What a thread keeps for its innermost run of `libverify`.
#[derive(Default)]
pub(crate) struct OldVerification(RefCell<Run>);

#[derive(Default)]
struct Run {
    /// The C strings that it has been given.
    lent: Vec<Box<[u8]>>,
    /// The classes that it has asked for.
    found: Vec<ClassRef>,
}

/// `VerifyClassForMajorVersion`: the class, a buffer for a message and its length, and the version.
type Verifier = unsafe extern "C" fn(Env, JObject, *mut u8, i32, i32) -> u8;

pub(super) fn verify(t: &mut Thread, class: ClassRef, version: u16) -> Throws<()> {
    if class.fingerprint().map_or(Ok(false), |it| it.has_passed_old_verifier(t, class))? {
        return Ok(());
    }
    let outer = t.old_verification.0.take();
    let verdict = infer_types(t, class, version);
    let run = t.old_verification.0.replace(outer);
    verdict.and_then(|()| check_subroutines(t, class))?;
    class.fingerprint().inspect(|it| it.note_passed_old_verifier(class, &run.found));
    Ok(())
}

/// Loads a class that `libverify` asks for while it works on `user`.
pub fn load_for_verifier(t: &mut Thread, user: Option<ClassRef>, name: &[u8]) -> Throws<ClassRef> {
    let class = user.map_or(Loader::boot(), |user| user.loader()).load(t, name)?;
    t.old_verification.0.borrow_mut().found.push(class);
    Ok(class)
}

/// A C string that lasts until the current run of `libverify` ends.
pub fn lend_to_verifier(t: &Thread, text: &[u8]) -> *const c_char {
    t.old_verification.0.borrow_mut().lent.push_mut([text, b"\0"].concat().into()).as_ptr().cast()
}

fn verifier() -> Option<Verifier> {
    static ENTRY: OnceLock<Option<Verifier>> = OnceLock::new();
    // SAFETY: that is the function's type in every release.
    *ENTRY.get_or_init(|| unsafe { jdk::function("libverify.so", c"VerifyClassForMajorVersion") }.ok())
}

fn infer_types(t: &mut Thread, class: ClassRef, version: u16) -> Throws<()> {
    let Some(verifier) = verifier() else {
        return Err(t.throw(&errors::VerifyError, format_args!("{class} needs the JDK's libverify, which is missing")));
    };
    let mut message = [0; 1024];
    let outer_locals = t.jni.locals.enter();
    let (env, mirror) = (Env::of(t), t.jni.locals.add(Some(class.mirror(t).raw())));
    // SAFETY: the arguments are what the function takes.
    let verdict =
        t.in_native(|| unsafe { verifier(env, mirror, message.as_mut_ptr(), message.len() as i32, version.into()) });
    // SAFETY: the references made since `enter` were the verifier's.
    unsafe { t.jni.locals.leave(outer_locals) };
    t.check_exception()?;
    let error = match verdict {
        0 => &errors::VerifyError,
        1 => return Ok(()),
        2 => &errors::OutOfMemoryError,
        _ => &errors::ClassFormatError,
    };
    Err(t.throw(error, Text(CStr::from_bytes_until_nul(&message).map_or(&message, CStr::to_bytes))))
}

/// The collector needs a reference map for each method, and nested subroutines can make those too large.
fn check_subroutines(t: &mut Thread, class: ClassRef) -> Throws<()> {
    for method in class.methods() {
        let has_subroutines =
            method.bytecode().is_some_and(|code| code.instructions().any(|it| it.opcode == Opcode::Jsr));
        if has_subroutines && FrameMaps::try_of(method.info()).is_none() {
            return Err(t.throw(&errors::VerifyError, format_args!("Subroutines nest too deeply in {method:?}")));
        }
    }
    Ok(())
}
