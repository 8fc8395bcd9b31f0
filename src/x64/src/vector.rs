//! Floating-point and vector instructions. One table serves the SSE and the VEX encodings.

use crate::encode::{Immediate, Map, Opcode, Prefix};
use crate::{Assembler, Mem, Reg, Rm, Size, XMM0, Xmm, XmmRm};

/// The width of a VEX operation, in bits. Scalar operations take `W128`.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Width {
    W128,
    W256,
}

/// Rows are `mnemonic prefix map opcode`, then `wide` if the W bit is set.
macro_rules! vector_operations {
    ($($name:ident $prefix:ident $map:ident $byte:literal $($wide:ident)?,)*) => {
        /// An operation, named by its SSE mnemonic (or, if only VEX has it, by that without the `v`).
        #[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
        pub enum VecOp {
            $($name),*
        }

        impl VecOp {
            const OPCODES: &[Opcode] = &[$(Opcode {
                wide: !stringify!($($wide)?).is_empty(),
                ..Opcode::new(Prefix::$prefix, Map::$map, $byte)
            }),*];

            /// Every operation.
            pub const ALL: &[VecOp] = &[$(VecOp::$name),*];
        }
    };
}

vector_operations! {
    Movss PF3 M0F 0x10, Movsd PF2 M0F 0x10, Movups None M0F 0x10, Movaps None M0F 0x28, Movdqu PF3 M0F 0x6f,
    Addss PF3 M0F 0x58, Addsd PF2 M0F 0x58, Addps None M0F 0x58, Addpd P66 M0F 0x58,
    Subss PF3 M0F 0x5c, Subsd PF2 M0F 0x5c, Subps None M0F 0x5c, Subpd P66 M0F 0x5c,
    Mulss PF3 M0F 0x59, Mulsd PF2 M0F 0x59, Mulps None M0F 0x59, Mulpd P66 M0F 0x59,
    Divss PF3 M0F 0x5e, Divsd PF2 M0F 0x5e, Divps None M0F 0x5e, Divpd P66 M0F 0x5e,
    Minss PF3 M0F 0x5d, Minsd PF2 M0F 0x5d,
    Maxss PF3 M0F 0x5f, Maxsd PF2 M0F 0x5f,
    Sqrtss PF3 M0F 0x51, Sqrtsd PF2 M0F 0x51, Sqrtps None M0F 0x51, Sqrtpd P66 M0F 0x51,
    Cmpps None M0F 0xc2, Cmppd P66 M0F 0xc2,
    Roundss P66 M3A 0x0a, Roundsd P66 M3A 0x0b,
    Ucomiss None M0F 0x2e, Ucomisd P66 M0F 0x2e,
    Andps None M0F 0x54, Orps None M0F 0x56, Xorps None M0F 0x57,
    Cvtss2sd PF3 M0F 0x5a, Cvtsd2ss PF2 M0F 0x5a, Cvtps2pd None M0F 0x5a, Cvtpd2ps P66 M0F 0x5a,
    Cvtdq2ps None M0F 0x5b, Cvtdq2pd PF3 M0F 0xe6, Cvttps2dq PF3 M0F 0x5b, Cvttpd2dq P66 M0F 0xe6,
    Cvtsi2ss PF3 M0F 0x2a, Cvtsi2sd PF2 M0F 0x2a, Cvttss2si PF3 M0F 0x2c, Cvttsd2si PF2 M0F 0x2c,
    Fmadd231ss P66 M38 0xb9, Fmadd231sd P66 M38 0xb9 wide, Fmadd231ps P66 M38 0xb8, Fmadd231pd P66 M38 0xb8 wide,
    Paddb P66 M0F 0xfc, Paddw P66 M0F 0xfd, Paddd P66 M0F 0xfe, Paddq P66 M0F 0xd4,
    Psubb P66 M0F 0xf8, Psubw P66 M0F 0xf9, Psubd P66 M0F 0xfa, Psubq P66 M0F 0xfb,
    Pmullw P66 M0F 0xd5, Pmulld P66 M38 0x40, Pmuldq P66 M38 0x28, Pmuludq P66 M0F 0xf4,
    Pand P66 M0F 0xdb, Por P66 M0F 0xeb, Pxor P66 M0F 0xef,
    Pminsd P66 M38 0x39, Pmaxsd P66 M38 0x3d, Pabsd P66 M38 0x1e,
    Pcmpeqd P66 M0F 0x76, Pcmpeqq P66 M38 0x29,
    Pcmpgtd P66 M0F 0x66, Pcmpgtq P66 M38 0x37,
    Psllvd P66 M38 0x47, Psllvq P66 M38 0x47 wide, Psrlvd P66 M38 0x45, Psrlvq P66 M38 0x45 wide, Psravd P66 M38 0x46,
    Pmovsxbw P66 M38 0x20, Pmovsxbd P66 M38 0x21,
    Pmovsxwd P66 M38 0x23, Pmovsxdq P66 M38 0x25,
    Pmovzxbd P66 M38 0x31,
    Pmovzxwd P66 M38 0x33, Pmovzxdq P66 M38 0x35,
    Packuswb P66 M0F 0x67, Packusdw P66 M38 0x2b,
    Pshufd P66 M0F 0x70, Permq P66 M3A 0x00 wide,
    Pbroadcastb P66 M38 0x78, Pbroadcastw P66 M38 0x79, Pbroadcastd P66 M38 0x58, Pbroadcastq P66 M38 0x59,
    Extracti128 P66 M3A 0x39,
    Pblendvb P66 M3A 0x4c,
}

