//! `Unsafe`: accesses, atomic updates and fences. Where the base and offset are known to name a field or an array's
//! elements, the access is optimized like one from bytecode, which is what makes `VarHandle`s cheap.

use cortado_classfile::BasicType;
use cortado_runtime::MethodRef;

use super::{Builder, Expand, Rows, Site};
use crate::ir::{Access, Args, Atomic, Barrier, Cond, Fence, Location, MemType, Op, Type, Value};
use crate::vm::{field_access, memory_type, value_type};
use crate::world::ClassKind;

const UNSAFE: &str = "jdk/internal/misc/Unsafe";

pub(super) const ROWS: &[Rows] = &[(
    UNSAFE,
    &[
        ("loadFence", |b, _| Some(b.s.fence(Fence::Acquire))),
        ("storeFence", |b, _| Some(b.s.fence(Fence::Release))),
        ("storeStoreFence", |b, _| Some(b.s.fence(Fence::Release))),
        ("fullFence", |b, _| Some(b.s.fence(Fence::Full))),
    ],
)];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Action {
    Get,
    Put,
    Update(Atomic),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Order {
    Plain,
    /// Opaque, acquire or release: on x86-64 it is enough that the compiler moves nothing across.
    Ordered,
    Volatile,
}

/// A method's name is an action, a type and an order.
const ACTIONS: [(&str, Action); 7] = [
    ("getAndAdd", Action::Update(Atomic::FetchAdd)),
    ("getAndSet", Action::Update(Atomic::Exchange)),
    ("compareAndSet", Action::Update(Atomic::CompareAndSet)),
    ("weakCompareAndSet", Action::Update(Atomic::CompareAndSet)),
    ("compareAndExchange", Action::Update(Atomic::CompareAndExchange)),
    ("get", Action::Get),
    ("put", Action::Put),
];
const ORDERS: [(&str, Order); 7] = [
    ("", Order::Plain),
    ("Plain", Order::Plain),
    ("Unaligned", Order::Plain),
    ("Opaque", Order::Ordered),
    ("Acquire", Order::Ordered),
    ("Release", Order::Ordered),
    ("Volatile", Order::Volatile),
];

fn decode(method: MethodRef) -> Option<(Action, BasicType, Order)> {
    let name = std::str::from_utf8(method.name()).ok()?;
    let (rest, action) = ACTIONS.into_iter().find_map(|(prefix, action)| Some((name.strip_prefix(prefix)?, action)))?;
    let (held, order) = ORDERS.into_iter().find_map(|(suffix, order)| {
        let spelled = rest.strip_suffix(suffix)?;
        let is_spelled =
            |it: &BasicType| spelled.eq_ignore_ascii_case(if it.is_reference() { "reference" } else { it.name() });
        Some((BasicType::ALL.into_iter().find(is_spelled)?, order))
    })?;
    let operands = match action {
        Action::Get => 0,
        Action::Put | Action::Update(Atomic::Exchange | Atomic::FetchAdd) => 1,
        Action::Update(_) => 2,
    };
    // The library builds other updates from these, and the forms with a byte order from those without.
    let is_machine_word = matches!(held, BasicType::Int | BasicType::Long | BasicType::Reference);
    let takes_object_and_offset = method.descriptor().starts_with(b"(Ljava/lang/Object;J")
        && usize::from(method.argument_slots) == 4 + operands * held.slots();
    (takes_object_and_offset && (is_machine_word || !matches!(action, Action::Update(_))))
        .then_some((action, held, order))
}

pub(super) fn access_of(method: MethodRef) -> Option<Expand> {
    (method.holder().name() == UNSAFE.as_bytes() && decode(method).is_some()).then_some(expand)
}

fn expand(b: &mut Builder<'_>, site: &Site<'_>) -> Option<Value> {
    let (action, held, order) = decode(site.method)?;
    let (base, offset, ty) = (site.args[1], site.args[2], memory_type(held));
    if held.is_reference() {
        b.guard_not_null(base)?;
    }
    if action != Action::Get && order != Order::Plain {
        b.s.fence(Fence::Release);
    }
    let null = b.s.graph.null();
    let mut outcomes = crate::builder::Outcomes::new();
    for (side, block) in b.fork(Cond::Ne, base, null, 0.5).into_iter().enumerate() {
        if b.resume(block) {
            let (access, address) = match side {
                0 => locate(b, base, offset, ty, order),
                _ => (Access::new(ty, 0, Location::Native), Args::from_slice(&[offset])),
            };
            let value = perform(b, site, action, access, address);
            outcomes.extend(b.outcome(value));
        }
    }
    let mut value = b.join(&outcomes);
    match (action, order) {
        (Action::Get, Order::Ordered | Order::Volatile) => _ = b.s.fence(Fence::Acquire),
        (Action::Put, Order::Volatile) => _ = b.s.fence(Fence::Full),
        _ => {}
    }
    if action == Action::Get && held == BasicType::Boolean && b.is_live() {
        let zero = b.s.graph.int(0);
        value = b.s.boolean(Cond::Ne, value, zero);
    }
    Some(value)
}

/// The most precise access to `offset` in an object that is not null.
fn locate(b: &mut Builder<'_>, base: Value, offset: Value, ty: MemType, order: Order) -> (Access, Args) {
    let constant = b.s.known_bits(offset).and_then(|offset| i32::try_from(offset).ok());
    let class = b.s.stamp(base).class.filter(|_| order == Order::Plain);
    let mirror = match b.s.graph[base].op {
        Op::Object(cell) => Some(cell),
        _ => None,
    };
    let field = class.zip(constant).and_then(|(class, offset)| b.vm.field_at(class, mirror, offset)).map(field_access);
    if let Some(access) = field.filter(|access| access.ty == ty) {
        return (access, Args::from_slice(&[base]));
    }
    let location = match class.map(|class| b.s.world.class_kind(class)) {
        Some(ClassKind::Array { element, .. }) if (element == MemType::Ref) == (ty == MemType::Ref) => {
            Location::Element(element)
        }
        _ => Location::Any,
    };
    match constant.filter(|_| location == Location::Any) {
        Some(offset) => (Access::new(ty, offset, location), Args::from_slice(&[base])),
        None => (Access::new(ty, 0, location), Args::from_slice(&[base, offset])),
    }
}

fn perform(b: &mut Builder<'_>, site: &Site<'_>, action: Action, access: Access, mut address: Args) -> Value {
    let is_reference = access.ty == MemType::Ref;
    let barrier = if is_reference { Barrier::Full } else { Barrier::None };
    let state = (access.location == Location::Native).then(|| b.state_before());
    match action {
        Action::Get => {
            // It might be the referent of a weak reference.
            let is_unknown = is_reference && access.location == Location::Any;
            let barrier = if is_unknown { Barrier::KeepAlive } else { Barrier::None };
            b.s.emit(Op::Load(Access { barrier, ..access }), access.ty.value_type(), &address, state)
        }
        Action::Put => {
            address.push(site.args[3]);
            b.s.emit(Op::Store(Access { barrier, ..access }), Type::Void, &address, state);
            Value::NONE
        }
        Action::Update(op) => {
            let ty = if op == Atomic::CompareAndSet { Type::I32 } else { value_type(site.method.result_type) };
            address.extend_from_slice(&site.args[3..]);
            b.s.emit(Op::Atomic(op, Access { barrier, ..access }), ty, &address, state)
        }
    }
}
