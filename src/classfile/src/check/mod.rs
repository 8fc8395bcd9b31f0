//! Format checks (JVMS 4.8) for classes that are not trusted. They run on the index, after the structure has been
//! walked, and establish what the views take for granted: every index in the class names an entry of the right kind.

mod attributes;
mod members;
mod pool;

use crate::mutf8::Text;
use crate::{AccessFlags, ClassError, ClassFile, ConstantPool, CpIndex, ErrorKind, ParseOptions, Tag, mutf8};
use rustc_hash::FxHashSet;
use std::fmt::Display;

type Checked<T = ()> = Result<T, ClassError>;

pub(crate) fn check(class: ClassFile<'_>, options: &ParseOptions<'_>) -> Checked {
    let checker = Checker { class, pool: class.pool(), version: class.major_version(), options };
    checker.refuse_module(class.raw_flags())?;
    checker.check_pool()?;
    checker.check_declaration()?;
    checker.check_fields()?;
    checker.check_methods()?;
    checker.check_attributes(class.attributes().table, attributes::Place::Class)?;
    checker.check_bootstrap_indexes()
}

struct Checker<'a> {
    class: ClassFile<'a>,
    pool: ConstantPool<'a>,
    version: u16,
    options: &'a ParseOptions<'a>,
}

impl<'a> Checker<'a> {
    #[inline]
    fn require(&self, holds: bool, problem: impl Display) -> Checked {
        if holds { Ok(()) } else { Err(self.options.malformed(problem)) }
    }

    #[inline]
    fn expect(&self, index: CpIndex, tag: Tag, problem: &str) -> Checked {
        self.require(self.pool.tag(index) == tag, format_args!("{problem} {}", index.0))
    }

    /// For the indexes that attributes list.
    fn expect_listed(&self, index: CpIndex, tag: Tag, role: &str) -> Checked {
        self.require(self.pool.tag(index) == tag, format_args!("{role} {} has bad constant type", index.0))
    }

    fn expect_optional(&self, index: CpIndex, tag: Tag, role: &str) -> Checked {
        index.present().map_or(Ok(()), |index| self.expect_listed(index, tag, role))
    }

    fn text(&self, index: CpIndex, problem: &str) -> Checked<&'a [u8]> {
        self.expect(index, Tag::Utf8, problem).map(|()| self.pool.utf8(index))
    }

    #[cold]
    fn illegal_flags(&self, what: &str, name: &[u8], flags: AccessFlags) -> ClassError {
        let (name, class) = (mutf8::to_str(name), self.options.class_name());
        ClassError::format(match what {
            "method" => format!("Method {name} in class {class} has illegal modifiers: 0x{:X}", flags.bits()),
            _ => format!("Illegal {what} modifiers in class {class}: 0x{:X}", flags.bits()),
        })
    }

    fn refuse_module(&self, flags: u16) -> Checked {
        if self.version >= 53 && flags & AccessFlags::MODULE.bits() != 0 {
            let message = format!("{} is not a class because access_flag ACC_MODULE is set", self.options.class_name());
            return Err(ClassError::new(ErrorKind::NoClassDefFound, message));
        }
        Ok(())
    }

    fn check_class_flags(&self, flags: AccessFlags) -> Checked {
        let modern = |bits| self.version >= 49 && flags.intersects(bits);
        let illegal = match flags.is_interface() {
            true => !flags.is_abstract() || modern(AccessFlags::SUPER | AccessFlags::ENUM),
            false => modern(AccessFlags::ANNOTATION),
        };
        if illegal || (flags.is_abstract() && flags.is_final()) {
            return Err(self.illegal_flags("class", b"", flags));
        }
        Ok(())
    }

    fn check_declaration(&self) -> Checked {
        const OBJECT: &[u8] = b"java/lang/Object";
        let plain_class = |index, problem| {
            self.expect(index, Tag::Class, problem)?;
            let name = self.pool.class_name(index);
            self.require(!name.starts_with(b"["), format_args!("Bad class name {}", Text(name)))?;
            Checked::Ok(name)
        };
        self.check_class_flags(self.class.flags())?;
        let name = plain_class(self.class.this_class(), "Invalid this class index")?;
        match self.class.super_class() {
            None => self.require(name == OBJECT, "Invalid superclass index 0")?,
            Some(index) => self.require(
                plain_class(index, "Invalid superclass index")? == OBJECT || !self.class.flags().is_interface(),
                "Interfaces must have java.lang.Object as superclass",
            )?,
        }
        let mut seen = FxHashSet::default();
        self.class.interfaces().try_for_each(|index| {
            let interface = plain_class(index, "Interface name has bad constant pool index")?;
            let problem = format_args!("Duplicate interface name \"{}\"", Text(interface));
            self.require(seen.insert(interface), problem)
        })
    }
}
