//! The classes that a class file relates to its own: outer, inner, nest members and permitted subclasses.

use cortado_classfile::{CpIndex, InnerClass};

use crate::jdk::{errors, lang};
use crate::linking::ConstantPool;
use crate::{Class, ClassRef, Handle, Thread, Throws};

impl Class {
    /// The row of its own `InnerClasses` attribute that describes this class. Obfuscators write tables in which classes
    /// contain each other, and such a row does not count.
    pub fn as_inner_class(&self) -> Option<InnerClass<'static>> {
        /// Deeper nesting is taken for a circle.
        const DEEPEST: usize = 256;
        let file = self.file()?;
        let pool = file.pool();
        let row_of = |name: &[u8]| file.inner_classes().find(|row| pool.class_name(row.inner) == name);
        let own = row_of(file.name())?;
        let mut outwards = std::iter::successors(Some(own), |row| row_of(pool.class_name(row.outer?)));
        outwards.nth(DEEPEST).is_none().then_some(own)
    }
}

/// Fails unless `outer` too lists `inner`, as its member if `as_member`.
fn check_agreement(t: &mut Thread, outer: ClassRef, inner: ClassRef, as_member: bool) -> Throws<()> {
    let agrees = outer.file().is_some_and(|file| {
        let names = |index, class: ClassRef| file.pool().class_name(index) == class.name();
        let has_outer = |row: &InnerClass<'_>| row.outer.map_or(!as_member, |index| as_member && names(index, outer));
        file.inner_classes().any(|row| names(row.inner, inner) && has_outer(&row))
    });
    if agrees {
        return Ok(());
    }
    let message = format!("{outer} and {inner} disagree on InnerClasses attribute");
    Err(t.throw(&errors::IncompatibleClassChangeError, message))
}

/// The class of which `class` is a member.
pub fn declaring_class(t: &mut Thread, class: ClassRef) -> Throws<Option<ClassRef>> {
    let (Some(pool), Some(row)) = (class.pool(), class.as_inner_class()) else { return Ok(None) };
    let Some(index) = row.outer.or_else(|| Some(pool.file.enclosing_method()?.0)) else { return Ok(None) };
    let outer = pool.resolve_class(t, index)?;
    check_agreement(t, outer, class, row.outer.is_some())?;
    Ok(row.outer.map(|_| outer))
}

pub fn declared_classes(t: &mut Thread, class: ClassRef) -> Throws<Vec<ClassRef>> {
    let Some(pool) = class.pool() else { return Ok(Vec::new()) };
    let is_ours = |index| pool.file.pool().class_name(index) == class.name();
    let members = pool.file.inner_classes().filter(|row| row.outer.is_some_and(is_ours));
    members.map(|row| pool.resolve_class(t, row.inner)).collect()
}

/// For a local or anonymous class: the enclosing class, and the name and descriptor of the method if there is one.
pub fn enclosing_method(t: &mut Thread, class: ClassRef) -> Throws<Option<Handle>> {
    let Some(pool) = class.pool() else { return Ok(None) };
    let Some((outer, method)) = pool.file.enclosing_method() else { return Ok(None) };
    let outer = pool.resolve_class(t, outer)?.mirror_handle(t);
    let (name, descriptor) = method.map(|index| pool.file.pool().name_and_type(index)).unzip();
    let parts = [Some(outer), t.intern_optional(name)?, t.intern_optional(descriptor)?];
    t.new_array_of(lang::JavaObject::CLASS.get(), parts).map(Some)
}

/// The listed classes that can be loaded. Only the VM's own errors are passed on.
fn loadable(t: &mut Thread, pool: &ConstantPool, listed: impl Iterator<Item = CpIndex>) -> Throws<Vec<ClassRef>> {
    let mut classes = Vec::new();
    for index in listed {
        match pool.resolve_class(t, index) {
            Ok(class) => classes.extend(Some(class).filter(|class| !class.is_array())),
            Err(thrown) if t.is_pending(&errors::VirtualMachineError) => return Err(thrown),
            Err(_) => _ = t.take_exception(),
        }
    }
    Ok(classes)
}

/// The host, then the members that it lists and that acknowledge it.
pub fn nest_members(t: &mut Thread, class: ClassRef) -> Throws<Vec<ClassRef>> {
    let host = class.nest_host(t)?;
    let mut members = vec![host];
    if let Some(pool) = host.pool().filter(|_| !host.is_hidden()) {
        for member in loadable(t, pool, pool.file.nest_members())? {
            if member.nest_host(t)? == host {
                members.push(member);
            }
        }
    }
    Ok(members)
}

/// Absent unless the class is sealed.
pub fn permitted_subclasses(t: &mut Thread, class: ClassRef) -> Throws<Option<Vec<ClassRef>>> {
    let listed = class.pool().and_then(|pool| Some((pool, pool.file.permitted_subclasses()?)));
    listed.map(|(pool, listed)| loadable(t, pool, listed)).transpose()
}