const MOVE_TO_VECTOR: Opcode = Opcode::new(Prefix::P66, Map::M0F, 0x6e);
const MOVE_FROM_VECTOR: Opcode = Opcode::new(Prefix::P66, Map::M0F, 0x7e);

impl VecOp {
    fn opcode(self) -> Opcode {
        Self::OPCODES[self as usize]
    }

    /// The opcode of a move with its operands exchanged.
    fn store_opcode(self) -> Opcode {
        debug_assert!(matches!(self, Self::Movss | Self::Movsd | Self::Movups | Self::Movaps | Self::Movdqu));
        let load = self.opcode();
        Opcode { byte: load.byte | if self == VecOp::Movdqu { 0x10 } else { 0x01 }, ..load }
    }
}

/// SSE encodings, which every x86-64 processor has up to SSE2.
impl Assembler {
    /// `dst = dst op src`, or `dst = op src`. A packed memory operand must be aligned, but for the unaligned moves.
    pub fn sse(&mut self, op: VecOp, dst: Xmm, src: impl Into<XmmRm>) {
        self.legacy(op.opcode(), dst.number(), src.into().numbered(), Immediate::NONE);
    }

    /// Stores with one of the moves.
    pub fn sse_store(&mut self, op: VecOp, dst: Mem, src: Xmm) {
        self.legacy(op.store_opcode(), src.number(), dst.into(), Immediate::NONE);
    }

    /// `Cvtsi2ss` or `Cvtsi2sd` of an integer of `size`. The rest of `dst` is kept, so clear it first for speed.
    pub fn sse_from_int(&mut self, op: VecOp, size: Size, dst: Xmm, src: impl Into<Rm>) {
        self.legacy(op.opcode().sized(size), dst.number(), src.into(), Immediate::NONE);
    }

    /// `Cvttss2si` or `Cvttsd2si`, to an integer of `size`.
    pub fn sse_to_int(&mut self, op: VecOp, size: Size, dst: Reg, src: impl Into<XmmRm>) {
        self.legacy(op.opcode().sized(size), dst.number(), src.into().numbered(), Immediate::NONE);
    }

