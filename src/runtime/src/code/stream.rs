//! The interpreter's private copy of a method's bytecode, and the sites that go with it.
//!
//! The *stream* has the length and the instruction boundaries of the bytecode, so a position in it is a `bci`. It
//! differs in these ways:
//!
//! - 16-bit operands are little-endian, and returns know the method's result type and whether it holds a lock.
//! - Loads and stores have no types, and some opcodes are a [`Fusion`](super::Fusion) of two.
//! - An operand that named a constant of the pool is the number of a [`Site`], which holds what the constant resolves
//!   to. The bytes after that operand in `invokeinterface` and `invokedynamic` are `nop`s.
//! - Linking fills the site and then replaces the opcode by a [`Quick`] one. While a class is being initialized only
//!   the site is filled, so that each execution checks again.

use std::mem::offset_of;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};

use cortado_classfile::{BasicType, Code, Instruction, Opcode, OpcodeFlags};

use super::fusion::{fuse, untyped};

/// What an instruction needs of its constant.
///
/// | instruction | `target` | `detail` |
/// | --- | --- | --- |
/// | field access | the offset | the cell of the mirror if static, plus [`Link::VOLATILE`] for such a store |
/// | call | see [`Dispatch`] | argument slots, then the `Dispatch`, a byte each |
/// | call with an appendix | the method | the cell of the appendix |
/// | `new` | the class | the size in units of a reference, or [`Link::NEVER_FITS`] |
/// | other uses of a class | the class; for `anewarray` that of the array | |
/// | `ldc` | the low half of the value, or the cell of the object | the high half |
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Link {
    pub target: u32,
    pub detail: u32,
}

impl Link {
    pub const VOLATILE: u32 = 1;
    /// A size that sends every allocation to the runtime.
    pub const NEVER_FITS: u32 = u32::MAX;
    pub const TARGET_OFFSET: i32 = offset_of!(Link, target) as i32;
    pub const DETAIL_OFFSET: i32 = offset_of!(Link, detail) as i32;
    pub const DISPATCH_OFFSET: i32 = Self::DETAIL_OFFSET + 1;
}

/// A [`Link`] that threads share.
#[repr(transparent)]
pub struct Site(AtomicU64);

impl Site {
    pub fn get(&self) -> Link {
        bytemuck::cast(self.0.load(Acquire))
    }

    /// For a link that every thread arrives at. It replaces what a plan had expected.
    pub(super) fn set(&self, link: Link) {
        self.0.store(bytemuck::cast(link), Release);
    }

    /// Fills an empty site, and says whether it was one.
    pub(super) fn set_once(&self, link: Link) -> bool {
        self.0.compare_exchange(0, bytemuck::cast(link), AcqRel, Acquire).is_ok()
    }

    pub fn address(&self) -> u32 {
        self.0.as_ptr() as usize as u32
    }
}

/// How a call finds its method.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Dispatch {
    /// The target is the method.
    Static,
    /// The same, after a null check of the receiver.
    Direct,
    /// The target is the offset of the method's slot in a class.
    Virtual,
    /// The target is a selector, which is a key in the lookup table of the receiver's class.
    Interface,
    /// The target is an adapter that takes one more argument: `invokedynamic` and calls of handles.
    Appendix,
}

/// A linked instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quick {
    GetField(BasicType),
    PutField(BasicType),
    GetStatic(BasicType),
    PutStatic(BasicType),
    /// With the slots of the result.
    Invoke(Dispatch, u8),
    /// `ldc`, whose operand is one byte.
    NearConstant(BasicType),
    Constant(BasicType),
    New,
    NewArray,
    CheckCast,
    InstanceOf,
    /// `ireturn` of a type narrower than `int`. Like the next two, it has no site and is in the stream from the start.
    NarrowReturn(BasicType),
    /// Any return of a synchronized method.
    UnlockAndReturn,
    /// The return of `Object`'s constructor.
    RegisterAndReturn,
}

impl Quick {
    /// The quick opcodes follow the standard ones in this order. Types that move alike share an opcode.
    #[rustfmt::skip]
    pub const ALL: &[Quick] = {
        use {BasicType::*, Dispatch::*, Quick::*};
        &[
            GetField(Int), GetField(Byte), GetField(Char), GetField(Short), GetField(Long),
            PutField(Reference), PutField(Int), PutField(Boolean), PutField(Byte), PutField(Short), PutField(Long),
            GetStatic(Int), GetStatic(Byte), GetStatic(Char), GetStatic(Short), GetStatic(Long),
            PutStatic(Reference), PutStatic(Int), PutStatic(Boolean), PutStatic(Byte), PutStatic(Short), PutStatic(Long),
            Invoke(Static, 0), Invoke(Static, 1), Invoke(Static, 2),
            Invoke(Direct, 0), Invoke(Direct, 1), Invoke(Direct, 2),
            Invoke(Virtual, 0), Invoke(Virtual, 1), Invoke(Virtual, 2),
            Invoke(Interface, 0), Invoke(Interface, 1), Invoke(Interface, 2),
            Invoke(Appendix, 0), Invoke(Appendix, 1), Invoke(Appendix, 2),
            NearConstant(Reference), NearConstant(Int), Constant(Reference), Constant(Int), Constant(Long),
            New, NewArray, CheckCast, InstanceOf,
            NarrowReturn(Boolean), NarrowReturn(Byte), NarrowReturn(Char), NarrowReturn(Short),
            UnlockAndReturn, RegisterAndReturn,
        ]
    };

