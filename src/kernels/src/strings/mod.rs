//! Strings. One in UTF-16 is a `byte[]` that holds `char`s in the machine's order.

mod ending;
mod widths;

use bytemuck::{Pod, cast_slice};
use cortado_runtime::jdk;

use self::ending::Ending;
use self::widths::{mismatch_across, narrow, widen};
use crate::argument::{Array, kernels};
use crate::hash::hash;
use crate::search::{find, first_negative, mismatch, position};
use crate::{Rows, rows};

pub const ROWS: &[Rows] = rows! {
    "java/lang/StringLatin1" {
        "equals([B[B)" => equals, Reads;
        "hashCode([B)" => hash_latin1, Reads;
        "compareTo([B[B)" => compare_latin1, Reads;
        "compareToUTF16([B[B)" => compare_latin1_to_utf16, Reads;
        "indexOfChar([BIII)" => index_of_byte, Reads;
        "indexOf([BI[BII)" => index_of_latin1, Reads;
        "inflate([BI[BII)" => inflate, WritesArray(Byte);
        "inflate([BI[CII)" => inflate_to_chars, WritesArray(Char);
    }
    "java/lang/StringUTF16" {
        "equals([B[B)" => equals, Reads;
        "hashCode([B)" => hash_utf16, Reads;
        "compareTo([B[B)" => compare_utf16, Reads;
        "indexOfChar([BIII)" => index_of_char, Reads;
        "indexOfUnsafe([BI[BII)" => index_of_utf16, Reads;
        "indexOfLatin1Unsafe([BI[BII)" => index_of_latin1_in_utf16, Reads;
        "compress([CI[BII)" => compress_chars, WritesArray(Byte);
        "compress([BI[BII)" => compress, WritesArray(Byte);
        "getChars([BII[CI)" => get_chars, WritesArray(Char);
    }
    "java/lang/StringCoding" {
        "hasNegatives([BII)" => has_negatives, Reads;
        "countPositives([BII)" => count_positives, Reads;
        "implEncodeISOArray([BI[BII)" => encode_latin1, WritesArray(Byte);
        "implEncodeAsciiArray([CI[BII)" => encode_ascii, WritesArray(Byte);
    }
    "sun/nio/cs/ISO_8859_1$Encoder" {
        "implEncodeISOArray([CI[BII)" => encode_latin1, WritesArray(Byte);
    }
};

