//! Finding the handler of an exception, and popping the frames on the way to it.

use cortado_classfile::{Bci, CpIndex};
use cortado_platform::Addr;

use super::{BytecodeFrame, Frame, frames};
use crate::code::{BlobKind, TrapLog, stubs};
use crate::stack::Location;
use crate::{ClassRef, MethodRef, Ref, Thread, debugging, monitors};

/// Where execution goes on. The stub that called [`unwind`] loads these registers and jumps.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Resume {
    pub pc: usize,
    pub fp: Addr,
    pub sp: Addr,
    pub rax: u64,
}

/// Pops frames until one catches the pending exception, or Rust code gets it.
pub extern "C" fn unwind(t: &mut Thread, resume: &mut Resume) {
    // A loop may consist of nothing but a throw and its handler.
    t.safepoint();
    debugging::exception_thrown(t);
    // Frames that stand at one place pass an exception on alike, and a deep recursion has very many.
    let mut passed = 0;
    *resume = loop {
        let frame = frames(t).next().expect("Java code runs above an entry frame");
        let caught = match frame.blob.kind {
            BlobKind::Entry => break Resume { pc: frame.pc, fp: frame.fp, sp: frame.sp, rax: 0 },
            BlobKind::Stub(_) | BlobKind::Native | BlobKind::Redirect => None,
            BlobKind::Optimized(_) if std::mem::replace(&mut passed, frame.pc) == frame.pc => None,
            BlobKind::Optimized(_) => frame.optimized().and_then(|it| it.catch(t)),
            BlobKind::Interpreter | BlobKind::Baseline(_) => {
                passed = 0;
                frame.bytecode().and_then(|it| catch_or_leave(t, frame, it))
            }
        };
        match caught {
            Some(resume) => break resume,
            None => t.anchor.0.set(frame.fp),
        }
    };
}

fn catch_or_leave(t: &mut Thread, frame: Frame, state: BytecodeFrame) -> Option<Resume> {
    if let Some(elsewhere) = debugging::cut_short(t, frame, state) {
        return Some(elsewhere);
    }
    let method = state.data.method();
    state.data.record_trap(state.bci, TrapLog::THREW);
    let Some(handler) = t.find_handler(method, state.bci) else {
        debugging::frame_threw(t, method);
        if let Some(object) = state.lock().and_then(|slot| Ref::load(t, slot)).map(|object| object.root(t)) {
            let exception = t.take_exception()?;
            // If the method has given its lock away, that error takes the place of the exception.
            if monitors::exit(t, &object).is_ok() {
                _ = t.throw_object(&exception);
            }
        }
        return None;
    };
    debugging::exception_caught(t, Location { method, bci: handler });
    let state = BytecodeFrame { bci: handler, depth: 1, ..state };
    // SAFETY: the frame is this thread's newest, and a handler expects the exception as its only operand.
    unsafe {
        state.slot(state.data.max_locals()).write(u64::from(Ref::bits(t.exception.take(t))));
        state.write_header();
    }
    let pc = frame.blob.entry_at(handler).unwrap_or(stubs().resume);
    Some(Resume { pc: pc as usize, fp: frame.fp, sp: frame.fp.offset(-(state.data.frame_size() as isize)), rax: 0 })
}

impl Thread {
    /// Where `method` catches the pending exception when it is thrown at `bci`.
    ///
    /// If a handler's class cannot be resolved, that error becomes the pending exception, and the search goes on.
    pub(crate) fn find_handler(&mut self, method: MethodRef, bci: Bci) -> Option<Bci> {
        let mut covering = method.bytecode()?.handlers().filter(|handler| handler.covers(bci));
        let found = covering.find(|handler| match handler.catch_type {
            None => true,
            Some(index) => self
                .catch_class(method, index)
                .is_some_and(|class| self.exception.get(self).is_some_and(|exception| exception.is_instance_of(class))),
        });
        found.map(|handler| handler.target)
    }

    fn catch_class(&mut self, method: MethodRef, index: CpIndex) -> Option<ClassRef> {
        method.pool().resolved_class(index).or_else(|| {
            let exception = self.take_exception()?;
            let class = method.pool().resolve_class(self, index).ok()?;
            _ = self.throw_object(&exception);
            Some(class)
        })
    }
}
