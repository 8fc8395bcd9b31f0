//! Turning the bytes of a class file into a class (JVMS 5.3.5).

use std::borrow::Cow;

use cortado_classfile::descriptor::{binary_name, package_of};
use cortado_classfile::{ClassFile, ParseOptions};

use super::supertypes::Subtype;
use super::transform::{self, Round, Subject, Transformed};
use super::{Loader, constraints, unload};
use crate::cache::{Fingerprint, Prebuilt};
use crate::class::{Blueprint, DispatchOrder, Traits, build};
use crate::debugging::{self, Detail, Event};
use crate::jdk::{errors, lang};
use crate::metadata::{self, Domain, Lifetime};
use crate::object::create_mirror;
use crate::options::{self, Verification};
use crate::{Class, ClassRef, Handle, Text, Thread, Throws, gc, jdk, log, monitors};

pub struct Definition<'a> {
    /// The internal name that the class must have; for a hidden class, the one that it gets.
    pub name: Option<&'a [u8]>,
    pub bytes: Cow<'static, [u8]>,
    /// For `-verbose:class`.
    pub source: Option<&'a str>,
    pub protection_domain: Option<&'a Handle>,
    pub hidden: Option<Hidden<'a>>,
}

#[derive(Clone, Copy)]
pub struct Hidden<'a> {
    /// Absent if the class is to be its own host.
    pub nest_host: Option<ClassRef>,
    /// The class lives as long as its loader.
    pub is_strong: bool,
    /// The VM's annotations count, whatever the loader.
    pub has_vm_annotations: bool,
    pub class_data: Option<&'a Handle>,
}

/// Where the bytes come from. Threads may race to load a class that is not given; the first one wins.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Origin {
    Given,
    /// The VM has written them.
    Generated,
    /// `jlink` may have put other modules there than the JDK's.
    Image {
        is_jdk: bool,
    },
    BootPatch,
    BootAppendix,
}

impl Loader {
    /// Returns the class and its mirror, which alone keeps a weak hidden class alive.
    pub fn define(&'static self, t: &mut Thread, definition: Definition<'_>) -> Throws<(ClassRef, Handle)> {
        self.define_from(t, definition, Origin::Given)
    }

    fn define_from(
        &'static self,
        t: &mut Thread,
        definition: Definition<'_>,
        origin: Origin,
    ) -> Throws<(ClassRef, Handle)> {
        let is_weak = definition.hidden.is_some_and(|hidden| !hidden.is_strong);
        let own_domain = is_weak.then(|| Domain::create(Lifetime::Unloadable));
        let domain = own_domain.as_ref().map_or(self.domain, |(domain, _pin)| domain);
        let serial = self.object(t).filter(|object| object.read_ref(&lang::ClassLoader::parallelLockMap).is_none());
        let serial = serial.filter(|_| definition.hidden.is_none()).map(|object| object.root(t));
        let define = |t: &mut Thread| self.define_in(t, domain, definition, origin);
        let class = match serial {
            Some(object) => monitors::synchronized(t, &object, define),
            None => define(t),
        }?;
        if is_weak {
            domain.holder().set(class.mirror(t));
        }
        Ok((class, class.mirror(t).root(t)))
    }

