//! The JDK that the VM runs on, and the one table of its classes, fields and methods that the VM uses.
//!
//! The table has a file for each area, and a class has one entry, whoever uses its rows.
//! To add a file, name it in `areas!`.

pub mod errors;
mod install;
mod libraries;
mod table;

use cortado_classfile::{BasicType, ClassFile};
pub use install::{Jdk, home, release};
pub(crate) use libraries::function;
pub use libraries::open_library;
use table::jdk_table;
pub use table::{JdkClass, JdkField, JdkMethod, Member};

macro_rules! areas {
    ($($area:ident)*) => {
        $(pub mod $area;)*
        static AREAS: &[&[&JdkClass]] = &[$($area::CLASSES),*];
    };
}

areas! {
    agents
    crypto
    foreign
    invoke
    archive
    lang
    loaders
    management
    native
    references
    reflect
    stack
    threads
}

/// The newest class-file version that the release reads.
pub fn class_file_version() -> u16 {
    const VERSION_OVER_RELEASE: u16 = 44;
    u16::from(release()) + VERSION_OVER_RELEASE
}

/// The fields that the VM adds to a boot class: those of its rows that it does not declare itself.
pub(crate) fn injected_fields(file: ClassFile<'_>) -> impl Iterator<Item = (&'static str, BasicType)> {
    let name = file.name();
    let class = AREAS.iter().copied().flatten().find(|class| class.name.as_bytes() == name);
    let rows = class.into_iter().flat_map(|class| class.injected.iter().flatten().copied());
    rows.filter(move |row| file.fields().all(|field| field.name() != row.0.as_bytes()))
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_class_has_one_entry() {
        let mut names = std::collections::HashSet::new();
        for class in super::AREAS.iter().copied().flatten() {
            assert!(names.insert(class.name), "{} is in the table twice", class.name);
        }
    }
}
