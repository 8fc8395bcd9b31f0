//! Each parameter of a call by itself, by the type that its row gives it.

use std::ffi::CStr;

use cortado_classfile::{BasicType, descriptor, mutf8};
use cortado_runtime::jdk::native::Executable;
use cortado_runtime::jdk::{JdkClass, lang, reflect};
use cortado_runtime::native::{JObject, ReferenceKind};
use cortado_runtime::{Ref, Text};

use super::call::Call;
use super::fault::{Checked, Fault, Kind};
use super::ids::Member;
use super::types::{expect_boolean, mismatch};
use crate::abi::Plain;
use crate::jni::row::Type;
use crate::jni::{ABORT, COMMIT};

impl<'a> Call<'a> {
    #[inline(always)]
    pub fn check_parameters(&mut self) -> Checked<()> {
        for (index, &(name, wanted)) in self.row.parameters.iter().enumerate() {
            let noted = self.state.noted.len();
            let outcome = self.check_parameter(index, wanted);
            if outcome.is_err() || self.state.noted.len() > noted {
                name_faults(name, &mut self.state.noted, noted, outcome)?;
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn check_parameter(&mut self, index: usize, wanted: Type) -> Checked<()> {
        let word = self.words[index];
        match wanted {
            Type::Void | Type::Int | Type::Long | Type::Status | Type::Global | Type::Pointer | Type::Arguments => {}
            Type::Element if self.row.element == BasicType::Reference => {
                self.objects[index] = self.state.resolve(self.t, JObject(word))?
            }
            Type::Element if self.row.element != BasicType::Boolean => {}
            Type::Element | Type::Boolean => self.state.note(expect_boolean(word)),
            Type::Size if (word as i32) < 0 => {
                return Err(Kind::BadValue.fault(format_args!("is negative ({})", word as i32)));
            }
            Type::Mode if ![0, COMMIT, ABORT].contains(&(word as i32)) => {
                return Err(Kind::BadValue.fault(format_args!("is {}, not 0, JNI_COMMIT or JNI_ABORT", word as i32)));
            }
            Type::Buffer if word == 0 && self.length() != Some(0) => return Err(null()),
            Type::Size | Type::Mode | Type::Buffer => {}
            Type::MethodId | Type::FieldId => self.check_id(index, wanted)?,
            Type::Text | Type::NullableText | Type::ClassName => self.check_text(word, wanted)?,
            _ => self.objects[index] = self.check_reference(JObject(word), wanted)?,
        }
        Ok(())
    }

    /// The argument called `length`.
    pub fn length(&self) -> Option<i32> {
        self.row.parameters.iter().position(|(name, _)| *name == "length").map(|index| self.words[index] as i32)
    }

    /// A parameter whose type is a text.
    pub fn text(&self, index: usize) -> Option<&'a [u8]> {
        text_at(self.words[index])
    }

    #[inline(always)]
    fn check_id(&mut self, index: usize, wanted: Type) -> Checked<()> {
        let id = self.state.ids.check(self.words[index])?;
        if matches!(id.member, Member::Method(_)) != (wanted == Type::MethodId) {
            return Err(Kind::InvalidId.fault(format_args!("is the wrong kind of ID: it names {}", id.name)));
        }
        (self.id, self.words[index]) = (Some(id), id.member.address() as u64);
        Ok(())
    }

    fn check_text(&mut self, word: u64, wanted: Type) -> Checked<()> {
        match text_at(word) {
            None if wanted == Type::NullableText => {}
            None => return Err(null()),
            Some(text) if wanted == Type::ClassName => {
                self.state.note(expect_utf(text).and_then(|()| expect_class_name(text)))
            }
            Some(text) => self.state.note(expect_utf(text)),
        }
        Ok(())
    }

    #[inline(always)]
    fn check_reference(&mut self, reference: JObject, wanted: Type) -> Checked<Option<Ref<'a>>> {
        let object = match self.state.resolve(self.t, reference)? {
            Some(object) => object,
            None if matches!(wanted, Type::Nullable | Type::Loader) => return Ok(None),
            None => return Err(self.absent(reference)),
        };
        let class = object.class();
        let instance_of = |wanted: &'static JdkClass| (wanted.includes(class), wanted.name);
        let (is_right, expected) = match wanted {
            Type::Class => (object.as_class().is_some(), lang::Class::CLASS.name),
            Type::String => instance_of(&lang::String::CLASS),
            Type::Throwable => instance_of(&lang::Throwable::CLASS),
            Type::Loader => instance_of(&lang::ClassLoader::CLASS),
            Type::Executable => instance_of(&Executable::CLASS),
            Type::ReflectedField => instance_of(&reflect::Field::CLASS),
            Type::Array => (class.is_array(), "an array"),
            Type::PrimitiveArray => (class.component().is_some_and(|it| it.is_primitive()), "an array of primitives"),
            Type::TypedArray if class.component().is_none_or(|it| it.basic_type() != self.row.element) => {
                return Err(mismatch(object, format_args!("{}[]", self.row.element.name())));
            }
            _ => return Ok(Some(object)),
        };
        if is_right { Ok(Some(object)) } else { Err(mismatch(object, expected.replace('/', "."))) }
    }

    #[cold]
    fn absent(&mut self, reference: JObject) -> Box<Fault> {
        match self.state.globals.check(reference) {
            Ok(record) if reference.kind() == ReferenceKind::Weak => {
                let message =
                    "is a weak reference whose object has been collected: take it with NewLocalRef, and test that";
                Kind::NullArgument.fault(message).after("created", record.created())
            }
            _ => null(),
        }
    }
}

/// Puts the parameter's name in front of what its check has found: `outcome`, and the faults from `first` on.
#[cold]
#[expect(clippy::vec_box, reason = "faults travel boxed")]
fn name_faults(name: &str, noted: &mut Vec<Box<Fault>>, first: usize, outcome: Checked<()>) -> Checked<()> {
    let named = |fault: Box<Fault>| fault.about(format_args!("`{name}`"));
    let own = noted.split_off(first);
    noted.extend(own.into_iter().map(named));
    outcome.map_err(named)
}

pub fn text_at<'a>(word: u64) -> Option<&'a [u8]> {
    // SAFETY: nothing can tell a C string from any other pointer, so this much is taken on trust.
    unsafe { <&CStr>::from_word(word) }.map(CStr::to_bytes)
}

fn null() -> Box<Fault> {
    Kind::NullArgument.fault("is null")
}

#[inline]
pub fn expect_utf(text: &[u8]) -> Checked<()> {
    const SHOWN: usize = 80;
    if mutf8::is_valid(text, false) {
        return Ok(());
    }
    let hint =
        if str::from_utf8(text).is_ok() { ", which writes a character above U+FFFF as two surrogates" } else { "" };
    let shown = text[..text.len().min(SHOWN)].escape_ascii();
    Err(Kind::BadUtf.fault(format_args!("is not valid modified UTF-8{hint}: \"{shown}\"")))
}

pub fn expect_class_name(name: &[u8]) -> Checked<()> {
    let is_valid = |name: &[u8]| {
        if name.starts_with(b"[") { descriptor::is_field_descriptor(name) } else { descriptor::is_class_name(name) }
    };
    if is_valid(name) {
        return Ok(());
    }
    let bare = name.strip_prefix(b"L").and_then(|rest| rest.strip_suffix(b";")).unwrap_or(name);
    let mended = Text(bare).to_string().replace('.', "/");
    let advice = if is_valid(mended.as_bytes()) { format!(": write \"{mended}\"") } else { String::new() };
    Err(Kind::BadName.fault(format_args!("is a malformed class name, \"{}\"{advice}", Text(name))))
}
