//! What is saved of one compilation. It holds no address: classes are named by key, and all else through them.

use serde::{Deserialize, Serialize};

use super::directory::ClassKey;

/// A position in [`Plan::classes`].
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Serialize, Deserialize)]
pub(super) struct ClassNumber(pub u32);

/// A position in [`Code::objects`].
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Serialize, Deserialize)]
pub(super) struct ObjectNumber(pub u32);

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Serialize, Deserialize)]
pub(super) struct MethodName {
    pub holder: ClassNumber,
    pub index: u16,
}

/// Bytes that are written in one piece, and read in place.
#[derive(Clone, Copy, Deserialize)]
pub(super) struct Bulk<'a>(pub &'a [u8]);

impl Serialize for Bulk<'_> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(self.0)
    }
}

/// What has to have happened before a method is worth compiling as it was, or may run its saved code.
///
/// In an item, a [`Code`] follows it. If none does, the method is compiled from its saved profile.
#[derive(Serialize, Deserialize)]
pub(super) struct Plan {
    /// All must be loaded.
    pub classes: Vec<ClassKey>,
    pub needs: Vec<Need>,
}

/// Once it is met, it stays so.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Serialize, Deserialize)]
pub(super) enum Need {
    Initialized(ClassNumber),
    /// This constant of the holder has resolved to that class.
    Class {
        holder: ClassNumber,
        index: u16,
        class: ClassNumber,
    },
    /// The constant is resolved. Which member that gives follows from its class, which is a need of its own.
    Constant {
        holder: ClassNumber,
        index: u16,
    },
    /// The instruction is linked to this adapter.
    Adapter {
        method: MethodName,
        bci: u16,
        adapter: MethodName,
    },
    /// Where the user's descriptors name the class, they mean it.
    Declared {
        user: ClassNumber,
        class: ClassNumber,
    },
}

#[derive(Serialize, Deserialize)]
pub(super) struct Code<'a> {
    /// What the processor and the options have allowed.
    pub target: u32,
    /// The constant objects, which are all different.
    pub objects: Vec<Shape>,
    /// Each look at the heap, in order, with its outcome. An object is met before it is looked into.
    pub probes: Vec<(Probe, Found)>,
    pub assumptions: Vec<Assumed>,
    /// With zeros for the addresses.
    #[serde(borrow)]
    pub bytes: Bulk<'a>,
    pub relocations: Vec<Relocation>,
    pub frame_size: u32,
    /// See [`Metadata::parts`](crate::optimized::Metadata::parts).
    pub metadata: [Bulk<'a>; 3],
    /// What the metadata's addresses stand for.
    pub symbols: Vec<Symbol>,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug, Serialize, Deserialize)]
pub(super) enum Shape {
    InstanceOf(ClassNumber),
    MirrorOf(ClassNumber),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Serialize, Deserialize)]
pub(super) enum Probe {
    Mirror(ClassNumber),
    Constant {
        holder: ClassNumber,
        index: u16,
    },
    Appendix {
        method: MethodName,
        bci: u16,
    },
    Reference {
        object: ObjectNumber,
        offset: u32,
    },
    Number {
        object: ObjectNumber,
        offset: u32,
        size: u8,
    },
    Length(ObjectNumber),
    /// What `invokeBasic` runs for this handle, or the method of this `MemberName`.
    Target(ObjectNumber),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Serialize, Deserialize)]
pub(super) enum Found {
    /// Zero-extended. Null is 0.
    Bits(u64),
    Object(ObjectNumber),
    Method(MethodName),
}

/// An [`Assumption`](crate::speculation::Assumption).
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) enum Assumed {
    OnlyClass { of: ClassNumber, is: ClassNumber },
    NeverOverridden(MethodName),
    NeverPatched(ClassNumber),
    CallSiteTarget { site: ObjectNumber, target: ObjectNumber },
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Relocation {
    pub offset: u32,
    pub form: Form,
    pub symbol: Symbol,
}

/// How a field of the code holds an address.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Serialize, Deserialize)]
pub enum Form {
    Narrow,
    Wide,
    /// In 32 bits, from the end of the field.
    Relative,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) enum Symbol {
    /// With an offset into it.
    Class(ClassNumber, u32),
    Method(MethodName, u32),
    /// The key by which the method of an interface is looked up.
    Selector(MethodName),
    /// A cell that holds the object.
    Cell(ObjectNumber),
    /// The method's entry into the interpreter.
    LastingEntry(MethodName),
    /// By the optimizer's numbering.
    Stub(u32),
    /// An offset into the code itself.
    Own(u32),
    /// A function of `libjvm.so`, by its distance from a fixed one.
    Function(i32),
}

impl Form {
    pub(super) fn size(self) -> usize {
        if self == Form::Wide { size_of::<u64>() } else { size_of::<u32>() }
    }

    /// The address that a field at `place` stands for.
    pub(super) fn read(self, field: &[u8], place: u32) -> u64 {
        let narrow = || bytemuck::pod_read_unaligned::<u32>(&field[..self.size()]);
        match self {
            Form::Narrow => narrow().into(),
            Form::Wide => bytemuck::pod_read_unaligned(&field[..self.size()]),
            Form::Relative => narrow().wrapping_add(place + self.size() as u32).into(),
        }
    }

    pub(super) fn write(self, field: &mut [u8], place: u32, address: u64) {
        let from = if self == Form::Relative { u64::from(place) + self.size() as u64 } else { 0 };
        field[..self.size()].copy_from_slice(&address.wrapping_sub(from).to_le_bytes()[..self.size()]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_reads_back_from_either_side_of_its_field() {
        for (form, address) in [(Form::Narrow, 0x7fff_0000), (Form::Wide, 1 << 46), (Form::Relative, 0x1000)] {
            for place in [0x10, 0x7000_0000] {
                let mut field = [0xcc; 9];
                form.write(&mut field, place, address);
                assert_eq!((form.read(&field, place), field[form.size()]), (address, 0xcc));
            }
        }
    }
}
