//! Iterating over frames, newest first.

use cortado_classfile::Bci;
use cortado_heap::Slot;
use cortado_platform::Addr;

use super::layout;
use crate::code::{Blob, BlobKind, MethodData, blob_at};
use crate::metadata::Low;
use crate::optimized::{FrameId, InlinedFrames, ORIGINAL_PC};
use crate::{Method, MethodRef, Ref, Thread};

/// What every frame starts with: how to return to its caller.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Link {
    pub fp: Addr,
    pub pc: usize,
}

/// One frame of generated code. It is valid until its thread runs again.
#[derive(Clone, Copy)]
pub struct Frame {
    /// Where it continues.
    pub pc: usize,
    pub fp: Addr,
    /// The stack pointer at the call that the frame is in. The return address lies just below.
    pub sp: Addr,
    pub blob: &'static Blob,
}

/// An interpreted or baseline frame.
#[derive(Clone, Copy)]
pub struct BytecodeFrame {
    pub fp: Addr,
    pub data: &'static MethodData,
    pub bci: Bci,
    /// The slots of the operand stack that it holds.
    pub depth: usize,
}

/// One activation of a Java method, as a stack trace shows it.
#[derive(Clone, Copy)]
pub struct JavaFrame {
    pub method: MethodRef,
    /// 0 in a native method.
    pub bci: Bci,
    /// Inlined methods share one.
    pub frame: Frame,
    /// Which of the activations in an optimized frame it is.
    pub inlined: Option<FrameId>,
}

#[derive(Clone)]
pub struct Frames {
    /// The frame pointer of the next frame's callee, or null at the end.
    callee: Addr,
    /// The exit frame at which to stop early, or null.
    end: Addr,
}

#[derive(Clone)]
pub struct JavaFrames {
    frames: Frames,
    /// An optimized frame, and the activations in it that are still to come.
    inlined: Option<(Frame, InlinedFrames)>,
}

/// The frames of a thread that is the calling one, or is stopped, or runs native code and cannot come back.
#[inline]
pub fn frames(thread: &Thread) -> Frames {
    // SAFETY: the anchor of such a thread is an exit frame.
    unsafe { Frames::callers_of(thread.anchor.0.get()) }
}

/// The Java methods of [`frames`]. Those of a virtual thread end where its carrier's begin.
#[inline]
pub fn java_frames(thread: &Thread) -> JavaFrames {
    Frames { end: thread.mounts.virtual_anchor, ..frames(thread) }.java()
}

impl Frames {
    /// The frames older than the one at `callee`.
    ///
    /// # Safety
    /// `callee` is null or a frame pointer, and as many frames as are taken stay as they are.
    #[inline]
    pub unsafe fn callers_of(callee: Addr) -> Frames {
        Frames { callee, end: Addr::NULL }
    }

    #[inline]
    pub fn java(self) -> JavaFrames {
        JavaFrames { frames: self, inlined: None }
    }
}

impl Iterator for Frames {
    type Item = Frame;

    #[inline]
    fn next(&mut self) -> Option<Frame> {
        if self.callee == self.end {
            return None;
        }
        // SAFETY: every frame starts with these two words.
        let Link { fp, pc } = unsafe { self.callee.read() };
        let sp = self.callee.offset(layout::STACK_ARGUMENTS as isize);
        let mut frame = Frame { pc, fp, sp, blob: blob_at(pc)? };
        if matches!(frame.blob.kind, BlobKind::Redirect) {
            // SAFETY: a redirected frame keeps its own return address there.
            frame.pc = unsafe { field(frame.fp, ORIGINAL_PC) };
            frame.blob = blob_at(frame.pc)?;
        }
        self.callee = match frame.blob.kind {
            BlobKind::Entry => frame.previous_anchor(),
            _ => frame.fp,
        };
        Some(frame)
    }
}

impl Iterator for JavaFrames {
    type Item = JavaFrame;

    #[inline(always)]
    fn next(&mut self) -> Option<JavaFrame> {
        loop {
            if let Some((frame, inlined)) = &mut self.inlined
                && let Some((id, record)) = inlined.next()
            {
                let (method, bci) = record.location();
                return Some(JavaFrame { method, bci, frame: *frame, inlined: Some(id) });
            }
            let frame = self.frames.next()?;
            let (method, bci) = match frame.blob.kind {
                BlobKind::Stub(_) | BlobKind::Entry | BlobKind::Redirect => continue,
                BlobKind::Native => (frame.native_method(), Bci(0)),
                BlobKind::Interpreter | BlobKind::Baseline(_) => {
                    frame.bytecode().map(|it| (it.data.method(), it.bci))?
                }
                BlobKind::Optimized(_) => {
                    self.inlined = frame.optimized().map(|it| (frame, it.inlined()));
                    continue;
                }
            };
            return Some(JavaFrame { method, bci, frame, inlined: None });
        }
    }
}

