//! Checks of fields and methods.

use super::attributes::Place;
use super::{Checked, Checker};
use crate::mutf8::Text;
use crate::{AccessFlags as F, FieldInfo, MethodInfo};
use rustc_hash::{FxBuildHasher, FxHashSet};

fn has_one_visibility(flags: F) -> bool {
    (flags & (F::PUBLIC | F::PRIVATE | F::PROTECTED)).bits().count_ones() <= 1
}

impl<'a> Checker<'a> {
    fn check_distinct(&self, what: &str, members: impl ExactSizeIterator<Item = (&'a [u8], &'a [u8])>) -> Checked {
        let mut seen = FxHashSet::with_capacity_and_hasher(members.len(), FxBuildHasher);
        members.into_iter().try_for_each(|(name, descriptor)| {
            let is_new = seen.insert((name, descriptor));
            let (name, descriptor) = (Text(name), Text(descriptor));
            self.require(is_new, format_args!("Duplicate {what} name \"{name}\" with signature \"{descriptor}\""))
        })
    }

    pub(super) fn check_fields(&self) -> Checked {
        for field in self.class.fields() {
            if !self.field_flags_are_legal(field) {
                return Err(self.illegal_flags("field", field.name(), field.flags()));
            }
            self.check_field_signature(field.name(), field.descriptor())?;
            self.check_attributes(field.attributes().table, Place::Field(field))?;
        }
        self.check_distinct("field", self.class.fields().map(|field| (field.name(), field.descriptor())))
    }

    fn field_flags_are_legal(&self, field: FieldInfo<'_>) -> bool {
        let flags = field.flags();
        if self.class.flags().is_interface() {
            let ignored = if self.version >= 49 { F::SYNTHETIC } else { F::SYNTHETIC | F::ENUM };
            return flags - ignored == F::PUBLIC | F::STATIC | F::FINAL;
        }
        has_one_visibility(flags) && !flags.contains(F::FINAL | F::VOLATILE)
    }

    pub(super) fn check_methods(&self) -> Checked {
        for method in self.class.methods() {
            let (name, flags) = (method.name(), method.flags());
            let in_interface = self.class.flags().is_interface();
            self.require(!in_interface || name != b"<init>", "Interface cannot have a method named <init>")?;
            self.check_method_signature(name, method.descriptor())?;
            if name == b"<clinit>" {
                let is_static = method.raw_flags() & F::STATIC.bits() != 0;
                self.require(is_static || self.version < 51, "Method <clinit> is not static")?;
            } else if !self.method_flags_are_legal(method) {
                return Err(self.illegal_flags("method", name, flags));
            }

            match (flags.intersects(F::NATIVE | F::ABSTRACT), method.code().is_some()) {
                (true, true) => self.require(false, "Code attribute in native or abstract methods")?,
                (false, false) => {
                    self.require(false, "Absent Code attribute in method that is not native or abstract")?
                }
                _ => self.check_attributes(method.attributes().table, Place::Method(method)).map(drop)?,
            }
        }
        self.check_distinct("method", self.class.methods().map(|method| (method.name(), method.descriptor())))
    }

    fn method_flags_are_legal(&self, method: MethodInfo<'_>) -> bool {
        let flags = method.flags();
        let from = |version, bits| if self.version >= version { bits } else { F::empty() };
        let strict = if self.version < 61 { F::STRICT } else { F::empty() };
        let mut forbidden = F::empty();
        if flags.is_abstract() {
            forbidden = F::FINAL | F::NATIVE | F::STATIC | from(49, F::SYNCHRONIZED | strict);
        }
        let has_required = if !self.class.flags().is_interface() {
            if method.name() == b"<init>" {
                forbidden = F::STATIC | F::FINAL | F::SYNCHRONIZED | F::NATIVE | F::ABSTRACT | from(49, F::BRIDGE);
            }
            has_one_visibility(flags) && !flags.contains(F::ABSTRACT | F::PRIVATE)
        } else if self.version >= 52 {
            forbidden |= F::NATIVE | F::PROTECTED | F::FINAL | F::SYNCHRONIZED;
            flags.is_public() != flags.is_private() && !flags.contains(F::ABSTRACT | F::PRIVATE)
        } else {
            forbidden |= from(49, F::PRIVATE | F::PROTECTED);
            flags.contains(F::PUBLIC | F::ABSTRACT)
        };
        has_required && !flags.intersects(forbidden)
    }
}