    pub(super) fn define_in(
        &'static self,
        t: &mut Thread,
        domain: &'static Domain,
        definition: Definition<'_>,
        origin: Origin,
    ) -> Throws<ClassRef> {
        let Definition { name, bytes, source, protection_domain, hidden } = definition;
        t.check_stack()?;
        reserve_metadata(t)?;
        let subject = Subject { loader: self, name, protection_domain, redefined: None };
        let original = bytes.as_ptr();
        let Transformed { bytes, starting_point } = match hidden {
            Some(_) => Transformed::unchanged(bytes),
            None => Transformed::new(t, subject, Round::Once, bytes)?,
        };
        let traits = self.traits_of_new_class(t, hidden, origin, bytes.as_ptr() != original);
        let fingerprint = match name.filter(|_| traits.contains(Traits::IN_IMAGE)) {
            Some(name) => Fingerprint::of_image_class(name),
            None => Fingerprint::of(&bytes),
        };
        let prebuilt = fingerprint.and_then(|it| Prebuilt::find(it, self, traits));
        let index = match prebuilt {
            Some(prebuilt) => Cow::Borrowed(prebuilt.index),
            None => Cow::Owned(self.index(t, &bytes, name, hidden, traits, fingerprint)?),
        };
        let file = ClassFile::new(&bytes, &index);
        self.check_name(t, file.name(), name, hidden.is_some(), origin)?;
        let own_name = name.unwrap_or(file.name());
        let package = self.package_for(own_name, matches!(origin, Origin::Image { .. } | Origin::BootPatch));
        let (superclass, interfaces) = Subtype { file, name: own_name, package, traits }.supertypes(t)?;
        for &supertype in superclass.iter().chain(&interfaces) {
            self.check_package_access(t, supertype, |t| protection_domain.map(|it| it.duplicate(t)))?;
        }
        let dispatch_order = |t: &mut Thread, file: ClassFile<'_>| {
            DispatchOrder::new(file, superclass, package).map_err(|method| {
                let (name, descriptor) = (binary_name(name.unwrap_or(file.name())), Text(method.descriptor()));
                let message = format_args!("class {name} overrides final method {method}{descriptor}");
                t.throw(&errors::IncompatibleClassChangeError, message)
            })
        };
        // From here on memory is taken that lasts as long as the loader, so what can fail comes first.
        let order = prebuilt.is_none().then(|| dispatch_order(t, file)).transpose()?;
        if origin == Origin::Given && hidden.is_none() {
            constraints::check_new(t, self, file)?;
        }

        let file =
            ClassFile::new(keep(domain, bytes), prebuilt.map_or_else(|| domain.arena.copy(&index), |it| it.index));
        let name = name.filter(|_| hidden.is_some()).map_or(file.name(), |name| domain.arena.copy(name));
        let plan = Blueprint { file, fingerprint, name, superclass, interfaces: &interfaces, domain, package, traits };
        let class = match prebuilt.and_then(|it| it.take(&plan)) {
            Some(class) => class,
            None => build(&plan, order.map_or_else(|| dispatch_order(t, file), Ok)?),
        };
        create_mirror(t, class, protection_domain, hidden.and_then(|hidden| hidden.class_data))?;

