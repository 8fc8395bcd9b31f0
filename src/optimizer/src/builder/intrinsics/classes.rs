//! Questions about classes, which fold when the class is known, and reflective allocation.

use cortado_classfile::{AccessFlags, BasicType, VmAnnotations};
use cortado_runtime::{Class, ClassRef};

use super::{Builder, Rows, Site};
use crate::builder::types::class_word;
use crate::ir::{Access, Binary, Cond, Location, MemType, ObjectStamp, Op, Type, Value};
use crate::vm::{class_id, class_of_id};

pub(super) const ROWS: &[Rows] = &[
    ("java/lang/Object", &[("getClass", get_class)]),
    (
        "java/lang/Class",
        &[
            ("isInstance", is_instance),
            ("isAssignableFrom", is_assignable_from),
            ("isArray", is_array),
            ("isInterface", is_interface),
            ("isPrimitive", is_primitive),
            ("isHidden", |b, site| known(b, site.args[0], |class| class.is_hidden().into())),
            ("getModifiers", modifiers),
        ],
    ),
    ("jdk/internal/reflect/Reflection", &[("getCallerClass", caller_class), ("getClassAccessFlags", access_flags)]),
    ("java/lang/reflect/Array", &[("newArray", new_array), ("getLength", array_length)]),
    ("jdk/internal/misc/Unsafe", &[("allocateInstance", allocate_instance)]),
];

fn class_in(b: &mut Builder<'_>, mirror: Value) -> Value {
    b.s.emit(Op::ClassOfMirror, Type::I32, &[mirror], None)
}

fn known_class(b: &mut Builder<'_>, mirror: Value) -> Option<ClassRef> {
    let class = b.s.stamp(mirror).non_null.then(|| class_in(b, mirror))?;
    b.s.as_class(class).map(class_of_id)
}

fn known(b: &mut Builder<'_>, mirror: Value, answer: fn(ClassRef) -> i32) -> Option<Value> {
    known_class(b, mirror).map(|class| b.s.graph.int(answer(class)))
}

fn get_class(b: &mut Builder<'_>, site: &Site<'_>) -> Option<Value> {
    let (class, mirrors) = (b.class_of(site.args[0]), cortado_runtime::jdk::lang::Class::CLASS.get());
    Some(b.s.emit_object(Op::MirrorOf, &[class], None, ObjectStamp::exactly(class_id(mirrors))))
}

fn is_instance(b: &mut Builder<'_>, site: &Site<'_>) -> Option<Value> {
    let (wanted, object, zero) = (class_in(b, site.args[0]), site.args[1], b.s.graph.int(0));
    let outcomes = b.unless_null(object, 0.05, zero, |b| {
        let actual = b.class_of(object);
        b.is_subclass(actual, wanted)
    });
    Some(b.join(&outcomes))
}

fn is_assignable_from(b: &mut Builder<'_>, site: &Site<'_>) -> Option<Value> {
    b.guard_not_null(site.args[1])?;
    let (wanted, actual) = (class_in(b, site.args[0]), class_in(b, site.args[1]));
    Some(b.is_subclass(actual, wanted))
}

fn is_array(b: &mut Builder<'_>, site: &Site<'_>) -> Option<Value> {
    let class = class_in(b, site.args[0]);
    let (component, none) = (b.s.load(class_word(Class::COMPONENT_OFFSET), &[class]), b.s.graph.int(0));
    Some(b.s.boolean(Cond::Ne, component, none))
}

fn is_primitive(b: &mut Builder<'_>, site: &Site<'_>) -> Option<Value> {
    let (class, reference) = (class_in(b, site.args[0]), b.s.graph.int(BasicType::Reference as i32));
    let held = b.s.load(Access::new(MemType::U8, Class::BASIC_TYPE_OFFSET as i32, Location::Immutable), &[class]);
    Some(b.s.boolean(Cond::Ne, held, reference))
}

fn flags_of(b: &mut Builder<'_>, mirror: Value) -> Value {
    let class = class_in(b, mirror);
    b.s.load(Access::new(MemType::U16, std::mem::offset_of!(Class, flags) as i32, Location::Immutable), &[class])
}

fn access_flags(b: &mut Builder<'_>, site: &Site<'_>) -> Option<Value> {
    b.guard_not_null(site.args[0])?;
    Some(flags_of(b, site.args[0]))
}

fn is_interface(b: &mut Builder<'_>, site: &Site<'_>) -> Option<Value> {
    let (flags, zero) = (flags_of(b, site.args[0]), b.s.graph.int(0));
    let flag = b.s.binary_const(Binary::And, flags, AccessFlags::INTERFACE.bits().into());
    Some(b.s.boolean(Cond::Ne, flag, zero))
}

fn modifiers(b: &mut Builder<'_>, site: &Site<'_>) -> Option<Value> {
    known(b, site.args[0], |class| class.modifiers().bits().into()).or_else(|| {
        site.method.flags.is_native().then_some(())?;
        let class = class_in(b, site.args[0]);
        let cached = b.s.load(Access::new(MemType::U16, Class::MODIFIERS_OFFSET as i32, Location::Any), &[class]);
        let modifiers = b.s.binary_const(Binary::Xor, cached, Class::MODIFIERS_KNOWN.bits().into());
        Some(b.unless_zero(cached, modifiers, site))
    })
}

/// Known if the caller-sensitive method is inlined into an ordinary one.
fn caller_class(b: &mut Builder<'_>, _: &Site<'_>) -> Option<Value> {
    let caller = b.callers.last()?.method;
    let is_plumbing = [&b"java/lang/invoke/"[..], b"java/lang/reflect/", b"jdk/internal/reflect/"]
        .iter()
        .any(|package| caller.holder().name().starts_with(package));
    let is_sensitive = b.scope.method.annotations.contains(VmAnnotations::CALLER_SENSITIVE);
    (is_sensitive && !is_plumbing).then(|| b.mirror(caller.holder()))
}

fn new_array(b: &mut Builder<'_>, site: &Site<'_>) -> Option<Value> {
    let (mirror, length) = (site.args[0], site.args[1]);
    b.speculating()?;
    b.guard_not_null(mirror)?;
    b.guard_against(Cond::Ge, length, 0);
    let class = match known_class(b, mirror) {
        Some(component) => b.s.class_constant(class_id(component.existing_array_class()?)),
        None => {
            let component = class_in(b, mirror);
            b.s.load(Access { location: Location::Any, ..class_word(Class::ARRAY_CLASS_OFFSET) }, &[component])
        }
    };
    b.guard_against(Cond::Ne, class, 0);
    Some(b.allocate_array(class, length))
}

fn array_length(b: &mut Builder<'_>, site: &Site<'_>) -> Option<Value> {
    b.speculating()?;
    b.guard_not_null(site.args[0])?;
    let class = b.class_of(site.args[0]);
    let component = b.s.load(class_word(Class::COMPONENT_OFFSET), &[class]);
    b.guard_against(Cond::Ne, component, 0);
    Some(b.length_of(site.args[0]))
}

fn allocate_instance(b: &mut Builder<'_>, site: &Site<'_>) -> Option<Value> {
    let class = known_class(b, site.args[1]).filter(|class| class.is_initialized() && class.allocates_inline())?;
    Some(b.allocate(class))
}
