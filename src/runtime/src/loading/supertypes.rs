//! Loading the supertypes of a class that is being defined, and checking that it may have them.

use cortado_classfile::descriptor::binary_name;
use cortado_classfile::{ClassFile, CpIndex};
use parking_lot::Mutex;
use smallvec::SmallVec;

use super::{Loader, Package};
use crate::class::Traits;
use crate::jdk::errors;
use crate::linking::{ClassAccess, class_access};
use crate::{ClassRef, Text, Thread, Throws, monitors};

/// The definitions that are waiting for a supertype, in all threads.
static WAITING: Mutex<Vec<Waiting>> = Mutex::new(Vec::new());

#[derive(PartialEq)]
struct Waiting {
    /// The address of the thread.
    thread: usize,
    loader: &'static Loader,
    class: Box<[u8]>,
    supertype: Box<[u8]>,
}

/// A class that is being defined. Nothing of it is kept for good yet, as a program may try again and again to load one
/// whose supertype is missing.
pub(super) struct Subtype<'a> {
    pub file: ClassFile<'a>,
    pub name: &'a [u8],
    pub package: &'static Package,
    pub traits: Traits,
}

impl Subtype<'_> {
    /// The superclass and the direct superinterfaces.
    pub fn supertypes(&self, t: &mut Thread) -> Throws<(Option<ClassRef>, SmallVec<[ClassRef; 4]>)> {
        let interfaces: SmallVec<_> = self.file.interfaces().map(|index| self.load(t, index)).collect::<Throws<_>>()?;
        let superclass = self.file.super_class().map(|index| self.load(t, index)).transpose()?;
        superclass.map_or(Ok(()), |superclass| self.check(t, superclass, false))?;
        interfaces.iter().try_for_each(|&interface| self.check(t, interface, true))?;
        Ok((superclass, interfaces))
    }

    fn load(&self, t: &mut Thread, index: CpIndex) -> Throws<ClassRef> {
        let (loader, supertype) = (self.package.module.loader, self.file.pool().class_name(index));
        if let Some(class) = loader.find_loaded(supertype) {
            return Ok(class);
        }
        // No name can lead back to a hidden class.
        if self.traits.contains(Traits::HIDDEN) {
            return loader.load(t, supertype);
        }
        let thread = std::ptr::from_ref(t) as usize;
        Waiting { thread, loader, class: self.name.into(), supertype: supertype.into() }.begin(t)?;
        let outcome = loader.load(t, supertype);
        Waiting::end_newest(thread);
        outcome
    }

    fn check(&self, t: &mut Thread, supertype: ClassRef, is_implemented: bool) -> Throws<()> {
        if let Some(problem) = self.incompatibility(t, supertype, is_implemented) {
            return Err(t.throw(
                &errors::IncompatibleClassChangeError,
                format_args!("class {} {problem}", binary_name(self.name)),
            ));
        }
        let access = class_access(self.package, supertype);
        if access != ClassAccess::Granted && !self.traits.contains(Traits::ACCESSOR) {
            let (name, role) = (binary_name(self.name), if is_implemented { "superinterface" } else { "superclass" });
            let message = match access.module_problem(t, &name, self.package, supertype) {
                Some(problem) => format!("{role} access check failed: {problem}"),
                None => {
                    let kind = if supertype.kind_name() == "abstract class" { "abstract " } else { "" };
                    let place = self.package.module.place(t);
                    let origins = match self.package.module == supertype.module() {
                        true => format!("{name} and {supertype} are in {place}"),
                        false => format!("{name} is in {place}; {}", supertype.origin(t)),
                    };
                    format!("class {name} cannot access its {kind}{role} {supertype} ({origins})")
                }
            };
            return Err(t.throw(&errors::IllegalAccessError, message));
        }
        Ok(())
    }

    fn incompatibility(&self, t: &Thread, supertype: ClassRef, is_implemented: bool) -> Option<String> {
        Some(match (is_implemented, supertype.is_interface()) {
            (true, false) => {
                format!("can not implement {supertype}, because it is not an interface ({})", supertype.origin(t))
            }
            (false, true) => format!("has interface {supertype} as super class"),
            (false, false) if supertype.flags.is_final() => format!("cannot inherit from final class {supertype}"),
            _ if self.is_permitted(supertype) => return None,
            (false, false) => format!("cannot inherit from sealed class {supertype}"),
            (true, true) if self.file.flags().is_interface() => format!("cannot extend sealed interface {supertype}"),
            (true, true) => format!("cannot implement sealed interface {supertype}"),
        })
    }

    fn is_permitted(&self, supertype: ClassRef) -> bool {
        let is_jdk_class = self.traits.contains(Traits::TRUSTED) && !self.traits.contains(Traits::HIDDEN);
        let Some(file) = supertype.file().filter(|_| !(is_jdk_class && self.package.module.name.is_some())) else {
            return true;
        };
        file.permitted_subclasses().is_none_or(|mut permitted| {
            supertype.module() == self.package.module
                && (self.file.flags().is_public() || supertype.package == self.package)
                && !self.traits.contains(Traits::HIDDEN)
                && permitted.any(|index| file.pool().class_name(index) == self.name)
        })
    }
}

impl Waiting {
    fn begin(self, t: &mut Thread) -> Throws<()> {
        let mut all = WAITING.lock();
        if self.closes_circle(&all) {
            drop(all);
            // A thread in the circle may have given up the loader's lock to avoid a deadlock, and wait to be woken.
            if let Some(object) = self.loader.object(t).filter(|&it| monitors::holds(t, it)).map(|it| it.root(t)) {
                monitors::notify_all(t, &object)?;
            }
            return Err(t.throw(&errors::ClassCircularityError, Text(&self.supertype)));
        }
        all.push(self);
        Ok(())
    }

    fn end_newest(thread: usize) {
        let mut all = WAITING.lock();
        let newest = all.iter().rposition(|it| it.thread == thread).expect("the thread has begun to wait");
        all.remove(newest);
    }

    /// Within one loader the circle is found across threads, which would otherwise wait for each other's locks. One
    /// that spans loaders shows when a thread comes to define the same class again.
    fn closes_circle(&self, all: &[Waiting]) -> bool {
        let awaited_by = |class: &&[u8]| {
            all.iter().find(|it| it.loader == self.loader && *it.class == **class).map(|it| &*it.supertype)
        };
        let mut chain = std::iter::successors(Some(&*self.supertype), awaited_by).take(all.len() + 1);
        all.contains(self) || chain.any(|class| *class == *self.class)
    }
}
