//! The VM's copy of the module graph, which access checks consult. The class library builds it call by call.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};

use cortado_classfile::descriptor::{binary_name, package_of};
use parking_lot::Mutex;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Loader;
use crate::jdk::{errors, lang};
use crate::metadata::{AtomicLow, RootCell, compare_by_address};
use crate::{Handle, Ref, Thread, Throws};

const JAVA_BASE: &str = "java.base";

pub struct Module {
    pub loader: &'static Loader,
    /// Absent for a loader's unnamed module.
    pub name: Option<Box<str>>,
    pub(crate) id: Id,
    object: &'static RootCell,
    details: OnceLock<Details>,
    reads_unnamed: AtomicBool,
    /// Whether an agent has changed one of its classes.
    pub(super) is_transformed: AtomicBool,
    /// Of the classes that the VM has loaded for a built-in loader.
    pub(super) protection_domain: AtomicLow<RootCell>,
    /// Pairs of a reader and the module that it reads, and of a package and a module that it is exported to.
    /// Each is kept by whichever end is likelier to be unloaded, so that permanent modules do not fill with dead ones.
    edges: Mutex<FxHashSet<(Id, Id)>>,
}

struct Details {
    is_open: bool,
    version: Option<String>,
    location: Option<String>,
}

/// A run-time package: two classes are in the same one if they point to the same `Package`.
pub struct Package {
    /// In internal form; empty for the unnamed package.
    pub name: &'static [u8],
    pub module: &'static Module,
    pub(crate) id: Id,
    exported_to_all: AtomicBool,
    exported_to_unnamed: AtomicBool,
    /// Whether the VM has told a built-in loader that it has classes here.
    pub(super) is_introduced: AtomicBool,
    /// The jar or folder of the first class that the boot loader has defined here.
    pub(super) boot_source: OnceLock<Box<str>>,
}

/// Whom a package is exported to.
#[derive(Clone, Copy)]
pub enum Audience {
    Everyone,
    UnnamedModules,
    One(&'static Module),
}

/// The arguments of `JVM_DefineModule`.
pub struct ModuleDefinition<'a> {
    pub object: &'a Handle,
    pub is_open: bool,
    pub version: Option<String>,
    pub location: Option<String>,
    /// In internal form.
    pub packages: &'a [&'a [u8]],
}

/// Unlike an address, it is never used again.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Id(u64);

/// A loader's part of the graph.
#[derive(Default)]
pub(super) struct Modules {
    unnamed: OnceLock<&'static Module>,
    named: Mutex<Vec<&'static Module>>,
    packages: Mutex<FxHashMap<&'static [u8], &'static Package>>,
}

impl Id {
    fn next() -> Id {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Id(NEXT.fetch_add(1, Relaxed))
    }
}

