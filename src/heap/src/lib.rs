//! Objects, allocation and garbage collection.
#![allow(dead_code)]

mod host;
pub mod layout;
mod mutator;
mod object;
mod shape;

pub use host::Host;
pub use mutator::{Mutator, dirty_cards};
pub use object::{LockState, ObjRef, Slot, base};
pub use shape::{Kind, Run, Shape, Special, Strength};
