//! Where the boot loader looks. A package of a boot module is searched in the module's patches, then in the runtime
//! image; any other package in the appended class path.

use std::borrow::Cow;
use std::io;
use std::path::PathBuf;
use std::sync::OnceLock;

use cortado_classfile::descriptor::{is_class_name, package_of};
use cortado_classfile::mutf8;
use parking_lot::RwLock;

use super::archive::Jar;
use super::define::Origin;
use super::image::Image;
use super::{Definition, Loader, Module};
use crate::{ClassRef, Thread, Throws, jdk, options};

static PATH: OnceLock<BootPath> = OnceLock::new();

struct BootPath {
    image: Image,
    patches: Vec<(&'static str, Entry)>,
    appended: RwLock<Vec<&'static Entry>>,
}

/// A folder or a jar.
struct Entry {
    path: PathBuf,
    jar: OnceLock<Option<Jar>>,
}

pub(crate) fn open_boot_path() -> io::Result<()> {
    let image = Image::open(&jdk::home().join("lib/modules"))?;
    let patches = options::get().module_patches.iter();
    let patches = patches.flat_map(|(module, paths)| paths.iter().map(|path| (&module[..], Entry::new(path.clone()))));
    PATH.get_or_init(|| BootPath { image, patches: patches.collect(), appended: RwLock::default() });
    options::get().boot_class_path_append.iter().cloned().for_each(append_to_boot_path);
    Ok(())
}

fn boot_path() -> &'static BootPath {
    PATH.get().expect("boot opens the path first")
}

/// Adds a jar or a folder, as `-Xbootclasspath/a` does.
pub fn append_to_boot_path(path: PathBuf) {
    boot_path().appended.write().push(Box::leak(Box::new(Entry::new(path))));
}

impl Entry {
    fn new(path: PathBuf) -> Entry {
        Entry { path, jar: OnceLock::new() }
    }

    fn read(&self, class: &[u8]) -> Option<(Cow<'static, [u8]>, Cow<'_, str>)> {
        let file = format!("{}.class", mutf8::to_str(class));
        let bytes = match self.path.is_dir() {
            true => std::fs::read(self.path.join(file)).ok(),
            false => self.jar.get_or_init(|| Jar::open(&self.path)).as_ref()?.read(file.as_bytes()),
        };
        Some((Cow::Owned(bytes?), self.path.to_string_lossy()))
    }
}

pub(super) fn load(t: &mut Thread, name: &[u8]) -> Throws<Option<ClassRef>> {
    if !is_class_name(name) {
        return Ok(None);
    }
    let (path, loader) = (boot_path(), Loader::boot());
    let module = match loader.package(package_of(name)) {
        Some(package) => package.module,
        None if Module::java_base().is_defined() => loader.unnamed_module(),
        None => Module::java_base(),
    };
    let found = match module.name.as_deref() {
        Some(module) => {
            let mut patches = path.patches.iter().filter(|patch| patch.0 == module);
            let from_image = || Some((path.image.class(module, name)?, format!("jrt:/{module}").into()));
            patches.find_map(|patch| patch.1.read(name)).or_else(from_image)
        }
        None => {
            let appended = path.appended.read().clone();
            t.blocking(|| appended.into_iter().find_map(|entry| entry.read(name)))
        }
    };
    let Some((bytes, source)) = found else { return Ok(None) };
    let definition =
        Definition { name: Some(name), bytes, source: Some(&source), protection_domain: None, hidden: None };
    let origin = if module.name.is_some() { Origin::BootModule } else { Origin::BootAppendix };
    let class = loader.define_in(t, loader.domain, definition, origin)?;
    class.package.boot_source.get_or_init(|| source.into());
    Ok(Some(class))
}
