//! The three instruction formats that every mnemonic reduces to.
//!
//! ```text
//! legacy:  [66/F2/F3] [REX] [0F [38/3A]] opcode ModRM [SIB] [displacement] [immediate]
//! VEX:     C5 xx | C4 xx xx              opcode ModRM [SIB] [displacement] [immediate]
//! plain:   [66]       [REX] [0F]         opcode + register                 [immediate]
//! ```

use crate::assembler::{Fixup, WINDOW};
use crate::operand::Base;
use crate::{Assembler, Label, Mem, Operand, RSP, Reg, Rm, Size};

/// A mandatory prefix, numbered as in VEX.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Prefix {
    None,
    P66,
    PF3,
    PF2,
}

/// An opcode map, numbered as in VEX.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Map {
    Primary,
    M0F,
    M38,
    M3A,
}

/// All of an instruction but its operands.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Opcode {
    pub prefix: Prefix,
    pub map: Map,
    pub byte: u8,
    /// The W bit of REX or VEX.
    pub wide: bool,
    /// Whether the `reg` and the `rm` field name byte registers, of which `spl` to `dil` need a REX prefix.
    pub byte_reg: bool,
    pub byte_rm: bool,
}

impl Opcode {
    pub const fn new(prefix: Prefix, map: Map, byte: u8) -> Opcode {
        Opcode { prefix, map, byte, wide: false, byte_reg: false, byte_rm: false }
    }

    pub const fn primary(byte: u8) -> Opcode {
        Opcode::new(Prefix::None, Map::Primary, byte)
    }

    pub const fn escaped(byte: u8) -> Opcode {
        Opcode::new(Prefix::None, Map::M0F, byte)
    }

    /// The form for operands of `size`, given the 32-bit one. The byte form of an opcode lacks its lowest bit.
    pub const fn sized(self, size: Size) -> Opcode {
        match size {
            Size::S8 => Opcode { byte: self.byte & !1, byte_reg: true, byte_rm: true, ..self },
            Size::S16 => Opcode { prefix: Prefix::P66, ..self },
            Size::S32 => self,
            Size::S64 => Opcode { wide: true, ..self },
        }
    }
}

/// An immediate operand and the number of bytes that it is encoded in.
#[derive(Clone, Copy)]
pub(crate) struct Immediate {
    value: i64,
    bytes: u8,
}

impl Immediate {
    pub const NONE: Immediate = Immediate { value: 0, bytes: 0 };

    pub const fn byte(value: u8) -> Immediate {
        Immediate { value: value as i64, bytes: 1 }
    }

    pub const fn quad(value: i64) -> Immediate {
        Immediate { value, bytes: 8 }
    }

    /// The immediate of an operation on `size`; 64-bit operations take 32 bits and extend the sign.
    pub fn sized(size: Size, value: i32) -> Immediate {
        Immediate { value: value.into(), bytes: size.bytes().min(4) }
    }
}

/// Writes one instruction into the room at the end of the buffer.
struct Writer<'a> {
    window: &'a mut [u8; WINDOW],
    len: usize,
}

impl Writer<'_> {
    #[inline]
    fn byte(&mut self, byte: u8) {
        self.byte_if(true, byte);
    }

    /// Written without a branch, since which prefixes an instruction has is hard to predict.
    #[inline]
    fn byte_if(&mut self, wanted: bool, byte: u8) {
        self.window[self.len % WINDOW] = byte;
        self.len += usize::from(wanted);
    }

    #[inline]
    fn number(&mut self, value: i64, bytes: u8) {
        // No instruction is longer than 15 bytes.
        self.window[self.len % 16..][..8].copy_from_slice(&value.to_le_bytes());
        self.len += usize::from(bytes);
    }

    #[inline]
    fn legacy_opcode(&mut self, opcode: Opcode, extension: u8, force_rex: bool) {
        let rex = u8::from(opcode.wide) << 3 | extension;
        self.byte_if(opcode.prefix != Prefix::None, [0, 0x66, 0xf3, 0xf2][opcode.prefix as usize]);
        self.byte_if(rex != 0 || force_rex, 0x40 | rex);
        self.byte_if(opcode.map != Map::Primary, 0x0f);
        self.byte_if(matches!(opcode.map, Map::M38 | Map::M3A), if opcode.map == Map::M38 { 0x38 } else { 0x3a });
        self.byte(opcode.byte);
    }

    #[inline]
    fn operands(&mut self, reg: u8, rm: Rm, immediate: Immediate) {
        let reg = (reg & 7) << 3;
        match rm {
            Operand::Reg(other) => self.byte(0xc0 | reg | other.number() & 7),
            Operand::Mem(mem) => self.memory(reg, mem),
        }
        self.number(immediate.value, immediate.bytes);
    }

    #[inline]
    fn memory(&mut self, reg: u8, mem: Mem) {
        const HAS_SIB: u8 = 4;
        const ONLY_DISPLACEMENT: u8 = 5;
        let scaled_index = mem.scale_log2 << 6 | (mem.index.number() & 7) << 3;
        let mut displacement_bytes = 4;
        match mem.base {
            Base::Label => self.byte(reg | ONLY_DISPLACEMENT),
            Base::None => {
                self.byte(reg | HAS_SIB);
                self.byte(scaled_index | ONLY_DISPLACEMENT);
            }
            Base::Reg(base) => {
                let base = base.number() & 7;
                let mode;
                (mode, displacement_bytes) = match mem.displacement {
                    0 if base != ONLY_DISPLACEMENT => (0x00, 0),
                    -128..=127 => (0x40, 1),
                    _ => (0x80, 4),
                };
                let has_sib = mem.index != RSP || base == HAS_SIB;
                self.byte(mode | reg | if has_sib { HAS_SIB } else { base });
                self.byte_if(has_sib, scaled_index | base);
            }
        }
        self.number(mem.displacement.into(), displacement_bytes);
    }
}

