//! The instruction set, as one table.

use crate::BasicType;

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct OpcodeFlags: u16 {
        /// May throw, allocate, link or call.
        const THROWS = 1;
        /// Has one branch target.
        const BRANCHES = 1 << 1;
        const SWITCHES = 1 << 2;
        /// Does not fall through to the next instruction.
        const ENDS = 1 << 3;
        const RETURNS = 1 << 4;
        const INVOKES = 1 << 5;
        /// Reads a local variable.
        const LOADS = 1 << 6;
        /// Writes a local variable.
        const STORES = 1 << 7;
        /// The effect on the stack depends on an operand or on the stack, so the table lists none.
        const VARIABLE = 1 << 8;
    }
}

struct Row {
    opcode: Opcode,
    mnemonic: &'static str,
    length: u8,
    pops: &'static [BasicType],
    pushes: Option<BasicType>,
    flags: OpcodeFlags,
}

macro_rules! opcodes {
    (@result) => { None };
    (@result $push:ident) => { Some(BasicType::$push) };
    ($($byte:literal $name:ident $mnemonic:literal $length:literal ($($pop:ident),*) -> ($($push:ident)?)
        $($flag:ident)|*;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[repr(u8)]
        pub enum Opcode { $($name = $byte),* }

        static TABLE: [Row; Opcode::COUNT] = [$(Row {
            opcode: Opcode::$name,
            mnemonic: $mnemonic,
            length: $length,
            pops: &[$(BasicType::$pop),*],
            pushes: opcodes!(@result $($push)?),
            flags: OpcodeFlags::empty()$(.union(OpcodeFlags::$flag))*,
        }),*];
    };
}

impl Opcode {
    /// Opcodes are numbered from 0 without gaps.
    pub const COUNT: usize = 0xca;

    #[inline]
    pub const fn from_byte(byte: u8) -> Option<Self> {
        if (byte as usize) < Self::COUNT { Some(TABLE[byte as usize].opcode) } else { None }
    }

    pub fn all() -> impl Iterator<Item = Self> {
        TABLE.iter().map(|row| row.opcode)
    }

    pub fn mnemonic(self) -> &'static str {
        TABLE[self as usize].mnemonic
    }

    /// Bytes of the instruction; 0 for `wide` and the switches, whose length varies.
    #[inline]
    pub const fn length(self) -> usize {
        TABLE[self as usize].length as usize
    }

    /// The operands taken from the stack, deepest first, unless the opcode is [`OpcodeFlags::VARIABLE`].
    #[inline]
    pub fn pops(self) -> &'static [BasicType] {
        TABLE[self as usize].pops
    }

    /// The result left on the stack, unless the opcode is [`OpcodeFlags::VARIABLE`].
    #[inline]
    pub fn pushes(self) -> Option<BasicType> {
        TABLE[self as usize].pushes
    }

    #[inline]
    pub const fn flags(self) -> OpcodeFlags {
        TABLE[self as usize].flags
    }

    /// Whether the opcode has any of `flags`.
    #[inline]
    pub const fn is(self, flags: OpcodeFlags) -> bool {
        self.flags().intersects(flags)
    }

    /// For `iload_2`, `astore_0` and the like: the general opcode and the local variable.
    #[inline]
    pub const fn implicit_local(self) -> Option<(Self, u16)> {
        let byte = self as u8;
        let (first, general) = match self {
            _ if Self::Iload0 as u8 <= byte && byte <= Self::Aload3 as u8 => (Self::Iload0, Self::Iload),
            _ if Self::Istore0 as u8 <= byte && byte <= Self::Astore3 as u8 => (Self::Istore0, Self::Istore),
            _ => return None,
        };
        let position = self as usize - first as usize;
        Some((TABLE[general as usize + position / 4].opcode, position as u16 % 4))
    }

    /// The element type of an array load or store. `Byte` also stands for `Boolean`.
    pub fn array_element(self) -> Option<BasicType> {
        use BasicType::*;
        let first = if self < Self::Iastore { Self::Iaload } else { Self::Iastore };
        let position = (self as usize).checked_sub(first as usize)?;
        [Int, Long, Float, Double, Reference, Byte, Char, Short].get(position).copied()
    }

    /// For `pop`, `dup`, `swap` and their forms: the slots taken, and those put back by their position among them
    /// (0 is the deepest).
    #[inline]
    pub const fn shuffle(self) -> Option<(usize, &'static [usize])> {
        Some(match self {
            Self::Pop => (1, &[]),
            Self::Pop2 => (2, &[]),
            Self::Dup => (1, &[0, 0]),
            Self::DupX1 => (2, &[1, 0, 1]),
            Self::DupX2 => (3, &[2, 0, 1, 2]),
            Self::Dup2 => (2, &[0, 1, 0, 1]),
            Self::Dup2X1 => (3, &[1, 2, 0, 1, 2]),
            Self::Dup2X2 => (4, &[2, 3, 0, 1, 2, 3]),
            Self::Swap => (2, &[1, 0]),
            _ => return None,
        })
    }
}