    pub fn byte(self) -> u8 {
        use {BasicType::*, Quick::*};
        let bits = |held| match held {
            Float => Int,
            Double => Long,
            other => other,
        };
        let loaded = |held| match held {
            Boolean => Byte,
            Reference => Int,
            other => bits(other),
        };
        let stored = |held| if held == Char { Short } else { bits(held) };
        let shared = match self {
            GetField(held) => GetField(loaded(held)),
            GetStatic(held) => GetStatic(loaded(held)),
            PutField(held) => PutField(stored(held)),
            PutStatic(held) => PutStatic(stored(held)),
            NearConstant(held) => NearConstant(bits(held.on_stack())),
            Constant(held) => Constant(bits(held.on_stack())),
            other => other,
        };
        static BYTES: [u8; 1 << u8::BITS] = {
            let (mut bytes, mut number) = ([0; _], 0);
            while number < Quick::ALL.len() {
                bytes[Quick::ALL[number].key()] = (Opcode::COUNT + number) as u8;
                number += 1;
            }
            bytes
        };
        BYTES[shared.key()]
    }

    /// A number below 256 that differs for each value.
    const fn key(self) -> usize {
        use Quick::*;
        let (variant, detail) = match self {
            GetField(held) => (0, held as u8),
            PutField(held) => (1, held as u8),
            GetStatic(held) => (2, held as u8),
            PutStatic(held) => (3, held as u8),
            NearConstant(held) => (4, held as u8),
            Constant(held) => (5, held as u8),
            NarrowReturn(held) => (6, held as u8),
            Invoke(dispatch, slots) => (7, 3 * dispatch as u8 + slots),
            New => (8, 0),
            NewArray => (9, 0),
            CheckCast => (10, 0),
            InstanceOf => (11, 0),
            UnlockAndReturn => (12, 0),
            RegisterAndReturn => (13, 0),
        };
        variant << 4 | detail as usize
    }

    pub fn from_byte(byte: u8) -> Option<Quick> {
        Self::ALL.get(usize::from(byte).checked_sub(Opcode::COUNT)?).copied()
    }
}

/// Whether the instruction has a site, and must be linked before it can run.
pub fn has_site(opcode: Opcode) -> bool {
    use Opcode::*;
    matches!(opcode, Ldc | LdcW | Ldc2W | Anewarray | Checkcast | Instanceof) || (Getstatic..=New).contains(&opcode)
}

/// The opcode that returns a `result`.
pub(super) fn return_opcode(result: BasicType) -> u8 {
    match result.slots() {
        _ if result.on_stack() != result => Quick::NarrowReturn(result).byte(),
        0 => Opcode::Return as u8,
        1 => Opcode::Ireturn as u8,
        _ => Opcode::Lreturn as u8,
    }
}

/// Makes the stream of `code`, whose returns become `returns`, and counts its sites.
pub(super) fn translate(code: Code<'_>, returns: u8) -> (Vec<u8>, usize) {
    // The interpreter may look one byte past the end.
    let mut stream = [code.bytes(), &[0]].concat();
    let is_near = |instruction: &Instruction<'_>| instruction.bytes()[0] == Opcode::Ldc as u8;
    // An operand of one byte reaches 256 sites, and names no more constants than that: those sites come first.
    let mut near_constants = Vec::new();
    let mut far_operands = Vec::new();
    let mut previous = (Opcode::Nop, 0);
    for instruction in code.instructions() {
        let (opcode, at) = (instruction.opcode, instruction.bci.index());
        let own = untyped(Opcode::from_byte(stream[at]).expect("the instruction was decoded"));
        stream[at] = own as u8;
        // Only 0 and 1 are fused with a return, and they need no narrowing.
        let does_more = opcode.is(OpcodeFlags::RETURNS)
            && matches!(Quick::from_byte(returns), Some(Quick::UnlockAndReturn | Quick::RegisterAndReturn));
        if let Some(pair) = fuse(previous.0, own).filter(|_| !does_more) {
            stream[previous.1] = pair as u8;
        }
        previous = (own, at);
        if is_near(&instruction) {
            let constant = instruction.cp_index();
            stream[at + 1] = near_constants.iter().position(|&seen| seen == constant).unwrap_or_else(|| {
                near_constants.push(constant);
                near_constants.len() - 1
            }) as u8;
        } else if has_site(opcode) {
            far_operands.push(at + 1);
            stream[at + 3..instruction.next().index()].fill(Opcode::Nop as u8);
        } else if instruction.bytes().len() == 3 && (opcode == Opcode::Sipush || opcode.is(OpcodeFlags::BRANCHES)) {
            stream.swap(at + 1, at + 2);
        } else if opcode.is(OpcodeFlags::RETURNS) {
            stream[at] = returns;
        } else if instruction.bytes()[0] == Opcode::Wide as u8 {
            stream[at + 2..instruction.next().index()].chunks_mut(2).for_each(<[u8]>::reverse);
        }
    }
    for (number, &at) in (near_constants.len()..).zip(&far_operands) {
        stream[at..at + 2].copy_from_slice(&(number as u16).to_le_bytes());
    }
    (stream, near_constants.len() + far_operands.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quick_opcodes_decode_to_themselves() {
        Quick::ALL.iter().for_each(|&quick| assert_eq!(Quick::from_byte(quick.byte()), Some(quick)));
    }

    #[test]
    fn access_of_any_type_has_an_opcode_of_its_width() {
        for held in BasicType::ALL.into_iter().filter(|&held| held != BasicType::Void) {
            for access in [Quick::GetField, Quick::PutField, Quick::GetStatic, Quick::PutStatic] {
                let shared = Quick::from_byte(access(held).byte());
                assert!(BasicType::ALL.iter().any(|&it| Some(access(it)) == shared && it.size() == held.size()));
            }
        }
    }
}
