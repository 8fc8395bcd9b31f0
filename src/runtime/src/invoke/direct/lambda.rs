//! The class of a lambda, as `LambdaMetafactory.metafactory` would make it.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use cortado_classfile::write::{ClassWriter, CodeWriter, Member};
use cortado_classfile::{
    AccessFlags, BasicType, Constant, CpIndex, MethodDescriptor, Opcode, RefKind, Tag, VmAnnotations,
};
use smallvec::SmallVec;

use super::serializable::{self, Description};
use super::{Adapter, ENTRY, ENTRY_FLAGS, Plain, Site, Unusual, entry_descriptor, parameter_slots, require};
use crate::class::Traits;
use crate::jdk::{self, lang};
use crate::linking::{Invoke, check_class_access};
use crate::reflect::box_class_name;
use crate::{ClassRef, Thread};

pub(super) const BOOTSTRAP: &str = "(Ljava/lang/invoke/MethodHandles$Lookup;Ljava/lang/String;\
    Ljava/lang/invoke/MethodType;Ljava/lang/invoke/MethodType;Ljava/lang/invoke/MethodHandle;\
    Ljava/lang/invoke/MethodType;)Ljava/lang/invoke/CallSite;";

struct Types {
    parameters: SmallVec<[ClassRef; 4]>,
    result: ClassRef,
}

/// The method that the lambda stands for.
struct Target {
    opcode: Opcode,
    tag: Tag,
    member: Member<'static>,
    /// The member names a class that inherits the method.
    is_inherited: bool,
    /// With the receiver; for a constructor, with the new object as the result.
    types: Types,
}

/// A step on a value's way between the interface's method and the target.
#[derive(Clone, Copy)]
pub(super) enum Conversion {
    Cast(ClassRef),
    Box(BasicType),
    Unbox(BasicType),
}

type Conversions = SmallVec<[Conversion; 2]>;

pub(super) fn link(t: &mut Thread, site: &Site) -> Plain<Adapter> {
    link_with(t, site, &site.arguments, false)
}

pub(super) fn link_serializable(t: &mut Thread, site: &Site) -> Plain<Adapter> {
    let (arguments, options) = site.arguments.split_at_checked(3).ok_or(Unusual)?;
    require(serializable::is_all_that_is_asked(options))?;
    link_with(t, site, arguments, true)
}

