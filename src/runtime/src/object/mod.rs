//! Java objects as Rust sees them.
//!
//! `&mut Thread` may reach a safepoint, where objects move; `&Thread` never does. A [`Ref`] borrows the thread, so
//! the compiler rejects one that is kept across a safepoint. A [`Handle`] is a root, and survives.

mod array;
mod copy;
mod handle;
mod instance;
mod mirror;
mod reference;
mod string;
mod value;

pub use handle::{Handle, Handles};
pub(crate) use mirror::{create_early_mirrors, create_mirror, mirrored_class};
pub use mirror::{mirror_size, static_references};
pub use reference::{FieldOf, Ref};
pub use string::Chars;
pub use value::{Arg, JavaType, Object, Primitive, Value};
