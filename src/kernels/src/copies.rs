//! Copying arrays and cloning objects.

use std::arch::x86_64::__m128i;
use std::mem::MaybeUninit;

use bytemuck::Pod;
use cortado_heap::layout::{CLASS_OFFSET, HEADER_SIZE, REFERENCE_SHIFT, REFERENCE_SIZE};
use cortado_heap::{Kind, ObjRef, Slot};
use cortado_runtime::jdk::lang;
use cortado_runtime::{Ref, Thread};

use crate::argument::{Array, Instance, kernels};
use crate::{DECLINED, Rows, rows};

pub const ROWS: &[Rows] = rows! {
    "java/lang/Object" {
        "clone" => clone, Reads;
    }
};

/// The kernel that is `System.arraycopy` between primitive arrays of one type, with elements of `1 << shift` bytes.
pub fn copy_elements(shift: u8) -> *const () {
    [copy::<u8> as *const (), copy::<u16> as _, copy::<u32> as _, copy::<u64> as _][usize::from(shift)]
}

/// The most bytes that are copied without a loop.
const SHORT: usize = 64;

extern "C" fn copy<T: Pod>(source: Array<T>, from: i32, target: Array<T>, to: i32, length: i32) -> u64 {
    let Some(from) = source.exact_part(from, length) else { return DECLINED };
    let Some(to) = target.exact_part(to, length) else { return DECLINED };
    // SAFETY: both ranges lie within their arrays.
    unsafe { copy_bytes(from.cast(), to.cast(), length as u32 as usize * size_of::<T>()) }
}

/// `System.arraycopy` between arrays of references, if the target can hold all that the source can.
pub extern "C" fn copy_references(
    source: Array<u32>,
    from: i32,
    target: Array<u32>,
    to: i32,
    length: i32,
    t: &Thread,
) -> u64 {
    let Some(from) = source.exact_part(from, length) else { return DECLINED };
    let Some(to) = target.exact_part(to, length) else { return DECLINED };
    let bytes = length as u32 as usize * REFERENCE_SIZE;
    // SAFETY: both ranges lie within their arrays. Cards may be dirtied first, as nothing looks before a safepoint.
    unsafe {
        if bytes > SHORT || t.mutator.is_marking() {
            t.mutator.copy_references(Slot::at(from as usize), Slot::at(to as usize), length as usize);
            return 0;
        }
        cortado_heap::dirty_cards(to as usize, bytes);
        copy_bytes(from.cast(), to.cast(), bytes)
    }
}

/// Gives 0, so that a kernel can end by jumping to the long copy and needs no frame.
///
/// # Safety
/// There are that many `bytes` at both addresses.
#[inline(always)]
unsafe fn copy_bytes(from: *const u8, to: *mut u8, bytes: usize) -> u64 {
    #[inline(never)]
    unsafe extern "C" fn copy_long(from: *const u8, to: *mut u8, bytes: usize) -> u64 {
        // SAFETY: the caller's promise.
        unsafe { std::ptr::copy(from, to, bytes) };
        std::hint::black_box(0)
    }

    // SAFETY: the caller's promise.
    unsafe {
        if bytes < 8 {
            if bytes >= 4 {
                copy_ends::<u32>(from, to, bytes);
            } else if bytes >= 2 {
                copy_ends::<u16>(from, to, bytes);
            } else if bytes == 1 {
                copy_ends::<u8>(from, to, bytes);
            }
        } else if bytes <= 16 {
            copy_ends::<u64>(from, to, bytes);
        } else if bytes <= 32 {
            copy_ends::<__m128i>(from, to, bytes);
        } else if bytes <= SHORT {
            copy_ends::<(__m128i, __m128i)>(from, to, bytes);
        } else {
            return copy_long(from, to, bytes);
        }
    }
    0
}