fn link_with(t: &mut Thread, site: &Site, arguments: &[Constant<'static>], is_serializable: bool) -> Plain<Adapter> {
    let [Constant::MethodType(erased), Constant::MethodHandle(kind, target), Constant::MethodType(instantiated)] =
        *arguments
    else {
        return Err(Unusual);
    };
    let factory = load_types(t, site, site.descriptor.0)?;
    let (declared, enforced) = (load_types(t, site, erased)?, load_types(t, site, instantiated)?);
    let target = resolve_target(t, site, kind, target)?;
    let interface = factory.result;
    let is_marked = lang::Serializable::CLASS.includes(interface);
    let is_easy_to_describe = target.opcode == Opcode::Invokestatic && !target.is_inherited;
    require(interface.is_interface() && if is_serializable { is_easy_to_describe } else { !is_marked })?;

    // The class will initialize these. If that fails, the error has to come from the library.
    let may_fail = |it: ClassRef| {
        it.traits.contains(Traits::DECLARES_DEFAULTS)
            && !it.is_initialized()
            && it.declared_method(b"<clinit>", b"()V").is_some()
    };
    require(!interface.all_interfaces().chain([interface]).any(may_fail))?;

    let (captured, passed) = target.types.parameters.split_at_checked(factory.parameters.len()).ok_or(Unusual)?;
    let has_receiver = matches!(target.opcode, Opcode::Invokevirtual | Opcode::Invokeinterface);
    for (position, (&given, &wanted)) in factory.parameters.iter().zip(captured).enumerate() {
        require(given == wanted || (position == 0 && has_receiver && given.derives_from(wanted)))?;
    }
    require(passed.len() == declared.parameters.len() && passed.len() == enforced.parameters.len())?;
    let is_receiver_passed = has_receiver && captured.is_empty();
    require(!is_receiver_passed || enforced.parameters.first().is_some_and(|it| !it.is_primitive()))?;
    let arguments =
        (0..passed.len()).map(|i| convert_argument(declared.parameters[i], enforced.parameters[i], passed[i]));
    let arguments = arguments.collect::<Plain<SmallVec<[_; 4]>>>()?;
    let result = convert_result(target.types.result, enforced.result, declared.result)?;

    let name = [site.host().name(), b"$$Lambda"].concat();
    let marker = (is_serializable && !is_marked).then_some(lang::Serializable::CLASS.name.as_bytes());
    let interfaces: SmallVec<[_; 2]> = [interface.name()].into_iter().chain(marker).collect();
    let mut class = ClassWriter::new(&name, &interfaces);
    let fields: Vec<_> = (1..=captured.len()).map(|number| format!("arg${number}")).collect();
    let fields: Vec<_> = fields
        .iter()
        .zip(site.descriptor.parameters())
        .map(|(field, it)| Member { class: &name, name: field.as_bytes(), descriptor: it.0 })
        .collect();
    write_construction(&mut class, &name, site.descriptor, &fields);

    let (erased, max_stack) = (MethodDescriptor(erased), 2 * target.types.parameters.len() + 2);
    class.method(AccessFlags::PUBLIC, site.name, erased.0, max_stack, |code| {
        if target.opcode == Opcode::Invokespecial {
            code.with_class(Opcode::New, target.member.class);
            code.op(Opcode::Dup);
        }
        for &field in &fields {
            code.load(BasicType::Reference, 0);
            code.with_field(Opcode::Getfield, field);
        }
        for ((parameter, slot), conversions) in parameter_slots(erased, 1).zip(&arguments) {
            code.load(parameter.basic(), slot);
            conversions.iter().for_each(|conversion| conversion.write(code));
        }
        code.invoke_tagged(target.opcode, target.tag, target.member);
        result.iter().for_each(|conversion| conversion.write(code));
        code.return_(erased.result().basic());
    });

    if is_serializable {
        let (interface, target) = (interface.name(), target.member);
        let description = Description { interface, erased: erased.0, enforced: instantiated, target, fields: &fields };
        serializable::write_replace(&mut class, site, &description)?;
    }

    let (class, _mirror) = site.define_beside_host(t, class, numbered(&name).as_deref())?;
    class.initialize(t)?;
    let only_instance = captured.is_empty().then(|| t.new_instance(class)).transpose()?;
    site.adapter(t, class, only_instance.as_ref())
}

/// Older releases number their lambdas. The number stays out of the bytes, by which the cache knows the class.
fn numbered(name: &[u8]) -> Option<Vec<u8>> {
    static COUNT: AtomicU32 = AtomicU32::new(1);
    (jdk::release() < 21).then(|| [name, format!("${}", COUNT.fetch_add(1, Relaxed)).as_bytes()].concat())
}

/// What resolving a `MethodType` does, short of making the object.
fn load_types(t: &mut Thread, site: &Site, descriptor: &[u8]) -> Plain<Types> {
    let (host, descriptor) = (site.host(), MethodDescriptor(descriptor));
    let mut load =
        |it| host.loader().load_type(t, it).and_then(|class| check_class_access(t, host, class).map(|()| class));
    Ok(Types {
        parameters: descriptor.parameters().map(&mut load).collect::<Result<_, _>>()?,
        result: load(descriptor.result())?,
    })
}

fn resolve_target(t: &mut Thread, site: &Site, kind: RefKind, index: CpIndex) -> Plain<Target> {
    let (host, constants) = (site.host(), site.pool.file.pool());
    let reference = constants.member_ref(index);
    let method = site.pool.resolve_call(t, index, Invoke::of(kind).ok_or(Unusual)?)?.resolved;
    let named = site.pool.resolve_class(t, reference.class)?;
    // The lambda's class is in the host's nest and package, but is not a subclass of anything.
    require(!method.flags.is_protected() || method.holder().shares_package_with(host))?;
    require(!method.annotations.contains(VmAnnotations::CALLER_SENSITIVE) && !method.is_signature_polymorphic())?;

    let mut types = load_types(t, site, reference.descriptor)?;
    let opcode = match kind {
        RefKind::InvokeStatic => Opcode::Invokestatic,
        RefKind::NewInvokeSpecial if !named.flags.is_abstract() => Opcode::Invokespecial,
        RefKind::NewInvokeSpecial => return Err(Unusual),
        RefKind::InvokeSpecial if !method.flags.is_private() || named != host => return Err(Unusual),
        _ if named.is_interface() => Opcode::Invokeinterface,
        _ => Opcode::Invokevirtual,
    };
    match opcode {
        Opcode::Invokestatic => {}
        Opcode::Invokespecial => types.result = named,
        _ => types.parameters.insert(0, named),
    }
    let member = Member { class: named.name(), name: reference.name, descriptor: reference.descriptor };
    Ok(Target { opcode, tag: reference.tag, member, is_inherited: method.holder() != named, types })
}

fn is_box_of(class: ClassRef, primitive: ClassRef) -> bool {
    primitive.is_primitive()
        && primitive.basic_type() != BasicType::Void
        && class.name() == box_class_name(primitive.basic_type()).as_bytes()
}

/// Boxing, unboxing, or nothing. Widening is rare enough to be left to the library.
fn convert(from: ClassRef, to: ClassRef) -> Plain<Option<Conversion>> {
    match (from.is_primitive(), to.is_primitive()) {
        _ if from.derives_from(to) => Ok(None),
        (true, false) if from.basic_type() == BasicType::Void => Err(Unusual),
        (true, false) if is_box_of(to, from) || lang::JavaObject::CLASS.is(to) => {
            Ok(Some(Conversion::Box(from.basic_type())))
        }
        (false, true) if is_box_of(from, to) => Ok(Some(Conversion::Unbox(to.basic_type()))),
        _ => Err(Unusual),
    }
}

fn convert_argument(declared: ClassRef, enforced: ClassRef, wanted: ClassRef) -> Plain<Conversions> {
    require(enforced.derives_from(declared))?;
    Ok((enforced != declared)
        .then_some(Conversion::Cast(enforced))
        .into_iter()
        .chain(convert(enforced, wanted)?)
        .collect())
}

fn convert_result(actual: ClassRef, enforced: ClassRef, declared: ClassRef) -> Plain<Conversions> {
    require(enforced.derives_from(declared))?;
    if declared.basic_type() == BasicType::Void {
        return Ok(Conversions::new());
    }
    if !actual.is_primitive() && !declared.is_primitive() {
        return Ok((!actual.derives_from(declared)).then_some(Conversion::Cast(declared)).into_iter().collect());
    }
    convert(actual, enforced)?;
    Ok(convert(actual, declared)?.into_iter().collect())
}

impl Conversion {
    pub fn write(self, code: &mut CodeWriter<'_>) {
        match self {
            Conversion::Cast(class) => code.with_class(Opcode::Checkcast, class.name()),
            Conversion::Box(primitive) => {
                let (class, letter) = (box_class_name(primitive), char::from(primitive.letter()));
                code.invoke(
                    Opcode::Invokestatic,
                    class.as_bytes(),
                    b"valueOf",
                    format!("({letter})L{class};").as_bytes(),
                );
            }
            Conversion::Unbox(primitive) => {
                let (class, name) = (box_class_name(primitive), format!("{}Value", primitive.name()));
                code.invoke(
                    Opcode::Invokevirtual,
                    class.as_bytes(),
                    name.as_bytes(),
                    &[b'(', b')', primitive.letter()],
                );
            }
        }
    }
}

/// The fields for captured values, the constructor, and the entry. Without captured values, the entry returns its
/// appendix, which is the only instance.
fn write_construction(class: &mut ClassWriter, name: &[u8], factory: MethodDescriptor<'_>, fields: &[Member<'_>]) {
    let captured = || fields.iter().map(|field| field.descriptor);
    let constructor = [b"(", &captured().collect::<Vec<_>>().concat()[..], b")V"].concat();
    fields
        .iter()
        .for_each(|field| class.field(AccessFlags::PRIVATE | AccessFlags::FINAL, field.name, field.descriptor));
    class.method(AccessFlags::PRIVATE, b"<init>", &constructor, 3, |code| {
        code.load(BasicType::Reference, 0);
        code.invoke(Opcode::Invokespecial, b"java/lang/Object", b"<init>", b"()V");
        for ((parameter, slot), &field) in parameter_slots(factory, 1).zip(fields) {
            code.load(BasicType::Reference, 0);
            code.load(parameter.basic(), slot);
            code.with_field(Opcode::Putfield, field);
        }
        code.return_(BasicType::Void);
    });
    class.method(
        ENTRY_FLAGS,
        ENTRY,
        &entry_descriptor(captured(), factory.result().0),
        factory.parameter_slots() + 2,
        |code| {
            if fields.is_empty() {
                code.load(BasicType::Reference, 0);
            } else {
                code.with_class(Opcode::New, name);
                code.op(Opcode::Dup);
                parameter_slots(factory, 0).for_each(|(parameter, slot)| code.load(parameter.basic(), slot));
                code.invoke(Opcode::Invokespecial, name, b"<init>", &constructor);
            }
            code.return_(BasicType::Reference);
        },
    );
}
