//! Nests: the classes that may use each other's private members (JVMS 5.4.4).

use super::{Class, ClassRef};
use crate::jdk::errors;
use crate::{Thread, Throws};

impl Class {
    /// A class whose claim to a host does not hold is its own host.
    pub fn nest_host(&'static self, t: &mut Thread) -> Throws<ClassRef> {
        if let Some(host) = self.nest_host.get() {
            return Ok(host);
        }
        let Some((pool, claim)) = self.pool().and_then(|pool| Some((pool, pool.file.nest_host()?))) else {
            return Ok(self);
        };
        let host = match pool.resolve_class(t, claim) {
            Ok(host) if host.shares_package_with(self) && host.lists_as_nest_member(self) => host,
            Ok(_) => self,
            Err(thrown) if t.is_pending(&errors::VirtualMachineError) => return Err(thrown),
            Err(_) => {
                t.take_exception();
                self
            }
        };
        Ok(self.nest_host.set_once(host))
    }

    /// Puts a hidden class in the nest of `host`, whatever its class file says.
    pub(crate) fn join_nest(&self, t: &Thread, host: ClassRef) {
        self.domain.keep_alive(t, host.domain);
        self.nest_host.set(Some(host));
    }

    pub fn is_nestmate_of(&'static self, t: &mut Thread, other: ClassRef) -> Throws<bool> {
        Ok(self == other || self.nest_host(t)? == other.nest_host(t)?)
    }

    fn lists_as_nest_member(&self, member: &Class) -> bool {
        self.file().is_some_and(|file| file.nest_members().any(|index| file.pool().class_name(index) == member.name))
    }
}
