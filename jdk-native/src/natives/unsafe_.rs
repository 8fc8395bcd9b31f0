//! `Unsafe`, but for its accesses to memory.

use std::ffi::c_void;

use cortado_classfile::AccessFlags;
use cortado_heap::layout::ARRAY_ELEMENTS_OFFSET;
use cortado_platform::{Bytes, machine};
use cortado_runtime::frames::java_frames;
use cortado_runtime::jdk::errors;
use cortado_runtime::jdk::reflect::Field;
use cortado_runtime::observe::DIRECT_BUFFERS;
use cortado_runtime::{ClassRef, FieldRef, Handle, Ref, Text, Thread, Throws, gc, reflect, threads};

use crate::abi::{self, NativeClass, natives};
use crate::jni::{classes, objects};

pub static NATIVES: &[NativeClass] = &[natives!("jdk/internal/misc/Unsafe" {
    "registerNatives"() => abi::nothing,
    "allocateMemory0"(_, size) => allocate_memory,
    "reallocateMemory0"(_, address, size) => reallocate_memory,
    "freeMemory0"(_, address) => free_memory,
    "objectFieldOffset0"(_, field) => field_offset,
    "objectFieldOffset1"(_, class, name) => offset_by_name,
    "staticFieldOffset0"(_, field) => static_offset,
    "staticFieldBase0"(_, field) => static_base,
    "arrayBaseOffset0"(_, class) => array_base,
    "arrayIndexScale0"(_, class) => array_scale,
    "shouldBeInitialized0"(_, class) => |_: &Thread, class: ClassRef| !class.is_initialized(),
    "ensureClassInitialized0"(_, class) => |t, class: ClassRef| class.initialize(t),
    "defineClass0"(_, name, bytes, start, length, loader, domain) => define_class,
    "allocateInstance"(_, class) => objects::allocate,
    "throwException"(_, exception) => throw,
    "park"(_, absolute, time) => threads::park,
    "unpark"(_, thread) => unpark,
    "getLoadAverage0"(_, averages, count) => load_average,
    "getUncompressedObject"() => |t| unsupported(t, "an object has no address that stays true"),
    "writeback0"() => |t| unsupported(t, WRITEBACK),
    "writebackPreSync0"() => |t| unsupported(t, WRITEBACK),
    "writebackPostSync0"() => |t| unsupported(t, WRITEBACK),
})];

/// `UnsafeConstants.DATA_CACHE_LINE_FLUSH_SIZE` is 0, which tells the library the same.
const WRITEBACK: &str = "cache lines cannot be written back";

fn unsupported(t: &mut Thread, reason: &str) -> Throws<()> {
    Err(t.throw(&errors::UnsupportedOperationException, reason))
}

fn allocate_memory(t: &mut Thread, size: usize) -> Throws<*mut c_void> {
    reallocate_memory(t, 0, size)
}

fn reallocate_memory(t: &mut Thread, address: usize, size: usize) -> Throws<*mut c_void> {
    gc::before_native_block(t, Bytes::new(size))?;
    // SAFETY: Java code that holds an `Unsafe` passes 0 or a block that it has allocated.
    Ok(unsafe { DIRECT_BUFFERS.reallocate(address as *mut c_void, Bytes::new(size)) })
}

fn free_memory(_: &Thread, address: usize) {
    // SAFETY: as above.
    unsafe { DIRECT_BUFFERS.free(address as *mut c_void) }
}

fn field_of_kind<const STATIC: bool>(t: &mut Thread, field: &Handle) -> Throws<FieldRef> {
    let field = reflect::field_of(field.get(t)).filter(|field| field.flags.is_static() == STATIC);
    field.ok_or_else(|| t.throw_plain(&errors::IllegalArgumentException))
}

fn field_offset(t: &mut Thread, field: &Handle) -> Throws<u32> {
    field_of_kind::<false>(t, field).map(|field| field.offset)
}

fn static_offset(t: &mut Thread, reflected: &Handle) -> Throws<u32> {
    /// This method, its public form, and the one of `sun.misc.Unsafe`.
    const FRAMES: usize = 3;
    let field = field_of_kind::<true>(t, reflected)?;
    // Reflection asks too, but writes only through a `Field` that the program has taken `final` out of.
    let is_disguised = reflected.get(t).read(&Field::modifiers) & i32::from(AccessFlags::FINAL.bits()) == 0;
    if is_disguised || java_frames(t).take(FRAMES).any(|frame| frame.method.holder().name() == b"sun/misc/Unsafe") {
        field.expect_patch(t);
    }
    Ok(field.offset)
}

fn static_base(t: &mut Thread, field: &Handle) -> Throws<ClassRef> {
    field_of_kind::<true>(t, field).map(|field| field.holder())
}

fn offset_by_name(t: &mut Thread, class: ClassRef, name: &Handle) -> Throws<u32> {
    let name = name.get(t).to_mutf8();
    let field = class.fields().iter().find(|field| field.name() == name);
    field.map(|field| field.offset).ok_or_else(|| t.throw(&errors::InternalError, Text(&name)))
}

fn array_base(t: &mut Thread, class: ClassRef) -> Throws<usize> {
    array_scale(t, class).map(|_| ARRAY_ELEMENTS_OFFSET)
}

fn array_scale(t: &mut Thread, class: ClassRef) -> Throws<usize> {
    let scale = class.component().map(|component| component.basic_type().size());
    scale.ok_or_else(|| t.throw(&errors::IllegalArgumentException, "not an array class"))
}

fn define_class(
    t: &mut Thread,
    name: Option<&Handle>,
    bytes: &Handle,
    start: i32,
    length: i32,
    loader: Option<&Handle>,
    protection_domain: Option<&Handle>,
) -> Throws<Handle> {
    let part = bytes.get(t).elements::<u8>().get(start as usize..).and_then(|rest| rest.get(..length as usize));
    let bytes = part.map(<[u8]>::to_vec).ok_or_else(|| t.throw_plain(&errors::ArrayIndexOutOfBoundsException))?;
    let name = name.map(|name| crate::classes::internal_name(name.get(t)));
    classes::define_bytes(t, name.as_deref(), loader, bytes, protection_domain)
}

fn throw(t: &Thread, exception: &Handle) -> Throws<()> {
    Err(t.throw_object(exception))
}

fn unpark(_: &Thread, thread: Option<Ref<'_>>) {
    thread.into_iter().for_each(threads::unpark);
}

/// The library has checked `count`.
fn load_average(_: &Thread, averages: Ref<'_>, count: i32) -> i32 {
    averages.write_elements(0, &machine::load_averages()[..count as usize]);
    count
}
