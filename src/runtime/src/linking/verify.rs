//! Verification: by stack maps where the class file has them, and otherwise by the JDK's `libverify`.

use std::cell::RefCell;
use std::ffi::{CStr, c_char};
use std::sync::OnceLock;

use cortado_classfile::{
    AccessFlags, ClassFile, FIRST_VERSION_WITH_STACK_MAPS, FrameMaps, Hierarchy, LoadFailed, MemberRef, Opcode,
    Rejection, Tag,
};
use cortado_platform::Library;

use super::{find_field, find_method};
use crate::class::Traits;
use crate::jdk::{self, errors};
use crate::native::{Env, JObject};
use crate::{ClassRef, Loader, Signature, Text, Thread, Throws, log};

/// Throws `VerifyError` unless the code of `class` is safe to run.
pub(crate) fn verify(t: &mut Thread, class: ClassRef) -> Throws<()> {
    let Some(file) = class.file().filter(|_| !class.traits.contains(Traits::TRUSTED)) else { return Ok(()) };
    let version = file.major_version();
    log!(Info, "verification", "Verifying class {class}");
    if version >= FIRST_VERSION_WITH_STACK_MAPS {
        let (fingerprint, hierarchy) = (class.fingerprint(), &mut Loaded { t, class });
        let verdict = match fingerprint {
            _ if class.is_hidden() => cortado_classfile::verify_as(file, class.name(), hierarchy),
            Some(fingerprint) => fingerprint.verify(class, file, hierarchy),
            None => cortado_classfile::verify(file, hierarchy),
        };
        match verdict {
            Ok(()) => return Ok(()),
            Err(Rejection::LoadFailed) => return t.check_exception(),
            // The first version with stack maps may have none, or stale ones.
            Err(Rejection::Invalid(_)) if version == FIRST_VERSION_WITH_STACK_MAPS => {}
            Err(Rejection::Invalid(error)) => return Err(t.throw_class_error(&error)),
        }
    }
    if class.fingerprint().map_or(Ok(false), |it| it.has_passed_old_verifier(t, class))? {
        return Ok(());
    }
    let outer = FOUND.take();
    let verdict = infer_types(t, class, version);
    let found = FOUND.replace(outer);
    verdict.and_then(|()| check_subroutines(t, class))?;
    class.fingerprint().inspect(|it| it.note_passed_old_verifier(class, &found));
    Ok(())
}

/// The same for new bytes of a linked class. `libverify` can read only a class's own file, so the agent is trusted
/// with code that has no stack maps.
pub(crate) fn verify_replacement(t: &mut Thread, class: ClassRef, file: ClassFile<'static>) -> Throws<()> {
    if file.major_version() > FIRST_VERSION_WITH_STACK_MAPS {
        return match cortado_classfile::verify(file, &mut Loaded { t, class }) {
            Ok(()) => Ok(()),
            Err(Rejection::LoadFailed) => t.check_exception(),
            Err(Rejection::Invalid(error)) => Err(t.throw_class_error(&error)),
        };
    }
    match file.methods().all(|method| method.code().is_none() || FrameMaps::try_of(method).is_some()) {
        true => Ok(()),
        false => Err(t.throw(&errors::VerifyError, format_args!("Inconsistent frames in {class}"))),
    }
}

/// The classes that the loader of `class` gives.
struct Loaded<'a> {
    t: &'a mut Thread,
    class: ClassRef,
}

impl Loaded<'_> {
    fn load(&mut self, name: &[u8]) -> Result<ClassRef, LoadFailed> {
        // No loader knows a hidden class.
        if name == self.class.name() {
            return Ok(self.class);
        }
        self.class.loader().load(self.t, name).map_err(|_| LoadFailed)
    }
}

