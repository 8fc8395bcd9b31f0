//! Checks of the constant pool, and of the names and descriptors in it.

use super::{Checked, Checker};
use crate::descriptor::{is_class_name, is_field_descriptor, is_method_descriptor};
use crate::mutf8::{self, Text};
use crate::{ClassError, CpIndex, MethodDescriptor, RefKind, Tag};

const BAD_INDEX: &str = "Invalid constant pool index";

impl Checker<'_> {
    fn entries(&self) -> impl Iterator<Item = (CpIndex, Tag)> {
        (1..self.pool.count() as u16).map(|index| (CpIndex(index), self.pool.tag(CpIndex(index))))
    }

    /// Entries that refer to text come first, so that the others can follow their references.
    pub(super) fn check_pool(&self) -> Checked {
        self.entries().try_for_each(|(index, tag)| self.check_text_entry(index, tag))?;
        self.entries().try_for_each(|(index, tag)| self.check_reference(index, tag))
    }

    fn check_text_entry(&self, index: CpIndex, tag: Tag) -> Checked {
        let number = tag as u8;
        let unsupported = format_args!("Class file version does not support constant tag {number}");
        self.require(!matches!(tag, Tag::Module | Tag::Package), format_args!("Unknown constant tag {number}"))?;
        self.require(self.version >= tag.since(), unsupported)?;
        let first_text = || self.text(self.pool.first_index(index), BAD_INDEX);
        match tag {
            Tag::Utf8 => {
                let valid = mutf8::is_valid(self.pool.utf8(index), self.version < 48);
                self.require(valid, "Illegal UTF8 string in constant pool")
            }
            Tag::String => first_text().map(drop),
            Tag::Class => {
                let name = first_text()?;
                let valid = if name.starts_with(b"[") { is_field_descriptor(name) } else { is_class_name(name) };
                self.require(valid, format_args!("Illegal class name \"{}\"", Text(name)))
            }
            Tag::MethodType => self.check_method_descriptor(b"", first_text()?),
            Tag::NameAndType => match (first_text()?, self.text(self.pool.second_index(index), BAD_INDEX)?) {
                (name, descriptor @ [b'(', ..]) => self.check_method_signature(name, descriptor),
                (name, descriptor) => self.check_field_signature(name, descriptor),
            },

            _ => Ok(()),
        }
    }

    fn check_reference(&self, index: CpIndex, tag: Tag) -> Checked {
        let is_method = match tag {
            Tag::MethodHandle => return self.check_method_handle(index),
            Tag::Fieldref | Tag::Dynamic => false,
            Tag::Methodref | Tag::InterfaceMethodref | Tag::InvokeDynamic => true,
            _ => return Ok(()),
        };
        if !matches!(tag, Tag::Dynamic | Tag::InvokeDynamic) {
            self.expect(self.pool.first_index(index), Tag::Class, BAD_INDEX)?;
        }
        let (name, descriptor) = self.name_and_type_of(index)?;
        if descriptor.starts_with(b"(") != is_method {
            return Err(self.illegal_signature(if is_method { "Method" } else { "Field" }, name, descriptor));
        }
        let problem = format_args!("Bad method name at constant pool index {}", index.0);
        self.require(tag != Tag::Methodref || name != b"<clinit>", problem)
    }

    fn name_and_type_of(&self, index: CpIndex) -> Checked<(&[u8], &[u8])> {
        let pair = self.pool.second_index(index);
        self.expect(pair, Tag::NameAndType, BAD_INDEX).map(|()| self.pool.name_and_type(pair))
    }

    fn check_method_handle(&self, index: CpIndex) -> Checked {
        let (kind, member) = self.pool.handle_parts(index);
        let Some(kind) = RefKind::from_byte(kind) else {
            return self.require(false, format_args!("Bad method handle kind at constant pool index {}", index.0));
        };
        let suits = match (kind, self.pool.tag(member)) {
            (_, Tag::Fieldref) => kind.is_field(),
            (RefKind::InvokeInterface, tag) => tag == Tag::InterfaceMethodref,
            (RefKind::InvokeStatic | RefKind::InvokeSpecial, Tag::InterfaceMethodref) => self.version >= 52,
            (_, tag) => tag == Tag::Methodref && !kind.is_field(),
        };
        self.require(suits, format_args!("{BAD_INDEX} {}", member.0))?;
        let is_constructor = self.name_and_type_of(member)?.0 == b"<init>";
        let role = if kind == RefKind::NewInvokeSpecial { "constructor" } else { "method" };
        let problem = format_args!("Bad {role} name at constant pool index {}", index.0);
        self.require(kind.is_field() || is_constructor == (kind == RefKind::NewInvokeSpecial), problem)
    }

    pub(super) fn check_bootstrap_indexes(&self) -> Checked {
        let count = self.class.bootstrap_methods().count();
        let mut dynamic = self.entries().filter(|(_, tag)| matches!(tag, Tag::Dynamic | Tag::InvokeDynamic));
        let is_absent = self.class.attributes().find(crate::AttributeKind::BootstrapMethods).is_none();
        let problem = if is_absent { "Missing BootstrapMethods attribute" } else { "Short length on BootstrapMethods" };
        self.require(dynamic.all(|(index, _)| self.pool.first_index(index).index() < count), problem)
    }

    #[cold]
    fn illegal_signature(&self, what: &str, name: &[u8], descriptor: &[u8]) -> ClassError {
        let mut names = descriptor
            .split_inclusive(|&byte| byte == b';')
            .filter_map(|part| Some(&part.strip_suffix(b";")?[part.iter().position(|&byte| byte == b'L')? + 1..]));
        let hint = if names.all(is_class_name) { "" } else { ": Class name is empty or contains illegal character" };
        let (name, class, descriptor) = (Text(name), self.options.class_name(), Text(descriptor));
        ClassError::format(format!("{what} \"{name}\" in class {class} has illegal signature \"{descriptor}\"{hint}"))
    }

    fn check_name(&self, what: &str, name: &[u8], forbidden: impl Fn(u8) -> bool) -> Checked {
        if name.is_empty() || name.iter().any(|&byte| matches!(byte, b'.' | b';' | b'[' | b'/') || forbidden(byte)) {
            let (name, class) = (Text(name), self.options.class_name());
            return Err(ClassError::format(format!("Illegal {what} name \"{name}\" in class {class}")));
        }
        Ok(())
    }

    pub(super) fn check_field_name(&self, name: &[u8]) -> Checked {
        self.check_name("field", name, |_| false)
    }

    pub(super) fn check_field_signature(&self, name: &[u8], descriptor: &[u8]) -> Checked {
        self.check_field_name(name)?;
        if is_field_descriptor(descriptor) { Ok(()) } else { Err(self.illegal_signature("Field", name, descriptor)) }
    }

    fn check_method_descriptor(&self, name: &[u8], descriptor: &[u8]) -> Checked {
        if is_method_descriptor(descriptor) { Ok(()) } else { Err(self.illegal_signature("Method", name, descriptor)) }
    }

    pub(super) fn check_method_signature(&self, name: &[u8], descriptor: &[u8]) -> Checked {
        self.check_method_descriptor(name, descriptor)?;
        let suits = match name {
            b"<clinit>" if self.version >= 51 => descriptor == b"()V",
            b"<clinit>" | b"<init>" => MethodDescriptor(descriptor).result().0 == b"V",
            _ => return self.check_name("method", name, |byte| matches!(byte, b'<' | b'>')),
        };
        if suits { Ok(()) } else { Err(self.illegal_signature("Method", name, descriptor)) }
    }
}
