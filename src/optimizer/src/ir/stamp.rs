//! What is known about a value beyond its type.

use super::{ClassId, MemType, Type};

/// What is known about a reference.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ObjectStamp {
    /// Unless it is null, it is an instance of this class. The verifier does not check interfaces, so one stands
    /// here only after a cast.
    pub class: Option<ClassId>,
    /// It is not of a subclass.
    pub exact: bool,
    pub non_null: bool,
}

impl ObjectStamp {
    pub const ANY: ObjectStamp = ObjectStamp { class: None, exact: false, non_null: false };
    pub const NON_NULL: ObjectStamp = ObjectStamp { class: None, exact: false, non_null: true };

    /// Null, or an instance of `class` or a subclass.
    pub fn of(class: ClassId) -> ObjectStamp {
        ObjectStamp { class: Some(class), exact: false, non_null: false }
    }

    /// An object of just this class.
    pub fn exactly(class: ClassId) -> ObjectStamp {
        ObjectStamp { class: Some(class), exact: true, non_null: true }
    }

    pub fn and_non_null(self) -> ObjectStamp {
        ObjectStamp { non_null: true, ..self }
    }
}

/// The signed bounds of an integer, both included.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Range {
    pub low: i64,
    pub high: i64,
}

impl Range {
    pub const BOOLEAN: Range = Range::new(0, 1);
    pub const LENGTH: Range = Range::new(0, i32::MAX as i64);

    pub const fn new(low: i64, high: i64) -> Range {
        Range { low, high }
    }

    pub fn point(value: i64) -> Range {
        Range::new(value, value)
    }

    pub fn full(ty: Type) -> Range {
        match ty {
            Type::I32 => Range::new(i32::MIN.into(), i32::MAX.into()),
            _ => Range::new(i64::MIN, i64::MAX),
        }
    }

    /// The values that a load of `ty` can give.
    pub fn stored(ty: MemType) -> Range {
        match ty {
            MemType::I8 => Range::new(i8::MIN.into(), i8::MAX.into()),
            MemType::U8 => Range::new(0, u8::MAX.into()),
            MemType::I16 => Range::new(i16::MIN.into(), i16::MAX.into()),
            MemType::U16 => Range::new(0, u16::MAX.into()),
            _ => Range::full(ty.value_type()),
        }
    }

    /// The mathematical bounds `low..=high`, if a value of type `ty` can hold them all.
    pub fn fitting(ty: Type, low: i128, high: i128) -> Option<Range> {
        let full = Range::full(ty);
        (low >= full.low.into() && high <= full.high.into()).then(|| Range::new(low as i64, high as i64))
    }

    pub fn as_point(self) -> Option<i64> {
        (self.low == self.high).then_some(self.low)
    }

    pub fn is_non_negative(self) -> bool {
        self.low >= 0
    }

    pub fn contains(self, value: i64) -> bool {
        (self.low..=self.high).contains(&value)
    }

    pub fn is_within(self, outer: Range) -> bool {
        self.low >= outer.low && self.high <= outer.high
    }

    pub fn union(self, other: Range) -> Range {
        Range::new(self.low.min(other.low), self.high.max(other.high))
    }

    /// The values in both. If there are none the code cannot run, and any answer will do.
    pub fn intersect(self, other: Range) -> Range {
        let both = Range::new(self.low.max(other.low), self.high.min(other.high));
        if both.low <= both.high { both } else { self }
    }
}
