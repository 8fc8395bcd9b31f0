//! How error messages name modules, and say where a class comes from. The words are HotSpot's, which people search for.

use cortado_classfile::AccessFlags;

use super::{Loader, Module};
use crate::jdk::lang;
use crate::{Class, Thread};

impl Module {
    /// `module java.base`, `unnamed module @0x1b6d3586`.
    pub fn text(&self, t: &Thread) -> String {
        match (&self.name, self.object(t)) {
            (Some(name), _) => format!("module {name}"),
            (None, Some(object)) => format!("unnamed module @{:#010x}", t.identity_hash(object)),
            (None, None) => "unnamed module".into(),
        }
    }

    /// `unnamed module of loader 'app'`.
    pub(super) fn place(&self, t: &Thread) -> String {
        let version = self.version().filter(|_| !self.loader.domain.is_permanent() || !self.is_jdk());
        let name = self.name.as_ref().map_or("unnamed module".into(), |name| format!("module {name}"));
        let version = version.map(|version| format!("@{version}")).unwrap_or_default();
        format!("{name}{version} of loader {}", self.loader.name_and_id(t))
    }
}

impl Class {
    pub fn kind_name(&self) -> &'static str {
        if self.is_array() { "class" } else { kind_of(self.flags) }
    }

    /// `A is in unnamed module of loader 'app'`.
    pub fn origin(&self, t: &Thread) -> String {
        format!("{self} is in {}", self.module().place(t))
    }

    /// The origin, with the parent of a loader that is not the JDK's own.
    pub fn origin_and_parent(&self, t: &Thread) -> String {
        let custom = self.loader().object(t).filter(|_| !self.loader().domain.is_permanent());
        let parent = custom.map(|loader| Loader::of(loader.read_ref(&lang::ClassLoader::parent)).name_and_id(t));
        self.origin(t) + &parent.map(|parent| format!(", parent loader {parent}")).unwrap_or_default()
    }

    /// The origins of two classes, in one clause if they are the same.
    pub fn origin_with(&self, t: &Thread, other: &Class) -> String {
        match self.module() == other.module() {
            true => format!("{self} and {other} are in {}", self.module().place(t)),
            false => format!("{}; {}", self.origin(t), other.origin(t)),
        }
    }
}

pub(super) fn kind_of(flags: AccessFlags) -> &'static str {
    match flags {
        _ if flags.is_interface() => "interface",
        _ if flags.is_abstract() => "abstract class",
        _ => "class",
    }
}
