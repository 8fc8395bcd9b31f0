//! The machine's registers as the allocator sees them: one numbering for both files.

use std::fmt;
use std::ops::{BitAnd, BitOr, BitOrAssign, Sub};

use cortado_x64::{R8, R9, R10, R11, R14, R15, RAX, RBP, RCX, RDI, RDX, RSI, RSP, Reg, XMM14, XMM15, Xmm};

use crate::ir::Type;

/// Never allocated: holds a value for the length of one instruction, or on its way from memory to memory.
pub const SCRATCH: Xmm = XMM15;
/// Never allocated: breaks cycles of moves, and is a second scratch register.
pub const SPARE: Xmm = XMM14;

/// A general register (0 to 15) or a vector register (16 to 31).
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Register(u8);

impl Register {
    pub const COUNT: usize = 32;

    pub const fn general(reg: Reg) -> Register {
        Register(reg.number())
    }

    pub const fn vector(xmm: Xmm) -> Register {
        Register(16 + xmm.number())
    }

    #[inline]
    pub const fn index(self) -> usize {
        self.0 as usize % Self::COUNT
    }

    pub const fn is_general(self) -> bool {
        self.0 < 16
    }

    #[inline]
    pub fn reg(self) -> Reg {
        Reg::new(self.0)
    }

    #[inline]
    pub fn xmm(self) -> Xmm {
        Xmm::new(self.0.wrapping_sub(16))
    }
}

impl fmt::Debug for Register {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_general() { self.reg().fmt(f) } else { self.xmm().fmt(f) }
    }
}

/// A set of registers, which iterates from the lowest.
#[derive(Clone, Copy, PartialEq, Eq, Default, Debug)]
pub struct RegisterSet(u32);

impl RegisterSet {
    pub const EMPTY: RegisterSet = RegisterSet(0);
    /// All but the stack and frame pointers, the heap base and the thread.
    pub const GENERAL: RegisterSet = RegisterSet(0xffff & !RegisterSet::of(&[RSP, RBP, R14, R15]).0);
    pub const VECTOR: RegisterSet = RegisterSet(((1 << SPARE.number()) - 1) << 16);
    pub const ALL: RegisterSet = RegisterSet(Self::GENERAL.0 | Self::VECTOR.0);
    /// What a C function may change.
    pub const C_VOLATILE: RegisterSet =
        RegisterSet(RegisterSet::of(&[RAX, RCX, RDX, RSI, RDI, R8, R9, R10, R11]).0 | Self::VECTOR.0);

    pub const fn of(regs: &[Reg]) -> RegisterSet {
        match regs {
            [] => RegisterSet::EMPTY,
            [first, rest @ ..] => RegisterSet(1 << first.number() | RegisterSet::of(rest).0),
        }
    }

    /// The registers that can hold a value of type `ty`.
    #[inline]
    pub fn holding(ty: Type) -> RegisterSet {
        if matches!(ty, Type::F32 | Type::F64 | Type::Vector) { Self::VECTOR } else { Self::GENERAL }
    }

    #[inline]
    pub fn contains(self, register: Register) -> bool {
        self.0 >> register.index() & 1 != 0
    }

    #[inline]
    pub fn set(&mut self, register: Register, present: bool) {
        self.0 = self.0 & !(1 << register.index()) | u32::from(present) << register.index();
    }

    #[inline]
    pub fn insert(&mut self, register: Register) {
        self.set(register, true);
    }

    #[inline]
    pub fn first(self) -> Option<Register> {
        (self.0 != 0).then(|| Register(self.0.trailing_zeros() as u8))
    }

    pub fn len(self) -> usize {
        self.0.count_ones() as usize
    }

    #[inline]
    pub fn iter(mut self) -> impl Iterator<Item = Register> {
        std::iter::from_fn(move || {
            let first = self.first()?;
            self.0 &= self.0 - 1;
            Some(first)
        })
    }
}

impl BitOr for RegisterSet {
    type Output = RegisterSet;

    #[inline]
    fn bitor(self, other: RegisterSet) -> RegisterSet {
        RegisterSet(self.0 | other.0)
    }
}

impl BitOrAssign for RegisterSet {
    #[inline]
    fn bitor_assign(&mut self, other: RegisterSet) {
        self.0 |= other.0;
    }
}

impl BitAnd for RegisterSet {
    type Output = RegisterSet;

    #[inline]
    fn bitand(self, other: RegisterSet) -> RegisterSet {
        RegisterSet(self.0 & other.0)
    }
}

impl Sub for RegisterSet {
    type Output = RegisterSet;

    #[inline]
    fn sub(self, other: RegisterSet) -> RegisterSet {
        RegisterSet(self.0 & !other.0)
    }
}
