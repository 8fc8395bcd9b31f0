//! Modified UTF-8, the encoding of class files and JNI: each UTF-16 unit on its own, and zero in two bytes.
//!
//! The CESU-8 crates convert to and from `str`, which cannot hold the lone surrogates that Java strings may.

use std::borrow::Cow;

/// The UTF-16 units of `text`. A byte that starts no sequence stands for itself, as JNI callers expect.
pub fn decode(text: &[u8]) -> impl Iterator<Item = u16> + Clone {
    let mut rest = text;
    std::iter::from_fn(move || {
        let (unit, length) = first_unit(rest).or_else(|| Some((u16::from(*rest.first()?), 1)))?;
        rest = &rest[length..];
        Some(unit)
    })
}

#[inline]
fn first_unit(text: &[u8]) -> Option<(u16, usize)> {
    let low_bits = |byte: u8, count: u32| u16::from(byte) & ((1 << count) - 1);
    match *text {
        [a @ 1..0x80, ..] => Some((a.into(), 1)),
        [a @ 0xc0..0xe0, b @ 0x80..0xc0, ..] => Some((low_bits(a, 5) << 6 | low_bits(b, 6), 2)),
        [a @ 0xe0..0xf0, b @ 0x80..0xc0, c @ 0x80..0xc0, ..] => {
            Some((low_bits(a, 4) << 12 | low_bits(b, 6) << 6 | low_bits(c, 6), 3))
        }
        _ => None,
    }
}

/// Bytes that `unit` takes when encoded.
#[inline]
pub const fn unit_length(unit: u16) -> usize {
    match unit {
        1..0x80 => 1,
        0 | 0x80..0x800 => 2,
        _ => 3,
    }
}

pub fn encode(units: impl IntoIterator<Item = u16>) -> Vec<u8> {
    let (units, tail) = (units.into_iter(), |bits: u16| 0x80 | (bits & 0x3f) as u8);
    let mut out = Vec::with_capacity(units.size_hint().0);
    for unit in units {
        match unit_length(unit) {
            1 => out.push(unit as u8),
            2 => out.extend([0xc0 | (unit >> 6) as u8, tail(unit)]),
            _ => out.extend([0xe0 | (unit >> 12) as u8, tail(unit >> 6), tail(unit)]),
        }
    }
    out
}

/// Whether each byte is a character of its own. Such text is also Latin-1 and UTF-8.
#[inline]
pub fn is_plain(text: &[u8]) -> bool {
    text.iter().fold(true, |plain, &byte| plain & (byte as i8 > 0))
}

/// Whether `text` is well formed. Class files before version 48 may use `overlong` sequences.
pub fn is_valid(text: &[u8], overlong: bool) -> bool {
    if is_plain(text) {
        return true;
    }
    let mut rest = text;
    while let Some((_, length)) = first_unit(rest).filter(|&(unit, length)| overlong || unit_length(unit) == length) {
        rest = &rest[length..];
    }
    rest.is_empty()
}

/// For messages and file names. Lone surrogates become U+FFFD.
pub fn to_str(text: &[u8]) -> Cow<'_, str> {
    match str::from_utf8(text) {
        Ok(same) => Cow::Borrowed(same),
        Err(_) => char::decode_utf16(decode(text)).map(|unit| unit.unwrap_or(char::REPLACEMENT_CHARACTER)).collect(),
    }
}

/// Shows modified UTF-8, such as a name from a class file. It is converted only if it is printed.
#[derive(Clone, Copy)]
pub struct Text<'a>(pub &'a [u8]);

impl std::fmt::Display for Text<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        to_str(self.0).fmt(f)
    }
}

pub fn from_str(text: &str) -> Cow<'_, [u8]> {
    if is_plain(text.as_bytes()) { Cow::Borrowed(text.as_bytes()) } else { Cow::Owned(encode(text.encode_utf16())) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_unit_survives_a_round_trip() {
        let encoded = encode(0..=u16::MAX);
        assert!(is_valid(&encoded, false));
        assert!(!encoded.contains(&0));
        assert!(decode(&encoded).eq(0..=u16::MAX));
        assert_eq!(to_str(&from_str("a\0é😀")), "a\0é😀");
    }

    #[test]
    fn malformed_text_is_refused() {
        for text in [&b"\0"[..], b"\x80", b"\xc3", b"\xe2\x82", "😀".as_bytes(), b"\xc1\x81"] {
            assert!(!is_valid(text, false), "{text:?}");
        }
        assert!(is_valid(b"\xc1\x81", true));
    }
}
