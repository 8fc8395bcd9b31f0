//! Registers, memory operands, operand sizes and condition codes.

use std::fmt;

use crate::Label;

/// A general-purpose register. The instruction says how much of it is used.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Reg(u8);

/// A vector register, also used for scalar floating point.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Xmm(u8);

macro_rules! registers {
    ($kind:ident: $($name:ident $number:literal)*) => {
        $(pub const $name: $kind = $kind($number);)*

        impl $kind {
            /// The register with this hardware number.
            pub const fn new(number: u8) -> Self {
                assert!(number < 16);
                Self(number)
            }

            /// The hardware number.
            pub const fn number(self) -> u8 {
                self.0
            }
        }

        impl fmt::Debug for $kind {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(&[$(stringify!($name)),*][usize::from(self.0)].to_lowercase())
            }
        }
    };
}

registers!(Reg: RAX 0 RCX 1 RDX 2 RBX 3 RSP 4 RBP 5 RSI 6 RDI 7 R8 8 R9 9 R10 10 R11 11 R12 12 R13 13 R14 14 R15 15);
registers!(Xmm: XMM0 0 XMM1 1 XMM2 2 XMM3 3 XMM4 4 XMM5 5 XMM6 6 XMM7 7
    XMM8 8 XMM9 9 XMM10 10 XMM11 11 XMM12 12 XMM13 13 XMM14 14 XMM15 15);

/// The width of an integer operand, in bits.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
pub enum Size {
    S8,
    S16,
    S32,
    S64,
}

impl Size {
    pub const fn bytes(self) -> u8 {
        1 << self as u8
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Base {
    None,
    Reg(Reg),
    /// The displacement field holds the label's number.
    Label,
}

/// A memory operand: `[base + index * scale + displacement]` with any part left out, or a label relative to `rip`.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Mem {
    pub(crate) base: Base,
    /// `RSP` stands for no index, as it does in the encoding.
    pub(crate) index: Reg,
    pub(crate) scale_log2: u8,
    pub(crate) displacement: i32,
}

impl Mem {
    /// `[base + displacement]`
    pub const fn base(base: Reg, displacement: i32) -> Mem {
        Mem { base: Base::Reg(base), index: RSP, scale_log2: 0, displacement }
    }

    /// `[base + index * scale + displacement]`, where `scale` is 1, 2, 4 or 8.
    pub const fn indexed(base: Reg, index: Reg, scale: u8, displacement: i32) -> Mem {
        Mem::base(base, displacement).with_index(index, scale)
    }

    /// `[index * scale + displacement]`
    pub const fn scaled(index: Reg, scale: u8, displacement: i32) -> Mem {
        Mem { base: Base::None, index: RSP, scale_log2: 0, displacement }.with_index(index, scale)
    }

    /// `[address]`, for an address below 2 GiB.
    pub const fn absolute(address: u32) -> Mem {
        assert!(address <= i32::MAX as u32);
        Mem { base: Base::None, index: RSP, scale_log2: 0, displacement: address as i32 }
    }

    /// `[rip + distance to label]`
    pub const fn label(label: Label) -> Mem {
        Mem { base: Base::Label, index: RSP, scale_log2: 0, displacement: label.0 as i32 }
    }

    /// The operand `bytes` further on.
    pub const fn offset(self, bytes: i32) -> Mem {
        assert!(!matches!(self.base, Base::Label));
        Mem { displacement: self.displacement + bytes, ..self }
    }

    /// The operand with `index * scale` as its index.
    pub const fn with_index(self, index: Reg, scale: u8) -> Mem {
        debug_assert!(index.0 != RSP.0 && matches!(scale, 1 | 2 | 4 | 8) && !matches!(self.base, Base::Label));
        Mem { index, scale_log2: scale.trailing_zeros() as u8, ..self }
    }

    /// Whether the address depends on `reg`.
    pub fn uses(self, reg: Reg) -> bool {
        self.base == Base::Reg(reg) || (self.index == reg && reg != RSP)
    }
}

/// A register of kind `R`, or memory.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Operand<R> {
    Reg(R),
    Mem(Mem),
}

/// A general register or memory.
pub type Rm = Operand<Reg>;
/// A vector register or memory.
pub type XmmRm = Operand<Xmm>;

impl From<Reg> for Rm {
    fn from(reg: Reg) -> Self {
        Operand::Reg(reg)
    }
}

impl From<Xmm> for XmmRm {
    fn from(reg: Xmm) -> Self {
        Operand::Reg(reg)
    }
}

impl<R> From<Mem> for Operand<R> {
    fn from(mem: Mem) -> Self {
        Operand::Mem(mem)
    }
}

impl XmmRm {
    /// The encoding of an operand does not depend on its register file.
    pub(crate) fn numbered(self) -> Rm {
        match self {
            Operand::Reg(xmm) => Operand::Reg(Reg(xmm.0)),
            Operand::Mem(mem) => Operand::Mem(mem),
        }
    }
}

/// A condition on the flags, in hardware order. Below and above are unsigned; less and greater are signed.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Cond {
    Overflow,
    NoOverflow,
    Below,
    AboveEqual,
    Equal,
    NotEqual,
    BelowEqual,
    Above,
    Sign,
    NotSign,
    Parity,
    NoParity,
    Less,
    GreaterEqual,
    LessEqual,
    Greater,
}

impl Cond {
    /// Every condition, in hardware order.
    #[rustfmt::skip]
    pub const ALL: [Cond; 16] = {
        use Cond::*;
        [Overflow, NoOverflow, Below, AboveEqual, Equal, NotEqual, BelowEqual, Above,
         Sign, NotSign, Parity, NoParity, Less, GreaterEqual, LessEqual, Greater]
    };

    /// The condition that holds when this one does not.
    pub const fn negated(self) -> Cond {
        Self::ALL[self as usize ^ 1]
    }

    /// The same comparison with its operands exchanged.
    pub const fn swapped(self) -> Cond {
        use Cond::*;
        match self {
            Below => Above,
            Above => Below,
            BelowEqual => AboveEqual,
            AboveEqual => BelowEqual,
            Less => Greater,
            Greater => Less,
            LessEqual => GreaterEqual,
            GreaterEqual => LessEqual,
            symmetric => symmetric,
        }
    }
}
