//! What the collector knows of a class: how large its instances are and where their references lie.

use std::ptr::NonNull;

use crate::Slot;
use crate::layout::*;

/// `count` adjacent reference fields, the first of them `offset` bytes into the object.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[repr(C)]
pub struct Run {
    pub offset: u32,
    pub count: u32,
}

/// The kinds of `java.lang.ref.Reference`, strongest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
#[repr(u8)]
pub enum Strength {
    Soft,
    Weak,
    Final,
    Phantom,
}

/// Instances that have more to them than their class says. The [`Host`](crate::Host) knows the rest.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[repr(u8)]
pub enum Special {
    /// A `java.lang.Class`. The statics follow its fields.
    Mirror,
    /// A `java.lang.ClassLoader`, which keeps the root cells of its classes alive.
    Loader,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[repr(u8)]
pub enum Kind {
    Instance,
    PrimitiveArray,
    ReferenceArray,
    Reference(Strength),
    Special(Special),
}

/// The start of every class.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Shape {
    kind: Kind,
    element_shift: u8,
    /// Whether `near_references` names every reference, and all of them are strong.
    pub(crate) is_simple: bool,
    /// The size of an instance; for an array, of what precedes the elements.
    fixed_size: u32,
    /// Bit `i` is set if there is a reference field at byte `4 * i`. Only the runs know of those further on.
    pub(crate) near_references: u64,
    pub(crate) holder: Option<Slot>,
    runs: NonNull<[Run]>,
}

// SAFETY: a shape and its runs are immutable.
unsafe impl Send for Shape {}
// SAFETY: as above.
unsafe impl Sync for Shape {}

impl Shape {
    /// Where generated code finds the `u32` size of an instance, in bytes.
    pub const INSTANCE_SIZE_OFFSET: usize = std::mem::offset_of!(Shape, fixed_size);
    /// Where generated code finds the `u8` logarithm of an array's element size.
    pub const ELEMENT_SHIFT_OFFSET: usize = std::mem::offset_of!(Shape, element_shift);

    /// An ordinary class. `size` counts the header and is rounded up; `runs` include the inherited fields.
    ///
    /// The runs need to live only as long as the class does.
    pub const fn instance(size: u32, runs: &'static [Run]) -> Shape {
        Shape::new(Kind::Instance, size, 0, runs)
    }

    /// A subclass of `java.lang.ref.Reference`. `runs` name all reference fields, `referent` included.
    pub const fn reference(strength: Strength, size: u32, runs: &'static [Run]) -> Shape {
        Shape::new(Kind::Reference(strength), size, 0, runs)
    }

    /// `size` and `runs` describe the declared fields.
    pub const fn special(special: Special, size: u32, runs: &'static [Run]) -> Shape {
        Shape::new(Kind::Special(special), size, 0, runs)
    }

    pub const fn primitive_array(element_shift: u32) -> Shape {
        Shape::new(Kind::PrimitiveArray, ARRAY_ELEMENTS_OFFSET as u32, element_shift, &[])
    }

    pub const fn reference_array() -> Shape {
        Shape::new(Kind::ReferenceArray, ARRAY_ELEMENTS_OFFSET as u32, REFERENCE_SIZE.ilog2(), &[])
    }

    /// Makes each instance keep the object in the root cell `holder` alive, and with it the class.
    /// A class that is never unloaded has no holder.
    pub const fn held_by(self, holder: Option<Slot>) -> Shape {
        Shape { holder, ..self }
    }

    const fn new(kind: Kind, size: u32, element_shift: u32, runs: &'static [Run]) -> Shape {
        let (mut near_references, mut has_far_references) = (0, false);
        let mut index = 0;
        while index < runs.len() {
            let mut bit = runs[index].offset / REFERENCE_SIZE as u32;
            let end = bit + runs[index].count;
            has_far_references |= end > u64::BITS;
            while bit < end && bit < u64::BITS {
                near_references |= 1 << bit;
                bit += 1;
            }
            index += 1;
        }
        Shape {
            kind,
            element_shift: element_shift as u8,
            is_simple: !has_far_references && matches!(kind, Kind::Instance | Kind::PrimitiveArray),
            fixed_size: size.next_multiple_of(OBJECT_ALIGNMENT as u32),
            near_references,
            holder: None,
            runs: NonNull::from_ref(runs),
        }
    }

    #[inline(always)]
    pub const fn kind(&self) -> Kind {
        self.kind
    }

    #[inline(always)]
    pub const fn is_array(&self) -> bool {
        matches!(self.kind, Kind::PrimitiveArray | Kind::ReferenceArray)
    }

    /// The size of an instance in bytes, not counting what a special object adds.
    #[inline(always)]
    pub const fn instance_size(&self) -> usize {
        self.fixed_size as usize
    }

    #[inline(always)]
    pub const fn element_shift(&self) -> u32 {
        self.element_shift as u32
    }

    /// The size in bytes of an array of this class.
    #[inline(always)]
    pub const fn array_size(&self, length: u32) -> usize {
        array_size(self.element_shift(), length)
    }

    /// The reference fields of an instance.
    pub fn runs(&self) -> &[Run] {
        // SAFETY: the runs live as long as the class that this shape starts.
        unsafe { self.runs.as_ref() }
    }
}