/// Copies at least one `Word` and at most two, as a first and a last that may overlap. It tears no element.
///
/// # Safety
/// There are that many `bytes` at both addresses.
#[inline(always)]
unsafe fn copy_ends<Word>(from: *const u8, to: *mut u8, bytes: usize) {
    let last = bytes - size_of::<Word>();
    // SAFETY: the caller's promise.
    unsafe {
        let (head, tail) = (from.cast::<Word>().read_unaligned(), from.add(last).cast::<Word>().read_unaligned());
        to.cast::<Word>().write_unaligned(head);
        to.add(last).cast::<Word>().write_unaligned(tail);
    }
}

/// `System.arraycopy` between arrays of different classes, with both ranges in bounds. If it declines, it may have
/// copied the elements before one that does not fit, as the method then does again.
pub extern "C" fn copy_checked(source: Instance, from: u32, target: Instance, to: u32, length: u32, t: &Thread) -> u64 {
    const BATCH: usize = 512;
    // SAFETY: the arguments are current.
    let arrays = [source, target].map(|array| array.raw().map(|raw| unsafe { Ref::new(t, raw) }));
    let [Some(source), Some(target)] =
        arrays.map(|array| array.filter(|it| it.class().shape.kind() == Kind::ReferenceArray))
    else {
        return DECLINED;
    };
    let Some(wanted) = target.class().component() else { return DECLINED };
    let (mut last_fit, mut buffer) = (wanted.address(), [MaybeUninit::<Option<ObjRef>>::uninit(); BATCH]);
    for done in (0..length as usize).step_by(BATCH) {
        let count = BATCH.min(length as usize - done);
        // SAFETY: both ranges are in bounds, and an optional reference is laid out as a slot is.
        unsafe {
            // What is checked is a copy, which no other thread can change.
            let originals = source.raw().element(from as usize + done).address() as *const Option<ObjRef>;
            let batch = buffer[..count].write_copy_of_slice(std::slice::from_raw_parts(originals, count));
            let mut rest = &*batch;
            while let Some(at) = first_of_another_class(rest, last_fit) {
                let Some(class) = rest[at].map(|it| Ref::new(t, it).class()).filter(|it| it.is_subtype_of(wanted))
                else {
                    return DECLINED;
                };
                (last_fit, rest) = (class.address(), &rest[at + 1..]);
            }
            t.mutator.copy_references(
                Slot::at(batch.as_ptr() as usize),
                target.raw().element(to as usize + done),
                count,
            );
        }
    }
    0
}

#[inline(always)]
fn first_of_another_class(objects: &[Option<ObjRef>], class: u32) -> Option<usize> {
    let classes = cortado_heap::base() + CLASS_OFFSET;
    // SAFETY: every object has a class word.
    let class_of =
        |object: ObjRef| unsafe { *((classes + ((object.raw() as usize) << REFERENCE_SHIFT)) as *const u32) };
    let differs = |object: &Option<ObjRef>| object.is_some_and(|object| class_of(object) != class);
    let alike = 4 * objects.as_chunks::<4>().0.iter().take_while(|four| !four.iter().any(differs)).count();
    objects[alike..].iter().position(differs).map(|at| alike + at)
}

kernels! {
    /// Declines all that needs more than room in the thread's buffer.
    fn clone(original: Instance) -> Instance {
        // SAFETY: a kernel runs on an attached thread, and its arguments are current.
        let (t, original) = unsafe {
            let t = Thread::current()?.as_ref();
            (t, Ref::new(t, original.raw()?))
        };
        let class = original.class();
        let size = match class.shape.kind() {
            Kind::PrimitiveArray | Kind::ReferenceArray => class.shape.array_size(original.raw().array_length()),
            Kind::Instance if class.clones_inline() && lang::Cloneable::CLASS.includes(class) => class.shape.instance_size(),
            _ => return None,
        };
        // SAFETY: the clone has the original's class and size, and gets its length at once.
        unsafe {
            let clone = t.mutator.allocate(class.address(), size)?;
            // What lies in the buffer is young, so its references need no barrier.
            clone.field::<u8>(HEADER_SIZE).copy_from_nonoverlapping(original.raw().field(HEADER_SIZE), size - HEADER_SIZE);
            Some(Instance::new(clone))
        }
    }
}
