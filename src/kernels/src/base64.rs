//! Whole groups of Base64. The library deals with padding, line breaks and errors.

use base64_simd::{AsOut, Base64, STANDARD_NO_PAD, URL_SAFE_NO_PAD};

use crate::argument::{Array, Instance, kernels};
use crate::search::count_while;
use crate::simd::vectorized;
use crate::{Rows, rows};

pub const ROWS: &[Rows] = rows! {
    "java/util/Base64$Encoder" {
        "encodeBlock" => encode, WritesArray(b'B');
    }
    "java/util/Base64$Decoder" {
        "decodeBlock" => decode, WritesArray(b'B');
    }
};

/// An alphabet, and its two characters that are neither letters nor digits.
fn alphabet(is_for_urls: bool) -> (&'static Base64, [u8; 2]) {
    if is_for_urls { (&URL_SAFE_NO_PAD, *b"-_") } else { (&STANDARD_NO_PAD, *b"+/") }
}

kernels! {
    fn encode(_: Instance, source: Array<u8>, from: i32, end: i32, target: Array<u8>, to: i32, is_for_urls: u8) -> () {
        let bytes = source.between(from, end).filter(|bytes| bytes.len() % 3 == 0 && !source.is_same(target))?;
        let text = target.part_mut(to, (bytes.len() / 3 * 4).try_into().ok()?)?;
        _ = alphabet(is_for_urls != 0).0.encode(bytes, text.as_out());
        Some(())
    }

    /// Decodes up to the first group with a character outside the alphabet, and counts the bytes.
    fn decode(_: Instance, source: Array<u8>, from: i32, end: i32, target: Array<u8>, to: i32, is_for_urls: u8) -> usize {
        let (text, (codec, [first, second])) = (source.between(from, end)?, alphabet(is_for_urls != 0));
        let is_digit = |c: u8| ((c | 0x20).wrapping_sub(b'a') < 26) | (c.wrapping_sub(b'0') < 10) | (c == first) | (c == second);
        let groups = vectorized(text.len(), #[inline(always)] || count_while(text, is_digit)) / 4;
        let bytes = target.part_mut(to, groups as i32 * 3).filter(|_| !source.is_same(target))?;
        codec.decode(&text[..groups * 4], bytes.as_out()).ok().map(|bytes| bytes.len())
    }
}
