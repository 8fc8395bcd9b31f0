//! An optimized frame at one of its sites: its roots, the methods inlined into it, and its handlers.

use cortado_classfile::Bci;
use cortado_heap::Slot;
use cortado_platform::Addr;

use super::metadata::Site;
use super::{
    FrameId, FrameRecord, Metadata, ORIGINAL_PC, OptimizedCode, Root, SAVED_REGISTERS, SiteKind, Source, Width, exits,
    saved_register,
};
use crate::code::{Blob, BlobKind, MethodData, TrapLog};
use crate::debugging::Attention;
use crate::frames::{Frame, Resume, frames, layout};
use crate::metadata::Low;
use crate::{MethodRef, Ref, Thread};

#[derive(Clone, Copy)]
pub struct OptimizedFrame {
    pub(super) frame: Frame,
    pub code: &'static OptimizedCode,
    pub(super) site: Site,
}

/// The interpreter frames that a site stands for, from the innermost.
#[derive(Clone)]
pub struct InlinedFrames {
    metadata: &'static Metadata,
    next: Option<FrameId>,
}

impl Iterator for InlinedFrames {
    type Item = (FrameId, FrameRecord);

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        let (id, record) = self.next.map(|id| (id, self.metadata.frame(id)))?;
        self.next = record.caller;
        Some((id, record))
    }
}

impl FrameRecord {
    /// The method and the position in it.
    #[inline]
    pub fn location(&self) -> (MethodRef, Bci) {
        // SAFETY: installed code names only methods that stay loaded while it has frames.
        (unsafe { Low::expect_target(self.method) }, Bci(self.bci.into()))
    }

    /// Whether more than popping the frame may have to be done when an exception arrives.
    fn takes_part_in_unwinding(&self) -> bool {
        let (method, bci) = self.location();
        self.holds_locks || method.bytecode().is_some_and(|code| code.handlers().any(|handler| handler.covers(bci)))
    }
}

impl Blob {
    #[inline]
    pub fn optimized(&self) -> Option<&OptimizedCode> {
        match &self.kind {
            BlobKind::Optimized(code) => Some(code),
            _ => None,
        }
    }

    /// Where an access that has trapped at `pc` goes on, if this is optimized code with a site there.
    pub(crate) fn exit_for_trap(&self, pc: usize) -> Option<usize> {
        self.optimized()?.metadata.site(pc as u32 + 1 - self.start).map(|_| exits().deoptimize as usize)
    }
}

impl Frame {
    /// The view of a frame of optimized code.
    #[inline]
    pub fn optimized(&self) -> Option<OptimizedFrame> {
        let code = self.blob.optimized()?;
        let site = code.metadata.site(self.pc as u32 - self.blob.start).expect("optimized code stops only at sites");
        Some(OptimizedFrame { frame: *self, code, site })
    }

    /// If the frame's code is invalid, makes the call that it is in return to the deoptimization stub.
    ///
    /// # Safety
    /// The frame is on a stack that nothing else uses now.
    pub unsafe fn redirect_if_invalid(&self) {
        if self.blob.optimized().is_some_and(OptimizedCode::is_invalid) {
            // SAFETY: the caller's promise.
            unsafe { self.redirect() }
        }
    }

    /// The same for any optimized frame, whose code stays valid.
    ///
    /// # Safety
    /// As for [`Frame::redirect_if_invalid`].
    pub unsafe fn redirect(&self) {
        // A frame at a guard is being deoptimized already.
        if self.optimized().is_some_and(|it| !matches!(it.code.metadata.details(it.site).0, SiteKind::Guard(_))) {
            // SAFETY: code with a site that is returned to reserves the slot, and the return address is below `sp`.
            unsafe {
                self.fp.offset(ORIGINAL_PC as isize).write(self.pc);
                self.sp.offset(-layout::SLOT_SIZE as isize).write(exits().redirect as usize);
            }
        }
    }
}