impl Hierarchy for Loaded<'_> {
    fn is_interface(&mut self, class: &[u8]) -> Result<bool, LoadFailed> {
        Ok(self.load(class)?.is_interface())
    }

    fn is_subclass(&mut self, class: &[u8], ancestor: &[u8]) -> Result<bool, LoadFailed> {
        Ok(self.load(class)?.derives_from(self.load(ancestor)?))
    }

    fn is_protected_elsewhere(&mut self, class: &[u8], member: MemberRef<'_>) -> bool {
        let Some(named) = self.class.ancestry().skip(1).find(|ancestor| ancestor.name() == class) else { return false };
        let wanted = Signature::new(member.name, member.descriptor);
        let found = match member.tag {
            Tag::Fieldref => find_field(named, &wanted).map(|field| (field.flags, field.holder())),
            _ => find_method(named, &wanted).map(|method| (method.flags, method.holder())),
        };
        found.is_some_and(|(flags, holder)| {
            flags.contains(AccessFlags::PROTECTED) && !holder.shares_package_with(self.class)
        })
    }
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

thread_local! {
    /// The C strings that `libverify` has been given, for the verifications in progress.
    static LENT: RefCell<Vec<Box<[u8]>>> = const { RefCell::new(Vec::new()) };
    /// The classes that it has asked for, in the innermost one.
    static FOUND: RefCell<Vec<ClassRef>> = const { RefCell::new(Vec::new()) };
}

/// Loads a class that `libverify` asks for while it works on `user`.
pub fn load_for_verifier(t: &mut Thread, user: Option<ClassRef>, name: &[u8]) -> Throws<ClassRef> {
    let class = user.map_or(Loader::boot(), |user| user.loader()).load(t, name)?;
    FOUND.with_borrow_mut(|found| found.push(class));
    Ok(class)
}

/// A C string that lasts until the current run of `libverify` ends.
pub fn lend_to_verifier(text: &[u8]) -> *const c_char {
    LENT.with_borrow_mut(|lent| lent.push_mut([text, b"\0"].concat().into()).as_ptr().cast())
}

/// `VerifyClassForMajorVersion`: the class, a buffer for a message and its length, and the version.
type OldVerifier = unsafe extern "C" fn(Env, JObject, *mut u8, i32, i32) -> u8;

fn old_verifier() -> Option<OldVerifier> {
    static ENTRY: OnceLock<Option<OldVerifier>> = OnceLock::new();
    *ENTRY.get_or_init(|| {
        let entry = Library::open(&jdk::home().join("lib/libverify.so")).ok()?.symbol(c"VerifyClassForMajorVersion")?;
        // SAFETY: that is the function's type in every release.
        Some(unsafe { std::mem::transmute::<cortado_platform::Addr, OldVerifier>(entry) })
    })
}

fn infer_types(t: &mut Thread, class: ClassRef, version: u16) -> Throws<()> {
    let Some(verifier) = old_verifier() else {
        return Err(t.throw(&errors::VerifyError, format_args!("{class} needs the JDK's libverify, which is missing")));
    };
    let mut message = [0; 1024];
    let (outer_locals, lent_before) = (t.jni.locals.enter(), LENT.with_borrow(Vec::len));
    let (env, mirror) = (Env::of(t), t.jni.locals.add(Some(class.mirror(t).raw())));
    t.enter_native();
    // SAFETY: the thread is in native code, and the arguments are what the function takes.
    let verdict = unsafe { verifier(env, mirror, message.as_mut_ptr(), message.len() as i32, version.into()) };
    t.leave_native();
    // SAFETY: the references made since `enter` were the verifier's.
    unsafe { t.jni.locals.leave(outer_locals) };
    LENT.with_borrow_mut(|lent| lent.truncate(lent_before));
    t.check_exception()?;
    let error = match verdict {
        0 => &errors::VerifyError,
        1 => return Ok(()),
        2 => &errors::OutOfMemoryError,
        _ => &errors::ClassFormatError,
    };
    Err(t.throw(error, Text(CStr::from_bytes_until_nul(&message).map_or(&message, CStr::to_bytes))))
}
