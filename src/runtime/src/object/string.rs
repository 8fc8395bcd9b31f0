//! `java.lang.String`: Latin-1 bytes where they suffice, otherwise UTF-16.

use std::borrow::Cow;

use cortado_classfile::mutf8;

use super::{Handle, Ref};
use crate::jdk::lang::String as string;
use crate::{Thread, Throws, gc};

const LATIN1: i8 = 0;
const UTF16: i8 = 1;

/// The characters of a string, in place.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Chars<'t> {
    Latin1(&'t [u8]),
    Utf16(&'t [u16]),
}

impl<'t> Chars<'t> {
    pub fn len(self) -> usize {
        match self {
            Chars::Latin1(bytes) => bytes.len(),
            Chars::Utf16(units) => units.len(),
        }
    }

    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    #[inline]
    pub fn to_mutf8(self) -> Cow<'t, [u8]> {
        match self {
            Chars::Latin1(bytes) if mutf8::is_plain(bytes) => bytes.into(),
            _ => mutf8::encode(self.units()).into(),
        }
    }

    pub fn to_utf16(self) -> Cow<'t, [u16]> {
        match self {
            Chars::Utf16(units) => units.into(),
            Chars::Latin1(bytes) => bytes.iter().map(|&byte| u16::from(byte)).collect(),
        }
    }

    pub fn units(self) -> impl Iterator<Item = u16> + Clone + 't {
        let (narrow, wide): (&[u8], &[u16]) = match self {
            Chars::Latin1(bytes) => (bytes, &[]),
            Chars::Utf16(units) => (&[], units),
        };
        narrow.iter().map(|&byte| u16::from(byte)).chain(wide.iter().copied())
    }
}

/// These expect a `String`.
impl<'t> Ref<'t> {
    #[inline]
    pub fn chars(self) -> Chars<'t> {
        let bytes = self.read_ref(&string::value).map_or(&[][..], Ref::elements);
        match self.read(&string::coder) {
            LATIN1 => Chars::Latin1(bytes),
            _ => Chars::Utf16(bytemuck::try_cast_slice(bytes).unwrap_or_default()),
        }
    }

    pub fn to_mutf8(self) -> Vec<u8> {
        self.chars().to_mutf8().into_owned()
    }

    /// Lone surrogates become U+FFFD.
    pub fn to_text(self) -> String {
        match self.chars() {
            Chars::Latin1(bytes) => bytes.iter().map(|&byte| char::from(byte)).collect(),
            Chars::Utf16(units) => String::from_utf16_lossy(units),
        }
    }
}

impl Thread {
    pub fn new_string(&mut self, text: &str) -> Throws<Handle> {
        match text.is_ascii() {
            true => self.new_string_with(text.as_bytes(), LATIN1),
            false => self.new_string_from_utf16(&text.encode_utf16().collect::<Vec<_>>()),
        }
    }

    pub fn new_string_from_mutf8(&mut self, text: &[u8]) -> Throws<Handle> {
        match text.is_ascii() {
            true => self.new_string_with(text, LATIN1),
            false => self.new_string_from_utf16(&mutf8::decode(text).collect::<Vec<_>>()),
        }
    }

    pub fn new_string_from_utf16(&mut self, units: &[u16]) -> Throws<Handle> {
        match units.iter().fold(0, |all, unit| all | unit) <= u8::MAX.into() {
            true => self.new_string_with(&units.iter().map(|&unit| unit as u8).collect::<Vec<_>>(), LATIN1),
            false => self.new_string_with(bytemuck::cast_slice(units), UTF16),
        }
    }

    fn new_string_with(&mut self, bytes: &[u8], coder: i8) -> Throws<Handle> {
        let value = self.new_primitive_array(bytes)?;
        let handle = self.new_instance(string::CLASS.get())?;
        let object = handle.get(self);
        object.write_ref(self, &string::value, Some(value.get(self)));
        object.write(&string::coder, coder);
        Ok(handle)
    }

    /// The interned string for modified UTF-8 `text`, or null.
    pub fn intern_optional(&mut self, text: Option<&[u8]>) -> Throws<Option<Handle>> {
        text.map(|text| self.intern_text(text)).transpose()
    }

    /// The interned string for modified UTF-8 `text`.
    pub fn intern_text(&mut self, text: &[u8]) -> Throws<Handle> {
        if let Some(known) = text.is_ascii().then(|| gc::find_interned(self, Chars::Latin1(text))).flatten() {
            return Ok(known.root(self));
        }
        let string = self.new_string_from_mutf8(text)?;
        Ok(gc::intern(self, string.get(self)).root(self))
    }
}
