//! Comparing and hashing arrays.

use cortado_classfile::BasicType;

use crate::argument::{Array, Instance, kernels};
use crate::hash::hash;
use crate::search::mismatch;
use crate::{Rows, rows};

pub const ROWS: &[Rows] = rows! {
    "jdk/internal/util/ArraysSupport" {
        "vectorizedMismatch" => find_mismatch, Reads;
        "vectorizedHashCode" => hash_part, Reads;
    }
    "java/util/Arrays" {
        "hashCode([B)" => hash_bytes, Reads;
        "hashCode([I)" => hash_ints, Reads;
    }
};

kernels! {
    /// Gives the index of the first difference, or else the complement of the number of elements left unchecked.
    fn find_mismatch(a: Instance, a_offset: i64, b: Instance, b_offset: i64, length: i32, shift: i32) -> i32 {
        let bytes = usize::try_from(length).ok()? << (shift & 3);
        // SAFETY: the method reads that much itself, unchecked.
        let found = unsafe { a.with_bytes(a_offset, bytes, |a| b.with_bytes(b_offset, bytes, |b| mismatch(a, b))) }??;
        Some(found.map_or(!0, |at| (at >> shift) as i32))
    }

    /// The type is named as by `newarray`, with `boolean` for bytes without sign.
    fn hash_part(array: Array<u8>, from: i32, length: i32, initial: i32, code: i32) -> i32 {
        Some(match BasicType::from_newarray(code.try_into().ok()?)? {
            BasicType::Boolean => hash(initial, array.part(from, length)?),
            BasicType::Byte => hash(initial, array.cast::<i8>().part(from, length)?),
            BasicType::Char => hash(initial, array.cast::<u16>().part(from, length)?),
            BasicType::Short => hash(initial, array.cast::<i16>().part(from, length)?),
            BasicType::Int => hash(initial, array.cast::<i32>().part(from, length)?),
            _ => return None,
        })
    }

    fn hash_bytes(array: Array<i8>) -> i32 {
        Some(array.all().map_or(0, |elements| hash(1, elements)))
    }

    fn hash_ints(array: Array<i32>) -> i32 {
        Some(array.all().map_or(0, |elements| hash(1, elements)))
    }
}
