//! CRC-32, CRC-32C and Adler-32.

use crate::argument::{Array, Instance, kernels};
use crate::{Rows, rows};

pub const ROWS: &[Rows] = rows! {
    "java/util/zip/CRC32" {
        "update(II)" => crc32_of_byte, Reads;
        "updateBytes0" => crc32_of_array, Reads;
        "updateByteBuffer0" => crc32_of_memory, Reads;
    }
    "java/util/zip/CRC32C" {
        "updateBytes" => crc32c_of_array, Reads;
        "updateDirectByteBuffer" => crc32c_of_memory, Reads;
    }
    "java/util/zip/Adler32" {
        "updateBytes" => adler32_of_array, Reads;
        "updateByteBuffer" => adler32_of_memory, Reads;
    }
};

kernels! {
    fn crc32_of_byte(crc: u32, byte: i32) -> u32 {
        Some(crc32(crc, &[byte as u8]))
    }

    fn crc32_of_array(crc: u32, bytes: Array<u8>, from: i32, length: i32) -> u32 {
        Some(crc32(crc, bytes.part(from, length)?))
    }

    fn crc32_of_memory(crc: u32, address: i64, from: i32, length: i32) -> u32 {
        of_memory(crc32, crc, address, from, length)
    }

    fn crc32c_of_array(crc: u32, bytes: Array<u8>, from: i32, end: i32) -> u32 {
        Some(crc32c(crc, bytes.between(from, end)?))
    }

    fn crc32c_of_memory(crc: u32, address: i64, from: i32, end: i32) -> u32 {
        of_memory(crc32c, crc, address, from, end.checked_sub(from)?)
    }

    fn adler32_of_array(sum: u32, bytes: Array<u8>, from: i32, length: i32) -> u32 {
        Some(adler32(sum, bytes.part(from, length)?))
    }

    fn adler32_of_memory(sum: u32, address: i64, from: i32, length: i32) -> u32 {
        of_memory(adler32, sum, address, from, length)
    }
}

fn of_memory(update: fn(u32, &[u8]) -> u32, sum: u32, address: i64, from: i32, length: i32) -> Option<u32> {
    // SAFETY: these are the remaining bytes of a direct buffer.
    unsafe { Instance::NULL.with_bytes(address + i64::from(from), length.try_into().ok()?, |bytes| update(sum, bytes)) }
}

fn crc32(crc: u32, bytes: &[u8]) -> u32 {
    let mut hasher = crc32fast::Hasher::new_with_initial(crc);
    hasher.update(bytes);
    hasher.finalize()
}

/// The library keeps this one without its final inversion.
fn crc32c(crc: u32, bytes: &[u8]) -> u32 {
    !crc32c::crc32c_append(!crc, bytes)
}

fn adler32(sum: u32, bytes: &[u8]) -> u32 {
    let mut hasher = simd_adler32::Adler32::from_checksum(sum);
    hasher.write(bytes);
    hasher.finish()
}
