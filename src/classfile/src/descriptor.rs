//! Field and method descriptors. The views expect well-formed descriptors, which [`crate::parse`] guarantees.

use crate::{BasicType, mutf8};

/// One type in descriptor form: `I`, `Ljava/lang/String;`, `[[J`, or `V`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FieldType<'a>(pub &'a [u8]);

impl<'a> FieldType<'a> {
    #[inline]
    pub fn basic(self) -> BasicType {
        BasicType::from_letter(self.0[0]).expect("a checked descriptor")
    }

    /// The name of the class as a `Class` constant spells it (`java/lang/String`, `[[J`), unless it is primitive.
    #[inline]
    pub fn class_name(self) -> Option<&'a [u8]> {
        match self.0 {
            [b'L', name @ .., b';'] => Some(name),
            [b'[', ..] => Some(self.0),
            _ => None,
        }
    }

    pub fn dimensions(self) -> usize {
        self.0.iter().take_while(|&&letter| letter == b'[').count()
    }

    /// The type with one dimension less, if this is an array.
    pub fn component(self) -> Option<Self> {
        self.0.strip_prefix(b"[").map(Self)
    }

    /// The type without any dimensions.
    pub fn element(self) -> Self {
        Self(&self.0[self.dimensions()..])
    }

    /// As written in Java: `int`, `java.lang.String[]`.
    pub fn java_name(self) -> String {
        let element = self.element();
        let name = element.class_name().map_or_else(|| element.basic().name().to_owned(), binary_name);
        name + &"[]".repeat(self.dimensions())
    }
}

/// `java/lang/String` as `java.lang.String`.
pub fn binary_name(internal: &[u8]) -> String {
    mutf8::to_str(internal).replace('/', ".")
}

/// The same in modified UTF-8, which loses no lone surrogate.
pub fn with_dots(internal: &[u8]) -> Vec<u8> {
    internal.iter().map(|&byte| if byte == b'/' { b'.' } else { byte }).collect()
}

/// The name in a `Class` constant as written in Java: `java.lang.String`, `int[]`.
pub fn java_name(class_name: &[u8]) -> String {
    if class_name.starts_with(b"[") { FieldType(class_name).java_name() } else { binary_name(class_name) }
}

/// The package of a class, in internal form; empty for the unnamed package.
pub fn package_of(class_name: &[u8]) -> &[u8] {
    &class_name[..class_name.iter().rposition(|&byte| byte == b'/').unwrap_or(0)]
}

/// `(parameters)result`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MethodDescriptor<'a>(pub &'a [u8]);

impl<'a> MethodDescriptor<'a> {
    #[inline]
    pub fn parameters(self) -> Parameters<'a> {
        Parameters { rest: &self.0[1..] }
    }

    #[inline]
    pub fn result(self) -> FieldType<'a> {
        self.slots_and_result().1
    }

    /// Slots of the parameters, without a receiver.
    #[inline]
    pub fn parameter_slots(self) -> usize {
        self.slots_and_result().0
    }

    /// Both at the cost of one scan.
    #[inline]
    pub fn slots_and_result(self) -> (usize, FieldType<'a>) {
        let mut parameters = self.parameters();
        let slots = parameters.by_ref().map(|parameter| 1 + usize::from(matches!(parameter.0, b"J" | b"D"))).sum();
        (slots, parameters.result())
    }

    /// The parameter types as written in Java: `int, java.lang.String`.
    pub fn java_parameters(self) -> String {
        self.parameters().map(FieldType::java_name).collect::<Vec<_>>().join(", ")
    }
}

/// The parameter types of a [`MethodDescriptor`], first to last.
#[derive(Clone)]
pub struct Parameters<'a> {
    rest: &'a [u8],
}

impl<'a> Parameters<'a> {
    /// The result type, once all parameters have been taken.
    #[inline]
    pub fn result(&self) -> FieldType<'a> {
        FieldType(self.rest.get(1..).unwrap_or_default())
    }
}

impl<'a> Iterator for Parameters<'a> {
    type Item = FieldType<'a>;

    #[inline]
    fn next(&mut self) -> Option<FieldType<'a>> {
        let dimensions = FieldType(self.rest).dimensions();
        let last = match self.rest.get(dimensions)? {
            b')' => return None,
            b'L' => self.rest.iter().position(|&byte| byte == b';')?,
            _ => dimensions,
        };
        let (parameter, rest) = self.rest.split_at(last + 1);
        self.rest = rest;
        Some(FieldType(parameter))
    }
}

/// An array type has at most this many dimensions.
pub const MAX_DIMENSIONS: usize = 255;

/// Whether `name` is a class name in internal form, not that of an array.
pub fn is_class_name(name: &[u8]) -> bool {
    let mut previous = b'/';
    for &byte in name {
        if matches!(byte, b'.' | b';' | b'[') || (byte == b'/' && previous == b'/') {
            return false;
        }
        previous = byte;
    }
    previous != b'/'
}

/// What follows the well-formed field type at the start of `text`.
fn after_field_type(text: &[u8]) -> Option<&[u8]> {
    let dimensions = FieldType(text).dimensions();
    let (&letter, rest) = text[dimensions..].split_first().filter(|_| dimensions <= MAX_DIMENSIONS)?;
    match BasicType::from_letter(letter)? {
        BasicType::Void => None,
        BasicType::Reference => {
            let end = rest.iter().position(|&byte| byte == b';')?;
            is_class_name(&rest[..end]).then(|| &rest[end + 1..])
        }
        _ => Some(rest),
    }
}

pub fn is_field_descriptor(text: &[u8]) -> bool {
    after_field_type(text).is_some_and(<[u8]>::is_empty)
}

pub fn is_method_descriptor(text: &[u8]) -> bool {
    let mut rest = text.strip_prefix(b"(");
    loop {
        match rest {
            None => return false,
            Some([b')', result @ ..]) => return result == b"V" || is_field_descriptor(result),
            Some(parameters) => rest = after_field_type(parameters),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_parenthesis_may_be_part_of_a_class_name() {
        let descriptor = MethodDescriptor(b"(JLa)b;[[D)La)V;");
        assert!(is_method_descriptor(descriptor.0));
        assert_eq!(descriptor.slots_and_result(), (4, FieldType(b"La)V;")));
        assert_eq!(descriptor.java_parameters(), "long, a)b, double[][]");
    }

    #[test]
    fn malformed_descriptors_are_refused() {
        for text in ["", "(", "()", "(V)V", "(L;)V", "(La//b;)V", "(La.b;)V", "()[V", "()II", "(La)V", "I"] {
            assert!(!is_method_descriptor(text.as_bytes()), "{text}");
        }
        assert!(is_field_descriptor(format!("{}I", "[".repeat(255)).as_bytes()));
        assert!(!is_field_descriptor(format!("{}I", "[".repeat(256)).as_bytes()));
    }
}