impl Module {
    /// It exists from the start, long before its `Module` object.
    pub fn java_base() -> &'static Module {
        static MODULE: OnceLock<&'static Module> = OnceLock::new();
        MODULE.get_or_init(|| Module::create(Loader::boot(), Some(JAVA_BASE.into())))
    }

    fn create(loader: &'static Loader, name: Option<Box<str>>) -> &'static Module {
        let (object, details, edges) = (loader.domain.new_cell(None), OnceLock::new(), Mutex::default());
        let (reads_unnamed, is_transformed, protection_domain) = Default::default();
        loader.domain.own(Module {
            loader,
            name,
            id: Id::next(),
            object,
            details,
            reads_unnamed,
            is_transformed,
            protection_domain,
            edges,
        })
    }

    /// The record of a `java.lang.Module`. A named one has none before it is defined.
    pub fn of(object: Ref<'_>) -> Option<&'static Module> {
        if object.read_ref(&lang::Module::name).is_none() {
            return Some(Loader::of(object.read_ref(&lang::Module::loader)).unnamed_module());
        }
        // SAFETY: only `define` writes the field, and the object keeps the loader, which owns the record, alive.
        unsafe { (object.read(&lang::Module::vm_module) as *const Module).as_ref() }
    }

    /// Absent early in boot only.
    pub fn object<'t>(&self, t: &'t Thread) -> Option<Ref<'t>> {
        self.object.get(t).or_else(|| self.loader.object(t)?.read_ref(&lang::ClassLoader::unnamedModule))
    }

    pub fn set_boot_unnamed(object: Ref<'_>) {
        Loader::boot().unnamed_module().object.set(object);
    }

    pub fn version(&self) -> Option<&str> {
        self.details.get()?.version.as_deref()
    }

    pub fn location(&self) -> Option<&str> {
        self.details.get()?.location.as_deref()
    }

    pub(super) fn is_jdk(&self) -> bool {
        self.location().is_some_and(|location| location.starts_with("jrt:/java.") || location.starts_with("jrt:/jdk."))
    }

    /// Whether all its packages are open, as those of an unnamed module are.
    pub fn is_open(&self) -> bool {
        self.details.get().is_none_or(|details| details.is_open)
    }

    /// Whether the class library has told the VM of this named module.
    pub fn is_defined(&self) -> bool {
        self.details.get().is_some()
    }

    pub fn define(t: &mut Thread, definition: ModuleDefinition<'_>) -> Throws<()> {
        let object = definition.object.get(t);
        let Some(name) = object.read_ref(&lang::Module::name).map(Ref::to_text) else {
            return Err(t.throw(&errors::IllegalArgumentException, "Module name cannot be null"));
        };
        let loader = Loader::of(object.read_ref(&lang::Module::loader));
        let prohibited = |package: &&&[u8]| **package == b"java" || package.starts_with(b"java/");
        if let Some(package) = (!loader.is_privileged()).then(|| definition.packages.iter().find(prohibited)).flatten()
        {
            let class = loader.object(t).map(|loader| loader.class().to_string()).unwrap_or_default();
            let package = binary_name(package);
            let message =
                format!("Class loader (instance of): {class} tried to define prohibited package name: {package}");
            return Err(t.throw(&errors::IllegalArgumentException, message));
        }
        let module = match loader.add_module(&name, definition.packages) {
            Ok(module) => module,
            Err(conflict) => return Err(t.throw(&errors::IllegalStateException, conflict)),
        };
        let ModuleDefinition { is_open, version, location, .. } = definition;
        module.details.get_or_init(|| Details { is_open, version, location });
        module.object.set(object);
        object.write(&lang::Module::vm_module, std::ptr::from_ref(module) as i64);
        if module == Module::java_base() {
            crate::metadata::for_each_domain(|domain| {
                let early = domain.classes().into_iter().filter(|class| class.module() == module);
                early.for_each(|class| class.mirror(t).write_ref(t, &lang::Class::module, Some(object)));
            });
        }
        Ok(())
    }

    /// `None` stands for all unnamed modules.
    pub fn add_reads(&self, other: Option<&Module>) {
        match other {
            None => self.reads_unnamed.store(true, Release),
            Some(other) => _ = self.keeper(other).edges.lock().insert((self.id, other.id)),
        }
    }

    pub fn reads(&self, other: &Module) -> bool {
        self == other
            || self.name.is_none()
            || other == Module::java_base()
            || (other.name.is_none() && self.reads_unnamed.load(Acquire))
            // Another thread may still be adding these edges.
            || (other.name.is_none() && other.loader.is_builtin() && self.is_transformed.load(Acquire))
            || self.keeper(other).edges.lock().contains(&(self.id, other.id))
    }

    /// Readers and packages, each with a module that it reads or is exported to. Each pair is with one of its ends.
    pub(crate) fn edges(&self) -> Vec<(Id, Id)> {
        self.edges.lock().iter().copied().collect()
    }

    fn keeper<'a>(&'a self, other: &'a Module) -> &'a Module {
        std::cmp::max_by_key(self, other, |module| (!module.loader.domain.is_permanent(), module.id))
    }
}

