//! Whole groups of Base64. The library deals with padding, line breaks and errors.

use std::sync::LazyLock;

use base64::Engine;
use base64::engine::Simd;
use base64::engine::general_purpose::NO_PAD;

use crate::argument::{Array, Instance, kernels};
use crate::search::count_while;
use crate::simd::vectorized;
use crate::{Rows, rows};

pub const ROWS: &[Rows] = rows! {
    "java/util/Base64$Encoder" {
        "encodeBlock" => encode, WritesArray(Byte);
    }
    "java/util/Base64$Decoder" {
        "decodeBlock" => decode, WritesArray(Byte);
    }
};

/// An alphabet, and its two characters that are neither letters nor digits.
fn alphabet(is_for_urls: bool) -> (&'static Simd, [u8; 2]) {
    static STANDARD: LazyLock<Simd> = LazyLock::new(|| Simd::standard(NO_PAD));
    static FOR_URLS: LazyLock<Simd> = LazyLock::new(|| Simd::url_safe(NO_PAD));
    if is_for_urls { (&FOR_URLS, *b"-_") } else { (&STANDARD, *b"+/") }
}

kernels! {
    fn encode(_: Instance, source: Array<u8>, from: i32, end: i32, target: Array<u8>, to: i32, is_for_urls: u8) -> () {
        let bytes = source.between(from, end).filter(|bytes| bytes.len() % 3 == 0 && !source.is_same(target))?;
        let text = target.part_mut(to, (bytes.len() / 3 * 4).try_into().ok()?)?;
        alphabet(is_for_urls != 0).0.encode_slice(bytes, text).ok().map(drop)
    }

    /// Decodes up to the first group with a character outside the alphabet, and counts the bytes.
    fn decode(_: Instance, source: Array<u8>, from: i32, end: i32, target: Array<u8>, to: i32, is_for_urls: u8, has_lines: u8) -> usize {
        let (text, (codec, [first, second])) = (source.between(from, end)?, alphabet(is_for_urls != 0));
        let decode_groups = |digits: usize| {
            let bytes = target.part_mut(to, (digits / 4 * 3) as i32).filter(|_| !source.is_same(target))?;
            codec.decode_slice(&text[..digits / 4 * 4], bytes).ok()
        };
        let is_digit = |c: u8| ((c | 0x20).wrapping_sub(b'a') < 26) | (c.wrapping_sub(b'0') < 10) | (c == first) | (c == second);
        let unpadded = text.len() - usize::from(text.ends_with(b"="));
        let at_one_go = (has_lines == 0).then(|| decode_groups(unpadded)).flatten();
        at_one_go.or_else(|| decode_groups(vectorized(text.len(), #[inline(always)] || count_while(text, is_digit))))
    }
}
