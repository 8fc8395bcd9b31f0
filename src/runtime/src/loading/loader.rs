//! The VM's record of a class loader, and loading by name.

use std::hash::BuildHasher;
use std::sync::OnceLock;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Release};

use cortado_classfile::{BasicType, FieldType, descriptor};
use cortado_heap::ObjRef;
use hashbrown::HashTable;
use parking_lot::{Mutex, RwLock};
use rustc_hash::FxBuildHasher;

use super::module::Modules;
use super::{boot_path, constraints};
use crate::jdk::{errors, lang};
use crate::metadata::{Domain, Lifetime, compare_by_address};
use crate::{Class, ClassRef, Handle, Ref, Text, Thread, Throws, monitors};

/// By [`Role`].
static BUILTINS: [OnceLock<&'static Loader>; Role::Other as usize] = [const { OnceLock::new() }; _];

pub struct Loader {
    pub domain: &'static Domain,
    role: Role,
    /// The classes that this loader has defined or initiated. Arrays and hidden classes are not listed.
    classes: RwLock<HashTable<ClassRef>>,
    pub(super) modules: Modules,
    pub(super) approvals: super::package_access::Approvals,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Boot,
    Platform,
    Application,
    Other,
}

fn hash(name: &[u8]) -> u64 {
    FxBuildHasher.hash_one(name)
}

impl Loader {
    #[inline]
    pub fn boot() -> &'static Loader {
        BUILTINS[Role::Boot as usize].get_or_init(|| Loader::create(Role::Boot, Lifetime::Permanent, None))
    }

    /// The record of a `ClassLoader` object; of the boot loader for null. It lives while the object does.
    pub fn of(object: Option<Ref<'_>>) -> &'static Loader {
        static CREATION: Mutex<()> = Mutex::new(());
        let Some(object) = object else { return Loader::boot() };
        Loader::existing(object.raw()).unwrap_or_else(|| {
            let _creation = CREATION.lock();
            Loader::existing(object.raw()).unwrap_or_else(|| {
                let (role, lifetime) = match object.class() {
                    class if lang::PlatformClassLoader::CLASS.is(class) => (Role::Platform, Lifetime::Permanent),
                    class if lang::AppClassLoader::CLASS.is(class) => (Role::Application, Lifetime::Permanent),
                    _ => (Role::Other, Lifetime::Unloadable),
                };
                let loader = Loader::create(role, lifetime, Some(object));
                BUILTINS.get(role as usize).inspect(|builtin| _ = builtin.set(loader));
                Loader::record_in(object.raw()).store(std::ptr::from_ref(loader) as usize, Release);
                loader
            })
        })
    }

    /// The record of a `ClassLoader` object, if the VM has had any dealings with it.
    #[inline]
    pub fn existing(object: ObjRef) -> Option<&'static Loader> {
        // SAFETY: only `of` writes the field.
        unsafe { (Loader::record_in(object).load(Acquire) as *const Loader).as_ref() }
    }

    fn record_in<'a>(object: ObjRef) -> &'a AtomicUsize {
        assert!(object.shape().kind() == cortado_heap::Kind::Special(cortado_heap::Special::Loader));
        // SAFETY: every class loader has this aligned `long`.
        unsafe { AtomicUsize::from_ptr(object.field(lang::ClassLoader::vm_loader.offset())) }
    }

    fn create(role: Role, lifetime: Lifetime, object: Option<Ref<'_>>) -> &'static Loader {
        let (domain, _pin) = Domain::create(lifetime);
        if let Some(object) = object {
            domain.holder().set(object);
        }
        domain.own(Loader {
            domain,
            role,
            classes: RwLock::default(),
            modules: Modules::default(),
            approvals: Default::default(),
        })
    }

    #[inline]
    pub fn is_boot(&self) -> bool {
        self.role == Role::Boot
    }

    /// Whether this is the boot or the platform loader, which alone may define `java.*` and instruct the VM.
    #[inline]
    pub fn is_privileged(&self) -> bool {
        matches!(self.role, Role::Boot | Role::Platform)
    }

    pub(crate) fn is_builtin(&self) -> bool {
        self.role != Role::Other
    }

    /// The boot, platform and application loaders, as far as they exist.
    pub(crate) fn builtins() -> impl Iterator<Item = &'static Loader> {
        BUILTINS.iter().filter_map(OnceLock::get).copied()
    }

    /// Null for the boot loader.
    #[inline]
    pub fn object<'t>(&self, t: &'t Thread) -> Option<Ref<'t>> {
        self.domain.holder().get(t)
    }

    /// As error messages name it: `'app'`, `'bootstrap'`, `com.example.Loader @1b6d3586`.
    pub fn name_and_id(&self, t: &Thread) -> String {
        let Some(object) = self.object(t) else { return "'bootstrap'".into() };
        object.read_ref(&lang::ClassLoader::nameAndId).map_or_else(|| object.class().to_string(), Ref::to_text)
    }

    /// The class that this loader is known to give for `name`. It runs no Java code and makes no array class.
    pub fn find_loaded(&self, name: &[u8]) -> Option<ClassRef> {
        match FieldType(name).component() {
            None => self.classes.read().find(hash(name), |class| class.name() == name).copied(),
            Some(component) => match component.class_name() {
                Some(name) => self.find_loaded(name)?.existing_array_class(),
                None => primitive_element(component).map(Class::primitive_array),
            },
        }
    }

    /// The class that this loader is sure to mean by a name, if it is loaded.
    pub fn find_declared(&self, name: &[u8]) -> Option<ClassRef> {
        // No other loader may define such a name, except for the few of the platform loader.
        self.find_loaded(name).or_else(|| Loader::boot().find_loaded(name).filter(|_| name.starts_with(b"java/")))
    }

    /// The classes that [`Loader::find_loaded`] knows, without arrays.
    pub fn initiated_classes(&self) -> Vec<ClassRef> {
        self.classes.read().iter().copied().collect()
    }

    /// Loads a class by its internal name. An absent one is a `NoClassDefFoundError`.
    pub fn load(&'static self, t: &mut Thread, name: &[u8]) -> Throws<ClassRef> {
        let cause = match self.find(t, name) {
            Ok(Some(class)) => return Ok(class),
            Ok(None) => None,
            Err(_) if t.is_pending(&errors::ClassNotFoundException) => t.take_exception(),
            Err(thrown) => return Err(thrown),
        };
        Err(t.throw_with_cause(&errors::NoClassDefFoundError, Text(name), cause.as_ref()))
    }

    /// Loads the class of a type in a descriptor, which may be primitive.
    pub fn load_type(&'static self, t: &mut Thread, field_type: FieldType<'_>) -> Throws<ClassRef> {
        field_type.class_name().map_or_else(|| Ok(Class::primitive(field_type.basic())), |name| self.load(t, name))
    }

    /// Loads a class by its internal name, which may be malformed. What `loadClass` throws is left as it is.
    pub fn find(&'static self, t: &mut Thread, name: &[u8]) -> Throws<Option<ClassRef>> {
        if name.starts_with(b"[") {
            return self.find_array(t, FieldType(name));
        }
        if let Some(class) = self.find_loaded(name) {
            return Ok(Some(class));
        }
        let Some(object) = self.object(t).map(|object| object.root(t)) else { return boot_path::load(t, name) };
        if let Some(class) = self.load_from_image(t, name)? {
            return constraints::record(t, self, class).map(Some);
        }
        if lang::DelegatingClassLoader::CLASS.is(object.get(t).class()) {
            Loader::of(object.get(t).read_ref(&lang::ClassLoader::parent)).find(t, name)
        } else if object.get(t).read_ref(&lang::ClassLoader::parallelLockMap).is_none() {
            monitors::synchronized(t, &object, |t| self.ask(t, &object, name))
        } else {
            self.ask(t, &object, name)
        }
    }

    fn find_array(&'static self, t: &mut Thread, array: FieldType<'_>) -> Throws<Option<ClassRef>> {
        if !descriptor::is_field_descriptor(array.0) {
            return Ok(None);
        }
        let element = match array.element().class_name() {
            Some(name) => self.find(t, name)?,
            None => Some(Class::primitive(array.element().basic())),
        };
        element.map(|element| (0..array.dimensions()).try_fold(element, |class, _| class.array_class(t))).transpose()
    }

    /// Calls `loadClass`.
    fn ask(&'static self, t: &mut Thread, object: &Handle, name: &[u8]) -> Throws<Option<ClassRef>> {
        let dotted = t.new_binary_name(name)?;
        let mirror = lang::ClassLoader::loadClass.call(t, &[object.into(), (&dotted).into()])?.object();
        let class = mirror.as_ref().and_then(|mirror| mirror.get(t).as_class());
        let Some(class) = class.filter(|class| class.name() == name && !class.is_primitive() && !class.is_hidden())
        else {
            return Ok(None);
        };
        self.domain.keep_alive(t, class.domain);
        constraints::record(t, self, class).map(Some)
    }

    /// Returns the class that the name stands for from now on, which is another if a thread was faster.
    pub(super) fn insert(&self, class: ClassRef) -> ClassRef {
        let (mut classes, name) = (self.classes.write(), class.name());
        classes.entry(hash(name), |other| other.name() == name, |other| hash(other.name())).or_insert(class).get()
    }
}

impl Thread {
    /// The string that Java code knows a class or a package by, from its internal name.
    pub(super) fn new_binary_name(&mut self, name: &[u8]) -> Throws<Handle> {
        self.new_string_from_mutf8(&descriptor::with_dots(name))
    }
}

fn primitive_element(component: FieldType<'_>) -> Option<BasicType> {
    let &[letter] = component.0 else { return None };
    BasicType::from_letter(letter).filter(|basic| !matches!(basic, BasicType::Reference | BasicType::Void))
}

compare_by_address!(Loader);
