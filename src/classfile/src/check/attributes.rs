//! Checks of attributes. One that means nothing where it stands is ignored.

use super::{Checked, Checker};
use crate::bytes::{Reader, Truncated, index_at, u16_at};
use crate::mutf8::Text;
use crate::{AccessFlags, AttributeKind, BasicType, ClassError, Code, CpIndex, FieldInfo, MethodInfo, Tag};
use rustc_hash::FxHashSet;

#[derive(Clone, Copy)]
pub(super) enum Place<'a> {
    Class,
    Field(FieldInfo<'a>),
    Method(MethodInfo<'a>),
    Code(Code<'a>),
    RecordComponent,
}

impl Place<'_> {
    fn admits(self, kind: AttributeKind) -> bool {
        use AttributeKind::*;
        match kind {
            ConstantValue => matches!(self, Self::Field(field) if field.flags().is_static()),
            Code | Exceptions | MethodParameters | AnnotationDefault => matches!(self, Self::Method(_)),
            RuntimeVisibleParameterAnnotations | RuntimeInvisibleParameterAnnotations => {
                matches!(self, Self::Method(_))
            }
            LineNumberTable | LocalVariableTable | LocalVariableTypeTable | StackMapTable => {
                matches!(self, Self::Code(_))
            }
            Synthetic | Deprecated => !matches!(self, Self::Code(_) | Self::RecordComponent),
            Signature | RuntimeVisibleAnnotations | RuntimeInvisibleAnnotations => !matches!(self, Self::Code(_)),
            RuntimeVisibleTypeAnnotations | RuntimeInvisibleTypeAnnotations => !matches!(self, Self::Code(_)),
            InnerClasses | SourceFile | SourceDebugExtension | EnclosingMethod | BootstrapMethods | NestHost
            | NestMembers | Record | PermittedSubclasses => matches!(self, Self::Class),
        }
    }
}

fn may_repeat(kind: AttributeKind) -> bool {
    use AttributeKind::*;
    matches!(kind, LineNumberTable | LocalVariableTable | LocalVariableTypeTable | Synthetic | Deprecated | Exceptions)
}

fn fixed_length(kind: AttributeKind) -> Option<usize> {
    use AttributeKind::*;
    match kind {
        ConstantValue | Signature | SourceFile | NestHost => Some(2),
        EnclosingMethod => Some(4),
        _ => None,
    }
}

/// The rows of a table that starts with its `u16` row count.
fn take_rows<'a, const N: usize>(reader: &mut Reader<'a>) -> Checked<&'a [[u8; N]]> {
    let count = usize::from(reader.u16()?);
    Ok(reader.take(count * N)?.as_chunks().0)
}

impl<'a> Checker<'a> {
    /// Returns the length of the table.
    pub(super) fn check_attributes(&self, table: &'a [u8], place: Place<'a>) -> Checked<usize> {
        let mut reader = Reader::new(table);
        let mut seen = 0u32;
        for _ in 0..reader.u16()? {
            let (name, body) = reader.attribute()?;
            let name = self.text(name, "Invalid attribute name at")?;
            let Some(kind) = AttributeKind::named(name, self.version).filter(|&kind| place.admits(kind)) else {
                continue;
            };
            self.check_company(kind, seen, place)?;
            seen |= 1 << kind as u32;
            if fixed_length(kind).is_some_and(|length| length != body.len()) {
                return Err(self.wrong_length(kind, false));
            }
            let mut body = Reader::new(body);
            let outcome = self.check_body(kind, &mut body, place);
            let is_short = outcome.as_ref().is_err_and(|error| *error == Truncated.into());
            if is_short || (outcome.is_ok() && !body.rest().is_empty()) {
                return Err(self.wrong_length(kind, is_short));
            }
            outcome?;
        }
        Ok(reader.position())
    }

    /// `seen` has a bit for each kind of attribute that came earlier in the table.
    fn check_company(&self, kind: AttributeKind, seen: u32, place: Place<'_>) -> Checked {
        use AttributeKind::*;
        let has = |kind| seen & 1 << kind as u32 != 0;
        let owner = match place {
            Place::Field(_) => " for field",
            Place::Method(_) => " for method",
            _ => "",
        };
        self.require(!has(kind) || may_repeat(kind), format_args!("Multiple {kind:?} attributes{owner}"))?;
        let rival = if kind == NestHost { NestMembers } else { NestHost };
        let conflicts = matches!(kind, NestHost | NestMembers) && has(rival);
        self.require(!conflicts, format_args!("Conflicting {rival:?} and {kind:?} attributes"))
    }

