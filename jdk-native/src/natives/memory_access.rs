//! The loads, stores and copies of `Unsafe`.
//!
//! A place is an object and an offset into it, or null and an address. Java code that holds an `Unsafe` vouches for
//! its places, and that is what each `unsafe` block here rests on. It cannot vouch for a mapped file, which another
//! process may truncate: such a fault becomes an `InternalError`.
//!
//! On x86-64 every load acquires and every store releases, so only a volatile store needs a fence.

use std::sync::atomic::Ordering::{Acquire, Release, SeqCst};
use std::sync::atomic::{AtomicI32, AtomicI64, fence};

use cortado_heap::Slot;
use cortado_platform::signal::catch_bus_error;
use cortado_runtime::jdk::errors;
use cortado_runtime::{Handle, Ref, Thread, Throws};

use crate::abi::{NativeClass, natives};

pub static NATIVES: &[NativeClass] = &[natives!("jdk/internal/misc/Unsafe" {
    "getBoolean"(_, base, offset) => get_boolean,
    "getBooleanVolatile"(_, base, offset) => get_boolean,
    "putBoolean"(_, base, offset, value) => put::<bool>,
    "putBooleanVolatile"(_, base, offset, value) => put_volatile::<bool>,
    "getByte"(_, base, offset) => get::<i8>,
    "getByteVolatile"(_, base, offset) => get::<i8>,
    "putByte"(_, base, offset, value) => put::<i8>,
    "putByteVolatile"(_, base, offset, value) => put_volatile::<i8>,
    "getChar"(_, base, offset) => get::<u16>,
    "getCharVolatile"(_, base, offset) => get::<u16>,
    "putChar"(_, base, offset, value) => put::<u16>,
    "putCharVolatile"(_, base, offset, value) => put_volatile::<u16>,
    "getShort"(_, base, offset) => get::<i16>,
    "getShortVolatile"(_, base, offset) => get::<i16>,
    "putShort"(_, base, offset, value) => put::<i16>,
    "putShortVolatile"(_, base, offset, value) => put_volatile::<i16>,
    "getInt"(_, base, offset) => get::<i32>,
    "getIntVolatile"(_, base, offset) => get::<i32>,
    "putInt"(_, base, offset, value) => put::<i32>,
    "putIntVolatile"(_, base, offset, value) => put_volatile::<i32>,
    "getLong"(_, base, offset) => get::<i64>,
    "getLongVolatile"(_, base, offset) => get::<i64>,
    "putLong"(_, base, offset, value) => put::<i64>,
    "putLongVolatile"(_, base, offset, value) => put_volatile::<i64>,
    "getFloat"(_, base, offset) => get::<f32>,
    "getFloatVolatile"(_, base, offset) => get::<f32>,
    "putFloat"(_, base, offset, value) => put::<f32>,
    "putFloatVolatile"(_, base, offset, value) => put_volatile::<f32>,
    "getDouble"(_, base, offset) => get::<f64>,
    "getDoubleVolatile"(_, base, offset) => get::<f64>,
    "putDouble"(_, base, offset, value) => put::<f64>,
    "putDoubleVolatile"(_, base, offset, value) => put_volatile::<f64>,
    "getReference"(_, base, offset) => get_reference,
    "getReferenceVolatile"(_, base, offset) => get_reference,
    "putReference"(_, base, offset, value) => put_reference,
    "putReferenceVolatile"(_, base, offset, value) => put_reference_volatile,
    "compareAndExchangeInt"(_, base, offset, expected, value) => exchange::<i32>,
    "compareAndExchangeLong"(_, base, offset, expected, value) => exchange::<i64>,
    "compareAndExchangeReference"(_, base, offset, expected, value) => exchange_reference,
    "compareAndSetInt"(_, base, offset, expected, value) => compare_and_set::<i32>,
    "compareAndSetLong"(_, base, offset, expected, value) => compare_and_set::<i64>,
    "compareAndSetReference"(_, base, offset, expected, value) => compare_and_set_reference,
    "setMemory0"(_, base, offset, size, value) => fill,
    "copyMemory0"(_, from, from_offset, to, to_offset, size) => copy,
    "copySwapMemory0"(_, from, from_offset, to, to_offset, size, element_size) => copy_swapped,
    "loadFence"() => |_: &Thread| fence(Acquire),
    "storeFence"() => |_: &Thread| fence(Release),
    "fullFence"() => |_: &Thread| fence(SeqCst),
})];

#[inline(always)]
fn place<T>(t: &Thread, base: Option<&Handle>, offset: usize) -> *mut T {
    base.map_or(0, |base| base.get(t).raw().address()).wrapping_add(offset) as *mut T
}

/// Runs `access`, which holds no lock and nothing with a destructor.
#[inline(always)]
fn guarded<T>(t: &mut Thread, may_fault: bool, mut access: impl FnMut() -> T) -> Throws<T> {
    if !may_fault {
        return Ok(access());
    }
    // SAFETY: the callers only load and store.
    unsafe { catch_bus_error(access) }
        .map_err(|_| t.throw(&errors::InternalError, "a fault occurred in an unsafe memory access operation"))
}

fn get<T: Copy>(t: &mut Thread, base: Option<&Handle>, offset: usize) -> Throws<T> {
    let place = place::<T>(t, base, offset);
    // SAFETY: see the module comment. It is one instruction, and so atomic if the place is aligned.
    guarded(t, base.is_none(), || unsafe { place.read_unaligned() })
}

