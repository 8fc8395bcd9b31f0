//! Classes of the runtime image that the platform and application loaders are asked for.
//!
//! What those two would do with such a name is fixed: the package decides the module, and the module the loader. So
//! the VM does it without calling `loadClass`. That also keeps the library from touching its own mapping of the image,
//! of which much would stay resident. All other names, and every failure to find one, go to the library.

use std::sync::atomic::Ordering::{Acquire, Release};

use cortado_classfile::descriptor::{is_class_name, package_of};

use super::define::Origin;
use super::{Definition, Loader, Package, boot_path};
use crate::jdk::lang::ClassLoader;
use crate::jdk::loaders::{BuiltinClassLoader, CodeSource, LoadedModule, SecureClassLoader};
use crate::metadata::RootCell;
use crate::{Arg, ClassRef, Handle, Thread, Throws};

impl Loader {
    /// What `loadClass` would return, if the VM can tell.
    pub(super) fn load_from_image(&self, t: &mut Thread, name: &[u8]) -> Throws<Option<ClassRef>> {
        let package = self.is_builtin().then(|| Loader::builtins().find_map(|it| it.image_package(t, name))).flatten();
        match package.map(|package| package.module.loader) {
            None => Ok(None),
            Some(owner) if owner.is_boot() => owner.find(t, name),
            Some(owner) => owner.find_own(t, name),
        }
    }

    /// `findLoadedClass`. A class of the image counts as loaded by the loader of its module.
    pub fn find_own(&'static self, t: &mut Thread, name: &[u8]) -> Throws<Option<ClassRef>> {
        if let Some(class) = self.find_loaded(name) {
            return Ok(Some(class));
        }
        let package = (self.is_builtin() && !self.is_boot()).then(|| self.image_package(t, name)).flatten();
        let Some((package, module)) = package.and_then(|it| Some((it, it.module.name.as_deref()?))) else {
            return Ok(None);
        };
        let Some(bytes) = boot_path::image_class(module, name) else { return Ok(None) };
        let Some(domain) = self.introduce(t, package, name)? else { return Ok(None) };
        let domain = domain.get(t).map(|domain| domain.root(t));
        let (source, protection_domain) = (package.module.location(), domain.as_ref());
        let definition = Definition { name: Some(name), bytes, source, protection_domain, hidden: None };
        self.define_in(t, self.domain, definition, Origin::Image { is_jdk: package.module.is_jdk() }).map(Some)
    }

    /// The package of that class, if this loader takes it from the image and nowhere else.
    fn image_package(&self, t: &Thread, name: &[u8]) -> Option<&'static Package> {
        let package = self.package(package_of(name))?;
        let module = package.module.name.as_deref()?;
        let is_in_image = package.module.location()?.strip_prefix("jrt:/") == Some(module);
        // A security manager has a say in each request.
        let is_watched = super::has_security_manager(t);
        (is_in_image && !is_watched && !boot_path::is_patched(module) && is_class_name(name)).then_some(package)
    }

    /// Does once for each package what the library does around the definition of a class, and returns the protection
    /// domain. `None` if the library does not load from this module.
    fn introduce(&self, t: &mut Thread, package: &Package, class: &[u8]) -> Throws<Option<&'static RootCell>> {
        let module = package.module;
        if !package.is_introduced.load(Acquire) {
            let [Some(loader), Some(object)] = [self.object(t), module.object(t)].map(|it| it.map(|it| it.root(t)))
            else {
                return Ok(None);
            };
            if module.protection_domain.get().is_none() {
                let Some(domain) = protection_domain(t, &loader, class)? else { return Ok(None) };
                module.protection_domain.set_once(self.domain.new_cell(Some(domain.get(t))));
            }
            let name = t.new_binary_name(package.name)?;
            ClassLoader::getNamedPackage.call(t, &[(&loader).into(), (&name).into(), (&object).into()])?;
            package.is_introduced.store(true, Release);
        }
        Ok(module.protection_domain.get())
    }
}

fn protection_domain(t: &mut Thread, loader: &Handle, class: &[u8]) -> Throws<Option<Handle>> {
    let name = t.new_binary_name(class)?;
    let Some(module) = BuiltinClassLoader::findLoadedModule.call(t, &[loader.into(), (&name).into()])?.object() else {
        return Ok(None);
    };
    let url = LoadedModule::codeSourceURL.call(t, &[(&module).into()])?.object();
    let source = CodeSource::new.construct(t, &[Arg::Ref(url.as_ref()), Arg::Ref(None)])?;
    Ok(SecureClassLoader::getProtectionDomain.call(t, &[loader.into(), (&source).into()])?.object())
}
