//! A thread's local references: a stack of root slots.
//!
//! ```text
//! | outer frames | the current frame |  unused
//!                ^ base              ^ top
//! ```
//!
//! A new reference bumps `top`, and a native call saves and restores the two words. Deleting the newest reference
//! lowers `top`. Deleting another leaves a null slot, and those are reused when a block is full, so a frame that
//! deletes what it creates stays small in whatever order it does so.
//!
//! Only the owner uses them, while it is not in native code, and the collector, while the owner is stopped.

use std::cell::{Cell, RefCell};
use std::mem::offset_of;
use std::ops::Range;

use cortado_heap::{ObjRef, Slot};

use super::block::{BLOCK_SIZE, Blocks, SLOT_SIZE};
use super::{JObject, ReferenceKind};

/// Invariant: `base` and `top` are addresses of slots, or of the ends of blocks, in `store`.
#[repr(C)]
pub struct Locals {
    top: Cell<usize>,
    base: Cell<usize>,
    /// Null slots made since the last search for them.
    new_holes: Cell<usize>,
    store: RefCell<Store>,
}

/// The bounds of a frame.
#[derive(Clone, Copy, PartialEq, Eq, Default)]
pub struct LocalFrame {
    base: usize,
    top: usize,
}

#[derive(Default)]
struct Store {
    blocks: Blocks,
    /// Slots that were null when the current frame was `searched`.
    holes: Vec<Slot>,
    searched: LocalFrame,
    pushed: Vec<PushedFrame>,
}

/// A frame of `PushLocalFrame`. Native code may return without popping it, which leaves this record behind.
struct PushedFrame {
    base: usize,
    outer_base: usize,
}

impl Locals {
    pub(super) const TOP_OFFSET: usize = offset_of!(Locals, top);
    pub(super) const BASE_OFFSET: usize = offset_of!(Locals, base);

    #[inline(always)]
    pub fn add(&self, object: Option<ObjRef>) -> JObject {
        let Some(object) = object else { return JObject::NULL };
        let top = self.top.get();
        let slot = if top.is_multiple_of(BLOCK_SIZE) {
            self.slot_past_full_block()
        } else {
            self.top.set(top + SLOT_SIZE);
            // SAFETY: `top` was not the end of a block, so it was a slot.
            unsafe { Slot::at(top) }
        };
        slot.set(Some(object));
        JObject::new(slot, ReferenceKind::Local)
    }

    #[cold]
    fn slot_past_full_block(&self) -> Slot {
        let store = &mut *self.store.borrow_mut();
        let positions = self.frame_positions();
        if store.searched != self.frame() {
            store.holes.clear();
        }
        // Waiting for holes in proportion to the frame keeps the search at a constant cost for each.
        if store.holes.is_empty() && self.new_holes.get() > positions.len() / 4 {
            self.new_holes.set(0);
            store.searched = self.frame();
            store.holes.extend(store.blocks.slots(positions.clone()).filter(|slot| slot.load().is_none()));
        }
        while let Some(hole) = store.holes.pop() {
            if hole.load().is_none() {
                return hole;
            }
        }
        if positions.end == store.blocks.capacity() {
            store.blocks.grow();
        }
        let slot = store.blocks.slot(positions.end);
        self.top.set(slot.address() + SLOT_SIZE);
        slot
    }

    #[inline(always)]
    pub fn delete(&self, slot: Slot) {
        slot.set(None);
        let top = self.top.get();
        if slot.address() + SLOT_SIZE == top && top != self.base.get() {
            self.top.set(slot.address());
        } else {
            self.new_holes.set(self.new_holes.get() + 1);
        }
    }

    #[inline(always)]
    fn frame(&self) -> LocalFrame {
        LocalFrame { base: self.base.get(), top: self.top.get() }
    }

    /// Starts the frame of a native call, and returns the frame to go back to.
    #[inline(always)]
    pub fn enter(&self) -> LocalFrame {
        let outer = self.frame();
        self.base.set(outer.top);
        outer
    }

    /// # Safety
    /// `outer` came from the latest `enter` on these locals that has not been left.
    #[inline(always)]
    pub unsafe fn leave(&self, outer: LocalFrame) {
        self.base.set(outer.base);
        self.top.set(outer.top);
    }

    pub fn push_frame(&self) {
        let pushed = &mut self.store.borrow_mut().pushed;
        self.forget_abandoned(pushed);
        pushed.push(PushedFrame { base: self.top.get(), outer_base: self.enter().base });
    }