kernels! {
    fn equals(a: Array<u8>, b: Array<u8>) -> bool {
        let (a, b) = (a.all()?, b.all()?);
        Some(a.len() == b.len() && mismatch(a, b).is_none())
    }

    fn hash_latin1(text: Array<u8>) -> i32 {
        Some(hash(0, text.all()?))
    }

    fn hash_utf16(text: Array<u16>) -> i32 {
        Some(hash(0, text.all()?))
    }

    fn compare_latin1(a: Array<u8>, b: Array<u8>) -> i32 {
        Some(compare(a.all()?, b.all()?))
    }

    fn compare_utf16(a: Array<u16>, b: Array<u16>) -> i32 {
        Some(compare(a.all()?, b.all()?))
    }

    fn compare_latin1_to_utf16(a: Array<u8>, b: Array<u16>) -> i32 {
        let (a, b) = (a.all()?, b.all()?);
        Some(difference(a, b, mismatch_across(a, b)))
    }

    fn index_of_byte(text: Array<u8>, wanted: i32, from: i32, end: i32) -> i32 {
        match Ending::of(text, from, end) {
            Some(short) => Some(index(from, short.position(wanted as u8))),
            None => apart(|| Some(index(from, position(text.between(from.min(end), end)?, wanted as u8)))),
        }
    }

    fn index_of_char(text: Array<u16>, wanted: i32, from: i32, end: i32) -> i32 {
        let text = text.between(from.min(end), end)?;
        Some(index(from, u16::try_from(wanted).ok().and_then(|wanted| position(text, wanted))))
    }

    fn index_of_latin1(text: Array<u8>, end: i32, needle: Array<u8>, length: i32, from: i32) -> i32 {
        Some(index(from, find(text.between(from, end)?, needle.part(0, length)?)))
    }

    fn index_of_utf16(text: Array<u16>, end: i32, needle: Array<u16>, length: i32, from: i32) -> i32 {
        Some(index(from, find(text.between(from, end)?, needle.part(0, length)?)))
    }

    fn index_of_latin1_in_utf16(text: Array<u16>, end: i32, needle: Array<u8>, length: i32, from: i32) -> i32 {
        Some(index(from, find(text.between(from, end)?, needle.part(0, length)?)))
    }

    fn inflate(source: Array<u8>, from: i32, target: Array<u16>, to: i32, length: i32) -> () {
        widen(source.part(from, length)?, target.part_mut(to, length)?);
        Some(())
    }

    fn inflate_to_chars(source: Array<u8>, from: i32, target: Array<u16>, to: i32, length: i32) -> () {
        widen(source.exact_slice(from, length)?, target.exact_slice(to, length)?);
        Some(())
    }

    fn compress(source: Array<u16>, from: i32, target: Array<u8>, to: i32, length: i32) -> usize {
        Some(compressed(source.part(from, length)?, target.exact_slice(to, length)?))
    }

    fn compress_chars(source: Array<u16>, from: i32, target: Array<u8>, to: i32, length: i32) -> usize {
        Some(compressed(source.exact_slice(from, length)?, target.exact_slice(to, length)?))
    }

    fn encode_latin1(source: Array<u16>, from: i32, target: Array<u8>, to: i32, length: i32) -> usize {
        Some(narrow::<0xff>(source.part(from, length)?, target.part_mut(to, length)?))
    }

    fn encode_ascii(source: Array<u16>, from: i32, target: Array<u8>, to: i32, length: i32) -> usize {
        Some(narrow::<0x7f>(source.part(from, length)?, target.part_mut(to, length)?))
    }

    fn get_chars(source: Array<u16>, from: i32, end: i32, target: Array<u16>, to: i32) -> () {
        let source = source.between(from, end)?;
        target.part_mut(to, source.len() as i32)?.copy_from_slice(source);
        Some(())
    }

    fn count_positives(bytes: Array<i8>, from: i32, length: i32) -> usize {
        match Ending::of(bytes.cast(), from, from.wrapping_add(length)) {
            Some(short) => Some(short.first_negative().unwrap_or(length as usize)),
            None => apart(|| Some(first_negative(bytes.cast().part(from, length)?).unwrap_or(length as usize))),
        }
    }

    fn has_negatives(bytes: Array<u8>, from: i32, length: i32) -> bool {
        match Ending::of(bytes, from, from.wrapping_add(length)) {
            Some(short) => Some(short.first_negative().is_some()),
            None => apart(|| Some(first_negative(bytes.part(from, length)?).is_some())),
        }
    }
}

/// Gives the number of `char`s that fit, or in JDK 17, 0 unless all do.
#[inline(always)]
fn compressed(source: &[u16], target: &mut [u8]) -> usize {
    let copied = narrow::<0xff>(source, target);
    if copied < source.len() && jdk::release() == 17 { 0 } else { copied }
}

/// Keeps the work for long text out of a kernel, which then saves no registers for short text.
#[inline(never)]
fn apart<R>(work: impl FnOnce() -> R) -> R {
    work()
}

#[inline(always)]
fn index(from: i32, found: Option<usize>) -> i32 {
    found.map_or(-1, |offset| from + offset as i32)
}

#[inline(always)]
fn compare<T: Pod + Into<i32>>(a: &[T], b: &[T]) -> i32 {
    difference(a, b, mismatch(cast_slice(a), cast_slice(b)).map(|at| at / size_of::<T>()))
}

/// The result of `compareTo`, given where the strings first differ.
#[inline(always)]
fn difference<A: Copy + Into<i32>, B: Copy + Into<i32>>(a: &[A], b: &[B], at: Option<usize>) -> i32 {
    at.map_or(a.len() as i32 - b.len() as i32, |at| a[at].into() - b[at].into())
}