    #[cold]
    fn wrong_length(&self, kind: AttributeKind, is_short: bool) -> ClassError {
        match (kind, is_short) {
            (AttributeKind::Record, true) => Truncated.into(),
            (AttributeKind::BootstrapMethods, true) => self.options.malformed("Short length on BootstrapMethods"),
            (AttributeKind::BootstrapMethods, false) => self.options.malformed("Bad length on BootstrapMethods"),
            _ => self.options.malformed(format_args!("Wrong {kind:?} attribute length")),
        }
    }

    fn check_body(&self, kind: AttributeKind, body: &mut Reader<'a>, place: Place<'a>) -> Checked {
        use AttributeKind::*;
        match (kind, place) {
            (Synthetic | Deprecated, _) => Ok(()),
            (ConstantValue, Place::Field(field)) => self.check_constant_value(field, body.index()?),
            (Code, Place::Method(method)) => self.check_code(method, body),
            (Signature, _) => {
                self.expect(body.index()?, Tag::Utf8, "Invalid Signature attribute at constant pool index")
            }
            (SourceFile, _) => {
                self.expect(body.index()?, Tag::Utf8, "Invalid SourceFile attribute at constant pool index")
            }
            (NestHost, _) => self.expect_listed(body.index()?, Tag::Class, "Nest-host class_info_index"),
            (Exceptions | NestMembers | PermittedSubclasses, _) => {
                let is_final = kind == PermittedSubclasses && self.class.flags().is_final();
                self.require(!is_final, "PermittedSubclasses attribute in final class")?;
                let role = match kind {
                    Exceptions => "Exception class_info_index",
                    NestMembers => "Nest member class_info_index",
                    _ => "Permitted subclass class_info_index",
                };
                take_rows::<2>(body)?.iter().try_for_each(|row| self.expect_listed(index_at(row, 0), Tag::Class, role))
            }
            (EnclosingMethod, _) => {
                self.expect(body.index()?, Tag::Class, "Invalid EnclosingMethod attribute with class index")?;
                self.expect_optional(body.index()?, Tag::NameAndType, "EnclosingMethod method_index")
            }
            (MethodParameters, _) => {
                let count = usize::from(body.u8()?);
                Ok(body.take(4 * count).map(drop)?)
            }
            (InnerClasses, _) => self.check_inner_classes(body),
            (BootstrapMethods, _) => self.check_bootstrap_methods(body),
            (Record, _) => (0..body.u16()?).try_for_each(|_| {
                let mut text = |role| {
                    let index = body.index()?;
                    let problem =
                        format_args!("Invalid constant pool index {} for {role} in Record attribute", index.0);
                    self.pool.try_utf8(index).ok_or_else(|| self.options.malformed(problem))
                };
                let (name, descriptor) = (text("name")?, text("descriptor")?);
                self.check_field_signature(name, descriptor)?;
                Ok(body.take(self.check_attributes(body.rest(), Place::RecordComponent)?).map(drop)?)
            }),
            (LineNumberTable, Place::Code(code)) => {
                let in_code = |row: &[u8; 4]| usize::from(u16_at(row, 0)) < code.bytes().len();
                self.require(take_rows(body)?.iter().all(in_code), "Invalid pc in LineNumberTable")
            }
            (LocalVariableTable | LocalVariableTypeTable, Place::Code(code)) => {
                take_rows(body)?.iter().try_for_each(|row| self.check_local_variable(kind, code, row))
            }
            // The verifier and reflection check the others when they read them.
            _ => Ok(body.take(body.rest().len()).map(drop)?),
        }
    }

    fn check_constant_value(&self, field: FieldInfo<'_>, index: CpIndex) -> Checked {
        let tag = match field.basic_type().on_stack() {
            BasicType::Int => Tag::Integer,
            BasicType::Long => Tag::Long,
            BasicType::Float => Tag::Float,
            BasicType::Double => Tag::Double,
            _ => {
                self.require(field.descriptor() == b"Ljava/lang/String;", "Bad string initial value")?;
                Tag::String
            }
        };
        self.require(self.pool.tag(index) == tag, "Inconsistent constant value type")
    }

