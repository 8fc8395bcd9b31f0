//! The JDK that the VM runs on, and the one table of its classes, fields and methods that the VM uses.
//!
//! The table has a file for each area. To add a file, name it in `areas!`.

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
    let classes = AREAS.iter().copied().flatten().filter(move |class| class.name.as_bytes() == name);
    let rows = classes.flat_map(|class| class.injected.iter().flatten().copied());
    rows.filter(move |row| file.fields().all(|field| field.name() != row.0.as_bytes()))
}
