//! Class files: reading, checking and analysing them. This crate knows neither the heap nor threads.
//!
//! [`parse`] leaves the class bytes untouched and returns an *index*: one block of `u32`s that holds offsets into
//! them. [`ClassFile`] is a view of the two. Names are modified-UTF-8 slices of the class bytes.

#![forbid(unsafe_code)]

mod annotations;
mod attributes;
mod basic_type;
mod bytes;
mod check;
mod class;
mod code;
pub mod descriptor;
mod error;
mod flags;
mod flow;
mod index;
mod instruction;
pub mod jni_name;
mod member;
pub mod mutf8;
mod null_pointer;
mod opcode;
mod parse;
mod pool;
mod verify;
pub mod write;

pub use annotations::{VmAnnotations, renumber_annotations};
pub use attributes::{AttributeKind, Attributes, BootstrapMethod, InnerClass, RecordComponent};
pub use basic_type::BasicType;
pub use class::ClassFile;
pub use code::{Bci, Code, Handler, LineNumber, LocalVariable};
pub use descriptor::{FieldType, MethodDescriptor};
pub use error::{ClassError, ErrorKind};
pub use flags::AccessFlags;
pub use flow::{Blocks, FrameMap, FrameMaps, Liveness, LocalTypes, SlotSet, StackEffect};
pub use index::member_hash;
pub use instruction::{Instruction, Switch};
pub use member::{FieldInfo, MethodInfo};
pub use null_pointer::explain_null_pointer;
pub use opcode::{Opcode, OpcodeFlags};
pub use parse::{ParseOptions, parse};
pub use pool::{Constant, ConstantPool, CpIndex, DynamicRef, MemberRef, RefKind, Tag};
pub use verify::{FIRST_VERSION_WITH_STACK_MAPS, Hierarchy, LoadFailed, Rejection, verify, verify_as};
