//! Methods that have a [`Kernel`], and copies of arrays and objects whose types are known.

use cortado_classfile::BasicType;
use cortado_kernels::{DECLINED, Effect, Kernel, copy_elements, copy_references};
use cortado_runtime::ClassRef;
use cortado_runtime::jdk::lang;

use super::{Builder, Rows, Site};
use crate::builder::arrays::element_access;
use crate::builder::paths::Outcomes;
use crate::ir::{Access, Args, Binary, Cond, Location, MemType, Op, Range, Reason, Type, Value};
use crate::vm::{class_of_id, element_type, field_access, value_type};

/// Larger objects are cloned by a call.
const MOST_CLONED_FIELDS: usize = 16;
/// Enough for the `values()` of most enums. Escape analysis sees through such a copy.
const MOST_CLONED_ELEMENTS: i64 = 8;
/// No profile tells the classes of the arrays in a copy.
const ALIKE_SHARE: f32 = 0.9;
/// In bytes.
const LONGEST_INLINE_COPY: i64 = 16;

pub(super) const ROWS: &[Rows] = &[
    ("java/lang/System", &[("arraycopy", |b, site| array_copy(b, site).or_else(|| copy_of_references(b, site)))]),
    (
        "java/lang/Object",
        &[("clone", |b, site| clone_array(b, site.args[0]).or_else(|| clone_instance(b, site.args[0])))],
    ),
];

/// Calls the kernel itself where it can, and else the method, whose entry leads to the kernel. Its code is never inlined.
pub(super) fn call_kernel(b: &mut Builder<'_>, site: &Site<'_>) -> Option<Value> {
    let (kernel, ty) = (Kernel::of(site.method)?, value_type(site.method.result_type));
    let writes = match kernel.effect {
        Effect::Pure => return Some(b.s.emit(Op::PureCall(kernel.function as usize), ty, site.args, None)),
        Effect::Reads => None,
        Effect::WritesArray(held) => Some(Location::Element(element_type(held))),
        Effect::Writes | Effect::Lengthy => Some(Location::Any),
    };
    if ty == Type::Ref || kernel.effect == Effect::Lengthy || b.speculating().is_none() {
        let outcomes = b.emit_call(site.target(), Some(site.method), site.invocation);
        return Some(b.join(&outcomes));
    }
    let outcome = unless_declined(b, Op::Kernel(kernel.function as usize, writes), site.args);
    if ty == Type::Void {
        return Some(Value::NONE);
    }
    let result = b.s.convert(Type::I32, outcome);
    if site.method.result_type == BasicType::Boolean && b.is_live() {
        b.s.assume_range(result, Range::BOOLEAN);
    }
    Some(result)
}

fn unless_declined(b: &mut Builder<'_>, kernel: Op, args: &[Value]) -> Value {
    b.offer_checkpoint(args);
    let outcome = b.s.emit(kernel, Type::I64, args, None);
    b.guard_against(Cond::Ne, outcome, DECLINED as i64);
    outcome
}

/// The class of `array` and the kernel that copies its elements, if it is known to be a primitive array or null.
fn primitive_array(b: &Builder<'_>, array: Value) -> Option<(ClassRef, Op)> {
    let class = class_of_id(b.s.stamp(array).class?);
    let element = element_type(class.component().filter(|component| component.is_primitive())?.basic_type());
    Some((class, Op::Kernel(copy_elements(element.shift()) as usize, Some(Location::Element(element)))))
}

/// Whether `array` is known to be an array of references, or null.
fn holds_references(b: &Builder<'_>, array: Value) -> bool {
    b.s.stamp(array).class.and_then(|class| class_of_id(class).component()).is_some_and(|it| !it.is_primitive())
}

/// The kernel that copies references, and its operands.
fn reference_copy(b: &mut Builder<'_>, args: &[Value]) -> (Op, Args) {
    let kernel = Op::Kernel(copy_references as *const () as usize, Some(Location::Element(MemType::Ref)));
    (kernel, args.iter().copied().chain([b.s.graph.floating(Op::Thread, Type::I64)]).collect())
}

