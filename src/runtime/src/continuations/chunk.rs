//! Frames in the heap. They are two ordinary arrays, so the collector knows nothing of continuations:
//!
//! ```text
//!   words       long[]     | the frames, newest first | a u32 offset for each reference |
//!   references  Object[]   | the references in the frames | whatever keeps their classes loaded |
//! ```
//!
//! A saved frame pointer is kept as an offset into the words. The arrays are used again while they are large enough.

use std::ptr;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use cortado_classfile::BasicType;
use cortado_heap::layout::ARRAY_ELEMENTS_OFFSET;
use cortado_heap::{ObjRef, Slot, dirty_cards};
use cortado_platform::{Addr, Bytes};
use smallvec::SmallVec;

use super::root_cache::Epoch;
use crate::code::BlobKind;
use crate::frames::{Frames, JavaFrame, Link};
use crate::jdk::threads::{Continuation, StackChunk};
use crate::jdk::{JdkField, lang};
use crate::object::Object;
use crate::{Class, ClassRef, Handle, Ref, Thread, Throws};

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
    /// From `start` to each reference that is not null.
    offsets: SmallVec<[u32; 48]>,
    /// The root cells that keep the frames' classes loaded.
    holders: SmallVec<[Slot; 2]>,
    /// In which all the frames' code is valid, if there is one.
    epoch: Option<Epoch>,
}

/// A continuation whose frames are both in the heap and still on the stack.
#[must_use]
pub(super) struct Frozen {
    pub chunk: Handle,
    entry: Link,
}

impl Extent {
    /// An extent to measure into. It is large, so it is filled where it lies.
    #[inline]
    pub fn empty() -> Extent {
        let (entry, offsets, holders) = (Link { fp: Addr::NULL, pc: 0 }, SmallVec::new(), SmallVec::new());
        Extent { start: Addr::NULL, size: Bytes::ZERO, entry, offsets, holders, epoch: None }
    }

    /// Walks to the entry frame of the mount at `anchor`. `None` if Rust or C frames lie in between.
    #[inline]
    pub fn measure(&mut self, t: &Thread, anchor: Addr) -> Option<()> {
        let (start, mut cache) = (t.anchor.0.get(), t.root_cache.borrow_mut());
        (self.start, self.epoch) = (start, Some(cache.refresh()));
        let mut note = |slot: Slot| match Addr::new(slot.address()) {
            _ if slot.load().is_none() => {}
            place if (start..anchor).contains(&place) => self.offsets.push((place - start).get() as u32),
            _ if self.holders.last() == Some(&slot) => {}
            _ => self.holders.push(slot),
        };
        let mut callee = start;
        loop {
            // SAFETY: from the anchor on, each frame starts with the link to its caller, up to an entry frame.
            let (link, mut frames) = unsafe { (callee.read::<Link>(), Frames::callers_of(callee)) };
            if !cache.visit_compiled(link, &mut note) {
                let frame = frames.next()?;
                if matches!(frame.blob.kind, BlobKind::Entry) {
                    (self.size, self.entry) = (frame.sp - start, link);
                    return (frame.previous_anchor() == anchor).then_some(());
                }
                let is_valid = cache.visit(&frame, &mut note);
                self.epoch = self.epoch.filter(|_| is_valid);
            }
            callee = link.fp;
        }
    }

    fn words(&self) -> usize {
        self.size / Bytes::WORD + self.offsets.len().div_ceil(2)
    }

    fn references(&self) -> usize {
        self.offsets.len() + self.holders.len()
    }
}

/// Copies the running continuation's frames to its chunk.
pub(super) fn freeze(t: &mut Thread, extent: &Extent) -> Throws<Frozen> {
    let continuation = super::current(t).expect("a mounted continuation is its carrier's").root(t);
    let chunk = match Chunk::of(continuation.get(t)) {
        Some(chunk) => chunk.0.root(t),
        None => StackChunk::CLASS.allocate(t)?,
    };
    provide(t, &chunk, &StackChunk::vm_words, extent.words(), |_| Ok(Class::primitive_array(BasicType::Long)))?;
    provide(t, &chunk, &StackChunk::vm_references, extent.references(), |t| {
        lang::JavaObject::CLASS.get().array_class(t)
    })?;
    continuation.get(t).write_ref(t, &Continuation::tail, Some(chunk.get(t)));
    // Optimized code may name classes that a marking in progress would find by no other way.
    extent.holders.iter().for_each(|&holder| _ = t.mutator.load_weak(holder));
    Chunk(chunk.get(t)).fill(extent);
    Ok(Frozen { chunk, entry: extent.entry })
}

