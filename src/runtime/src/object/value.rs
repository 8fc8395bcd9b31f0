//! Java values on their way between Rust and Java code.

use cortado_classfile::BasicType;

use super::{Handle, Ref};
use crate::Thread;

/// What a field may hold.
pub trait JavaType {
    const TYPE: BasicType;
}

/// A Java primitive, as the Rust type of the same size. `char` is `u16`, and `u8` is a second view of `byte`.
pub trait Primitive: JavaType + Copy + 'static {}

/// Stands for any reference type.
pub enum Object {}

impl JavaType for Object {
    const TYPE: BasicType = BasicType::Reference;
}

/// An argument. The types narrower than `int` travel as `Int`.
#[derive(Clone, Copy)]
pub enum Arg<'a> {
    Int(i32),
    Long(i64),
    Float(f32),
    Double(f64),
    Ref(Option<&'a Handle>),
}

/// A result, or any value that owns its root.
pub enum Value {
    Void,
    Int(i32),
    Long(i64),
    Float(f32),
    Double(f64),
    Ref(Option<Handle>),
}

macro_rules! primitives {
    ($($rust:ty: $java:ident as $variant:ident,)*) => {$(
        impl JavaType for $rust {
            const TYPE: BasicType = BasicType::$java;
        }

        impl Primitive for $rust {}

        impl From<$rust> for Arg<'_> {
            fn from(value: $rust) -> Self {
                Arg::$variant(value.into())
            }
        }
    )*};
}

primitives! {
    bool: Boolean as Int,
    i8: Byte as Int,
    u8: Byte as Int,
    u16: Char as Int,
    i16: Short as Int,
    i32: Int as Int,
    i64: Long as Long,
    f32: Float as Float,
    f64: Double as Double,
}

impl<'a> From<&'a Handle> for Arg<'a> {
    fn from(handle: &'a Handle) -> Arg<'a> {
        Arg::Ref(Some(handle))
    }
}

impl<'a> From<Option<&'a Handle>> for Arg<'a> {
    fn from(handle: Option<&'a Handle>) -> Arg<'a> {
        Arg::Ref(handle)
    }
}

impl Arg<'_> {
    pub const NULL: Arg<'static> = Arg::Ref(None);

    /// The contents of its first argument slot. A reference in it is stale after the next safepoint.
    #[inline]
    pub fn bits(self, t: &Thread) -> u64 {
        match self {
            Arg::Int(value) => value as u32 as u64,
            Arg::Long(value) => value as u64,
            Arg::Float(value) => value.to_bits().into(),
            Arg::Double(value) => value.to_bits(),
            Arg::Ref(handle) => Ref::bits(handle.map(|handle| handle.get(t))).into(),
        }
    }

    pub fn is_wide(self) -> bool {
        matches!(self, Arg::Long(_) | Arg::Double(_))
    }
}

impl Value {
    /// Reads a result register or a slot.
    ///
    /// # Safety
    /// If `basic_type` is a reference, so are `bits`, and it is current.
    #[inline]
    pub unsafe fn from_bits(t: &Thread, basic_type: BasicType, bits: u64) -> Value {
        match basic_type {
            BasicType::Void => Value::Void,
            BasicType::Long => Value::Long(bits as i64),
            BasicType::Float => Value::Float(f32::from_bits(bits as u32)),
            BasicType::Double => Value::Double(f64::from_bits(bits)),
            // SAFETY: the caller's promise.
            BasicType::Reference => Value::Ref(unsafe { Ref::from_bits(t, bits as u32) }.map(|object| object.root(t))),
            _ => Value::Int(bits as i32),
        }
    }

    /// `Void` becomes null.
    pub fn as_arg(&self) -> Arg<'_> {
        match *self {
            Value::Void => Arg::NULL,
            Value::Int(value) => Arg::Int(value),
            Value::Long(value) => Arg::Long(value),
            Value::Float(value) => Arg::Float(value),
            Value::Double(value) => Arg::Double(value),
            Value::Ref(ref handle) => Arg::Ref(handle.as_ref()),
        }
    }

    /// Panics on another type, as do the other accessors.
    pub fn int(self) -> i32 {
        let Value::Int(value) = self else { panic!("not an int") };
        value
    }

    pub fn long(self) -> i64 {
        let Value::Long(value) = self else { panic!("not a long") };
        value
    }

    pub fn object(self) -> Option<Handle> {
        let Value::Ref(handle) = self else { panic!("not a reference") };
        handle
    }
}
