//! The one pass over a class file that makes its index. It checks only what it must to finish safely,
//! and leaves the rest to [`crate::check`].

use crate::bytes::{Reader, index_at, u16_at};
use crate::index::{HEADER_WORDS, Header, MEMBER_WORDS, Member};
use crate::member::method_flags;
use crate::{
    AttributeKind, BasicType, ClassError, ConstantPool, CpIndex, ErrorKind, MethodDescriptor, Tag, VmAnnotations,
    member_hash, mutf8,
};

pub(crate) const MAGIC: u32 = 0xcafe_babe;
const FIRST_VERSION: u16 = 45;
const PREVIEW_MINOR: u16 = 0xffff;
/// From this version on, the minor version is 0 or marks preview features.
const FIRST_VERSION_WITH_PREVIEW: u16 = 56;

#[derive(Clone, Copy, Debug)]
pub struct ParseOptions<'a> {
    /// The name under which the class is expected, for messages.
    pub name: Option<&'a [u8]>,
    /// The class comes from the JDK, so the format checks are skipped.
    pub trusted: bool,
    /// [`VmAnnotations`] count.
    pub privileged: bool,
    /// The class-file version of the running release.
    pub max_major: u16,
    /// Preview features are enabled.
    pub preview: bool,
}

impl ParseOptions<'_> {
    pub(crate) fn class_name(&self) -> std::borrow::Cow<'_, str> {
        mutf8::to_str(self.name.unwrap_or(b"<Unknown>"))
    }

    /// A `ClassFormatError` that names the class.
    #[cold]
    pub(crate) fn malformed(&self, problem: impl std::fmt::Display) -> ClassError {
        ClassError::format(format!("{problem} in class file {}", self.class_name()))
    }
}

/// Makes the index that [`crate::ClassFile::new`] takes with `bytes`.
pub fn parse(bytes: &[u8], options: &ParseOptions<'_>) -> Result<Vec<u32>, ClassError> {
    let mut reader = Reader::new(bytes);
    read_version(&mut reader, options)?;
    let pool_count = reader.u16()?;
    if pool_count == 0 {
        return Err(options.malformed("Illegal constant pool size 0"));
    }
    let mut index = vec![0; HEADER_WORDS + usize::from(pool_count)];
    read_pool(&mut reader, &mut index[HEADER_WORDS..], options)?;

    let declaration = reader.position() as u32;
    let interface_count = u16_at(reader.take(8)?, 6);
    reader.take(2 * usize::from(interface_count))?;

    let pool = ConstantPool { bytes, positions: &index[HEADER_WORDS..] };
    let mut parser = Parser { reader, pool, options, members: Vec::new() };
    let field_count = parser.members(AttributeKind::ConstantValue)?;
    let method_count = parser.members(AttributeKind::Code)?;
    let attributes = parser.reader.position() as u32;
    let annotations = parser.attributes(None)?.1.bits();
    if !parser.reader.rest().is_empty() {
        return Err(ClassError::format(format!("Extra bytes at the end of class file {}", options.class_name())));
    }

    let members = parser.members;
    let header = Header { declaration, attributes, pool_count, field_count, method_count, annotations };
    index[..HEADER_WORDS].copy_from_slice(bytemuck::cast_slice(&[header]));
    index.reserve_exact(members.len() * MEMBER_WORDS);
    index.extend_from_slice(bytemuck::cast_slice(&members));
    if !options.trusted {
        crate::check::check(crate::ClassFile::new(bytes, &index), options)?;
    }
    Ok(index)
}

fn read_version(reader: &mut Reader<'_>, options: &ParseOptions<'_>) -> Result<(), ClassError> {
    let (magic, minor, major) = (reader.u32()?, reader.u16()?, reader.u16()?);
    let newest = options.max_major;
    if magic != MAGIC {
        return Err(options.malformed(format_args!("Incompatible magic value {magic}")));
    }
    let plain = minor == 0 || major < FIRST_VERSION_WITH_PREVIEW;
    let allowed_preview = minor == PREVIEW_MINOR && major == newest && options.preview;
    if (FIRST_VERSION..=newest).contains(&major) && (plain || allowed_preview) {
        return Ok(());
    }
    let name = options.class_name();
    let version = format!("(class file version {major}.{minor})");
    let only = "this version of the Java Runtime only recognizes";
    let message = if major < FIRST_VERSION {
        format!("{name} {version} was compiled with an invalid major version")
    } else if major > newest {
        format!(
            "{name} has been compiled by a more recent version of the Java Runtime {version}, \
             {only} class file versions up to {newest}.0"
        )
    } else if minor != PREVIEW_MINOR {
        format!("{name} {version} was compiled with an invalid non-zero minor version")
    } else if major != newest {
        format!(
            "{name} {version} was compiled with preview features that are unsupported. \
             This version of the Java Runtime only recognizes preview features for class file version {newest}.{minor}"
        )
    } else {
        format!("Preview features are not enabled for {name} {version}. Try running with '--enable-preview'")
    };
    Err(ClassError::new(ErrorKind::UnsupportedClassVersion, message))
}

