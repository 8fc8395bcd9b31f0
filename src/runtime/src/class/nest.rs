//! Nests: the classes that may use each other's private members (JVMS 5.4.4).

use super::{Class, ClassRef};
use crate::jdk::errors;
use crate::{Text, Thread, Throws};

impl Class {
    /// A class whose claim to a host does not hold is its own host.
    pub fn nest_host(&'static self, t: &mut Thread) -> Throws<ClassRef> {
        if let Some(host) = self.nest_host.get() {
            return Ok(host);
        }
        let host = self.claimed_host(t)?.unwrap_or(self);
        Ok(self.nest_host.set_once(host))
    }

    /// The host that the class file names, or why it is not the host.
    fn claimed_host(&'static self, t: &mut Thread) -> Throws<Result<ClassRef, String>> {
        let claim = self.pool().filter(|_| !self.is_hidden()).and_then(|pool| Some((pool, pool.file.nest_host()?)));
        let Some((pool, claim)) = claim else { return Ok(Ok(self)) };
        let host = match pool.resolve_class(t, claim) {
            Ok(host) => host,
            Err(thrown) if t.is_pending(&errors::VirtualMachineError) => return Err(thrown),
            Err(_) => {
                let (name, error) = (Text(pool.file.pool().class_name(claim)), t.take_exception());
                let error = error.as_ref().expect("resolution has thrown").get(t).exception_text();
                return Ok(Err(format!("Nest host resolution of {self} with host {name} failed: {error}")));
            }
        };
        let problem = match host {
            _ if host.is_array() => "host is not an instance class",
            _ if !host.shares_package_with(self) => "types are in different packages",
            _ if !host.lists_as_nest_member(self) => "current type is not listed as a nest member",
            _ => return Ok(Ok(host)),
        };
        let [ours, theirs] = [self, host].map(|class| format!("{class} (loader: {})", class.loader().name_and_id(t)));
        Ok(Err(format!("Type {ours} is not a nest member of type {theirs}: {problem}")))
    }

    /// For the message of a refused private access: why either class is not in the nest that it claims.
    pub(crate) fn nest_problems(&'static self, t: &mut Thread, other: ClassRef) -> Throws<String> {
        let problems = [self.claimed_host(t)?, other.claimed_host(t)?].into_iter().filter_map(Result::err);
        Ok(problems.map(|problem| format!(", ({problem})")).collect())
    }

    /// Puts a hidden class in the nest of `host`, whatever its class file says.
    pub(crate) fn join_nest(&self, t: &Thread, host: ClassRef) {
        self.domain.keep_alive(t, host.domain);
        self.nest_host.set(Some(host));
    }

    pub fn is_nestmate_of(&'static self, t: &mut Thread, other: ClassRef) -> Throws<bool> {
        Ok(self == other || self.nest_host(t)? == other.nest_host(t)?)
    }

    /// False also if it would take loading a host to tell.
    pub(crate) fn is_known_nestmate_of(&self, other: &Class) -> bool {
        self.nest_host.get().is_some_and(|host| other.nest_host.get() == Some(host))
    }

    fn lists_as_nest_member(&self, member: &Class) -> bool {
        self.file().is_some_and(|file| file.nest_members().any(|index| file.pool().class_name(index) == member.name))
    }
}
