//! Decoding of instructions.

use crate::bytes::u32_at;
use crate::{BasicType, Bci, CpIndex, Opcode, OpcodeFlags};

/// A decoded instruction. Forms that differ only in encoding are folded into one opcode: `iload_1` and `wide iload`
/// become `Iload`, `ldc_w` becomes `Ldc`, `goto_w` becomes `Goto` and `jsr_w` becomes `Jsr`.
#[derive(Clone, Copy, Debug)]
pub struct Instruction<'a> {
    pub bci: Bci,
    pub opcode: Opcode,
    /// A local, a pool index, an integer or a branch offset.
    operand: i32,
    /// The whole instruction.
    bytes: &'a [u8],
}

/// How to decode an opcode without a branch, since every pass over bytecode would mispredict it.
///
/// The operand is `(the next four bytes >> shift) & mask | implicit`, with a shift that extends the sign.
#[derive(Clone, Copy)]
struct Format {
    opcode: Opcode,
    /// 0 if it varies.
    length: u8,
    shift: u8,
    implicit: i8,
    mask: i32,
}

static FORMATS: [Format; Opcode::COUNT] = {
    let (mut formats, mut byte) = ([Format::of(Opcode::Nop); _], 0);
    while let Some(opcode) = Opcode::from_byte(byte) {
        formats[byte as usize] = Format::of(opcode);
        byte += 1;
    }
    formats
};

impl Format {
    const fn of(encoded: Opcode) -> Format {
        use Opcode::*;
        let (opcode, implicit) = match (encoded, encoded.implicit_local()) {
            (_, Some((general, local))) => (general, local as i8),
            (IconstM1 | Iconst0 | Iconst1 | Iconst2 | Iconst3 | Iconst4 | Iconst5, _) => {
                (encoded, encoded as i8 - Iconst0 as i8)
            }
            (LdcW, _) => (Ldc, 0),
            (GotoW, _) => (Goto, 0),
            (JsrW, _) => (Jsr, 0),
            _ => (encoded, 0),
        };
        let bits = match (encoded, encoded.length()) {
            (GotoW | JsrW, _) => 32,
            (Iinc, _) | (_, 2) => 8,
            (_, 0 | 1) => 0,
            _ => 16,
        };
        let is_signed = matches!(encoded, Bipush | Sipush) || encoded.is(OpcodeFlags::BRANCHES);
        let mask = if is_signed { -1 } else { (1 << bits) - 1 };
        Format { opcode, length: encoded.length() as u8, shift: (32 - bits) % 32, implicit, mask }
    }
}

impl<'a> Instruction<'a> {
    /// `None` for an unknown opcode, a malformed switch or an instruction that runs past the end of `code`.
    #[inline]
    pub fn decode(code: &'a [u8], bci: Bci) -> Option<Self> {
        let rest = code.get(bci.index()..)?;
        let (&first, after) = rest.split_first()?;
        let Format { opcode, length, shift, implicit, mask } = *FORMATS.get(usize::from(first))?;
        if length == 0 {
            return Self::decode_variable(rest, bci, opcode);
        }
        let near_end = || std::array::from_fn(|index| after.get(index).copied().unwrap_or(0));
        let word = i32::from_be_bytes(after.first_chunk().copied().unwrap_or_else(near_end));
        let operand = (word >> shift) & mask | i32::from(implicit);
        Some(Self { bci, opcode, operand, bytes: rest.get(..length.into())? })
    }

    #[cold]
    fn decode_variable(rest: &'a [u8], bci: Bci, encoded: Opcode) -> Option<Self> {
        if encoded == Opcode::Wide {
            let opcode = Opcode::from_byte(*rest.get(1)?)?;
            let takes_local = opcode.is(OpcodeFlags::LOADS | OpcodeFlags::STORES) && opcode.length() > 1;
            let bytes = rest.get(..2 * opcode.length()).filter(|_| takes_local)?;
            return Some(Self { bci, opcode, operand: u16::from_be_bytes([bytes[2], bytes[3]]).into(), bytes });
        }
        let start = switch_start(bci);
        let word = |n: usize| Some(i64::from(i32::from_be_bytes(*rest.get(start + 4 * n..)?.first_chunk()?)));
        let words = match encoded {
            Opcode::Tableswitch => 4 + usize::try_from(word(2)? - word(1)?).ok()?,
            _ => 2 + 2 * usize::try_from(word(1)?).ok()?,
        };
        Some(Self { bci, opcode: encoded, operand: 0, bytes: rest.get(..start + 4 * words)? })
    }

    /// Where the following instruction starts.
    #[inline]
    pub fn next(&self) -> Bci {
        Bci(self.bci.0 + self.bytes.len() as u32)
    }

