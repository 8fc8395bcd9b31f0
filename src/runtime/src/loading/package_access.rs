//! A security manager's say in which packages a class may name. It exists up to JDK 21.

use std::cell::Cell;

use super::Loader;
use crate::jdk::lang::{self, ClassLoader, System};
use crate::{Class, ClassRef, Handle, Thread, Throws};

thread_local! {
    /// The manager's own code names classes too.
    static IS_ASKING: Cell<bool> = const { Cell::new(false) };
}

#[inline]
pub(crate) fn has_security_manager(t: &Thread) -> bool {
    let is_set = |system: ClassRef| system.is_initialized() && system.mirror(t).read_ref(&System::security).is_some();
    System::CLASS.loaded().is_some_and(|system| System::security.exists() && is_set(system))
}

impl Class {
    pub fn protection_domain(&'static self, t: &Thread) -> Option<Handle> {
        self.mirror(t).read_ref(&lang::Class::protectionDomain).map(|it| it.root(t))
    }
}

impl Loader {
    /// Fails if code of a protection domain may not name `class`, which this loader has given it.
    #[inline]
    pub fn check_package_access(
        &self,
        t: &mut Thread,
        class: ClassRef,
        domain: impl FnOnce(&Thread) -> Option<Handle>,
    ) -> Throws<()> {
        if self.is_boot() || !has_security_manager(t) || IS_ASKING.get() {
            return Ok(());
        }
        let Some((loader, domain)) = self.object(t).map(|it| it.root(t)).zip(domain(t)) else { return Ok(()) };
        let mirror = class.mirror_handle(t);
        IS_ASKING.set(true);
        let outcome = ClassLoader::checkPackageAccess.call(t, &[(&loader).into(), (&mirror).into(), (&domain).into()]);
        IS_ASKING.set(false);
        outcome.map(drop)
    }
}
