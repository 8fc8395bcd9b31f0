//! Verification: by stack maps where the class file has them, and otherwise by the JDK's `libverify`.

use cortado_classfile::{
    AccessFlags, ClassFile, FIRST_VERSION_WITH_STACK_MAPS, FrameMaps, Hierarchy, LoadFailed, MemberRef, Rejection, Tag,
};

use super::{find_field, find_method, old_verifier};
use crate::class::Traits;
use crate::jdk::errors;
use crate::{ClassRef, Signature, Thread, Throws, log};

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
        // The first version with stack maps may have none, or stale ones.
        if version > FIRST_VERSION_WITH_STACK_MAPS || !matches!(verdict, Err(Rejection::Invalid(_))) {
            return throw_unless_passed(t, verdict);
        }
    }
    old_verifier::verify(t, class, version)
}

/// The same for new bytes of a linked class. `libverify` can read only a class's own file, so the agent is trusted
/// with code that has no stack maps.
pub(crate) fn verify_replacement(t: &mut Thread, class: ClassRef, file: ClassFile<'static>) -> Throws<()> {
    if file.major_version() > FIRST_VERSION_WITH_STACK_MAPS {
        let verdict = cortado_classfile::verify(file, &mut Loaded { t, class });
        return throw_unless_passed(t, verdict);
    }
    match file.methods().all(|method| method.code().is_none() || FrameMaps::try_of(method).is_some()) {
        true => Ok(()),
        false => Err(t.throw(&errors::VerifyError, format_args!("Inconsistent frames in {class}"))),
    }
}

fn throw_unless_passed(t: &mut Thread, verdict: Result<(), Rejection>) -> Throws<()> {
    match verdict {
        Ok(()) => Ok(()),
        Err(Rejection::LoadFailed) => t.check_exception(),
        Err(Rejection::Invalid(error)) => Err(t.throw_class_error(&error)),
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
