//! The symbols under which JNI looks for a native method.

use std::fmt::Write;

/// The short symbol of a method, and the long one, which also names its parameter types.
///
/// Some names have none: they would read as escapes, and so could stand for another method.
pub fn symbols(class: &[u8], name: &[u8], descriptor: &[u8]) -> Option<[String; 2]> {
    let short = format!("Java_{}_{}", mangle(class)?, mangle(name)?);
    let parameters = descriptor.strip_prefix(b"(")?.rsplitn(2, |&byte| byte == b')').nth(1)?;
    let long = format!("{short}__{}", mangle(parameters)?);
    Some([short, long])
}

/// Writes a name, which is modified UTF-8, with the letters of a C identifier.
pub fn mangle(name: &[u8]) -> Option<String> {
    let mut symbol = String::with_capacity(name.len());
    let mut after_separator = true;
    for unit in crate::mutf8::decode(name) {
        match u8::try_from(unit).unwrap_or(u8::MAX) {
            b'0'..=b'3' if after_separator => return None,
            letter if letter.is_ascii_alphanumeric() => symbol.push(letter.into()),
            b'/' => symbol.push('_'),
            b'_' => symbol.push_str("_1"),
            b';' => symbol.push_str("_2"),
            b'[' => symbol.push_str("_3"),
            _ => write!(symbol, "_0{unit:04x}").ok()?,
        }
        after_separator = unit == u16::from(b'/');
    }
    Some(symbol)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_escape_is_written() {
        let [short, long] = symbols(b"a/b_c/D$E", "caf\u{e9}".as_bytes(), b"([ILa/B;)V").unwrap();
        assert_eq!(short, "Java_a_b_1c_D_00024E_caf_000e9");
        assert_eq!(long, format!("{short}___3ILa_B_2"));
    }

    #[test]
    fn a_name_that_reads_as_an_escape_has_no_symbol() {
        assert_eq!(symbols(b"a/1b", b"f", b"()V"), None);
        assert_eq!(symbols(b"a", b"1f", b"()V"), None);
        assert!(symbols(b"a/4b", b"f1", b"()V").is_some());
    }
}
