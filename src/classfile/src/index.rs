//! The layout of the index that [`crate::parse`] makes. Every position is an offset into the class bytes.
//!
//! ```text
//! Header | one offset for each constant | one Member for each field | one Member for each method
//! ```

use bytemuck::{Pod, Zeroable};
use rustc_hash::FxHasher;
use std::hash::Hasher;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Header {
    /// Where the access flags are; this class, the superclass and the interfaces follow.
    pub declaration: u32,
    /// Where the count of the class's attributes is.
    pub attributes: u32,
    pub pool_count: u16,
    pub field_count: u16,
    pub method_count: u16,
    pub annotations: u16,
}

pub(crate) const HEADER_WORDS: usize = size_of::<Header>() / 4;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Member {
    /// Where the `field_info` or `method_info` is.
    pub position: u32,
    pub hash: u32,
    /// Where the body of a method's `Code` or a static field's `ConstantValue` is, or 0.
    pub body: u32,
    pub annotations: u16,
    /// A method's argument slots, with the receiver.
    pub argument_slots: u8,
    /// The code of a field's type or a method's result type.
    pub basic_type: u8,
}

pub(crate) const MEMBER_WORDS: usize = size_of::<Member>() / 4;

/// The hash by which fields and methods are looked up. It is the same in every run, so it can be saved.
#[inline]
pub fn member_hash(name: &[u8], descriptor: &[u8]) -> u32 {
    let mut hasher = FxHasher::default();
    hasher.write(name);
    hasher.write(descriptor);
    hasher.finish() as u32
}
