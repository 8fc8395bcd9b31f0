//! Copying arrays and cloning objects.

use bytemuck::Pod;
use cortado_heap::{Kind, Slot};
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
    [copy::<u8>, copy::<u16>, copy::<u32>, copy::<u64>][usize::from(shift)] as *const ()
}

extern "C" fn copy<T: Pod>(source: Array<u8>, from: i32, target: Array<u8>, to: i32, length: i32) -> u64 {
    let (Some(from), Some(to)) =
        (source.cast::<T>().exact_part(from, length), target.cast::<T>().exact_part(to, length))
    else {
        return DECLINED;
    };
    let (from, to, bytes) = (from.cast::<u8>(), to.cast::<u8>(), length as usize * size_of::<T>());
    // SAFETY: both ranges lie within their arrays.
    unsafe {
        match bytes {
            0 => {}
            1 => copy_ends::<u8>(from, to, bytes),
            2..4 => copy_ends::<u16>(from, to, bytes),
            4..8 => copy_ends::<u32>(from, to, bytes),
            8..16 => copy_ends::<u64>(from, to, bytes),
            16..=32 => copy_ends::<[u64; 2]>(from, to, bytes),
            _ => std::ptr::copy(from, to, bytes),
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
    const BATCH: usize = 128;
    // SAFETY: the arguments are current.
    let arrays = [source, target].map(|array| array.raw().map(|raw| unsafe { Ref::new(t, raw) }));
    let [Some(source), Some(target)] =
        arrays.map(|array| array.filter(|it| it.class().shape.kind() == Kind::ReferenceArray))
    else {
        return DECLINED;
    };
    let (wanted, mut last_fit, mut batch) = (target.class().component(), None, [None; BATCH]);
    for done in (0..length as usize).step_by(BATCH) {
        // What is checked is a copy, which no other thread can change.
        let batch = &mut batch[..BATCH.min(length as usize - done)];
        for (index, copy) in batch.iter_mut().enumerate() {
            // SAFETY: the range is in bounds.
            *copy = Ref::load(t, unsafe { source.raw().element(from as usize + done + index) });
            if let Some(class) = copy.map(Ref::class).filter(|&class| Some(class) != last_fit) {
                if !wanted.is_some_and(|wanted| class.is_subtype_of(wanted)) {
                    return DECLINED;
                }
                last_fit = Some(class);
            }
        }
        // SAFETY: as above, and an optional reference is laid out as a slot is.
        unsafe {
            t.mutator.copy_references(
                Slot::at(batch.as_ptr() as usize),
                target.raw().element(to as usize + done),
                batch.len(),
            )
        };
    }
    0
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
            Kind::Instance if class.allocates_inline() && lang::Cloneable::CLASS.includes(class) => class.shape.instance_size(),
            _ => return None,
        };
        // SAFETY: the clone has the original's class and size, and gets its length at once.
        unsafe {
            let clone = t.mutator.allocate(class.address(), size)?;
            t.mutator.copy_object(original.raw(), clone, size);
            Some(Instance::new(clone))
        }
    }
}