fn read_pool(reader: &mut Reader<'_>, positions: &mut [u32], options: &ParseOptions<'_>) -> Result<(), ClassError> {
    let mut entry = 1;
    while entry < positions.len() {
        positions[entry] = reader.position() as u32;
        // No entry is shorter, and text is by far the most common.
        let start = reader.take(3)?;
        entry += 1;
        if start[0] == Tag::Utf8 as u8 {
            reader.take(u16_at(start, 1).into())?;
            continue;
        }
        match Tag::from_byte(start[0]).size() {
            0 => return Err(options.malformed(format_args!("Unknown constant tag {}", start[0]))),
            size => {
                reader.take(size - 2)?;
                entry += size / 8;
            }
        }
    }
    if entry > positions.len() {
        return Err(options.malformed(format_args!("Invalid constant pool entry {}", entry - 2)));
    }
    Ok(())
}

struct Parser<'a> {
    reader: Reader<'a>,
    pool: ConstantPool<'a>,
    options: &'a ParseOptions<'a>,
    members: Vec<Member>,
}

impl<'a> Parser<'a> {
    #[inline]
    fn text(&self, index: CpIndex, role: &str) -> Result<&'a [u8], ClassError> {
        let invalid = || self.options.malformed(format_args!("Invalid constant pool index {} for {role}", index.0));
        self.pool.try_utf8(index).ok_or_else(invalid)
    }

    /// Reads the fields or the methods, which `body_kind` tells apart, and returns their count.
    fn members(&mut self, body_kind: AttributeKind) -> Result<u16, ClassError> {
        let count = self.reader.u16()?;
        self.members.reserve_exact(count.into());
        for _ in 0..count {
            let position = self.reader.position() as u32;
            let start = self.reader.take(6)?;
            let name = self.text(index_at(start, 2), "member name")?;
            let descriptor = self.text(index_at(start, 4), "member signature")?;
            let is_static = method_flags(u16_at(start, 0), name).is_static();
            let (slots, value_type, has_body) = if body_kind == AttributeKind::Code && !descriptor.is_empty() {
                let (slots, result) = MethodDescriptor(descriptor).slots_and_result();
                (slots + usize::from(!is_static), result.0, true)
            } else {
                (0, descriptor, u16_at(start, 0) & crate::AccessFlags::STATIC.bits() != 0)
            };
            let too_many = |_| self.options.malformed("Too many arguments in method signature");
            let argument_slots = u8::try_from(slots).map_err(too_many)?;
            // A malformed descriptor is left to the format checks.
            let basic_type = value_type.first().and_then(|&letter| BasicType::from_letter(letter));
            let (body, annotations) = self.attributes(has_body.then_some(body_kind))?;
            self.members.push(Member {
                position,
                hash: member_hash(name, descriptor),
                body,
                annotations: annotations.bits(),
                argument_slots,
                basic_type: basic_type.unwrap_or(BasicType::Void) as u8,
            });
        }
        Ok(count)
    }

    /// Walks an attribute table. Returns where the body of the `wanted` attribute is, or 0, and the VM's annotations.
    #[inline]
    fn attributes(&mut self, wanted: Option<AttributeKind>) -> Result<(u32, VmAnnotations), ClassError> {
        let (mut position, mut annotations) = (0, VmAnnotations::empty());
        for _ in 0..self.reader.u16()? {
            let (name, body) = self.reader.attribute()?;
            match AttributeKind::named(self.text(name, "attribute name")?, self.pool.major_version()) {
                Some(AttributeKind::RuntimeVisibleAnnotations) if self.options.privileged => {
                    annotations = VmAnnotations::read(self.pool, body);
                }
                kind @ Some(_) if kind == wanted => position = (self.reader.position() - body.len()) as u32,
                _ => {}
            }
        }
        Ok((position, annotations))
    }
}
