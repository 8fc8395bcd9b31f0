//! Frames in the heap. They are two ordinary arrays, so the collector knows nothing of continuations:
//!
//! ```text
//!   words       long[]     | the frames, newest first | a u32 offset for each reference |
//!   references  Object[]   | the references in the frames, and whatever keeps their classes loaded |
//! ```
//!
//! A saved frame pointer is kept as an offset into the words. The arrays are used again while they are large enough.

use std::ptr;

use cortado_heap::Slot;
use cortado_platform::{Addr, Bytes};
use smallvec::SmallVec;

use crate::code::BlobKind;
use crate::frames::{self, Frames, Link};
use crate::jdk::threads::{Continuation, StackChunk};
use crate::jdk::{JdkField, lang};
use crate::object::Object;
use crate::{Class, ClassRef, Handle, Ref, Thread, Throws};

/// The offset of a reference that belongs in no frame.
const NOWHERE: u32 = u32::MAX;

/// A `jdk.internal.vm.StackChunk`.
#[derive(Clone, Copy)]
pub(super) struct Chunk<'t>(pub Ref<'t>);

/// The frames of a running continuation. It stays true across a safepoint, as frames do not move then.
pub(super) struct Extent {
    /// The exit frame.
    start: Addr,
    size: Bytes,
    /// How the oldest frame returns to the entry frame.
    entry: Link,
    references: SmallVec<[Slot; 64]>,
}

/// A continuation whose frames are both in the heap and still on the stack.
#[must_use]
pub(super) struct Frozen {
    pub chunk: Handle,
    entry: Link,
}

impl Extent {
    /// Walks to the entry frame of the mount at `anchor`. `None` if Rust or C frames lie in between.
    pub fn measure(t: &Thread, anchor: Addr) -> Option<Extent> {
        let start = t.anchor.0.get();
        let mut references = SmallVec::new();
        for frame in frames::frames(t) {
            if matches!(frame.blob.kind, BlobKind::Entry) {
                let entry = Link { fp: frame.fp, pc: frame.pc };
                return (frame.previous_anchor() == anchor).then(|| Extent {
                    start,
                    size: frame.sp - start,
                    entry,
                    references,
                });
            }
            frame.blob.mark_frozen();
            frame.visit_roots(&mut |slot| references.push(slot));
            frame.visit_classes(&mut |class| references.extend(class.domain.keep_alive_slot()));
        }
        None
    }

    fn words(&self) -> usize {
        self.size / Bytes::WORD + self.references.len().div_ceil(2)
    }
}

/// Copies the running continuation's frames to its chunk.
pub(super) fn freeze(t: &mut Thread, extent: Extent) -> Throws<Frozen> {
    let continuation = super::current(t).expect("a mounted continuation is its carrier's").root(t);
    let chunk = match Chunk::of(continuation.get(t)) {
        Some(chunk) => chunk.0.root(t),
        None => StackChunk::CLASS.allocate(t)?,
    };
    let longs = Class::primitive_array(cortado_classfile::BasicType::Long);
    provide(t, &chunk, &StackChunk::vm_words, longs, extent.words())?;
    let objects = lang::JavaObject::CLASS.get().array_class(t)?;
    provide(t, &chunk, &StackChunk::vm_references, objects, extent.references.len())?;
    continuation.get(t).write_ref(t, &Continuation::tail, Some(chunk.get(t)));
    Chunk(chunk.get(t)).fill(t, &extent);
    Ok(Frozen { chunk, entry: extent.entry })
}

/// Sees to it that `field` holds an array of at least `length`, and not one that is wastefully long.
#[inline]
fn provide(t: &mut Thread, chunk: &Handle, field: &JdkField<Object>, class: ClassRef, length: usize) -> Throws<()> {
    const SLACK: usize = 64;
    let suits = |array: Ref<'_>| (length..=4 * length + SLACK).contains(&array.length());
    if !chunk.get(t).read_ref(field).is_some_and(suits) {
        let array = t.new_array(class, length.try_into().unwrap_or(i32::MAX))?;
        chunk.get(t).write_ref(t, field, Some(array.get(t)));
    }
    Ok(())
}

impl Frozen {
    /// Takes the frames off the stack: the VM's present call returns to whoever entered the continuation.
    pub fn leave(self, t: &Thread) {
        // SAFETY: an exit frame is a link, and the entry stub finds all else from its frame pointer.
        unsafe { t.anchor.0.get().write(self.entry) }
    }

    /// Goes on with the frames on the stack after all.
    pub fn stay(self, t: &Thread) {
        Chunk(self.chunk.get(t)).clear(t);
    }
}

impl<'t> Chunk<'t> {
    /// The chunk of a continuation that has yielded before.
    #[inline]
    pub fn of(continuation: Ref<'t>) -> Option<Chunk<'t>> {
        continuation.read_ref(&Continuation::tail).map(Chunk)
    }

    /// The size of the frames. The library takes the chunk for empty if `bottom` equals `sp`, which stays 0.
    #[inline]
    pub fn size(self) -> Bytes {
        Bytes::WORD * self.0.read(&StackChunk::bottom) as usize
    }

    /// How many monitors the virtual thread holds.
    pub fn monitors(self) -> u32 {
        self.0.read(&StackChunk::vm_monitors) as u32
    }

    pub fn set_monitors(self, count: u32) {
        self.0.write(&StackChunk::vm_monitors, count as i32);
    }

    fn reference_count(self) -> usize {
        self.0.read(&StackChunk::vm_reference_count) as usize
    }

    #[inline]
    fn array(self, field: &JdkField<Object>) -> Ref<'t> {
        self.0.read_ref(field).expect("a chunk with frames has its arrays")
    }