/// The R, X and B bits: the fourth bit of each register number.
#[inline]
fn extension_bits(reg: u8, rm: Rm) -> u8 {
    let (index, base) = match rm {
        Operand::Reg(other) => (0, other.number()),
        Operand::Mem(Mem { base: Base::Reg(base), index, .. }) => (index.number(), base.number()),
        Operand::Mem(Mem { index, .. }) => (index.number(), 0),
    };
    reg >> 3 << 2 | index >> 3 << 1 | base >> 3
}

impl Assembler {
    #[inline]
    fn write(&mut self, instruction: impl FnOnce(&mut Writer)) {
        self.reserve(WINDOW);
        let window = self.buffer[self.len..].first_chunk_mut().expect("the room was reserved");
        let mut writer = Writer { window, len: 0 };
        instruction(&mut writer);
        self.len += writer.len;
    }

    #[inline]
    fn note_operands(&mut self, rm: Rm, immediate: Immediate) {
        match rm {
            Operand::Mem(Mem { base: Base::Label, displacement, .. }) => {
                let to_end = 4 + immediate.bytes;
                let field = self.offset() - u32::from(to_end);
                self.fixups.push(Fixup { field, label: Label(displacement as u32), short: false, to_end });
            }
            Operand::Mem(Mem { displacement, .. }) => self.note_field(immediate.bytes, 4, displacement.into()),
            Operand::Reg(_) => {}
        }
        self.note_field(0, immediate.bytes, immediate.value);
    }

    /// An instruction with a ModRM byte, whose `reg` field is a register number or an extension of the opcode.
    pub(crate) fn legacy(&mut self, opcode: Opcode, reg: u8, rm: Rm, immediate: Immediate) {
        let force_rex =
            opcode.byte_reg && reg >= 4 || opcode.byte_rm && matches!(rm, Operand::Reg(other) if other.number() >= 4);
        self.write(|writer| {
            writer.legacy_opcode(opcode, extension_bits(reg, rm), force_rex);
            writer.operands(reg, rm, immediate);
        });
        self.note_operands(rm, immediate);
    }

    /// An instruction with one operand, whose `reg` field extends the opcode.
    #[inline]
    pub(crate) fn extended(&mut self, opcode: Opcode, extension: u8, rm: Rm, immediate: Immediate) {
        self.legacy(Opcode { byte_reg: false, ..opcode }, extension, rm, immediate);
    }

    /// An instruction whose register is part of its opcode.
    pub(crate) fn plain(&mut self, opcode: Opcode, reg: Reg, immediate: Immediate) {
        let opcode = Opcode { byte: opcode.byte | reg.number() & 7, ..opcode };
        self.write(|writer| {
            writer.legacy_opcode(opcode, reg.number() >> 3, false);
            writer.number(immediate.value, immediate.bytes);
        });
        self.note_field(0, immediate.bytes, immediate.value);
    }

    /// A VEX instruction on the registers `reg`, `source` (0 if it has none) and `rm`.
    pub(crate) fn vex(&mut self, opcode: Opcode, long: bool, [reg, source]: [u8; 2], rm: Rm, immediate: Immediate) {
        let extension = extension_bits(reg, rm);
        let tail = (!source & 15) << 3 | u8::from(long) << 2 | opcode.prefix as u8;
        self.write(|writer| {
            if extension & 3 == 0 && !opcode.wide && opcode.map == Map::M0F {
                writer.byte(0xc5);
                writer.byte((!extension & 4) << 5 | tail);
            } else {
                writer.byte(0xc4);
                writer.byte(!extension << 5 | opcode.map as u8);
                writer.byte(u8::from(opcode.wide) << 7 | tail);
            }
            writer.byte(opcode.byte);
            writer.operands(reg, rm, immediate);
        });
        self.note_operands(rm, immediate);
    }
}