/// # Safety
/// The frame at `fp` has a `T` at this offset.
#[inline]
unsafe fn field<T: Copy>(fp: Addr, offset: i32) -> T {
    // SAFETY: the caller's promise.
    unsafe { fp.offset(offset as isize).read() }
}

impl Frame {
    /// The view of an interpreted or baseline frame.
    #[inline]
    pub fn bytecode(&self) -> Option<BytecodeFrame> {
        let fp = self.fp;
        match &self.blob.kind {
            // SAFETY: the interpreter completes the header before each call.
            BlobKind::Interpreter => unsafe {
                let data = field::<Low<MethodData>>(fp, layout::METHOD_DATA).get();
                let slots = layout::slots_within(field::<i32>(fp, layout::OPERAND_TOP).unsigned_abs());
                Some(BytecodeFrame {
                    fp,
                    data,
                    bci: data.bci_of(field(fp, layout::STREAM)),
                    depth: slots - data.max_locals(),
                })
            },
            BlobKind::Baseline(code) => {
                let stop = self.blob.stop_at(self.pc).expect("each call of baseline code is a stop");
                Some(BytecodeFrame { fp, data: code.data, bci: Bci(stop.bci.into()), depth: stop.depth.into() })
            }
            _ => None,
        }
    }

    /// A number that frames share only if they have stopped at the same place, with the same layout.
    #[inline]
    pub fn place(&self) -> u64 {
        // SAFETY: these kinds of frame have those fields. Each address is in low space, so the kinds cannot collide.
        let [high, low]: [u32; 2] = unsafe {
            match self.blob.kind {
                BlobKind::Interpreter => [field(self.fp, layout::STREAM), field(self.fp, layout::OPERAND_TOP)],
                BlobKind::Native => [field(self.fp, layout::NATIVE_METHOD), 0],
                _ => [0, self.pc as u32],
            }
        };
        u64::from(high) << u32::BITS | u64::from(low)
    }

    /// The thread's anchor at the time of the call that made this entry frame.
    #[inline]
    pub fn previous_anchor(&self) -> Addr {
        debug_assert!(matches!(self.blob.kind, BlobKind::Entry));
        // SAFETY: an entry frame keeps the anchor there.
        unsafe { field(self.fp, layout::PREVIOUS_ANCHOR) }
    }

    pub(super) fn native_method(&self) -> MethodRef {
        debug_assert!(matches!(self.blob.kind, BlobKind::Native));
        // SAFETY: a native frame holds its method there.
        unsafe { field::<Low<Method>>(self.fp, layout::NATIVE_METHOD) }.get()
    }
}

impl JavaFrame {
    /// The object in a local variable. `None` also if the variable holds no reference here, or was optimized away.
    pub fn local<'t>(&self, t: &'t Thread, number: usize) -> Option<Ref<'t>> {
        if let Some(activation) = self.inlined {
            return Ref::load(t, self.frame.optimized()?.local(activation, number)?);
        }
        let state = self.frame.bytecode()?;
        // SAFETY: maps name only slots of the frame, and this one is read only if the map says that it is a reference.
        unsafe {
            let map = state.data.maps().at(state.bci, |number| state.slot(number).read());
            let holds_reference = number < state.data.max_locals() && map.is_reference(number);
            holds_reference.then(|| Ref::from_bits(t, state.slot(number).read()))?
        }
    }
}

impl BytecodeFrame {
    /// The address of a slot, numbered through the locals and on through the operands.
    #[inline]
    pub fn slot(&self, number: usize) -> Addr {
        self.fp.offset(layout::slot(number) as isize)
    }

    /// The low half of an operand, counted from the top.
    pub fn operand(&self, from_top: usize) -> u32 {
        assert!(from_top < self.depth);
        // SAFETY: the frame holds that many operands.
        unsafe { self.slot(self.data.max_locals() + self.depth - 1 - from_top).read() }
    }

    /// The object that a synchronized method holds the lock of, or is about to take it of.
    #[inline]
    pub fn lock(&self) -> Option<Slot> {
        // SAFETY: such a method fills the slot before it first calls the runtime, and the collector updates it.
        let slot = || unsafe { Slot::at(self.fp.offset(layout::LOCK as isize).get()) };
        self.data.method().flags.is_synchronized().then(slot)
    }

    /// Makes the header in the frame agree with this view, so that the interpreter can resume it.
    ///
    /// # Safety
    /// The frame is the caller's to change, and its slots are what the reference map of `bci` says.
    pub unsafe fn write_header(&self) {
        let top = -(layout::size_with(self.data.max_locals() + self.depth) as i32);
        // SAFETY: the caller's promise.
        unsafe {
            self.fp.offset(layout::METHOD_DATA as isize).write(self.data.address());
            self.fp.offset(layout::STREAM as isize).write(self.data.stream_at(self.bci));
            self.fp.offset(layout::OPERAND_TOP as isize).write(top);
        }
    }
}