    /// The instruction as encoded.
    pub fn bytes(&self) -> &'a [u8] {
        self.bytes
    }

    /// The local variable of a load, a store, `iinc` or `ret`.
    #[inline]
    pub fn local(&self) -> u16 {
        self.operand as u16
    }

    /// The constant of `ldc`, a field access, a call or an instruction that names a class.
    #[inline]
    pub fn cp_index(&self) -> CpIndex {
        CpIndex(self.operand as u16)
    }

    /// The value pushed by `iconst_*`, `bipush` or `sipush`.
    #[inline]
    pub fn int(&self) -> i32 {
        self.operand
    }

    /// The amount that `iinc` adds.
    pub fn increment(&self) -> i32 {
        match *self.bytes {
            [_, _, _, _, high, low] => i16::from_be_bytes([high, low]).into(),
            _ => (self.bytes[2] as i8).into(),
        }
    }

    /// The target of a branch, `goto` or `jsr`.
    #[inline]
    pub fn target(&self) -> Bci {
        self.bci.offset(self.operand)
    }

    /// The element type of `newarray`; `None` in unverified code only.
    pub fn element_type(&self) -> Option<BasicType> {
        BasicType::from_newarray(self.operand as u8)
    }

    /// The dimensions that `multianewarray` allocates.
    pub fn dimensions(&self) -> u8 {
        self.bytes[3]
    }

    /// The cases of `tableswitch` or `lookupswitch`.
    pub fn switch(&self) -> Switch<'a> {
        let words = &self.bytes[switch_start(self.bci)..];
        Switch { bci: self.bci, dense: self.opcode == Opcode::Tableswitch, words }
    }

    /// Calls `visit` with each branch or switch target, but not with the next instruction.
    #[inline]
    pub fn for_each_target(&self, mut visit: impl FnMut(Bci)) {
        if self.opcode.is(OpcodeFlags::BRANCHES) {
            visit(self.target());
        } else if self.opcode.is(OpcodeFlags::SWITCHES) {
            let switch = self.switch();
            visit(switch.default());
            switch.cases().for_each(|(_, target)| visit(target));
        }
    }
}

/// The distance from a switch's opcode to its aligned operands.
fn switch_start(bci: Bci) -> usize {
    4 - bci.index() % 4
}

#[derive(Clone, Copy, Debug)]
pub struct Switch<'a> {
    bci: Bci,
    dense: bool,
    words: &'a [u8],
}

impl Switch<'_> {
    fn word(self, n: usize) -> i32 {
        u32_at(self.words, 4 * n) as i32
    }

    pub fn default(self) -> Bci {
        self.bci.offset(self.word(0))
    }

    /// Keys and their targets. In verified code the keys ascend; those of a `tableswitch` have no gaps.
    pub fn cases(self) -> impl ExactSizeIterator<Item = (i32, Bci)> + DoubleEndedIterator + Clone {
        let count = if self.dense { self.words.len() / 4 - 3 } else { self.words.len() / 8 - 1 };
        (0..count).map(move |n| match self.dense {
            true => (self.word(1) + n as i32, self.bci.offset(self.word(3 + n))),
            false => (self.word(2 + 2 * n), self.bci.offset(self.word(3 + 2 * n))),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn operands_have_their_width_and_sign_whatever_follows() {
        use Opcode::*;
        let cases: [(Opcode, &[u8], Opcode, i32); 10] = [
            (IconstM1, &[], IconstM1, -1),
            (Astore3, &[], Astore, 3),
            (Iadd, &[], Iadd, 0),
            (Bipush, &[0x80], Bipush, -128),
            (Iload, &[0x80], Iload, 128),
            (Iinc, &[0xfe, 0xff], Iinc, 254),
            (Ifeq, &[0xff, 0xfe], Ifeq, -2),
            (LdcW, &[0xff, 0xfe], Ldc, 0xfffe),
            (Invokeinterface, &[0x80, 1, 2, 0], Invokeinterface, 0x8001),
            (GotoW, &[0xff, 0xfe, 0, 0], Goto, -0x20000),
        ];
        for (encoded, operands, opcode, operand) in cases {
            for following in [&[][..], &[0xff; 4]] {
                let code = [&[encoded as u8], operands, following].concat();
                let decoded = Instruction::decode(&code, Bci(0)).unwrap();
                assert_eq!(
                    (decoded.opcode, decoded.int(), decoded.bytes().len()),
                    (opcode, operand, 1 + operands.len())
                );
                assert!(Instruction::decode(&code[..operands.len()], Bci(0)).is_none());
            }
        }
    }
}