fn get_boolean(t: &mut Thread, base: Option<&Handle>, offset: usize) -> Throws<bool> {
    get::<u8>(t, base, offset).map(|byte| byte != 0)
}

fn put<T: Copy>(t: &mut Thread, base: Option<&Handle>, offset: usize, value: T) -> Throws<()> {
    let place = place::<T>(t, base, offset);
    // SAFETY: as for `get`.
    guarded(t, base.is_none(), || unsafe { place.write_unaligned(value) })
}

fn put_volatile<T: Copy>(t: &mut Thread, base: Option<&Handle>, offset: usize, value: T) -> Throws<()> {
    put(t, base, offset, value).inspect(|()| fence(SeqCst))
}

trait Exchangeable: Copy + PartialEq {
    /// Returns what the place held.
    ///
    /// # Safety
    /// The place is writable.
    unsafe fn compare_exchange(place: *mut Self, expected: Self, value: Self) -> Self;
}

macro_rules! exchangeable {
    ($($integer:ty: $atomic:ty),*) => {$(
        impl Exchangeable for $integer {
            unsafe fn compare_exchange(place: *mut Self, expected: Self, value: Self) -> Self {
                // SAFETY: the caller's promise.
                let (Ok(found) | Err(found)) = unsafe { <$atomic>::from_ptr(place) }.compare_exchange(expected, value, SeqCst, SeqCst);
                found
            }
        }
    )*};
}

exchangeable!(i32: AtomicI32, i64: AtomicI64);

fn exchange<T: Exchangeable>(t: &mut Thread, base: Option<&Handle>, offset: usize, expected: T, value: T) -> Throws<T> {
    let place = place(t, base, offset);
    // SAFETY: see the module comment.
    guarded(t, base.is_none(), || unsafe { T::compare_exchange(place, expected, value) })
}

fn compare_and_set<T: Exchangeable>(
    t: &mut Thread,
    base: Option<&Handle>,
    offset: usize,
    expected: T,
    value: T,
) -> Throws<bool> {
    exchange(t, base, offset, expected, value).map(|found| found == expected)
}

fn slot(base: Ref<'_>, offset: usize) -> Slot {
    // SAFETY: see the module comment.
    unsafe { base.raw().slot(offset) }
}

/// The field may be a reference's referent.
fn get_reference<'t>(t: &'t Thread, base: Ref<'t>, offset: usize) -> Option<Ref<'t>> {
    Ref::load_weak(t, slot(base, offset))
}

fn put_reference(t: &Thread, base: Ref<'_>, offset: usize, value: Option<Ref<'_>>) {
    t.mutator.store(slot(base, offset), value.map(Ref::raw));
}

fn put_reference_volatile(t: &Thread, base: Ref<'_>, offset: usize, value: Option<Ref<'_>>) {
    put_reference(t, base, offset, value);
    fence(SeqCst);
}

type Nullable<'t> = Option<Ref<'t>>;

fn exchange_reference<'t>(
    t: &'t Thread,
    base: Ref<'t>,
    offset: usize,
    expected: Nullable<'t>,
    value: Nullable<'t>,
) -> Nullable<'t> {
    let found = t.mutator.compare_exchange(slot(base, offset), expected.map(Ref::raw), value.map(Ref::raw));
    // SAFETY: it was read just now.
    found.map(|object| unsafe { Ref::new(t, object) })
}

fn compare_and_set_reference<'t>(
    t: &'t Thread,
    base: Ref<'t>,
    offset: usize,
    expected: Nullable<'t>,
    value: Nullable<'t>,
) -> bool {
    exchange_reference(t, base, offset, expected, value) == expected
}

fn fill(t: &mut Thread, base: Option<&Handle>, offset: usize, size: usize, value: u8) -> Throws<()> {
    let place = place::<u8>(t, base, offset);
    // SAFETY: see the module comment.
    guarded(t, base.is_none(), || unsafe { place.write_bytes(value, size) })
}

fn copy(
    t: &mut Thread,
    from: Option<&Handle>,
    from_offset: usize,
    to: Option<&Handle>,
    to_offset: usize,
    size: usize,
) -> Throws<()> {
    let (source, target) = (place::<u8>(t, from, from_offset), place::<u8>(t, to, to_offset));
    // SAFETY: see the module comment.
    guarded(t, from.is_none() || to.is_none(), || unsafe { target.copy_from(source, size) })
}

fn copy_swapped(
    t: &mut Thread,
    from: Option<&Handle>,
    from_offset: usize,
    to: Option<&Handle>,
    to_offset: usize,
    size: usize,
    element_size: usize,
) -> Throws<()> {
    fn swap<const N: usize>(bytes: &mut [u8]) {
        bytes.as_chunks_mut::<N>().0.iter_mut().for_each(|element| element.reverse());
    }

    copy(t, from, from_offset, to, to_offset, size)?;
    let target = place::<u8>(t, to, to_offset);
    let swap = match element_size {
        2 => swap::<2>,
        4 => swap::<4>,
        _ => swap::<8>,
    };
    // SAFETY: see the module comment. The library returns early for an empty copy.
    guarded(t, to.is_none(), || swap(unsafe { std::slice::from_raw_parts_mut(target, size) }))
}