    fn check_code(&self, method: MethodInfo<'a>, body: &mut Reader<'a>) -> Checked {
        let code = Code { pool: self.pool, body: body.rest() };
        let (_max_stack, max_locals, length) = (body.u16()?, body.u16()?, body.u32()? as usize);
        self.require((1..=0xffff).contains(&length), format_args!("Invalid method Code length {length}"))?;
        self.require(method.argument_slots() <= max_locals.into(), "Arguments can't fit into locals")?;
        body.take(length)?;
        take_rows::<8>(body)?;
        for handler in code.handlers() {
            self.require(
                handler.start < handler.end && handler.end.index() <= length,
                "Illegal exception table range",
            )?;
            self.require(handler.target.index() < length, "Illegal exception table handler")?;
            let is_class = handler.catch_type.is_none_or(|index| self.pool.tag(index) == Tag::Class);
            self.require(is_class, "Catch type in exception table has bad constant type")?;
        }
        body.take(self.check_attributes(body.rest(), Place::Code(code))?)?;
        self.check_local_variable_rows(code)
    }

    fn check_local_variable(&self, kind: AttributeKind, code: Code<'_>, row: &[u8; 10]) -> Checked {
        let [start, length, slot] = [0, 2, 8].map(|at| usize::from(u16_at(row, at)));
        self.require(start < code.bytes().len(), format_args!("Invalid pc {start} in {kind:?}"))?;
        self.require(start + length <= code.bytes().len(), format_args!("Invalid length {length} in {kind:?}"))?;
        let name = self.text(index_at(row, 4), "Local variable name has bad constant type at")?;
        let descriptor = self.text(index_at(row, 6), "Local variable signature has bad constant type at")?;
        let mut width = 1;
        if kind == AttributeKind::LocalVariableTable {
            self.check_field_signature(name, descriptor)?;
            width = crate::FieldType(descriptor).basic().slots();
        } else {
            self.check_field_name(name)?;
        }
        self.require(slot + width <= code.max_locals().into(), format_args!("Invalid index {slot} in {kind:?}"))
    }

    /// No variable is listed twice, and each generic type belongs to a listed variable.
    fn check_local_variable_rows(&self, code: Code<'_>) -> Checked {
        let keys = |kind| {
            let rows = code.attributes().all(kind).flat_map(crate::bytes::rows::<10>);
            rows.map(|row| [0, 2, 4, 8].map(|at| u16_at(row, at)))
        };
        let name = |key: [u16; 4]| Text(self.pool.utf8(CpIndex(key[2])));
        let distinct = |kind| {
            let mut sorted: smallvec::SmallVec<[_; 16]> = keys(kind).collect();
            sorted.sort_unstable();
            match sorted.windows(2).find(|pair| pair[0] == pair[1] && self.version >= 49) {
                Some(pair) => Err(self
                    .options
                    .malformed(format_args!("Duplicated {kind:?} attribute entry for '{}'", name(pair[0])))),
                None => Ok(sorted),
            }
        };
        let variables = distinct(AttributeKind::LocalVariableTable)?;
        if variables.is_empty() {
            return Ok(());
        }
        match distinct(AttributeKind::LocalVariableTypeTable)?.iter().find(|key| variables.binary_search(key).is_err())
        {
            Some(&key) => {
                let (name, class) = (name(key), self.options.class_name());
                Err(ClassError::format(format!(
                    "LVTT entry for '{name}' in class file {class} does not match any LVT entry"
                )))
            }
            None => Ok(()),
        }
    }

    fn check_inner_classes(&self, body: &mut Reader<'a>) -> Checked {
        let mut seen = FxHashSet::default();
        for row in take_rows::<8>(body)? {
            let (inner, outer) = (index_at(row, 0), index_at(row, 2));
            self.expect_listed(inner, Tag::Class, "inner_class_info_index")?;
            self.expect_optional(outer, Tag::Class, "outer_class_info_index")?;
            self.expect_optional(index_at(row, 4), Tag::Utf8, "inner_name_index")?;
            let in_array = outer.present().is_some_and(|outer| self.pool.class_name(outer).starts_with(b"["));
            self.require(!in_array, "Outer class is an array class in InnerClasses attribute")?;
            self.require(inner != outer, "Class is both outer and inner class")?;
            self.refuse_module(u16_at(row, 6))?;
            self.check_class_flags(AccessFlags::of_class(u16_at(row, 6), self.version))?;
            self.require(self.version < 49 || seen.insert(row), "Duplicate entry in InnerClasses attribute")?;
        }
        if self.version < 49 {
            body.take(body.rest().len())?;
        }
        Ok(())
    }

    fn check_bootstrap_methods(&self, body: &mut Reader<'a>) -> Checked {
        (0..body.u16()?).try_for_each(|_| {
            self.expect_listed(body.index()?, Tag::MethodHandle, "bootstrap_method_index")?;
            take_rows::<2>(body)?.iter().map(|row| index_at(row, 0)).try_for_each(|argument| {
                let problem = format_args!("argument_index {} has bad constant type", argument.0);
                self.require(self.pool.constant(argument).is_some(), problem)
            })
        })
    }
}