compare_by_address!(Module, Package);

impl Package {
    fn create(module: &'static Module, name: &[u8]) -> &'static Package {
        let domain = module.loader.domain;
        let (exported_to_all, exported_to_unnamed, is_introduced, boot_source) = Default::default();
        let name = domain.arena.copy(name);
        domain.own(Package {
            name,
            module,
            id: Id::next(),
            exported_to_all,
            exported_to_unnamed,
            is_introduced,
            boot_source,
        })
    }

    pub fn export(&self, audience: Audience) {
        match audience {
            Audience::Everyone => self.exported_to_all.store(true, Release),
            Audience::UnnamedModules => self.exported_to_unnamed.store(true, Release),
            Audience::One(module) => _ = self.module.keeper(module).edges.lock().insert((self.id, module.id)),
        }
    }

    pub fn is_exported_to_all(&self) -> bool {
        self.exported_to_all.load(Acquire) || self.module.is_open()
    }

    pub fn is_exported_to(&self, module: &Module) -> bool {
        self.is_exported_to_all()
            || self.module == module
            || (module.name.is_none() && self.exported_to_unnamed.load(Acquire))
            || self.module.keeper(module).edges.lock().contains(&(self.id, module.id))
    }

    /// What `JVM_GetSystemPackage` returns: where the boot loader has found classes of this package, if it has.
    pub fn boot_location(&self) -> Option<&str> {
        let source = self.boot_source.get()?;
        Some(self.module.location().unwrap_or(source))
    }
}

impl Loader {
    pub fn unnamed_module(&'static self) -> &'static Module {
        self.modules.unnamed.get_or_init(|| Module::create(self, None))
    }

    /// By its name in internal form.
    pub fn package(&self, name: &[u8]) -> Option<&'static Package> {
        self.modules.packages.lock().get(name).copied()
    }

    pub fn packages(&self) -> Vec<&'static Package> {
        self.modules.packages.lock().values().copied().collect()
    }

    /// The package of a class that is being defined. A new one belongs to the unnamed module, or early in boot to
    /// `java.base`.
    pub(super) fn package_for(&'static self, class_name: &[u8], is_from_image: bool) -> &'static Package {
        let name = package_of(class_name);
        let mut packages = self.modules.packages.lock();
        packages.get(name).copied().unwrap_or_else(|| {
            let is_early = self.is_boot() && is_from_image;
            let package = Package::create(if is_early { Module::java_base() } else { self.unnamed_module() }, name);
            packages.insert(package.name, package);
            package
        })
    }

    /// Fails with the message that names a conflict.
    fn add_module(&'static self, name: &str, package_names: &[&[u8]]) -> Result<&'static Module, String> {
        let (mut named, mut packages) = (self.modules.named.lock(), self.modules.packages.lock());
        if named.iter().any(|module| module.name.as_deref() == Some(name)) {
            return Err(format!("Module {name} is already defined"));
        }
        let is_java_base = self.is_boot() && name == JAVA_BASE;
        let mut existing = package_names.iter().filter_map(|package| packages.get(package));
        if let Some(taken) = (!is_java_base).then(|| existing.next()).flatten() {
            let owner =
                taken.module.name.as_ref().map_or("the unnamed module".into(), |it| format!("another module, {it},"));
            let package = binary_name(taken.name);
            return Err(format!(
                "Package {package} for module {name} is already in {owner} defined to the class loader"
            ));
        }
        let module = if is_java_base { Module::java_base() } else { Module::create(self, Some(name.into())) };
        named.push(module);
        packages.reserve(package_names.len());
        for name in package_names {
            if !is_java_base || !packages.contains_key(name) {
                let package = Package::create(module, name);
                packages.insert(package.name, package);
            }
        }
        Ok(module)
    }
}
