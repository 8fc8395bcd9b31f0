//! What Java code can learn about a thread's stack: traces, walks, callers and protection domains.

mod backtrace;
mod callers;
mod element;
mod security;
mod walker;

use std::fmt;

use cortado_classfile::Bci;

pub use backtrace::{Trace, fill_in_stack_trace, fill_stack_trace_elements, null_pointer_message};
pub use callers::{caller_class, class_context, latest_user_defined_loader};
pub use security::access_control_context;
pub(crate) use walker::Walks;
pub use walker::{
    Batch, WalkMode, continue_walk_in, expand_frame_info, fill_element_from_frame_info, more_frames, walk,
};

use crate::frames::JavaFrame;
use crate::{MethodRef, Text, options};

/// A point in a method. Unlike a frame, it stays valid while the method's class is loaded.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Location {
    pub method: MethodRef,
    pub bci: Bci,
}

impl From<JavaFrame> for Location {
    #[inline]
    fn from(frame: JavaFrame) -> Location {
        Location { method: frame.method, bci: frame.bci }
    }
}

impl Location {
    pub fn line(self) -> Option<u16> {
        self.method.bytecode()?.line_at(self.bci)
    }

    pub fn source_file(self) -> Option<&'static [u8]> {
        self.method.pool().file.source_file()
    }

    /// Whether stack traces list it.
    #[inline]
    pub fn is_shown(self) -> bool {
        !self.method.is_hidden() || options::get().show_hidden_frames
    }
}

/// As a thread dump shows it: `java.lang.Thread.run(java.base@17/Thread.java:840)`.
impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let module = self.method.holder().module();
        write!(f, "{}(", self.method)?;
        match (&module.name, module.version()) {
            (Some(name), Some(version)) => write!(f, "{name}@{version}/")?,
            (Some(name), None) => write!(f, "{name}/")?,
            (None, _) => {}
        }
        match (self.source_file().map(Text), self.line()) {
            _ if self.method.flags.is_native() => write!(f, "Native Method)"),
            (Some(file), Some(line)) => write!(f, "{file}:{line})"),
            (Some(file), None) => write!(f, "{file})"),
            (None, _) => write!(f, "Unknown Source)"),
        }
    }
}
