//! Where the boot loader looks. A package of a boot module is searched in the module's patches, then in the runtime
//! image; any other package in the appended class path.

use std::borrow::Cow;
use std::io;
use std::path::PathBuf;
use std::sync::OnceLock;

use cortado_classfile::descriptor::{is_class_name, package_of};
use cortado_classfile::mutf8;
use parking_lot::RwLock;

use super::compressed::{self, Jar};
use super::define::Origin;
use super::image::Image;
use super::{Definition, Loader, Module};
use crate::cache::Prebuilt;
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

fn image_path() -> PathBuf {
    jdk::home().join("lib/modules")
}

/// The class library loads libjimage to ask for the mapping of the image that the VM has made with it. Without one it
/// maps the file through a channel, which takes reflection and two more libraries.
pub fn share_image() {
    compressed::open_image(&image_path());
}

pub(crate) fn open_boot_path() -> io::Result<()> {
    let image = Image::open(&image_path())?;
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

    fn read(&self, class: &[u8], origin: Origin) -> Option<(Cow<'static, [u8]>, Cow<'_, str>, Origin)> {
        let file = format!("{}.class", mutf8::to_str(class));
        let bytes = match self.path.is_dir() {
            true => std::fs::read(self.path.join(file)).ok(),
            false => self.jar.get_or_init(|| Jar::open(&self.path)).as_ref()?.read(file.as_bytes()),
        };
        Some((Cow::Owned(bytes?), self.path.to_string_lossy(), origin))
    }
}

pub(super) fn is_patched(module: &str) -> bool {
    boot_path().patches.iter().any(|patch| patch.0 == module)
}

/// The class file of `name` in the runtime image, which `module` has the package of.
pub(super) fn image_class(module: &str, name: &[u8]) -> Option<Cow<'static, [u8]>> {
    Prebuilt::image_bytes(name).map(Cow::Borrowed).or_else(|| boot_path().image.class(module, name))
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
            let origin = Origin::Image { is_jdk: true };
            let from_image = || Some((image_class(module, name)?, ["jrt:/", module].concat().into(), origin));
            patches.find_map(|patch| patch.1.read(name, Origin::BootPatch)).or_else(from_image)
        }
        None => {
            let appended = path.appended.read().clone();
            t.blocking(|| appended.into_iter().find_map(|entry| entry.read(name, Origin::BootAppendix)))
        }
    };
    let Some((bytes, source, origin)) = found else { return Ok(None) };
    let definition =
        Definition { name: Some(name), bytes, source: Some(&source), protection_domain: None, hidden: None };
    let class = loader.define_in(t, loader.domain, definition, origin)?;
    class.package.boot_source.get_or_init(|| source.into());
    Ok(Some(class))
}
