//! Linking the call sites that `javac` makes for lambdas, string concatenation, records and type patterns, without
//! method handles.
//!
//! The library's bootstrap methods take tens of milliseconds to warm up, and most of one for each further site. For
//! the plain cases it is simple to write the code that they would arrive at. A site that is unusual in any way, or
//! whose linking fails, is left to the library, which so remains the judge of all errors.

mod concat;
mod lambda;
mod record;
mod serializable;
mod switch;

use std::sync::LazyLock;

use cortado_classfile::write::ClassWriter;
use cortado_classfile::{AccessFlags, Constant, CpIndex, DynamicRef, MethodDescriptor, RefKind};
use smallvec::SmallVec;

use super::Adapter;
use crate::jdk::{self, errors};
use crate::linking::ConstantPool;
use crate::{ClassRef, Handle, Thread, Throws, options};

/// The static method that a site calls. Reflection lists no method with such a name.
const ENTRY: &[u8] = b"<site>";
const ENTRY_FLAGS: AccessFlags = AccessFlags::PRIVATE.union(AccessFlags::STATIC).union(AccessFlags::SYNTHETIC);

/// The descriptor of a bootstrap method that takes any arguments.
const VARIADIC: &str = "(Ljava/lang/invoke/MethodHandles$Lookup;Ljava/lang/String;\
    Ljava/lang/invoke/MethodType;[Ljava/lang/Object;)Ljava/lang/invoke/CallSite;";

/// Properties with these prefixes ask the library's bootstrap methods to behave differently.
const TUNING_PROPERTIES: [&str; 3] = ["jdk.internal.lambda.", "jdk.invoke.LambdaMetafactory.", "java.lang.invoke."];

static IS_ENABLED: LazyLock<bool> = LazyLock::new(|| {
    let is_tuning = |key: &str| TUNING_PROPERTIES.iter().any(|prefix| key.starts_with(prefix));
    options::get().link_directly && !options::get().properties.keys().any(is_tuning)
});

/// An `invokedynamic` constant with the arguments of its bootstrap method.
struct Site {
    pool: &'static ConstantPool,
    name: &'static [u8],
    descriptor: MethodDescriptor<'static>,
    arguments: SmallVec<[Constant<'static>; 4]>,
}

/// Why a site is left to the library. An exception may be pending.
struct Unusual;

impl From<crate::Thrown> for Unusual {
    fn from(_: crate::Thrown) -> Unusual {
        Unusual
    }
}

type Plain<T> = Result<T, Unusual>;

fn require(condition: bool) -> Plain<()> {
    condition.then_some(()).ok_or(Unusual)
}

pub(super) fn link(t: &mut Thread, pool: &'static ConstantPool, index: CpIndex) -> Throws<Option<Adapter>> {
    match try_link(t, pool, index) {
        Ok(adapter) => Ok(Some(adapter)),
        Err(Unusual) if t.is_pending(&errors::LinkageError) || !t.is_pending(&errors::Error) => {
            t.take_exception();
            Ok(None)
        }
        Err(Unusual) => t.check_exception().map(|()| None),
    }
}

fn try_link(t: &mut Thread, pool: &'static ConstantPool, index: CpIndex) -> Plain<Adapter> {
    require(*IS_ENABLED && !crate::loading::has_security_manager(t))?;
    let constants = pool.file.pool();
    let DynamicRef { bootstrap, name, descriptor } = constants.dynamic_ref(index);
    let row = pool.file.bootstrap_methods().nth(bootstrap.into()).ok_or(Unusual)?;
    let Some(Constant::MethodHandle(RefKind::InvokeStatic, method)) = constants.constant(row.handle) else {
        return Err(Unusual);
    };
    let arguments =
        row.arguments().map(|argument| constants.constant(argument)).collect::<Option<_>>().ok_or(Unusual)?;
    let site = Site { pool, name, descriptor: MethodDescriptor(descriptor), arguments };

    let method = constants.member_ref(method);
    let (link, expected): (fn(&mut Thread, &Site) -> Plain<Adapter>, _) =
        match (constants.class_name(method.class), method.name) {
            (b"java/lang/invoke/LambdaMetafactory", b"metafactory") => (lambda::link, lambda::BOOTSTRAP),
            (b"java/lang/invoke/LambdaMetafactory", b"altMetafactory") => (lambda::link_serializable, VARIADIC),
            (b"java/lang/runtime/SwitchBootstraps", b"typeSwitch") if jdk::release() >= 21 => (switch::link, VARIADIC),
            (b"java/lang/invoke/StringConcatFactory", b"makeConcatWithConstants") => (concat::link, concat::BOOTSTRAP),
            (b"java/lang/runtime/ObjectMethods", b"bootstrap") => (record::link, record::BOOTSTRAP),
            _ => return Err(Unusual),
        };
    require(method.descriptor == expected.as_bytes() && method.tag == cortado_classfile::Tag::Methodref)?;
    link(t, &site)
}

impl Site {
    fn host(&self) -> ClassRef {
        self.pool.holder()
    }

    /// Defines a member of the host's nest. Its code can name the host, unless that is hidden.
    fn define_beside_host(&self, t: &mut Thread, class: ClassWriter, name: Option<&[u8]>) -> Plain<(ClassRef, Handle)> {
        require(!self.host().is_hidden())?;
        Ok(self.host().define_companion(t, class.finish().ok_or(Unusual)?, name, true)?)
    }

    /// Makes the site call the entry of `class`, whose mirror the caller holds.
    fn adapter(&self, t: &mut Thread, class: ClassRef, appendix: Option<&Handle>) -> Plain<Adapter> {
        class.initialize(t)?;
        let method = class.methods().iter().find(|method| method.name() == ENTRY).ok_or(Unusual)?;
        let domain = self.host().domain;
        domain.keep_alive(t, class.domain);
        Ok(Adapter { method, appendix: Some(domain.new_cell(appendix.map(|appendix| appendix.get(t)))) })
    }
}

/// The descriptor of an entry: the site's parameters, then the appendix.
fn entry_descriptor<'a>(parameters: impl Iterator<Item = &'a [u8]>, result: &[u8]) -> Vec<u8> {
    let parameters: SmallVec<[_; 8]> = parameters.collect();
    [b"(", &parameters.concat()[..], b"Ljava/lang/Object;)", result].concat()
}

/// The parameters of a method, each with the first local that it arrives in.
pub(super) fn parameter_slots(
    descriptor: MethodDescriptor<'_>,
    first: usize,
) -> impl Iterator<Item = (cortado_classfile::FieldType<'_>, usize)> {
    descriptor.parameters().scan(first, |next, parameter| {
        let slot = *next;
        *next += parameter.basic().slots();
        Some((parameter, slot))
    })
}