/// Makes each frame of invalid code deoptimize when it is returned to. `thread` is the calling one, or is stopped.
pub fn redirect_invalid_frames(thread: &Thread) {
    // SAFETY: such a thread does not touch its Java frames.
    frames(thread).for_each(|frame| unsafe { frame.redirect_if_invalid() });
}

impl OptimizedFrame {
    #[inline]
    pub fn inlined(&self) -> InlinedFrames {
        InlinedFrames { metadata: &self.code.metadata, next: Some(self.site.frame) }
    }

    /// Where the contents of a register or a slot are now.
    pub(super) fn address_of(&self, place: Root) -> Addr {
        match place {
            Root::Register(number) => self.frame.sp.offset((saved_register(number) - layout::STACK_ARGUMENTS) as isize),
            Root::Slot(slot) => self.frame.fp.offset(-(slot as isize * layout::SLOT_SIZE as isize)),
        }
    }

    /// Where the value that `source` names is now, and what kind it is. `None` if it is not in memory.
    pub(super) fn locate(&self, source: Source) -> Option<(Addr, Width)> {
        match source {
            Source::Constant(_) | Source::Virtual(_) => None,
            Source::Cell(address) => Some((Addr::new(address as usize), Width::Reference)),
            Source::Computed { width, name, slot } => {
                let register = self.code.metadata.details(self.site).1.find(|&(_, held)| held == name);
                Some((self.address_of(register.map_or(Root::Slot(slot), |(number, _)| Root::Register(number))), width))
            }
        }
    }

    fn reference(&self, source: Source) -> Option<Slot> {
        // SAFETY: the metadata says that there is a reference, and the stack map keeps it current.
        self.locate(source).filter(|&(_, width)| width == Width::Reference).map(|(at, _)| unsafe { Slot::at(at.get()) })
    }

    /// The reference in a local of one activation, unless the local is dead or its object was never allocated.
    pub fn local(&self, activation: FrameId, number: usize) -> Option<Slot> {
        self.reference(*self.code.metadata.values(activation).slots.get(number)?)
    }

    /// The objects that one activation has locked, from the oldest, but for those that were never allocated.
    pub fn locks(&self, activation: FrameId) -> impl Iterator<Item = Slot> {
        self.code.metadata.values(activation).locks.into_iter().filter_map(|source| self.reference(source))
    }

    pub(crate) fn visit_roots(&self, visit: &mut dyn FnMut(Slot)) {
        // SAFETY: the stack map names only places that hold a reference.
        self.code.metadata.visit_roots(self.site, |root| visit(unsafe { Slot::at(self.address_of(root).get()) }));
    }

    /// Where the pending exception goes in this frame, which is the thread's newest. `None` if the frame just ends.
    pub(crate) fn catch(&self, t: &Thread) -> Option<Resume> {
        let Frame { fp, blob, .. } = self.frame;
        if let (SiteKind::Call { handler: Some(offset), .. }, _) = self.code.metadata.details(self.site)
            && !(self.code.is_invalid() || t.debug.attends(Attention::all()))
        {
            let (sp, rax) = (fp.offset(-(self.code.frame_size as isize)), Ref::bits(t.exception.take(t)).into());
            return Some(Resume { pc: (blob.start + offset) as usize, fp, sp, rax });
        }
        let is_followed = t.debug.attends(Attention::INTERPRETS | Attention::AMENDED);
        if is_followed || self.inlined().any(|(_, record)| record.takes_part_in_unwinding()) {
            // What is left of the callee's frame serves as the stub's.
            let fp = self.frame.sp.offset(-layout::STACK_ARGUMENTS as isize);
            let sp = fp.offset(saved_register(SAVED_REGISTERS) as isize);
            return Some(Resume { pc: exits().deoptimize_unwinding as usize, fp, sp, rax: 0 });
        }
        // A compilation that inlines this method into one with a handler needs to know that the call throws.
        for (method, bci) in self.inlined().map(|(_, record)| record.location()) {
            MethodData::of(method).record_trap(bci, TrapLog::THREW);
        }
        None
    }
}