/// No element needs a check if the arrays are of one class, or the target is an `Object[]`.
fn copy_of_references(b: &mut Builder<'_>, site: &Site<'_>) -> Option<Value> {
    let (source, target) = (site.args[0], site.args[2]);
    b.speculating().filter(|()| b.is_busy() && holds_references(b, source) && holds_references(b, target))?;
    [source, target].into_iter().try_for_each(|array| b.guard_not_null(array))?;
    let (actual, mut fitting) = (b.class_of(target), Outcomes::new());
    for class in [b.class_of(source), b.s.class_constant(b.vm.object_array())] {
        let misses = b.pass_if((Cond::Eq, actual, class), Some(ALIKE_SHARE));
        fitting.extend(b.outcome(Value::NONE));
        b.join(&misses);
    }
    let checked = b.emit_call(site.target(), None, site.invocation);
    site.exits.borrow_mut().extend(checked);
    b.join(&fitting);
    let (kernel, args) = reference_copy(b, site.args);
    unless_declined(b, kernel, &args);
    Some(Value::NONE)
}

fn array_copy(b: &mut Builder<'_>, site: &Site<'_>) -> Option<Value> {
    let ((source, copy), (target, _)) = (primitive_array(b, site.args[0])?, primitive_array(b, site.args[2])?);
    b.speculating().filter(|()| source == target)?;
    let element = element_type(source.component()?.basic_type());
    match b.s.known_bits(site.args[4]).map(|length| length << element.shift()) {
        Some(bytes @ 1..=LONGEST_INLINE_COPY) => copy_inline(b, site.args, element, bytes as i32)?,
        _ => _ = unless_declined(b, copy, site.args),
    }
    Some(Value::NONE)
}

/// Copies a first and a last word, which may overlap.
fn copy_inline(b: &mut Builder<'_>, args: &[Value], element: MemType, bytes: i32) -> Option<()> {
    let ([source, target], length) = ([[args[0], args[1]], [args[2], args[3]]], args[4]);
    for [array, start] in [source, target] {
        b.guard_not_null(array)?;
        let whole = b.length_of(array);
        let last_start = b.s.binary(Binary::Sub, whole, length);
        b.guard_against(Cond::Ge, start, 0);
        b.guard(Cond::Le, start, last_start, Reason::Intrinsic);
    }
    let ty = [MemType::I8, MemType::I16, MemType::I32, MemType::I64][bytes.ilog2().min(3) as usize];
    let word = |offset: i32| Access { ty, offset: element_access(element).offset + offset, ..element_access(element) };
    let last = bytes - (1 << ty.shift());
    let words = [0, last].map(|offset| (word(offset), b.s.load(word(offset), &source)));
    for &(access, value) in &words[usize::from(last == 0)..] {
        b.store(access, &target, value);
    }
    Some(())
}

fn clone_array(b: &mut Builder<'_>, array: Value) -> Option<Value> {
    let primitive = primitive_array(b, array);
    (primitive.is_some() || holds_references(b, array)).then_some(())?;
    let (class, length, zero) = (b.class_of(array), b.length_of(array), b.s.graph.int(0));
    let (stamp, clone) = (b.s.stamp(array), b.allocate_array(class, length));
    b.s.assume_object(clone, stamp);
    if let Some(length @ 0..=MOST_CLONED_ELEMENTS) = b.s.known_bits(length) {
        let component = primitive.and_then(|(class, _)| class.component());
        let access = element_access(component.map_or(MemType::Ref, |it| element_type(it.basic_type())));
        for index in 0..length {
            let index = b.s.graph.int(index as i32);
            let element = b.s.load(access, &[array, index]);
            b.store(access, &[clone, index], element);
        }
        return Some(clone);
    }
    let args = [array, zero, clone, zero, length];
    let (copy, args) = primitive.map_or_else(|| reference_copy(b, &args), |(_, copy)| (copy, args[..].into()));
    b.s.emit(copy, Type::I64, &args, None);
    Some(clone)
}

fn clone_instance(b: &mut Builder<'_>, object: Value) -> Option<Value> {
    let class = b.s.exact_class(object).map(class_of_id);
    let class = class.filter(|class| class.shape.kind() == cortado_heap::Kind::Instance && class.clones_inline())?;
    let fields =
        class.ancestry().flat_map(|holder| holder.fields_with_injected()).filter(|field| !field.flags.is_static());
    if !lang::Cloneable::CLASS.includes(class) || fields.clone().count() > MOST_CLONED_FIELDS {
        return None;
    }
    let clone = b.allocate(class);
    for access in fields.map(field_access) {
        let value = b.s.load(access, &[object]);
        b.store(access, &[clone], value);
    }
    Some(clone)
}
