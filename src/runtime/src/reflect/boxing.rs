//! Boxing, unboxing and widening, as reflection applies them.

use cortado_classfile::BasicType;

use crate::jdk::reflect as rows;
use crate::{Handle, Ref, Thread, Throws, Value};

macro_rules! boxes {
    ($($basic:ident $class:ident $variant:ident |$value:ident| $narrowed:expr;)*) => {
        /// The internal name of the class that boxes a primitive.
        pub fn box_class_name(primitive: BasicType) -> &'static str {
            match primitive {
                $(BasicType::$basic => rows::$class::CLASS.name,)*
                _ => unreachable!("{primitive:?} has no box"),
            }
        }

        /// The type and the value in a box; `None` for any other object.
        pub fn unbox(object: Ref<'_>) -> Option<(BasicType, Value)> {
            let class = object.class();
            $(if class.name() == rows::$class::CLASS.name.as_bytes() && class.loader().is_boot() {
                return Some((BasicType::$basic, Value::$variant(object.read(&rows::$class::value).into())));
            })*
            None
        }

        /// A new box for a primitive of `basic_type`. A reference stays as it is, and `void` becomes null.
        pub fn boxed(t: &mut Thread, basic_type: BasicType, value: Value) -> Throws<Option<Handle>> {
            match (basic_type, value) {
                $((BasicType::$basic, Value::$variant($value)) => {
                    let object = rows::$class::CLASS.allocate(t)?;
                    object.get(t).write(&rows::$class::value, $narrowed);
                    Ok(Some(object))
                })*
                (_, Value::Void) => Ok(None),
                (_, other) => Ok(other.object()),
            }
        }
    };
}

boxes! {
    Int Integer Int |value| value;
    Long Long Long |value| value;
    Boolean Boolean Int |value| value & 1 != 0;
    Double Double Double |value| value;
    Float Float Float |value| value;
    Char Character Int |value| value as u16;
    Byte Byte Int |value| value as i8;
    Short Short Int |value| value as i16;
}

/// Applies an identity or widening primitive conversion (JLS 5.1.2), if there is one.
pub fn widen(from: BasicType, value: Value, to: BasicType) -> Option<Value> {
    use BasicType::*;
    Some(match (from, value, to) {
        (_, value, _) if from == to => value,
        (Boolean, ..) => return None,
        (Byte, value, Short) | (Byte | Short | Char, value, Int) => value,
        (_, Value::Int(value), Long) => Value::Long(value.into()),
        (_, Value::Int(value), Float) => Value::Float(value as f32),
        (_, Value::Int(value), Double) => Value::Double(value.into()),
        (_, Value::Long(value), Float) => Value::Float(value as f32),
        (_, Value::Long(value), Double) => Value::Double(value as f64),
        (_, Value::Float(value), Double) => Value::Double(value.into()),
        _ => return None,
    })
}
