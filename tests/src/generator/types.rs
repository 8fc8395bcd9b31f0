//! The types of generated programs.

use std::fmt;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Scalar {
    Boolean,
    Byte,
    Char,
    Short,
    Int,
    Long,
    Float,
    Double,
    /// `RandomSupport.Box`, which has a field of each of these types.
    Box,
}

impl Scalar {
    pub const NUMBERS: [Self; 7] =
        [Self::Byte, Self::Char, Self::Short, Self::Int, Self::Long, Self::Float, Self::Double];
    pub const ALL: [Self; 9] = [
        Self::Boolean,
        Self::Byte,
        Self::Char,
        Self::Short,
        Self::Int,
        Self::Long,
        Self::Float,
        Self::Double,
        Self::Box,
    ];

    /// The field of `Box` that has this type.
    pub fn field(self) -> &'static str {
        ["z", "b", "c", "s", "i", "l", "f", "d", "link"][self as usize]
    }

    pub fn is_floating(self) -> bool {
        matches!(self, Self::Float | Self::Double)
    }

    /// The binary operators that cannot throw, which also have compound assignments.
    pub fn operators(self) -> &'static [&'static str] {
        match self {
            Self::Box => &[],
            Self::Boolean => &["&", "|", "^"],
            Self::Float | Self::Double => &["+", "+", "-", "*", "/", "%"],
            _ => &["+", "+", "-", "*", "&", "|", "^", "<<", ">>", ">>>"],
        }
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(["boolean", "byte", "char", "short", "int", "long", "float", "double", "Box"][*self as usize])
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Type {
    Scalar(Scalar),
    Array(Scalar),
}

impl Type {
    pub const INT: Self = Self::Scalar(Scalar::Int);
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Scalar(scalar) => write!(f, "{scalar}"),
            Self::Array(element) => write!(f, "{element}[]"),
        }
    }
}
