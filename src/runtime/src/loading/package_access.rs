//! A security manager's say in which packages a class may name. It exists up to JDK 21.
//!
//! It is asked once for each loader, class and protection domain, and only about the classes that the loader has come
//! to know since there was a manager. So a program may start its libraries first, as on HotSpot.

use std::cell::Cell;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::Loader;
use crate::jdk::lang::{self, ClassLoader, System};
use crate::metadata::RootCell;
use crate::{Class, ClassRef, Handle, Thread, Throws};

/// By the address of a class that needs approval, the protection domains that have it.
pub(super) type Approvals = Mutex<FxHashMap<u32, Vec<&'static RootCell>>>;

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
    /// Comes before the loader learns of a class.
    #[inline]
    pub(super) fn require_approval(&self, t: &Thread, class: ClassRef) {
        if !self.is_boot() && has_security_manager(t) && self.find_loaded(class.name()).is_none() {
            self.approvals.lock().entry(class.address()).or_default();
        }
    }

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
        let key = std::iter::successors(Some(class), |it| it.component()).last().unwrap_or(class).address();
        let has_domain = |approved: &Vec<&RootCell>| approved.iter().any(|cell| cell.get(t) == Some(domain.get(t)));
        if self.approvals.lock().get(&key).is_none_or(has_domain) {
            return Ok(());
        }
        let mirror = class.mirror_handle(t);
        IS_ASKING.set(true);
        let outcome = ClassLoader::checkPackageAccess.call(t, &[(&loader).into(), (&mirror).into(), (&domain).into()]);
        IS_ASKING.set(false);
        outcome?;
        let approved = self.domain.new_cell(Some(domain.get(t)));
        self.approvals.lock().entry(key).or_default().push(approved);
        Ok(())
    }
}
