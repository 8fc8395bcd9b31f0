//! Hash codes, threads, references, characters of strings, and the hints of the class library.

use cortado_heap::layout::{HASH_SHIFT, STATUS_OFFSET};
use cortado_runtime::Thread;
use cortado_runtime::jdk::references::Reference;
use cortado_runtime::jdk::threads::JavaThread;

use super::{Builder, Rows, Site};
use crate::builder::arrays::element_access;
use crate::builder::paths::RARELY;
use crate::ir::{Access, Binary, Cond, Fence, Location, MemType, ObjectStamp, Op, Type, Value};
use crate::vm::{CURRENT_THREAD, class_id};

pub(super) const ROWS: &[Rows] = &[
    ("java/lang/Object", &[("hashCode", identity_hash)]),
    ("java/lang/System", &[("identityHashCode", identity_hash)]),
    (
        "java/lang/Thread",
        &[
            ("currentThread", |b, _| thread_object(b, Thread::CURRENT_THREAD_OFFSET, CURRENT_THREAD)),
            ("currentCarrierThread", |b, _| thread_object(b, Thread::CARRIER_THREAD_OFFSET, Location::Any)),
            ("scopedValueCache", |b, _| Some(thread_root(b, Thread::SCOPED_VALUE_CACHE_OFFSET, Location::Any))),
            ("onSpinWait", |b, _| Some(b.s.fence(Fence::Pause))),
        ],
    ),
    (
        "java/lang/VirtualThread",
        &[
            ("notifyJvmtiMount", nothing),
            ("notifyJvmtiUnmount", nothing),
            ("notifyJvmtiHideFrames", nothing),
            ("notifyJvmtiDisableSuspend", nothing),
        ],
    ),
    ("java/lang/ref/Reference", &[("refersTo0", refers_to), ("reachabilityFence", keep_alive)]),
    ("java/lang/ref/PhantomReference", &[("refersTo0", refers_to)]),
    ("java/lang/StringLatin1", &[("charAt", latin1_char_at)]),
    ("java/lang/StringUTF16", &[("getChar", get_char), ("putChar", put_char)]),
    (
        "java/lang/invoke/MethodHandleImpl",
        &[
            ("isCompileConstant", |b, site| Some(b.s.graph.int(b.s.graph[site.args[0]].op.floats().into()))),
            ("profileBoolean", |_, site| Some(site.args[0])),
        ],
    ),
];

fn nothing(_: &mut Builder<'_>, _: &Site<'_>) -> Option<Value> {
    Some(Value::NONE)
}

/// The hash is in the header, once the library's method has been called for the object.
fn identity_hash(b: &mut Builder<'_>, site: &Site<'_>) -> Option<Value> {
    let (object, zero) = (site.args[0], b.s.graph.int(0));
    let outcomes = b.unless_null(object, RARELY, zero, |b| {
        let status = b.s.load(Access::new(MemType::I32, STATUS_OFFSET as i32, Location::Any), &[object]);
        let hash = b.s.binary_const(Binary::Ushr, status, HASH_SHIFT.into());
        b.unless_zero(hash, hash, site)
    });
    Some(b.join(&outcomes))
}

fn thread_root(b: &mut Builder<'_>, offset: usize, location: Location) -> Value {
    let thread = b.s.graph.floating(Op::Thread, Type::I64);
    b.s.load(Access::new(MemType::Ref, offset as i32, location), &[thread])
}

fn thread_object(b: &mut Builder<'_>, offset: usize, location: Location) -> Option<Value> {
    let object = thread_root(b, offset, location);
    b.s.assume_object(object, ObjectStamp::of(class_id(JavaThread::CLASS.get())).and_non_null());
    Some(object)
}

fn refers_to(b: &mut Builder<'_>, site: &Site<'_>) -> Option<Value> {
    let access = Access::new(MemType::Ref, Reference::referent.offset() as i32, Location::Any);
    let referent = b.s.load(access, &site.args[..1]);
    Some(b.s.boolean(Cond::Eq, referent, site.args[1]))
}

fn keep_alive(b: &mut Builder<'_>, site: &Site<'_>) -> Option<Value> {
    if !b.s.graph[site.args[0]].op.floats() {
        b.s.emit(Op::KeepAlive, Type::Void, site.args, None);
    }
    Some(Value::NONE)
}

/// A character in a `byte[]`. The callers have checked the index.
fn character() -> Access {
    Access { location: Location::Element(MemType::I8), ..element_access(MemType::U16) }
}

/// One unsigned comparison, where the library has two signed ones.
fn latin1_char_at(b: &mut Builder<'_>, site: &Site<'_>) -> Option<Value> {
    b.speculating()?;
    b.guard_not_null(site.args[0])?;
    let length = b.length_of(site.args[0]);
    b.guard(Cond::Ult, site.args[1], length, crate::ir::Reason::Intrinsic);
    let byte = b.s.load(element_access(MemType::I8), site.args);
    Some(b.s.binary_const(Binary::And, byte, 0xff))
}

fn get_char(b: &mut Builder<'_>, site: &Site<'_>) -> Option<Value> {
    b.guard_not_null(site.args[0])?;
    Some(b.s.load(character(), site.args))
}

fn put_char(b: &mut Builder<'_>, site: &Site<'_>) -> Option<Value> {
    b.guard_not_null(site.args[0])?;
    b.store(character(), &site.args[..2], site.args[2]);
    Some(Value::NONE)
}