    /// Where the frames start, and where the offsets of the references do.
    #[inline]
    fn contents(self) -> (Addr, *mut u32) {
        let start = Addr::of(self.array(&StackChunk::vm_words).elements::<i64>().as_ptr());
        (start, (start + self.size()).as_ptr())
    }

    fn fill(self, t: &Thread, extent: &Extent) {
        self.0.write(&StackChunk::bottom, (extent.size / Bytes::WORD) as i32);
        self.0.write(&StackChunk::vm_reference_count, extent.references.len() as i32);
        let ((copy, offsets), references) = (self.contents(), self.array(&StackChunk::vm_references));
        let on_stack = extent.start..extent.start + extent.size;
        // SAFETY: the array has room for the frames and an offset for each reference.
        unsafe {
            ptr::copy_nonoverlapping(extent.start.as_ptr::<u8>(), copy.as_ptr(), extent.size.get());
            relink(copy, extent.size, extent.start, Addr::NULL);
            for (index, &slot) in extent.references.iter().enumerate() {
                let place = Some(Addr::new(slot.address())).filter(|place| on_stack.contains(place));
                offsets.add(index).write(place.map_or(NOWHERE, |place| (place - extent.start).get() as u32));
                references.set_element(t, index, Ref::load(t, slot));
            }
        }
    }

    /// Rebuilds the frames at `start`, all but the link of the oldest.
    ///
    /// # Safety
    /// There is room for [`Chunk::size`] bytes at `start`.
    unsafe fn copy_to(self, start: Addr) {
        let ((copy, offsets), references) = (self.contents(), self.array(&StackChunk::vm_references));
        // SAFETY: the caller's promise, and `fill` has written the offsets.
        unsafe {
            ptr::copy_nonoverlapping(copy.as_ptr::<u8>(), start.as_ptr(), (self.size() - Bytes::of::<Link>()).get());
            relink(start, self.size(), Addr::NULL, start);
            for (index, reference) in references.references().take(self.reference_count()).enumerate() {
                match offsets.add(index).read() {
                    NOWHERE => {}
                    offset => (start + Bytes::new(offset as usize)).write(Ref::bits(reference)),
                }
            }
        }
    }

    /// Moves the frames back to a stack. Code that was invalidated meanwhile will not be returned to.
    ///
    /// # Safety
    /// As for `copy_to`.
    pub unsafe fn thaw(self, t: &Thread, start: Addr) {
        // SAFETY: the caller's promise. The frames are complete once they are copied, and on the caller's own stack.
        unsafe {
            self.copy_to(start);
            let end = start + self.size();
            Frames::callers_of(start).take_while(|frame| frame.sp < end).for_each(|frame| frame.redirect_if_invalid());
        }
        self.clear(t);
    }

    /// The barriers of these stores tell a concurrent marking of the references that have gone to a stack.
    fn clear(self, t: &Thread) {
        let references = self.array(&StackChunk::vm_references);
        (0..self.reference_count()).for_each(|index| references.set_element(t, index, None));
        self.0.write(&StackChunk::bottom, 0);
    }
}

/// Changes the saved frame pointers in the frames at `block` from pointing into a block at `old` to one at `new`.
///
/// # Safety
/// `block` holds `size` bytes of whole frames, the newest at its start.
#[inline]
unsafe fn relink(block: Addr, size: Bytes, old: Addr, new: Addr) {
    let (mut frame, oldest) = (block, block + size - Bytes::of::<Link>());
    while frame != oldest {
        // SAFETY: each frame starts with the frame pointer of the next, which lies in the block.
        unsafe {
            let next = frame.read::<Addr>() - old;
            frame.write(new + next);
            frame = block + next;
        }
    }
}

/// A copy of the frames of a continuation that is not running, for walking. Its references do not follow a collection.
pub struct FrozenFrames(Vec<u64>);

impl FrozenFrames {
    /// The caller keeps the continuation from running meanwhile, and reachable while it uses the frames.
    pub fn of(continuation: Ref<'_>) -> FrozenFrames {
        let Some(chunk) = Chunk::of(continuation).filter(|chunk| chunk.size().get() > 0) else {
            return FrozenFrames(Vec::new());
        };
        let mut words = vec![0; chunk.size() / Bytes::WORD];
        // SAFETY: the vector has the size of the frames. The oldest link stays null, which ends a walk.
        unsafe { chunk.copy_to(Addr::of(words.as_mut_ptr())) };
        FrozenFrames(words)
    }

    /// The frames, which are valid while `self` is.
    pub fn frames(&self) -> Frames {
        // SAFETY: the words start with an exit frame.
        unsafe { Frames::callers_of(self.0.first().map_or(Addr::NULL, |first| Addr::of(first))) }
    }
}
