//! The JNI functions. They trust their arguments, as the specification allows; `-Xcheck:jni` puts a second table in
//! front of them that does not.
//!
//! A `jmethodID` is the address of a `Method`, and a `jfieldID` that of a `Field`.

pub mod arrays;
pub mod calls;
pub mod classes;
mod exceptions;
mod fields;
mod heap_copy;
pub mod objects;
mod references;
pub mod row;
mod strings;
pub mod table;

use cortado_runtime::{FieldRef, MethodRef, jdk};

use crate::abi::{Failure, Output, Plain, Settled, plain_argument};

pub const OK: i32 = 0;
pub const ERROR: i32 = -1;
pub const DETACHED: i32 = -2;
pub const BAD_VERSION: i32 = -3;
pub const NO_MEMORY: i32 = -4;
pub const EXISTS: i32 = -5;

/// The modes in which array elements are released, besides 0.
pub const COMMIT: i32 = 1;
pub const ABORT: i32 = 2;

pub const VERSION_1_1: i32 = 0x1_0001;
pub const VERSION_1_2: i32 = 0x1_0002;

/// Each version of JNI, with the first release that has it.
const VERSIONS: [(i32, u8); 11] = [
    (VERSION_1_1, 1),
    (VERSION_1_2, 2),
    (0x1_0004, 4),
    (0x1_0006, 6),
    (0x1_0008, 8),
    (0x9_0000, 9),
    (0xa_0000, 10),
    (0x13_0000, 19),
    (0x14_0000, 20),
    (0x15_0000, 21),
    (0x18_0000, 24),
];

/// The versions of the running release, oldest first. Before there is one, those of any release.
pub fn versions() -> impl Iterator<Item = i32> {
    let release = Some(jdk::release()).filter(|&release| release != 0).unwrap_or(u8::MAX);
    VERSIONS.into_iter().filter(move |&(_, since)| since <= release).map(|(version, _)| version)
}

pub fn is_supported(version: i32) -> bool {
    versions().any(|known| known == version)
}

macro_rules! member_ids {
    ($($member:ty),*) => {$(
        impl Plain for $member {
            #[inline(always)]
            unsafe fn from_word(word: u64) -> Option<Self> {
                // SAFETY: an ID is the member's address, and is valid while its class is loaded.
                unsafe { std::mem::transmute::<u64, Option<Self>>(word) }
            }
        }
        plain_argument!([] $member);

        impl Output for $member {
            fn settle(self) -> Result<Settled, Failure> {
                std::ptr::from_ref(self).settle()
            }
        }
    )*};
}

member_ids!(MethodRef, FieldRef);
