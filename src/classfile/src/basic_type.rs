//! The JVM's basic types.

macro_rules! basic_types {
    ($($variant:ident = $code:literal, $letter:literal, $name:literal, $bytes:literal, $slots:literal;)*) => {
        /// The values of the primitive types are the operands of `newarray`.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[repr(u8)]
        pub enum BasicType { $($variant = $code),* }

        impl BasicType {
            pub const ALL: [BasicType; 10] = [$(Self::$variant),*];

            /// The inverse of `as u8`.
            #[inline]
            pub const fn from_code(code: u8) -> Option<Self> {
                match code { $($code => Some(Self::$variant),)* _ => None }
            }

            /// The type whose descriptor starts with `letter`.
            #[inline]
            pub const fn from_letter(letter: u8) -> Option<Self> {
                match letter { $($letter => Some(Self::$variant),)* b'[' => Some(Self::Reference), _ => None }
            }

            /// The first letter of the descriptor; `L` for all references.
            pub const fn letter(self) -> u8 {
                match self { $(Self::$variant => $letter),* }
            }

            /// The name in the Java language.
            pub const fn name(self) -> &'static str {
                match self { $(Self::$variant => $name),* }
            }

            /// Bytes in a field or array element. References are 32 bits wide.
            #[inline]
            pub const fn size(self) -> usize {
                match self { $(Self::$variant => $bytes),* }
            }

            /// Local variables or operand stack entries that a value takes.
            #[inline]
            pub const fn slots(self) -> usize {
                match self { $(Self::$variant => $slots),* }
            }
        }
    };
}

basic_types! {
    Boolean = 4, b'Z', "boolean", 1, 1;
    Char = 5, b'C', "char", 2, 1;
    Float = 6, b'F', "float", 4, 1;
    Double = 7, b'D', "double", 8, 2;
    Byte = 8, b'B', "byte", 1, 1;
    Short = 9, b'S', "short", 2, 1;
    Int = 10, b'I', "int", 4, 1;
    Long = 11, b'J', "long", 8, 2;
    Reference = 12, b'L', "Object", 4, 1;
    Void = 13, b'V', "void", 0, 0;
}

impl BasicType {
    #[inline]
    pub const fn is_reference(self) -> bool {
        matches!(self, Self::Reference)
    }

    /// The element type that `newarray` makes for `operand`.
    pub const fn from_newarray(operand: u8) -> Option<Self> {
        if operand < Self::Reference as u8 { Self::from_code(operand) } else { None }
    }

    /// The type that stands for this one on the operand stack.
    #[inline]
    pub const fn on_stack(self) -> Self {
        match self {
            Self::Boolean | Self::Char | Self::Byte | Self::Short => Self::Int,
            other => other,
        }
    }
}