/// Sees to it that `field` holds an array of at least `length`, and not one that is wastefully long.
#[inline]
fn provide(
    t: &mut Thread,
    chunk: &Handle,
    field: &JdkField<Object>,
    length: usize,
    class: fn(&mut Thread) -> Throws<ClassRef>,
) -> Throws<()> {
    const SLACK: usize = 64;
    let suits = |array: Ref<'_>| (length..=4 * length + SLACK).contains(&array.length());
    if !chunk.get(t).read_ref(field).is_some_and(suits) {
        let class = class(t)?;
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
        // SAFETY: `freeze` has filled the chunk.
        unsafe { Chunk(self.chunk.get(t)).clear(t) }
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

    /// # Safety
    /// The chunk has frames, or its arrays have room for what its fields say.
    #[inline]
    unsafe fn contents(self) -> Contents {
        let elements = |field: &JdkField<Object>| {
            let array = self.0.read_ref(field).expect("a chunk with frames has its arrays");
            Addr::of(array.raw().field::<u8>(ARRAY_ELEMENTS_OFFSET))
        };
        let (frames, count) = (elements(&StackChunk::vm_words), |field| self.0.read::<i32>(field) as usize);
        Contents {
            frames,
            offsets: ptr::slice_from_raw_parts_mut(
                (frames + self.size()).as_ptr(),
                count(&StackChunk::vm_offset_count),
            ),
            references: ptr::slice_from_raw_parts_mut(
                elements(&StackChunk::vm_references).as_ptr(),
                count(&StackChunk::vm_reference_count),
            ),
        }
    }

    fn fill(self, extent: &Extent) {
        self.0.write(&StackChunk::bottom, (extent.size / Bytes::WORD) as i32);
        self.0.write(&StackChunk::vm_offset_count, extent.offsets.len() as i32);
        self.0.write(&StackChunk::vm_reference_count, extent.references() as i32);
        self.0.write(&StackChunk::vm_epoch, extent.epoch.map_or(-1, |epoch| i64::from(epoch.0)));
        // SAFETY: `freeze` has provided the arrays, and the extent names only roots. The elements are null, so there
        // is nothing for a concurrent marking to be told.
        unsafe {
            let Contents { frames, offsets, references } = self.contents();
            ptr::copy_nonoverlapping(extent.start.as_ptr::<u8>(), frames.as_ptr(), extent.size.get());
            relink(frames, extent.size, extent.start, Addr::NULL);
            (*offsets).copy_from_slice(&extent.offsets);
            let in_frames = extent.offsets.iter().map(|&offset| Slot::at(extent.start.get() + offset as usize));
            for (element, root) in (*references).iter().zip(in_frames.chain(extent.holders.iter().copied())) {
                element.store(ObjRef::raw_or_null(root.load()), Relaxed);
            }
            dirty_cards(Addr::of(references).get(), size_of_val(&*references));
        }
    }

    /// Rebuilds the frames at `start`, all but the link of the oldest.
    ///
    /// # Safety
    /// The chunk has frames, and there is room for [`Chunk::size`] bytes at `start`.
    #[inline]
    unsafe fn copy_to(self, start: Addr) {
        // SAFETY: the caller's promise, and `fill` has written the offsets.
        unsafe {
            let Contents { frames, offsets, references } = self.contents();
            ptr::copy_nonoverlapping(frames.as_ptr::<u8>(), start.as_ptr(), (self.size() - Bytes::of::<Link>()).get());
            relink(start, self.size(), Addr::NULL, start);
            for (&offset, element) in (*offsets).iter().zip(&*references) {
                (start + Bytes::new(offset as usize)).write(element.load(Relaxed));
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
            if self.0.read(&StackChunk::vm_epoch) != i64::from(Epoch::now().0) {
                let frames = Frames::callers_of(start).take_while(|frame| frame.sp < start + self.size());
                frames.for_each(|frame| frame.redirect_if_invalid());
            }
            self.clear(t);
        }
    }

    /// # Safety
    /// The chunk has frames.
    unsafe fn clear(self, t: &Thread) {
        // SAFETY: the caller's promise.
        for element in unsafe { &*self.contents().references } {
            // A concurrent marking must hear of the references that have gone to a stack.
            // SAFETY: an element of an array holds a current reference.
            t.mutator.keep_alive(unsafe { ObjRef::from_raw(element.load(Relaxed)) });
            element.store(0, Relaxed);
        }
        self.0.write(&StackChunk::bottom, 0);
    }
}

/// The used parts of a chunk's arrays, until the next safepoint.
struct Contents {
    frames: Addr,
    offsets: *mut [u32],
    references: *const [AtomicU32],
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

    /// The frames, which are valid while `self` is, without the native method that has yielded.
    pub fn java_frames(&self) -> impl Iterator<Item = JavaFrame> {
        // SAFETY: the words start with an exit frame.
        let frames = unsafe { Frames::callers_of(self.0.first().map_or(Addr::NULL, |first| Addr::of(first))) };
        frames.java().skip_while(|frame| Continuation::doYield.is(frame.method))
    }
}
