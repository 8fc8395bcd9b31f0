//! Finding and defining classes: loaders, the boot class path, modules and loader constraints (JVMS 5.3).

mod boot_path;
mod builtin;
mod compressed;
mod constraints;
mod define;
mod image;
mod loader;
mod module;
mod origin;
mod package_access;
mod supertypes;
pub mod transform;
mod unload;

pub(crate) use boot_path::open_boot_path;
pub use boot_path::{append_to_boot_path, share_image};
pub(crate) use constraints::constrain;
pub use define::{Definition, Hidden};
pub use loader::Loader;
pub use module::{Audience, Module, ModuleDefinition, Package};
pub(crate) use package_access::has_security_manager;
pub(crate) use unload::forget_domains;
pub use unload::{ClassCounts, class_counts};