        if let Some(bytes) = starting_point {
            transform::set_starting_point(class, bytes);
        }
        if let Some(hidden) = hidden {
            class.join_nest(t, hidden.nest_host.unwrap_or(class));
        }
        let published = self.publish(t, class, origin, source)?;
        if published == class {
            debugging::post(t, Event::ClassLoad, &[Detail::Class(class)]);
        }
        Ok(published)
    }

    fn traits_of_new_class(&self, t: &Thread, hidden: Option<Hidden<'_>>, origin: Origin, is_changed: bool) -> Traits {
        let is_accessor = self.object(t).is_some_and(|object| lang::DelegatingClassLoader::CLASS.is(object.class()));
        let is_trusted = match options::get().verification {
            Verification::None => true,
            Verification::Remote => self.is_boot() || (origin == Origin::Image { is_jdk: true } && !is_changed),
            Verification::All => false,
        };
        let mut traits = Traits::empty();
        traits.set(Traits::HIDDEN, hidden.is_some());
        traits.set(Traits::IN_IMAGE, matches!(origin, Origin::Image { .. }) && !is_changed);
        traits.set(Traits::ACCESSOR, is_accessor);
        traits.set(Traits::TRUSTED, is_trusted || is_accessor || origin == Origin::Generated);
        traits
    }

    /// Parses a class, and checks its format unless that is known to be good.
    fn index(
        &self,
        t: &mut Thread,
        bytes: &[u8],
        name: Option<&[u8]>,
        hidden: Option<Hidden<'_>>,
        traits: Traits,
        fingerprint: Option<Fingerprint>,
    ) -> Throws<Vec<u32>> {
        let is_well_formed = traits.contains(Traits::TRUSTED) || fingerprint.is_some_and(Fingerprint::is_well_formed);
        let index = self.parse(t, bytes, name, hidden, is_well_formed)?;
        fingerprint.filter(|_| !is_well_formed).into_iter().for_each(Fingerprint::note_well_formed);
        Ok(index)
    }

    pub(crate) fn parse(
        &self,
        t: &mut Thread,
        bytes: &[u8],
        name: Option<&[u8]>,
        hidden: Option<Hidden<'_>>,
        is_well_formed: bool,
    ) -> Throws<Vec<u32>> {
        let options = ParseOptions {
            name,
            trusted: is_well_formed,
            privileged: self.is_privileged() || hidden.is_some_and(|hidden| hidden.has_vm_annotations),
            max_major: jdk::class_file_version(),
            preview: options::get().enable_preview,
        };
        cortado_classfile::parse(bytes, &options).map_err(|error| t.throw_class_error(&error))
    }

    fn check_name(
        &self,
        t: &mut Thread,
        name: &[u8],
        expected: Option<&[u8]>,
        is_hidden: bool,
        origin: Origin,
    ) -> Throws<()> {
        if let Some(expected) = expected.filter(|&expected| expected != name && !is_hidden) {
            let message = format!("{} (wrong name: {})", Text(expected), Text(name));
            let older = format!("{} (wrong name: {})", Text(name), Text(expected));
            return Err(t.throw(&errors::NoClassDefFoundError, if jdk::release() < 21 { older } else { message }));
        }
        let name = expected.unwrap_or(name);
        if name.starts_with(b"java/") && !self.is_privileged() {
            let package = binary_name(package_of(name));
            let message = format!(
                "Class loader (instance of): {} tried to load prohibited package name: {package}",
                self.name_and_id(t)
            );
            return Err(t.throw(&errors::SecurityException, message));
        }
        match self.find_loaded(name).filter(|_| origin == Origin::Given && !is_hidden) {
            Some(earlier) => Err(self.throw_duplicate(t, earlier)),
            None => Ok(()),
        }
    }

    fn publish(
        &'static self,
        t: &mut Thread,
        class: ClassRef,
        origin: Origin,
        source: Option<&str>,
    ) -> Throws<ClassRef> {
        if !class.is_hidden() {
            let winner = constraints::record(t, self, class)?;
            if winner != class {
                return if origin == Origin::Given { Err(self.throw_duplicate(t, winner)) } else { Ok(winner) };
            }
        }
        class.domain.add_class(class);
        unload::count_loaded_class();
        log!(Info, "class,load", "{class} source: {}", source.map_or_else(|| self.name_and_id(t), str::to_owned));
        Ok(class)
    }

    fn throw_duplicate(&self, t: &mut Thread, earlier: ClassRef) -> crate::Thrown {
        let (loader, kind, origin) = (self.name_and_id(t), earlier.kind_name(), earlier.origin_and_parent(t));
        t.throw(
            &errors::LinkageError,
            format_args!("loader {loader} attempted duplicate {kind} definition for {earlier}. ({origin})"),
        )
    }
}

impl Class {
    /// Defines a hidden class that the VM has written, in the package and the nest of this one.
    /// A `name` replaces the one in the bytes.
    pub(crate) fn define_companion(
        &'static self,
        t: &mut Thread,
        bytes: Vec<u8>,
        name: Option<&[u8]>,
        is_strong: bool,
    ) -> Throws<(ClassRef, Handle)> {
        let hidden =
            Hidden { nest_host: Some(self.nest_host(t)?), is_strong, has_vm_annotations: false, class_data: None };
        let protection_domain = self.protection_domain(t);
        let definition = Definition {
            name,
            bytes: bytes.into(),
            source: Some(&self.to_string()),
            protection_domain: protection_domain.as_ref(),
            hidden: Some(hidden),
        };
        self.loader().define_from(t, definition, Origin::Generated)
    }
}

/// Gives a class file the lifetime of `domain`.
fn keep(domain: &Domain, bytes: Cow<'static, [u8]>) -> &'static [u8] {
    match bytes {
        Cow::Borrowed(lasting) => lasting,
        // Unlike `malloc`, this grows in large steps.
        Cow::Owned(bytes) if domain.is_permanent() => {
            let kept = metadata::take_for_good(bytes.len());
            kept.copy_from_slice(&bytes);
            kept
        }
        Cow::Owned(bytes) => domain.own(bytes),
    }
}

fn reserve_metadata(t: &mut Thread) -> Throws<()> {
    gc::before_class_definition(t, || metadata::has_room(options::get().max_metaspace_size))
}