// Byte, name, mnemonic, length, operands -> result, flags.
opcodes! {
    0x00 Nop "nop" 1 () -> ();
    0x01 AconstNull "aconst_null" 1 () -> (Reference);
    0x02 IconstM1 "iconst_m1" 1 () -> (Int);
    0x03 Iconst0 "iconst_0" 1 () -> (Int);
    0x04 Iconst1 "iconst_1" 1 () -> (Int);
    0x05 Iconst2 "iconst_2" 1 () -> (Int);
    0x06 Iconst3 "iconst_3" 1 () -> (Int);
    0x07 Iconst4 "iconst_4" 1 () -> (Int);
    0x08 Iconst5 "iconst_5" 1 () -> (Int);
    0x09 Lconst0 "lconst_0" 1 () -> (Long);
    0x0a Lconst1 "lconst_1" 1 () -> (Long);
    0x0b Fconst0 "fconst_0" 1 () -> (Float);
    0x0c Fconst1 "fconst_1" 1 () -> (Float);
    0x0d Fconst2 "fconst_2" 1 () -> (Float);
    0x0e Dconst0 "dconst_0" 1 () -> (Double);
    0x0f Dconst1 "dconst_1" 1 () -> (Double);
    0x10 Bipush "bipush" 2 () -> (Int);
    0x11 Sipush "sipush" 3 () -> (Int);
    0x12 Ldc "ldc" 2 () -> () VARIABLE | THROWS;
    0x13 LdcW "ldc_w" 3 () -> () VARIABLE | THROWS;
    0x14 Ldc2W "ldc2_w" 3 () -> () VARIABLE | THROWS;
    0x15 Iload "iload" 2 () -> (Int) LOADS;
    0x16 Lload "lload" 2 () -> (Long) LOADS;
    0x17 Fload "fload" 2 () -> (Float) LOADS;
    0x18 Dload "dload" 2 () -> (Double) LOADS;
    0x19 Aload "aload" 2 () -> (Reference) LOADS;
    0x1a Iload0 "iload_0" 1 () -> (Int) LOADS;
    0x1b Iload1 "iload_1" 1 () -> (Int) LOADS;
    0x1c Iload2 "iload_2" 1 () -> (Int) LOADS;
    0x1d Iload3 "iload_3" 1 () -> (Int) LOADS;
    0x1e Lload0 "lload_0" 1 () -> (Long) LOADS;
    0x1f Lload1 "lload_1" 1 () -> (Long) LOADS;
    0x20 Lload2 "lload_2" 1 () -> (Long) LOADS;
    0x21 Lload3 "lload_3" 1 () -> (Long) LOADS;
    0x22 Fload0 "fload_0" 1 () -> (Float) LOADS;
    0x23 Fload1 "fload_1" 1 () -> (Float) LOADS;
    0x24 Fload2 "fload_2" 1 () -> (Float) LOADS;
    0x25 Fload3 "fload_3" 1 () -> (Float) LOADS;
    0x26 Dload0 "dload_0" 1 () -> (Double) LOADS;
    0x27 Dload1 "dload_1" 1 () -> (Double) LOADS;
    0x28 Dload2 "dload_2" 1 () -> (Double) LOADS;
    0x29 Dload3 "dload_3" 1 () -> (Double) LOADS;
    0x2a Aload0 "aload_0" 1 () -> (Reference) LOADS;
    0x2b Aload1 "aload_1" 1 () -> (Reference) LOADS;
    0x2c Aload2 "aload_2" 1 () -> (Reference) LOADS;
    0x2d Aload3 "aload_3" 1 () -> (Reference) LOADS;
    0x2e Iaload "iaload" 1 (Reference, Int) -> (Int) THROWS;
    0x2f Laload "laload" 1 (Reference, Int) -> (Long) THROWS;
    0x30 Faload "faload" 1 (Reference, Int) -> (Float) THROWS;
    0x31 Daload "daload" 1 (Reference, Int) -> (Double) THROWS;
    0x32 Aaload "aaload" 1 (Reference, Int) -> (Reference) THROWS;
    0x33 Baload "baload" 1 (Reference, Int) -> (Int) THROWS;
    0x34 Caload "caload" 1 (Reference, Int) -> (Int) THROWS;
    0x35 Saload "saload" 1 (Reference, Int) -> (Int) THROWS;
    0x36 Istore "istore" 2 (Int) -> () STORES;
    0x37 Lstore "lstore" 2 (Long) -> () STORES;
    0x38 Fstore "fstore" 2 (Float) -> () STORES;
    0x39 Dstore "dstore" 2 (Double) -> () STORES;
    0x3a Astore "astore" 2 (Reference) -> () STORES;
    0x3b Istore0 "istore_0" 1 (Int) -> () STORES;
    0x3c Istore1 "istore_1" 1 (Int) -> () STORES;
    0x3d Istore2 "istore_2" 1 (Int) -> () STORES;
    0x3e Istore3 "istore_3" 1 (Int) -> () STORES;
    0x3f Lstore0 "lstore_0" 1 (Long) -> () STORES;
    0x40 Lstore1 "lstore_1" 1 (Long) -> () STORES;
    0x41 Lstore2 "lstore_2" 1 (Long) -> () STORES;
    0x42 Lstore3 "lstore_3" 1 (Long) -> () STORES;
    0x43 Fstore0 "fstore_0" 1 (Float) -> () STORES;
    0x44 Fstore1 "fstore_1" 1 (Float) -> () STORES;
    0x45 Fstore2 "fstore_2" 1 (Float) -> () STORES;
    0x46 Fstore3 "fstore_3" 1 (Float) -> () STORES;
    0x47 Dstore0 "dstore_0" 1 (Double) -> () STORES;
    0x48 Dstore1 "dstore_1" 1 (Double) -> () STORES;
    0x49 Dstore2 "dstore_2" 1 (Double) -> () STORES;
    0x4a Dstore3 "dstore_3" 1 (Double) -> () STORES;
    0x4b Astore0 "astore_0" 1 (Reference) -> () STORES;
    0x4c Astore1 "astore_1" 1 (Reference) -> () STORES;
    0x4d Astore2 "astore_2" 1 (Reference) -> () STORES;
    0x4e Astore3 "astore_3" 1 (Reference) -> () STORES;
    0x4f Iastore "iastore" 1 (Reference, Int, Int) -> () THROWS;
    0x50 Lastore "lastore" 1 (Reference, Int, Long) -> () THROWS;
    0x51 Fastore "fastore" 1 (Reference, Int, Float) -> () THROWS;
    0x52 Dastore "dastore" 1 (Reference, Int, Double) -> () THROWS;
    0x53 Aastore "aastore" 1 (Reference, Int, Reference) -> () THROWS;
    0x54 Bastore "bastore" 1 (Reference, Int, Int) -> () THROWS;
    0x55 Castore "castore" 1 (Reference, Int, Int) -> () THROWS;
    0x56 Sastore "sastore" 1 (Reference, Int, Int) -> () THROWS;
    0x57 Pop "pop" 1 () -> () VARIABLE;
    0x58 Pop2 "pop2" 1 () -> () VARIABLE;
    0x59 Dup "dup" 1 () -> () VARIABLE;
    0x5a DupX1 "dup_x1" 1 () -> () VARIABLE;
    0x5b DupX2 "dup_x2" 1 () -> () VARIABLE;
    0x5c Dup2 "dup2" 1 () -> () VARIABLE;
    0x5d Dup2X1 "dup2_x1" 1 () -> () VARIABLE;
    0x5e Dup2X2 "dup2_x2" 1 () -> () VARIABLE;
    0x5f Swap "swap" 1 () -> () VARIABLE;
    0x60 Iadd "iadd" 1 (Int, Int) -> (Int);
    0x61 Ladd "ladd" 1 (Long, Long) -> (Long);
    0x62 Fadd "fadd" 1 (Float, Float) -> (Float);
    0x63 Dadd "dadd" 1 (Double, Double) -> (Double);
    0x64 Isub "isub" 1 (Int, Int) -> (Int);
    0x65 Lsub "lsub" 1 (Long, Long) -> (Long);
    0x66 Fsub "fsub" 1 (Float, Float) -> (Float);
    0x67 Dsub "dsub" 1 (Double, Double) -> (Double);
    0x68 Imul "imul" 1 (Int, Int) -> (Int);
    0x69 Lmul "lmul" 1 (Long, Long) -> (Long);
    0x6a Fmul "fmul" 1 (Float, Float) -> (Float);
    0x6b Dmul "dmul" 1 (Double, Double) -> (Double);
    0x6c Idiv "idiv" 1 (Int, Int) -> (Int) THROWS;
    0x6d Ldiv "ldiv" 1 (Long, Long) -> (Long) THROWS;
    0x6e Fdiv "fdiv" 1 (Float, Float) -> (Float);
    0x6f Ddiv "ddiv" 1 (Double, Double) -> (Double);
    0x70 Irem "irem" 1 (Int, Int) -> (Int) THROWS;
    0x71 Lrem "lrem" 1 (Long, Long) -> (Long) THROWS;
    0x72 Frem "frem" 1 (Float, Float) -> (Float);
    0x73 Drem "drem" 1 (Double, Double) -> (Double);
    0x74 Ineg "ineg" 1 (Int) -> (Int);
    0x75 Lneg "lneg" 1 (Long) -> (Long);
    0x76 Fneg "fneg" 1 (Float) -> (Float);
    0x77 Dneg "dneg" 1 (Double) -> (Double);
    0x78 Ishl "ishl" 1 (Int, Int) -> (Int);
    0x79 Lshl "lshl" 1 (Long, Int) -> (Long);
    0x7a Ishr "ishr" 1 (Int, Int) -> (Int);
    0x7b Lshr "lshr" 1 (Long, Int) -> (Long);
    0x7c Iushr "iushr" 1 (Int, Int) -> (Int);
    0x7d Lushr "lushr" 1 (Long, Int) -> (Long);
    0x7e Iand "iand" 1 (Int, Int) -> (Int);
    0x7f Land "land" 1 (Long, Long) -> (Long);
    0x80 Ior "ior" 1 (Int, Int) -> (Int);
    0x81 Lor "lor" 1 (Long, Long) -> (Long);
    0x82 Ixor "ixor" 1 (Int, Int) -> (Int);
    0x83 Lxor "lxor" 1 (Long, Long) -> (Long);
    0x84 Iinc "iinc" 3 () -> () LOADS | STORES;
    0x85 I2l "i2l" 1 (Int) -> (Long);
    0x86 I2f "i2f" 1 (Int) -> (Float);
    0x87 I2d "i2d" 1 (Int) -> (Double);
    0x88 L2i "l2i" 1 (Long) -> (Int);
    0x89 L2f "l2f" 1 (Long) -> (Float);
    0x8a L2d "l2d" 1 (Long) -> (Double);
    0x8b F2i "f2i" 1 (Float) -> (Int);
    0x8c F2l "f2l" 1 (Float) -> (Long);
    0x8d F2d "f2d" 1 (Float) -> (Double);
    0x8e D2i "d2i" 1 (Double) -> (Int);
    0x8f D2l "d2l" 1 (Double) -> (Long);
    0x90 D2f "d2f" 1 (Double) -> (Float);
    0x91 I2b "i2b" 1 (Int) -> (Int);
    0x92 I2c "i2c" 1 (Int) -> (Int);
    0x93 I2s "i2s" 1 (Int) -> (Int);
    0x94 Lcmp "lcmp" 1 (Long, Long) -> (Int);
    0x95 Fcmpl "fcmpl" 1 (Float, Float) -> (Int);
    0x96 Fcmpg "fcmpg" 1 (Float, Float) -> (Int);
    0x97 Dcmpl "dcmpl" 1 (Double, Double) -> (Int);
    0x98 Dcmpg "dcmpg" 1 (Double, Double) -> (Int);
    0x99 Ifeq "ifeq" 3 (Int) -> () BRANCHES;
    0x9a Ifne "ifne" 3 (Int) -> () BRANCHES;
    0x9b Iflt "iflt" 3 (Int) -> () BRANCHES;
    0x9c Ifge "ifge" 3 (Int) -> () BRANCHES;
    0x9d Ifgt "ifgt" 3 (Int) -> () BRANCHES;
    0x9e Ifle "ifle" 3 (Int) -> () BRANCHES;
    0x9f IfIcmpeq "if_icmpeq" 3 (Int, Int) -> () BRANCHES;
    0xa0 IfIcmpne "if_icmpne" 3 (Int, Int) -> () BRANCHES;
    0xa1 IfIcmplt "if_icmplt" 3 (Int, Int) -> () BRANCHES;
    0xa2 IfIcmpge "if_icmpge" 3 (Int, Int) -> () BRANCHES;
    0xa3 IfIcmpgt "if_icmpgt" 3 (Int, Int) -> () BRANCHES;
    0xa4 IfIcmple "if_icmple" 3 (Int, Int) -> () BRANCHES;
    0xa5 IfAcmpeq "if_acmpeq" 3 (Reference, Reference) -> () BRANCHES;
    0xa6 IfAcmpne "if_acmpne" 3 (Reference, Reference) -> () BRANCHES;
    0xa7 Goto "goto" 3 () -> () BRANCHES | ENDS;
    0xa8 Jsr "jsr" 3 () -> () BRANCHES | ENDS | VARIABLE;
    0xa9 Ret "ret" 2 () -> () LOADS | ENDS;
    0xaa Tableswitch "tableswitch" 0 (Int) -> () SWITCHES | ENDS;
    0xab Lookupswitch "lookupswitch" 0 (Int) -> () SWITCHES | ENDS;
    0xac Ireturn "ireturn" 1 (Int) -> () RETURNS | ENDS | THROWS;
    0xad Lreturn "lreturn" 1 (Long) -> () RETURNS | ENDS | THROWS;
    0xae Freturn "freturn" 1 (Float) -> () RETURNS | ENDS | THROWS;
    0xaf Dreturn "dreturn" 1 (Double) -> () RETURNS | ENDS | THROWS;
    0xb0 Areturn "areturn" 1 (Reference) -> () RETURNS | ENDS | THROWS;
    0xb1 Return "return" 1 () -> () RETURNS | ENDS | THROWS;
    0xb2 Getstatic "getstatic" 3 () -> () VARIABLE | THROWS;
    0xb3 Putstatic "putstatic" 3 () -> () VARIABLE | THROWS;
    0xb4 Getfield "getfield" 3 () -> () VARIABLE | THROWS;
    0xb5 Putfield "putfield" 3 () -> () VARIABLE | THROWS;
    0xb6 Invokevirtual "invokevirtual" 3 () -> () INVOKES | VARIABLE | THROWS;
    0xb7 Invokespecial "invokespecial" 3 () -> () INVOKES | VARIABLE | THROWS;
    0xb8 Invokestatic "invokestatic" 3 () -> () INVOKES | VARIABLE | THROWS;
    0xb9 Invokeinterface "invokeinterface" 5 () -> () INVOKES | VARIABLE | THROWS;
    0xba Invokedynamic "invokedynamic" 5 () -> () INVOKES | VARIABLE | THROWS;
    0xbb New "new" 3 () -> (Reference) THROWS;
    0xbc Newarray "newarray" 2 (Int) -> (Reference) THROWS;
    0xbd Anewarray "anewarray" 3 (Int) -> (Reference) THROWS;
    0xbe Arraylength "arraylength" 1 (Reference) -> (Int) THROWS;
    0xbf Athrow "athrow" 1 (Reference) -> () ENDS | THROWS;
    0xc0 Checkcast "checkcast" 3 (Reference) -> (Reference) THROWS;
    0xc1 Instanceof "instanceof" 3 (Reference) -> (Int) THROWS;
    0xc2 Monitorenter "monitorenter" 1 (Reference) -> () THROWS;
    0xc3 Monitorexit "monitorexit" 1 (Reference) -> () THROWS;
    0xc4 Wide "wide" 0 () -> () VARIABLE;
    0xc5 Multianewarray "multianewarray" 4 () -> () VARIABLE | THROWS;
    0xc6 Ifnull "ifnull" 3 (Reference) -> () BRANCHES;
    0xc7 Ifnonnull "ifnonnull" 3 (Reference) -> () BRANCHES;
    0xc8 GotoW "goto_w" 5 () -> () BRANCHES | ENDS;
    0xc9 JsrW "jsr_w" 5 () -> () BRANCHES | ENDS | VARIABLE;
}