    /// Ends the frame that `push_frame` began. Without one it does nothing.
    pub fn pop_frame(&self) {
        let pushed = &mut self.store.borrow_mut().pushed;
        self.forget_abandoned(pushed);
        if let Some(frame) = pushed.pop_if(|frame| frame.base == self.base.get()) {
            self.top.set(frame.base);
            self.base.set(frame.outer_base);
        }
    }

    fn forget_abandoned(&self, pushed: &mut Vec<PushedFrame>) {
        let base = self.frame_positions().start;
        // SAFETY: it was once `top`, and blocks are not freed.
        while pushed.pop_if(|frame| unsafe { Blocks::position(frame.base) } > base).is_some() {}
    }

    /// Where the current frame lies in the stack of slots.
    #[inline]
    pub fn frame_positions(&self) -> Range<usize> {
        // SAFETY: the invariant of the type.
        unsafe { Blocks::position(self.base.get())..Blocks::position(self.top.get()) }
    }

    /// Where `reference` is or was in the stack of slots, if it ever was one of these. It may be any bits.
    #[inline(always)]
    pub fn position(&self, reference: JObject) -> Option<usize> {
        if reference.address() / BLOCK_SIZE == (self.top.get() - 1) / BLOCK_SIZE
            && !reference.address().is_multiple_of(BLOCK_SIZE)
        {
            // SAFETY: it is in the block of `top`, past the header.
            return Some(unsafe { Blocks::position(reference.address()) });
        }
        self.search_blocks(reference)
    }

    #[inline(never)]
    fn search_blocks(&self, reference: JObject) -> Option<usize> {
        self.store.borrow().blocks.find(reference.address())
    }

    /// The roots. Some are null.
    pub fn for_each_slot(&self, visit: impl FnMut(Slot)) {
        self.store.borrow().blocks.slots(0..self.frame_positions().end).for_each(visit);
    }
}

impl Default for Locals {
    fn default() -> Locals {
        let mut store = Store::default();
        store.blocks.grow();
        let start = store.blocks.slot(0).address();
        Locals { top: Cell::new(start), base: Cell::new(start), new_holes: Cell::new(0), store: RefCell::new(store) }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::VecDeque;

    use super::*;

    fn add(locals: &Locals, number: u32) -> Slot {
        // SAFETY: nothing follows these references, and the locals outlive the slot.
        unsafe { locals.add(ObjRef::from_raw(number)).slot() }
    }

    fn live(locals: &Locals) -> Vec<u32> {
        let mut numbers = Vec::new();
        locals.for_each_slot(|slot| numbers.extend(slot.load().map(ObjRef::raw)));
        numbers.sort_unstable();
        numbers
    }

    #[test]
    fn a_queue_of_references_stays_bounded() {
        let locals = Locals::default();
        let mut queue: VecDeque<Slot> = (1..=1000).map(|number| add(&locals, number)).collect();
        for number in 1001..100_000 {
            queue.push_back(add(&locals, number));
            locals.delete(queue.pop_front().unwrap());
        }
        assert!(locals.frame_positions().len() < 2000);
        assert_eq!(live(&locals), (99_000..100_000).collect::<Vec<_>>());
    }

    #[test]
    fn a_frame_that_was_never_popped_ends_with_its_call() {
        let locals = Locals::default();
        add(&locals, 1);
        locals.push_frame();
        add(&locals, 2);
        let outer = locals.enter();
        add(&locals, 3);
        locals.push_frame();
        // SAFETY: it pairs with the `enter` above.
        unsafe { locals.leave(outer) };
        assert_eq!(live(&locals), [1, 2]);
        locals.pop_frame();
        locals.pop_frame();
        assert_eq!(live(&locals), [1]);
    }

    #[test]
    fn roots_match_a_model_under_random_use() {
        let mut random = fastrand::Rng::with_seed(7);
        let locals = Locals::default();
        let mut frames: Vec<Vec<(Slot, u32)>> = vec![Vec::new()];
        for number in 1..200_000 {
            let depth = frames.len();
            let frame = frames.last_mut().unwrap();
            match random.u32(..1000) {
                0 => {
                    locals.push_frame();
                    frames.push(Vec::new());
                }
                1 | 2 if depth > 1 => {
                    locals.pop_frame();
                    frames.pop();
                    let mut expected: Vec<u32> = frames.iter().flatten().map(|entry| entry.1).collect();
                    expected.sort_unstable();
                    assert_eq!(live(&locals), expected);
                }
                3..490 if !frame.is_empty() => locals.delete(frame.swap_remove(random.usize(..frame.len())).0),
                _ => frame.push((add(&locals, number), number)),
            }
        }
    }
}
