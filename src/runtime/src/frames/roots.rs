//! The references that frames hold.

use cortado_heap::Slot;

use super::{BytecodeFrame, Frame, frames};
use crate::code::BlobKind;
use crate::{ClassRef, Thread};

/// Visits the references in the frames of a stopped thread. Some may be null.
pub fn visit_roots(thread: &Thread, visit: &mut dyn FnMut(Slot)) {
    frames(thread).for_each(|frame| frame.visit_roots(visit));
}

impl Frame {
    /// Visits the frame's own references, each once.
    pub fn visit_roots(&self, visit: &mut dyn FnMut(Slot)) {
        match self.blob.kind {
            // A native method's arguments are rooted by the call itself.
            BlobKind::Stub(_) | BlobKind::Entry | BlobKind::Native | BlobKind::Redirect => {}
            BlobKind::Optimized(_) => self.optimized().iter().for_each(|it| it.visit_roots(visit)),
            BlobKind::Interpreter | BlobKind::Baseline(_) => {
                self.bytecode().iter().for_each(|it| it.visit_roots(visit))
            }
        }
    }

    /// Visits the classes whose code the frame runs, which must stay loaded.
    pub fn visit_classes(&self, visit: &mut dyn FnMut(ClassRef)) {
        match &self.blob.kind {
            BlobKind::Stub(_) | BlobKind::Entry | BlobKind::Redirect => {}
            BlobKind::Optimized(code) => code.classes.iter().copied().chain([code.method.holder()]).for_each(visit),
            BlobKind::Native => visit(self.native_method().holder()),
            BlobKind::Interpreter | BlobKind::Baseline(_) => {
                self.bytecode().iter().for_each(|it| visit(it.data.method().holder()));
            }
        }
    }
}

impl BytecodeFrame {
    fn visit_roots(&self, visit: &mut dyn FnMut(Slot)) {
        let held = self.data.max_locals() + self.depth;
        // SAFETY: maps name only slots of the frame.
        let map = self.data.maps().at(self.bci, |number| unsafe { self.slot(number).read() });
        for number in map.references().take_while(|&number| number < held) {
            // SAFETY: the map says that the slot holds a reference.
            visit(unsafe { Slot::at(self.slot(number).get()) });
        }
        self.lock().into_iter().for_each(visit);
    }
}