    /// Copies 32 or 64 bits unchanged and clears the rest: `movd` or `movq`.
    pub fn mov_to_xmm(&mut self, size: Size, dst: Xmm, src: impl Into<Rm>) {
        self.legacy(MOVE_TO_VECTOR.sized(size), dst.number(), src.into(), Immediate::NONE);
    }

    /// Copies the low 32 or 64 bits unchanged: `movd` or `movq`.
    pub fn mov_from_xmm(&mut self, size: Size, dst: impl Into<Rm>, src: Xmm) {
        self.legacy(MOVE_FROM_VECTOR.sized(size), src.number(), dst.into(), Immediate::NONE);
    }
}

/// VEX encodings: AVX, AVX2 and FMA.
impl Assembler {
    fn vector(&mut self, opcode: Opcode, width: Width, registers: [Xmm; 2], rm: XmmRm, immediate: Immediate) {
        self.vex(opcode, width == Width::W256, registers.map(Xmm::number), rm.numbered(), immediate);
    }

    /// `dst = left op right`
    pub fn avx(&mut self, op: VecOp, width: Width, dst: Xmm, left: Xmm, right: impl Into<XmmRm>) {
        self.vector(op.opcode(), width, [dst, left], right.into(), Immediate::NONE);
    }

    /// `dst = op src`, for loads, comparisons into flags and packed operations on one operand.
    pub fn avx_unary(&mut self, op: VecOp, width: Width, dst: Xmm, src: impl Into<XmmRm>) {
        self.avx(op, width, dst, XMM0, src);
    }

    /// Like [`Assembler::avx`] with a control byte. For a blend, its upper half is the number of the mask register.
    pub fn avx_imm(&mut self, op: VecOp, width: Width, dst: Xmm, left: Xmm, right: impl Into<XmmRm>, control: u8) {
        self.vector(op.opcode(), width, [dst, left], right.into(), Immediate::byte(control));
    }

    /// Like [`Assembler::avx_unary`] with a control byte. `Extracti128` and `Cvtps2ph` write their second operand.
    pub fn avx_unary_imm(&mut self, op: VecOp, width: Width, first: Xmm, second: impl Into<XmmRm>, control: u8) {
        self.avx_imm(op, width, first, XMM0, second, control);
    }

    /// Stores with one of the moves.
    pub fn avx_store(&mut self, op: VecOp, width: Width, dst: Mem, src: Xmm) {
        self.vector(op.store_opcode(), width, [src, XMM0], dst.into(), Immediate::NONE);
    }

    /// `Cvtsi2ss` or `Cvtsi2sd` of an integer of `size`; the rest of `dst` comes from `upper`.
    pub fn avx_from_int(&mut self, op: VecOp, size: Size, dst: Xmm, upper: Xmm, src: impl Into<Rm>) {
        self.vex(op.opcode().sized(size), false, [dst.number(), upper.number()], src.into(), Immediate::NONE);
    }

    /// `Cvttss2si` or `Cvttsd2si`, to an integer of `size`.
    pub fn avx_to_int(&mut self, op: VecOp, width: Width, size: Size, dst: Reg, src: impl Into<XmmRm>) {
        self.vector(op.opcode().sized(size), width, [Xmm::new(dst.number()), XMM0], src.into(), Immediate::NONE);
    }

    /// `vmovd` or `vmovq` into a vector register.
    pub fn avx_mov_to_xmm(&mut self, size: Size, dst: Xmm, src: impl Into<Rm>) {
        self.vex(MOVE_TO_VECTOR.sized(size), false, [dst.number(), 0], src.into(), Immediate::NONE);
    }

    /// `vmovd` or `vmovq` out of a vector register.
    pub fn avx_mov_from_xmm(&mut self, size: Size, dst: impl Into<Rm>, src: Xmm) {
        self.vex(MOVE_FROM_VECTOR.sized(size), false, [src.number(), 0], dst.into(), Immediate::NONE);
    }
}
