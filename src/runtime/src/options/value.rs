//! The types that an option can have, and their text.

use std::path::PathBuf;

use cortado_platform::Bytes;

use super::live::Changeable;

/// Which tiers run a method.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mode {
    /// Interpret first, and compile what is hot.
    #[default]
    Mixed,
    /// `-Xint`: never compile.
    Interpreted,
    /// `-Xcomp`: compile each method before its first run.
    Compiled,
}

/// Which classes are verified.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Verification {
    None,
    /// All but those of the boot loader.
    #[default]
    Remote,
    All,
}

/// The value of a flag.
pub(super) trait Value {
    /// The type's name in listings and messages, in HotSpot's spelling, which scripts look for.
    fn kind(&self) -> &'static str;
    /// What a malformed text should have been.
    fn expected(&self) -> &'static str {
        "a number"
    }

    /// Takes the value from the user's text; `None` if it is malformed.
    fn assign(&mut self, text: &str) -> Option<()>;
    fn text(&self) -> String;
    /// `None` for a flag that is fixed at the start.
    fn changeable(&self) -> Option<&dyn Changeable> {
        None
    }
}

/// Reads a decimal or hexadecimal number with an optional `k`, `m`, `g` or `t`, in either letter case.
pub fn parse_size(text: &str) -> Option<usize> {
    let shift = match text.bytes().last()?.to_ascii_lowercase() {
        b'k' => 10,
        b'm' => 20,
        b'g' => 30,
        b't' => 40,
        _ => 0,
    };
    let digits = if shift == 0 { text } else { &text[..text.len() - 1] };
    let (digits, radix) = match digits.strip_prefix("0x").or(digits.strip_prefix("0X")) {
        Some(hexadecimal) => (hexadecimal, 16),
        None => (digits, 10),
    };
    if digits.starts_with('+') {
        return None;
    }
    usize::from_str_radix(digits, radix).ok()?.checked_mul(1 << shift)
}

fn parse_int(text: &str) -> Option<i32> {
    let (sign, size) = text.strip_prefix('-').map_or((1, text), |size| (-1, size));
    i32::try_from(sign * i64::try_from(parse_size(size)?).ok()?).ok()
}

macro_rules! scalar_values {
    ($($type:ty, $kind:literal, $zero:expr, $parse:expr, $show:expr;)*) => {$(
        impl Value for $type {
            fn kind(&self) -> &'static str {
                $kind
            }
            fn assign(&mut self, text: &str) -> Option<()> {
                *self = $parse(text)?;
                Some(())
            }
            fn text(&self) -> String {
                $show(self)
            }
        }

        impl Value for Option<$type> {
            fn kind(&self) -> &'static str {
                $kind
            }
            fn assign(&mut self, text: &str) -> Option<()> {
                *self = Some($parse(text)?);
                Some(())
            }
            /// Tools parse these values, so "not chosen" reads as zero, as it does on HotSpot.
            fn text(&self) -> String {
                self.unwrap_or($zero).text()
            }
        }
    )*};
}

scalar_values! {
    bool, "bool", false, |text: &str| text.parse().ok(), bool::to_string;
    u32, "uint", 0, |text| u32::try_from(parse_size(text)?).ok(), u32::to_string;
    i32, "int", 0, parse_int, i32::to_string;
    Bytes, "size_t", Bytes::new(0), |text| parse_size(text).map(Bytes::new), |size: &Bytes| size.get().to_string();
    f64, "double", 0.0, |text: &str| text.parse().ok().filter(|n: &f64| n.is_finite()), |n| format!("{n:.6}");
}

impl Value for Option<String> {
    fn kind(&self) -> &'static str {
        "ccstr"
    }
    fn assign(&mut self, text: &str) -> Option<()> {
        *self = Some(text.to_owned()).filter(|text| !text.is_empty());
        Some(())
    }
    fn text(&self) -> String {
        self.clone().unwrap_or_default()
    }
}

/// A list, separated by commas. Repeating the flag extends it.
impl Value for Vec<String> {
    fn kind(&self) -> &'static str {
        "ccstrlist"
    }
    fn assign(&mut self, text: &str) -> Option<()> {
        self.extend(text.split(',').map(str::to_owned));
        Some(())
    }
    fn text(&self) -> String {
        self.join(",")
    }
}

impl Value for Option<PathBuf> {
    fn kind(&self) -> &'static str {
        "ccstr"
    }
    fn assign(&mut self, text: &str) -> Option<()> {
        *self = (!text.is_empty()).then(|| text.into());
        Some(())
    }
    fn text(&self) -> String {
        self.as_ref().map(|path| path.display().to_string()).unwrap_or_default()
    }
}

/// Declares enums that a flag chooses from by name.
macro_rules! choices {
    ($($(#[$doc:meta])* $type:ident { $($(#[$variant_doc:meta])* $variant:ident = $text:literal,)* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $type { $($(#[$variant_doc])* $variant,)* }

        impl Value for Option<$type> {
            fn kind(&self) -> &'static str {
                "ccstr"
            }
            fn expected(&self) -> &'static str {
                concat!("one of ", stringify!($($text),*))
            }

            fn assign(&mut self, text: &str) -> Option<()> {
                *self = Some(match text { $($text => $type::$variant,)* _ => return None });
                Some(())
            }
            fn text(&self) -> String {
                match self { $(Some($type::$variant) => $text,)* None => "" }.to_owned()
            }
        }
    )*};
}

choices! {
    /// What follows the report of a JNI error.
    JniErrors {
        /// The process ends with a failing status.
        Stop = "stop",
        /// The call is made if that is safe, and otherwise returns zero.
        Continue = "continue",
        /// As with `Continue`, and the native method throws when it returns.
        Throw = "throw",
    }
    /// How arrays are lent to native code.
    JniBuffers {
        Copy = "copy",
        Pin = "pin",
    }
}
